"""HTTP to an API server. The official client supplies credentials and the connection pool, and nothing else."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from koordweb import __version__
from koordweb.sources.base import Conflict, Expired, Forbidden, NotFound, Rejected, SourceError, Unreachable
from koordweb.sources.kubeconfig import without_content

_CONNECT_SECONDS = 10
_LONGEST_RETRY_AFTER_SECONDS = 60
_ERRORS: dict[int, type[SourceError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired}


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""

    def error(self) -> SourceError:
        # A cursor from the future, as after a restore of etcd, is as useless as an old one.
        shape = _ERRORS.get(self.code, Rejected if 400 <= self.code < 500 else SourceError)
        shape = Expired if "Too large resource version" in self.message else shape
        return shape(f"The API server answered {self.code}: {self.message[:500].rstrip('.') or 'no reason given'}.")


class Connection:
    def __init__(self, kubeconfig: str, context: str) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._lock = threading.Lock()
        self._client: Any = None
        self._open: set[urllib3.BaseHTTPResponse] = set()
        self._closed = False

    @property
    def address(self) -> str:
        return str(self._signed_in()[0].configuration.host)

    def fetch(self, path: str, query: Mapping[str, Any] | None = None, patch: Any = None, seconds: float = 60) -> bytes:
        with self.stream(path, query, patch, seconds) as response:
            return response.read()

    @contextmanager
    def stream(
        self, path: str, query: Mapping[str, Any] | None = None, patch: Any = None, seconds: float = 60
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """A GET, or a merge patch. `seconds` is the longest silence that is put up with."""
        client, headers = self._signed_in()
        host = client.configuration.host.rstrip("/")
        if patch is not None:
            headers["Content-Type"] = "application/merge-patch+json"
        if not (query or {}).get("watch"):
            headers["Accept-Encoding"] = "gzip"
        response = None
        try:
            response = client.rest_client.pool_manager.request(
                "GET" if patch is None else "PATCH",
                f"{host}{path}?{urlencode({name: value for name, value in (query or {}).items() if value})}",
                body=None if patch is None else msgspec.json.encode(patch),
                headers=headers,
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds),
                retries=False,
                preload_content=False,
            )
            self._open.add(response)
            if self._closed:
                raise SourceError("The connection was closed.")
            if response.status != 200:
                raise self._refusal(response)
            yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            # A refused connection is one kind of ConnectTimeoutError. Either way, nothing was sent.
            shape = Unreachable if isinstance(error, urllib3.exceptions.ConnectTimeoutError) else SourceError
            raise shape(f"The API server at {host} cannot be reached: {error.__cause__ or error}.") from error
        except msgspec.DecodeError as error:
            raise SourceError(f"The API server at {host} sent a reply that cannot be read: {error}.") from error
        finally:
            if response is not None:
                self._open.discard(response)
                response.close()
                response.release_conn()

    def close(self) -> None:
        self._closed = True
        for response in list(self._open):
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()
        if self._client is not None:
            self._client.rest_client.pool_manager.clear()

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> SourceError:
        message = ""
        with suppress(msgspec.DecodeError):
            message = msgspec.json.decode(response.read(1 << 16), type=Status).message
        if response.status == 401:
            # The client never rereads a rotated token, or reruns a credential plugin, by itself.
            self._client = None
            message = f"it does not accept the credentials of context {self._context}. Renew them"
        error = Status(response.status, message).error()
        if (wait := response.headers.get("Retry-After", "")).isdecimal():
            error.retry_after_seconds = min(int(wait), _LONGEST_RETRY_AFTER_SECONDS)
        return error

    def _signed_in(self) -> tuple[Any, dict[str, str]]:
        with self._lock:
            try:
                client = self._client = self._client or self._load()
                settings = client.configuration.auth_settings().values()
            # The loader runs credential plugins and lets whatever they raise through.
            except Exception as error:
                cause = without_content(error)
                raise Unreachable(
                    f"Context {self._context} cannot be loaded from {self._kubeconfig}: {cause}"
                ) from error
        credentials = {setting["key"]: setting["value"] for setting in settings if setting["value"]}
        return client, {"Accept": "application/json", "User-Agent": f"koordweb/{__version__}", **credentials}

    def _load(self) -> Any:
        from kubernetes import client, config  # slow to import, and the demo never needs it

        configuration = client.Configuration()
        config.load_kube_config(self._kubeconfig, self._context, configuration, persist_config=False)  # type: ignore[no-untyped-call]
        configuration.connection_pool_maxsize = 32
        return client.ApiClient(configuration)
