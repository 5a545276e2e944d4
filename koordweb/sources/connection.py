"""HTTP to an API server. Every failure becomes a `SourceError` that says what happened."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3 import exceptions

from koordweb import __version__
from koordweb.sources.base import Conflict, Expired, Forbidden, NotFound, Rejected, SourceError, Unreachable
from koordweb.sources.credentials import Login, credentials_of

_CONNECT_SECONDS = 10
_LONGEST_RETRY_AFTER_SECONDS = 60
_ERRORS: dict[int, type[SourceError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired}


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: float = 0


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: _Details | None = None

    def error(self) -> SourceError:
        # A cursor from the future, as after a restore of etcd, is as useless as an old one.
        failure = _ERRORS.get(self.code, Rejected if 400 <= self.code < 500 else SourceError)
        failure = Expired if "Too large resource version" in self.message else failure
        error = failure(f"The API server answered {self.code}: {self.message[:500].rstrip('.') or 'no reason given'}.")
        if self.details:
            error.retry_after_seconds = min(self.details.retry_after_seconds, _LONGEST_RETRY_AFTER_SECONDS)
        return error


class Connection:
    def __init__(self, kubeconfig: str, context: str) -> None:
        self._credentials, self._context = credentials_of(kubeconfig, context), context
        self._lock = threading.Lock()
        self._login: Login | None = None
        self._pool = urllib3.PoolManager()
        self._open: set[urllib3.BaseHTTPResponse] = set()
        self._closed = False

    @property
    def address(self) -> str:
        return (self._login or self._credentials.login()).server

    def fetch(self, path: str, query: Mapping[str, Any] | None = None, patch: Any = None, seconds: float = 60) -> bytes:
        with self.stream(path, query, patch, seconds) as response:
            return response.read()

    @contextmanager
    def stream(
        self, path: str, query: Mapping[str, Any] | None = None, patch: Any = None, seconds: float = 60
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """A GET, or a merge patch. `seconds` is the longest silence that is put up with."""
        login, query = self._credentials.login(), {name: value for name, value in (query or {}).items() if value}
        server, response = f"The API server at {login.server}", None
        try:
            response = self._send(login, path, query, patch, seconds)
            if response.status == 401 and (renewed := self._credentials.instead_of(login)) is not login:
                self._finish(response)
                response = self._send(renewed, path, query, patch, seconds)
            if self._closed:
                raise SourceError("The connection was closed.")
            if response.status != 200:
                raise self._refusal(response)
            yield response
        except exceptions.ReadTimeoutError as error:
            raise SourceError(f"{server} has gone silent: nothing came within the time allowed.") from error
        except (exceptions.HTTPError, OSError) as error:
            if response is not None:
                raise SourceError(f"{server} was lost: its reply was cut short.") from error
            # A refused connection is one kind of ConnectTimeoutError. Either way, nothing was sent.
            cause = error.original_error if isinstance(error, exceptions.ProxyError) else error
            failure = Unreachable if isinstance(cause, exceptions.ConnectTimeoutError) else SourceError
            raise failure(f"{server} cannot be reached: {error.__cause__ or error}.") from error
        except msgspec.DecodeError as error:
            raise SourceError(f"{server} sent a reply that cannot be read: {error}.") from error
        finally:
            if response is not None:
                self._finish(response)

    def close(self) -> None:
        self._closed = True
        for response in list(self._open):
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()
        self._pool.clear()

    def _send(
        self, login: Login, path: str, query: Mapping[str, Any], patch: Any, seconds: float
    ) -> urllib3.BaseHTTPResponse:
        headers = login.headers | {"Accept": "application/json", "User-Agent": f"koordweb/{__version__}"}
        if patch is not None:
            headers["Content-Type"] = "application/merge-patch+json"
        if login.compresses and "watch" not in query:
            headers["Accept-Encoding"] = "gzip"
        response = self._pool_for(login).request(
            "GET" if patch is None else "PATCH",
            f"{login.server}{path}?{urlencode(query)}",
            body=None if patch is None else msgspec.json.encode(patch),
            headers=headers,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds),
            retries=False,
            preload_content=False,
        )
        self._open.add(response)
        return response

    def _finish(self, response: urllib3.BaseHTTPResponse) -> None:
        self._open.discard(response)
        response.close()
        response.release_conn()

    def _pool_for(self, login: Login) -> urllib3.PoolManager:
        """A pool's connections keep the certificate that they were made with."""
        with self._lock:
            if self._closed:
                raise Unreachable("The connection was closed.")
            before, self._login = self._login, login
            if before is not login:
                self._pool.clear()
                self._pool = login.new_pool()
            if before and before.server != login.server:
                # It may be another cluster, which the caller has to find out.
                raise Unreachable(f"Context {self._context} now names another server, {login.server}.")
            return self._pool

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> SourceError:
        status = Status()
        with suppress(msgspec.DecodeError):
            status = msgspec.json.decode(response.read(1 << 16), type=Status)
        status.code = response.status
        if response.status == 401:
            status.message = f"it does not accept the credentials of context {self._context}. Renew them"
        with suppress(exceptions.InvalidHeader, ValueError):
            if wait := response.headers.get("Retry-After"):
                status.details = _Details(urllib3.Retry().parse_retry_after(wait))
        return status.error()
