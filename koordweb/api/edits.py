"""Node annotations and their audit log."""

from django.urls import URLPattern

in_cluster: list[URLPattern] = []
