"""waitress stores a whole body before Django sees the request. Only someone who may upload gets room for a dump."""

import copy
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.db import Error, connection
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error as Refusal

from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES

_CHECK_SECONDS = 2
_checker = ThreadPoolExecutor(1, "upload check")
"""Headers are parsed by the thread that serves every socket, which must not wait long for the database."""


class UploadAwareParser(HTTPRequestParser):
    def parse_header(self, header_plus: bytes) -> None:
        from koordweb.api.middleware import takes_dumps

        super().parse_header(header_plus)
        request: Any = self
        if request.command != "POST" or not takes_dumps(request.path.removeprefix(settings.URL_PREFIX)):
            return
        is_large = self.content_length >= self.adj.max_request_body_size
        if not is_large and not self.chunked:
            return
        status = _status(dict(self.headers))
        if status == 200:
            self.adj = copy.copy(self.adj)
            self.adj.max_request_body_size = LARGEST_FILE_BYTES + 1
        if status == 200 and self.content_length > LARGEST_FILE_BYTES:
            status = 413
        if status != 200 and is_large:
            request.error = Refusal("")
            request.error.code, request.error.is_of_upload = status, True
            self.content_length, self.expect_continue, self.completed = 0, False, True


def _status(headers: dict[str, str]) -> int:
    check = _checker.submit(_check, headers)
    try:
        return check.result(_CHECK_SECONDS)
    except (TimeoutError, Error):
        check.cancel()
        return 503


def _check(headers: dict[str, str]) -> int:
    from rest_framework.exceptions import AuthenticationFailed

    from koordweb.accounts.access import access_of
    from koordweb.api.authentication import BearerAuthentication
    from koordweb.inventory.dumps.uploads import may_upload

    request: Any = HttpRequest()
    request.META["HTTP_AUTHORIZATION"] = headers.get("AUTHORIZATION", "")
    cookie = parse_cookie(headers.get("COOKIE", "")).get(settings.SESSION_COOKIE_NAME, "")
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(cookie if cookie.isalnum() else None)
    try:
        bearer = BearerAuthentication().authenticate(request)
        caller = bearer[0] if bearer else get_user(request)
        return 401 if not caller.is_authenticated else 200 if may_upload(access_of(caller)) else 403
    except AuthenticationFailed:
        return 401
    finally:
        connection.close()
