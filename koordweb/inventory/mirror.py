"""Reading and writing the mirrored objects."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec
from django.db.models import F, QuerySet

from koordweb.inventory.models import Cluster, MirroredObject, NodeMark
from koordweb.inventory.signals import SeenNode, mirror_changed, nodes_seen
from koordweb.kube.kinds import KINDS, concerns_koordinator
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.nodes import Node
from koordweb.sources.feeds import Feed

T = TypeVar("T")

ROWS_PER_TRANSACTION = 500


def chunked(items: Iterable[T], size: int = ROWS_PER_TRANSACTION) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def digest_of(body: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(body, digest_size=8).digest(), signed=True)


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


def rows_of(cluster: Cluster) -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(cluster=cluster)


def restore(kind: str, body: bytes | memoryview, unreadable: bool) -> KubeObject:
    return msgspec.json.decode(body, type=Unreadable) if unreadable else KINDS[kind].restore(bytes(body))


def restored(rows: QuerySet[MirroredObject]) -> list[KubeObject]:
    return [restore(*columns) for columns in rows.values_list("kind", "body", "unreadable")]


def find(cluster: Cluster, kind: str, name: str, namespace: str = "") -> KubeObject | None:
    return next(iter(restored(rows_of(cluster).filter(kind=kind, key=key_of(namespace, name)))), None)


def column_text(text: str) -> str:
    """A custom resource may hold any text at any length. PostgreSQL takes no NUL, nor a long value in an index."""
    return text[:253].replace("\0", "\ufffd")


class Update:
    """The difference that some objects make to the mirror. It is worked out first, so that applying it is brief."""

    def __init__(self, cluster: Cluster, feed: Feed, objects: dict[str, KubeObject | None]) -> None:
        """`objects` are by key, with None for one that is gone."""
        self._cluster = cluster
        self._rows = rows_of(cluster).filter(kind=feed.kind.name)
        stored = self._rows.filter(key__in=objects).values_list("key", "digest", "node")
        before = {key: (digest, node) for key, digest, node in stored}
        self._written: list[MirroredObject] = []
        self._removed: list[str] = []
        self._nodes: set[str] = set()
        nodes = {key: (new, new.metadata.resource_version) for key, new in objects.items() if isinstance(new, Node)}
        for key, found in objects.items():
            digest, node = before.get(key, (None, ""))
            if found is not None and concerns_koordinator(found):
                row = _row(cluster, feed, key, found)
                if row.digest != digest:
                    self._written.append(row)
                    self._nodes |= {node, row.node}
            elif digest is not None:
                self._removed.append(key)
                self._nodes.add(node)
        self._seen = self._compared(nodes) if nodes else []

    def _compared(self, nodes: dict[str, tuple[Node, str]]) -> list[SeenNode]:
        rewritten = {row.key for row in self._written}
        stored = {old.name: old for old in restored(self._rows.filter(key__in=rewritten)) if isinstance(old, Node)}
        seen = []
        for key, (new, version) in nodes.items():
            old = stored.get(new.name) if key in rewritten else new
            before = old.metadata.annotations if old and old.metadata.uid == new.metadata.uid else None
            seen.append(SeenNode(new.name, version, before, new.metadata.annotations))
        return seen

    def apply(self) -> None:
        """Call inside a transaction."""
        if self._removed:
            self._rows.filter(key__in=self._removed).delete()
        MirroredObject.objects.bulk_create(
            self._written,
            update_conflicts=True,
            unique_fields=["cluster", "kind", "key"],
            update_fields=["feed", "node", "phase", "unreadable", "digest", "body"],
        )
        if self._nodes:
            announce(self._cluster, self._nodes - {""})
        if self._seen:
            nodes_seen.send(Cluster, cluster=self._cluster, nodes=self._seen)


def announce(cluster: Cluster, nodes: Collection[str] = ()) -> None:
    """Raise the mirror's revision, marking the nodes whose ledgers are now out of date."""
    clusters = Cluster.objects.filter(pk=cluster.pk)
    clusters.update(revision=F("revision") + 1)
    revision = clusters.values_list("revision", flat=True).get()
    NodeMark.objects.bulk_create(
        [NodeMark(cluster_id=cluster.pk, node=node, revision=revision) for node in nodes],
        update_conflicts=True,
        unique_fields=["cluster", "node"],
        update_fields=["revision"],
    )
    mirror_changed.send(Cluster, cluster=cluster)


def _row(cluster: Cluster, feed: Feed, key: str, found: KubeObject) -> MirroredObject:
    # Without its resourceVersion, an object whose slim content is the same is no change.
    found.metadata.resource_version = ""
    body = msgspec.json.encode(found)
    return MirroredObject(
        cluster_id=cluster.pk,
        kind=feed.kind.name,
        key=key,
        feed=feed.name,
        node=column_text(found.node),
        phase=column_text(found.phase),
        unreadable=isinstance(found, Unreadable),
        digest=digest_of(body),
        body=body,
    )
