"""Between the web server and Django: each request's body is stored before Django gets it, so that a slow client holds
no thread. Only someone who may upload a dump gets room for more than an ordinary request.

Questions have threads of their own, so that pages and probes never queue behind them."""

import asyncio
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from importlib import import_module
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.contrib.auth import get_user
from django.core.handlers.asgi import ASGIRequest
from django.core.wsgi import get_wsgi_application
from django.db import Error, connection
from django.urls import Resolver404, resolve
from rest_framework.exceptions import AuthenticationFailed

from koordweb.accounts.access import access_of
from koordweb.analysis import turns
from koordweb.api.authentication import BearerAuthentication
from koordweb.api.errors import outside_error, upload_error
from koordweb.api.middleware import refusal, takes_dumps
from koordweb.inventory.dumps.uploads import may_upload
from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES

_THREADS = 6 + turns.MOST_SEARCHES
_QUESTION_THREADS = 8
"""More than two callers can fill."""
_QUESTION_NICENESS = 8
_QUESTIONS = ("what-if", "new-plan", "api:simulate", "api:plans")
_MOST_BODIES = 100
"""At a time. With the size of an ordinary request, it bounds what strangers can put on the disk."""
_SILENCE_SECONDS = 120
_IN_MEMORY_BYTES = 512 * 1024


class _Refused(Exception):
    def __init__(self, status: int, of_upload: bool = False) -> None:
        self.status, self.error = status, (upload_error if of_upload else outside_error)(status)


class Gateway:
    """An ASGI application. The server reads no more of a body than it is asked for, and discards the rest."""

    def __init__(self) -> None:
        self._django = get_wsgi_application()
        self._in_thread = WSGIMiddleware(self._call_django, workers=_THREADS)
        self._in_question_thread = WSGIMiddleware(self._call_django)
        self._in_question_thread.executor = ThreadPoolExecutor(_QUESTION_THREADS, "question", _lower_priority)
        self._checker = ThreadPoolExecutor(1, "upload check")
        self._bodies = asyncio.Semaphore(_MOST_BODIES)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # In WSGI, a header with _ in its name could pass for one with -, which a proxy has set.
        scope["headers"] = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        # A proxy may pass the prefix on or strip it.
        scope["root_path"], path = settings.URL_PREFIX, "/" + scope["path"].lstrip("/")
        scope["path"] = path if f"{path}/".startswith(f"{settings.URL_PREFIX}/") else settings.URL_PREFIX + path
        scope["scheme"] = "https" if settings.PUBLIC_URL.startswith("https:") else "http"
        has_body = any(name in (b"content-length", b"transfer-encoding") for name, _ in scope["headers"])
        async with self._bodies if has_body else nullcontext():
            # A stopping server cancels what takes too long, and says so itself.
            with SpooledTemporaryFile(_IN_MEMORY_BYTES) as body, suppress(asyncio.CancelledError):
                try:
                    await self._store(body, scope, receive)
                except _Refused as refused:
                    response = refusal(ASGIRequest(scope, BytesIO()), refused.error, refused.status)
                    headers = [("Content-Type", response["Content-Type"]), ("Content-Length", f"{response.tell()}")]
                    await send({"type": "http.response.start", "status": refused.status, "headers": headers})
                    await send({"type": "http.response.body", "body": response.content})
                else:
                    in_thread = self._in_question_thread if _is_question(scope) else self._in_thread
                    await in_thread(scope | {"body": body}, receive, send)

    async def _store(self, body: IO[bytes], scope: Any, receive: Any) -> None:
        announced = int(dict(scope["headers"]).get(b"content-length", 0))
        room, more = await self._room(announced, settings.DATA_UPLOAD_MAX_MEMORY_SIZE, scope), True
        while more:
            try:
                message = await asyncio.wait_for(receive(), _SILENCE_SECONDS)
            except TimeoutError:
                raise _Refused(408) from None
            if message["type"] == "http.disconnect":
                raise _Refused(400)
            room, more = await self._room(body.tell() + len(message["body"]), room, scope), message["more_body"]
            body.write(message["body"])

    async def _room(self, needed: int, room: int, scope: Any) -> int:
        """The bytes that a body may have. Who sends it is asked only once it needs more than it has."""
        if needed <= room:
            return room
        request = ASGIRequest(scope, BytesIO())
        if request.method != "POST" or not takes_dumps(request.path_info):
            raise _Refused(413)
        await asyncio.wrap_future(self._checker.submit(_require_uploader, request))
        if needed > LARGEST_FILE_BYTES:
            raise _Refused(413, of_upload=True)
        return LARGEST_FILE_BYTES

    def _call_django(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        body = environ["wsgi.input"] = environ["asgi.scope"]["body"]
        environ["CONTENT_LENGTH"] = str(body.tell())
        body.seek(0)
        # In one piece, so that a slow reader holds no thread either.
        with closing(self._django(environ, start_response)) as response:
            return [b"".join(response)]


def _is_question(scope: Any) -> bool:
    path = scope["path"].removeprefix(settings.URL_PREFIX)
    try:
        return scope["method"] == "POST" and resolve(path).view_name in _QUESTIONS
    except Resolver404:
        return False


def _lower_priority() -> None:
    """Where cores are short, the workers go first. Only on Linux is a priority a thread's own."""
    if sys.platform == "linux":
        os.nice(_QUESTION_NICENESS)


def _require_uploader(request: Any) -> None:
    key = request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(key if key.isalnum() else None)
    try:
        with closing(connection):
            bearer = BearerAuthentication().authenticate(request)
            caller = bearer[0] if bearer else get_user(request)
            if not caller.is_authenticated or not may_upload(access_of(caller)):
                raise _Refused(403 if caller.is_authenticated else 401, of_upload=True)
    except AuthenticationFailed:
        raise _Refused(401, of_upload=True) from None
    except Error:
        raise _Refused(503, of_upload=True) from None
