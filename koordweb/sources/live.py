"""A live cluster: paged lists, watches and the one write that koordweb makes."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from koordweb.kube.meta import KubeObject, ObjectMeta
from koordweb.sources.base import Batch, Forbidden, Identity, LiveNode, NotFound, SourceError
from koordweb.sources.connection import Connection, Status
from koordweb.sources.feeds import Feed

T = TypeVar("T")

FIELD_MANAGER = "koordweb"
PAGE_SIZE = 500
"""Of a list's first page, as kubectl has it, and of each batch."""
MOST_BATCHES, _PAGE_BYTES = 4, 12 * 1024**2
"""A later page holds up to so many batches, if they fit in about this size."""
_WATCH_SECONDS = (20, 40)
"""Short, because only a watch that ends on time shows that its connection was still alive."""
_GRACE_SECONDS = 10
_WRITE_SECONDS = 15
_PATCH_QUERY = {"fieldManager": FIELD_MANAGER, "timeout": "10s"}
"""The timeout bounds how late a patch can still land once its reply has been lost."""
_WRONG_ADDRESS = "Is the address, with its path, an API server's?"


class _ListMeta(msgspec.Struct, rename={"resource_version": "resourceVersion", "token": "continue"}):
    resource_version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


_EVENT = msgspec.json.Decoder(_Event)


class _Version(msgspec.Struct, rename="camel"):
    git_version: str = ""


class _ManagedFields(msgspec.Struct, rename={"fields": "fieldsV1"}):
    manager: str = ""
    fields: dict[str, dict[str, Any]] = {}


class _ManagedMeta(ObjectMeta):
    managed_fields: list[_ManagedFields] = []


class _ManagedNode(msgspec.Struct):
    metadata: _ManagedMeta


class LiveSource:
    def __init__(self, kubeconfig: str, context: str) -> None:
        self._connection = Connection(kubeconfig, context)

    def identify(self) -> Identity:
        version, uids = "", []
        try:
            with suppress(Forbidden):
                version = self._fetch(_Version, "/version", seconds=_GRACE_SECONDS).git_version
        except NotFound as error:
            raise SourceError(f"{self._connection.address} has no /version. {_WRONG_ADDRESS}") from error
        with suppress(Forbidden):
            query = {"fieldSelector": "metadata.name=kube-system"}
            page = self._fetch(_Page, "/api/v1/namespaces", query, seconds=2 * _GRACE_SECONDS)
            uids = [msgspec.json.decode(item, type=KubeObject).metadata.uid for item in page.items or ()]
        return Identity(" ".join((self._connection.address, *uids)), version)

    def list(self, feed: Feed) -> Iterator[Batch]:
        def page(token: str, limit: int) -> _Page:
            return self._fetch(_Page, feed.path, _selectors(feed) | {"limit": limit, "continue": token})

        return _Pages(feed, page)

    def watch(self, feed: Feed, cursor: str) -> Iterator[Batch]:
        seconds = random.randint(*_WATCH_SECONDS)
        query = {"watch": "true", "resourceVersion": cursor, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        with self._connection.stream(feed.path, _selectors(feed) | query, seconds=seconds + _GRACE_SECONDS) as response:
            yield Batch(cursor=cursor)
            unfinished = b""
            while chunk := response.read1(1 << 18):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from _events(feed, lines)
            if unfinished.strip():
                raise SourceError("The API server's reply was cut short in the middle of an event.")

    def read_node(self, name: str) -> LiveNode:
        metadata = self._fetch(_ManagedNode, _node_path(name), seconds=_WRITE_SECONDS).metadata
        managers: dict[str, list[str]] = {}
        for entry in metadata.managed_fields:
            if entry.manager != FIELD_MANAGER:
                for field in entry.fields.get("f:metadata", {}).get("f:annotations", ()):
                    managers.setdefault(field.removeprefix("f:"), []).append(entry.manager)
        return LiveNode(metadata.annotations, metadata.resource_version, managers)

    def annotate_node(self, name: str, annotations: Mapping[str, str | None], resource_version: str) -> None:
        patch = {"metadata": {"resourceVersion": resource_version, "annotations": annotations}}
        self._connection.fetch(_node_path(name), _PATCH_QUERY, patch, _WRITE_SECONDS)

    def rehearse(self, name: str, annotations: Mapping[str, str | None]) -> bool:
        patch = {"metadata": {"annotations": annotations}}
        self._connection.fetch(_node_path(name), _PATCH_QUERY | {"dryRun": "All"}, patch, _WRITE_SECONDS)
        return True

    def close(self) -> None:
        self._connection.close()

    def _fetch(self, struct: type[T], path: str, query: Mapping[str, Any] | None = None, seconds: float = 60) -> T:
        try:
            return msgspec.json.decode(self._connection.fetch(path, query, seconds=seconds), type=struct)
        except msgspec.DecodeError as error:
            if "truncated" in str(error):
                raise SourceError(f"The API server's reply to {path} was cut short.") from error
            raise SourceError(f"The reply to {path} cannot be read: {error}. {_WRONG_ADDRESS}") from error


class _Pages(Iterator[Batch]):
    """The API server prepares each page while the one before is decoded. A page that fails can be asked for again.

    etcd counts all the keys that are left for every page, so a long list is much quicker in larger ones.
    """

    def __init__(self, feed: Feed, fetch: Callable[[str, int], _Page]) -> None:
        self._feed, self._fetch = feed, fetch
        self._token: str | None = ""
        self._limit, self._version = PAGE_SIZE, ""
        self._ahead: Future[_Page] | None = None
        self._undecoded: list[msgspec.Raw] = []

    def __next__(self) -> Batch:
        if not self._undecoded:
            self._turn_page()
        changes = [(self._feed.kind.read(item), True) for item in self._undecoded[:PAGE_SIZE]]
        del self._undecoded[:PAGE_SIZE]
        return Batch(changes, "" if self._token or self._undecoded else self._version)

    def _turn_page(self) -> None:
        if self._token is None:
            raise StopIteration
        ahead, self._ahead = self._ahead, None
        page = ahead.result() if ahead else self._fetch(self._token, self._limit)
        self._undecoded, self._version = page.items or [], page.metadata.resource_version
        if size := sum(map(len, self._undecoded)):
            fitting = _PAGE_BYTES * len(self._undecoded) // size
            self._limit = PAGE_SIZE * max(1, min(fitting // PAGE_SIZE, MOST_BATCHES))
        self._token = page.metadata.token or None
        self._ahead = self._fetch_ahead(self._token) if self._token else None

    def _fetch_ahead(self, token: str) -> Future[_Page]:
        future: Future[_Page] = Future()

        def fetch() -> None:
            try:
                future.set_result(self._fetch(token, self._limit))
            except Exception as error:
                future.set_exception(error)

        # An executor's thread would hold up the end of the process.
        threading.Thread(target=fetch, name=f"fetch {self._feed.name}", daemon=True).start()
        return future


def _events(feed: Feed, lines: Iterable[bytes]) -> Iterator[Batch]:
    """One batch, if there is anything to tell, and then any error that followed it."""
    changes, cursor, failure = [], "", None
    for event in map(_EVENT.decode, filter(None, lines)):
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=Status).error()
            break
        found = feed.kind.read(event.object)
        cursor = found.metadata.resource_version or cursor
        if event.type != "BOOKMARK":
            changes.append((found, event.type != "DELETED"))
    if changes or cursor:
        yield Batch(changes, cursor)
    if failure:
        raise failure


def _selectors(feed: Feed) -> dict[str, Any]:
    return {"labelSelector": feed.label_selector, "fieldSelector": feed.field_selector}


def _node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"
