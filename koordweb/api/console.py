"""Findings, quotas, gangs, history, totals and search."""

from django.urls import URLPattern

in_cluster: list[URLPattern] = []
