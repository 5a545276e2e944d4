from django_filters.rest_framework import DjangoFilterBackend

Filters = DjangoFilterBackend
