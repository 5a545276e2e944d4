"""The schema, and a page for browsing it."""

from functools import cache
from typing import Any

from csp.decorators import csp_update
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import translation
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer, OpenApiYamlRenderer2
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from koordweb.language import ENGLISH, speaking


@cache
def _document() -> dict[str, Any]:
    with translation.override(ENGLISH), speaking(ENGLISH):
        document: dict[str, Any] = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return document


class Schema(APIView):
    schema = None
    renderer_classes = (JSONRenderer, OpenApiJsonRenderer, OpenApiYamlRenderer, OpenApiYamlRenderer2)

    def get(self, request: Request) -> Response:
        servers = {"servers": [{"url": settings.URL_PREFIX}]} if settings.URL_PREFIX else {}
        return Response(_document() | servers)


# Swagger UI's stylesheet holds its icons as data: URLs.
@csp_update({"img-src": ["'self'", "data:"]})
@require_safe
def browse(request: HttpRequest) -> HttpResponse:
    return render(request, "api_docs.html")
