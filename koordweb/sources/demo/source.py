"""The demo as a source: lists, watches and edits."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Protocol

from koordweb.fingerprints import code_fingerprint
from koordweb.kube.meta import KubeObject
from koordweb.sources.base import Batch, Expired, Identity, LiveNode, NotFound
from koordweb.sources.demo.cluster import DemoCluster, as_object, midnight
from koordweb.sources.demo.install import KUBERNETES_VERSION
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.feeds import Feed
from koordweb.sources.live import PAGE_SIZE

_REPORTED = ("Node", "NodeMetric")
_EDITABLE = ("Node", "NodeResourceTopology")
_POLL_SECONDS = 1
_IDLE_SECONDS = 30


@dataclass(frozen=True)
class EditedNode:
    annotations: dict[str, str]
    version: int
    """Rises with every edit to any node."""


class EditStore(Protocol):
    """Keeps the demo's edits where every process can read them."""

    def read(self) -> dict[str, EditedNode]: ...

    def write(self, node: str, annotations: dict[str, str], version: int) -> None:
        """Raises `Conflict` unless the node is at `version`, which is 0 before its first edit."""


class DemoSource:
    def __init__(self, node_count: int, epoch: datetime, store: EditStore) -> None:
        self._cluster = DemoCluster(node_count, epoch)
        self._store = store
        self._closed = threading.Event()

    def identify(self) -> Identity:
        code = code_fingerprint("engine", "sources/demo")
        return Identity(f"demo {code} of {len(self._cluster.machines)} nodes", KUBERNETES_VERSION)

    def list(self, feed: Feed) -> Iterator[Batch]:
        now, edits = datetime.now(UTC), self._edits(feed)
        annotations = {name: edit.annotations for name, edit in edits.items()}
        manifests = iter(() if feed.optional else self._cluster.manifests(feed.kind.name, now, annotations))
        while page := list(islice(manifests, PAGE_SIZE)):
            yield Batch([(_versioned(written, edits), True) for written in page])
        yield Batch(cursor=_cursor(now, edits))

    def watch(self, feed: Feed, cursor: str) -> Iterator[Batch]:
        kind, cluster = feed.kind.name, self._cluster
        yield Batch(cursor=cursor)
        while not self._closed.wait(_POLL_SECONDS if kind in (*_REPORTED, *_EDITABLE) else _IDLE_SECONDS):
            seconds, version = map(int, cursor.split(":"))
            then, now, edits = datetime.fromtimestamp(seconds, UTC), datetime.now(UTC), self._edits(feed)
            if kind == "Reservation" and midnight(then) != midnight(now):
                raise Expired("The demo renews its Reservations every day.")
            annotations = {name: edit.annotations for name, edit in edits.items()}
            changed = [
                machine
                for machine in (cluster.machines if kind in _REPORTED or edits else ())
                if (kind in _REPORTED and cluster.last_report(machine, now) > then)
                or (machine.name in edits and edits[machine.name].version > version)
            ]
            for machine in changed:
                manifests = cluster.manifests_on(machine, kind, now, annotations)
                yield Batch([(_versioned(written, edits), True) for written in manifests])
            cursor = _cursor(now, edits)
            if changed:
                yield Batch(cursor=cursor)

    def read_node(self, name: str) -> LiveNode:
        machine = next((machine for machine in self._cluster.machines if machine.name == name), None)
        if machine is None:
            raise NotFound(f"The demo has no node {name}.")
        edit = self._store.read().get(name, EditedNode(machine.annotations, 0))
        return LiveNode(edit.annotations, str(edit.version))

    def annotate_node(self, name: str, annotations: Mapping[str, str | None], resource_version: str) -> None:
        merged = {**self.read_node(name).annotations, **annotations}
        self._store.write(name, {key: text for key, text in merged.items() if text is not None}, int(resource_version))

    def rehearse(self, name: str, annotations: Mapping[str, str | None]) -> bool:
        return False

    def close(self) -> None:
        self._closed.set()

    def _edits(self, feed: Feed) -> dict[str, EditedNode]:
        return self._store.read() if feed.kind.name in _EDITABLE else {}


def _versioned(written: Manifest, edits: Mapping[str, EditedNode]) -> KubeObject:
    found = as_object(written)
    found.metadata.resource_version = str(edits[found.name].version if found.name in edits else 0)
    return found


def _cursor(now: datetime, edits: Mapping[str, EditedNode]) -> str:
    return f"{int(now.timestamp())}:{max((edit.version for edit in edits.values()), default=0)}"
