"""A live cluster: paged lists, watches and the one write that koordweb makes."""

import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from koordweb.kube.meta import KubeObject, ObjectMeta
from koordweb.sources.base import Batch, Forbidden, Identity, LiveNode, SourceError
from koordweb.sources.connection import Connection, Status
from koordweb.sources.feeds import Feed

T = TypeVar("T")

FIELD_MANAGER = "koordweb"
PAGE_SIZE = 500
_WATCH_SECONDS = (20, 40)
"""Short, because only a watch that ends on time shows that its connection was still alive."""
_GRACE_SECONDS = 10
_WRITE_SECONDS = 15
_PATCH_QUERY = {"fieldManager": FIELD_MANAGER, "timeout": "10s"}
"""The timeout bounds how late a patch can still land once its reply has been lost."""


class _ListMeta(msgspec.Struct, rename={"resource_version": "resourceVersion", "token": "continue"}):
    resource_version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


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
        with suppress(Forbidden):
            version = self._fetch(_Version, "/version").git_version
        with suppress(Forbidden):
            page = self._fetch(_Page, "/api/v1/namespaces", {"fieldSelector": "metadata.name=kube-system"})
            uids = [msgspec.json.decode(item, type=KubeObject).metadata.uid for item in page.items or ()]
        return Identity(" ".join((self._connection.address, *uids)), version)

    def list(self, feed: Feed) -> Iterator[Batch]:
        token = ""
        while True:
            page = self._fetch(_Page, feed.path, {**_selectors(feed), "limit": PAGE_SIZE, "continue": token})
            token = page.metadata.token
            changes = [(feed.kind.read(item), True) for item in page.items or ()]
            yield Batch(changes, "" if token else page.metadata.resource_version)
            if not token:
                return

    def watch(self, feed: Feed, cursor: str) -> Iterator[Batch]:
        seconds = random.randint(*_WATCH_SECONDS)
        query = {"watch": "true", "resourceVersion": cursor, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        with self._connection.stream(feed.path, _selectors(feed) | query, seconds=seconds + _GRACE_SECONDS) as response:
            yield Batch(cursor=cursor)
            unfinished = b""
            while chunk := response.read1(1 << 18):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from (_event(feed, line) for line in lines if line)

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

    def _fetch(self, shape: type[T], path: str, query: Mapping[str, Any] | None = None, seconds: float = 60) -> T:
        try:
            return msgspec.json.decode(self._connection.fetch(path, query, seconds=seconds), type=shape)
        except msgspec.DecodeError as error:
            raise SourceError(
                f"The reply to {path} cannot be read: {error}. Is the address an API server's?"
            ) from error


def _event(feed: Feed, line: bytes) -> Batch:
    event = msgspec.json.decode(line, type=_Event)
    if event.type == "ERROR":
        raise msgspec.json.decode(event.object, type=Status).error()
    found = feed.kind.read(event.object)
    changes = [] if event.type == "BOOKMARK" else [(found, event.type != "DELETED")]
    return Batch(changes, found.metadata.resource_version)


def _selectors(feed: Feed) -> dict[str, Any]:
    return {"labelSelector": feed.label_selector, "fieldSelector": feed.field_selector}


def _node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"
