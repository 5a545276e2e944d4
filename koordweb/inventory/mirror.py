"""Reading and writing the mirrored objects."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec
from django.db.models import F, QuerySet

from koordweb.inventory.bulk_sql import fetch, upsert
from koordweb.inventory.models import Cluster, MirroredObject, NodeMark
from koordweb.inventory.signals import SeenNode, mirror_changed, nodes_seen
from koordweb.kube.kinds import KINDS, concerns_koordinator
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.nodes import Node
from koordweb.kube.objects import Objects
from koordweb.sources.feeds import Feed

T = TypeVar("T")

ROWS_PER_TRANSACTION = 500
_NODES_PER_QUERY, _KEYS_PER_QUERY = 100, 5000
StoredRow = tuple[int, str, bytes, bool]
"""Its digest, and the arguments of `restore`."""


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
    return msgspec.json.decode(body, type=Unreadable) if unreadable else KINDS[kind].restore(body)


def restored(rows: QuerySet[MirroredObject]) -> list[KubeObject]:
    return [restore(*columns) for columns in rows.values_list("kind", "body", "unreadable")]


def keys_of(rows: QuerySet[MirroredObject]) -> Iterator[str]:
    """Of rows of one kind. They are read a few at a time, since a process keeps the memory that it once needed."""
    last = ""
    while found := fetch(rows.filter(key__gt=last).order_by("key").values_list("key")[:_KEYS_PER_QUERY]):
        for (last,) in found:
            yield last


def rows_on_nodes(
    cluster: Cluster, names: Iterable[str], known: Mapping[str, Container[int]]
) -> Iterator[tuple[str, list[int], list[StoredRow]]]:
    """For each named node that has rows: those of its `known` digests that it still has, and its other rows."""
    rows, columns = rows_of(cluster), ("node", "digest", "kind", "body", "unreadable")
    for chunk in chunked(names, _NODES_PER_QUERY):
        unchanged, stored, wanted = defaultdict(list), defaultdict(list), []
        if seen := [name for name in chunk if name in known]:
            for node, digest, pk in fetch(rows.filter(node__in=seen).values_list("node", "digest", "pk")):
                unchanged[node].append(digest) if digest in known[node] else wanted.append(pk)
        queries = [MirroredObject.objects.filter(pk__in=some) for some in chunked(wanted)]
        queries += [rows.filter(node__in=new)] if (new := [name for name in chunk if name not in known]) else []
        for query in queries:
            for row in fetch(query.values_list(*columns)):
                stored[row[0]].append(row[1:])
        yield from ((node, unchanged[node], stored[node]) for node in sorted({*unchanged, *stored}))


def on_nodes(cluster: Cluster, names: Iterable[str]) -> Iterator[tuple[str, Objects]]:
    """Decoding a node at a time keeps its objects in the CPU's cache."""
    for node, _, rows in rows_on_nodes(cluster, names, {}):
        yield node, Objects([restore(*row[1:]) for row in rows])


def copy_of_nodes(
    cluster: Cluster, names: Iterable[str], after_each: Callable[[], None]
) -> Callable[[Collection[str]], dict[str, Objects]]:
    """Reads these nodes' objects now, and gives them by name at any later time. Each node takes a few kilobytes."""
    packed, example = {}, b""
    for node, _, rows in rows_on_nodes(cluster, names, {}):
        # Nodes are much alike, so the first is a good dictionary for the rest.
        example = example or msgspec.msgpack.encode(rows)
        packer = zlib.compressobj(level=1, zdict=example)
        packed[node] = packer.compress(msgspec.msgpack.encode(rows)) + packer.flush()
        after_each()

    def unpacked(node: str) -> Objects:
        rows = msgspec.msgpack.decode(zlib.decompressobj(zdict=example).decompress(packed[node]))
        return Objects([restore(*row[1:]) for row in rows])

    return lambda wanted: {node: unpacked(node) for node in wanted if node in packed}


def find(cluster: Cluster, kind: str, name: str, namespace: str = "") -> KubeObject | None:
    return next(iter(restored(rows_of(cluster).filter(kind=kind, key=key_of(namespace, name)))), None)


def column_text(text: str) -> str:
    """A custom resource may hold any text at any length. PostgreSQL takes no NUL, nor a long value in an index."""
    return text[:253].replace("\0", "\ufffd")


class _Row(NamedTuple):
    cluster: int
    kind: str
    key: str
    feed: str
    node: str
    phase: str
    unreadable: bool
    digest: int
    body: bytes


class Update:
    """The difference that some objects make to the mirror. It is worked out first, so that applying it is brief."""

    def __init__(self, cluster: Cluster, feed: Feed, objects: dict[str, KubeObject | None]) -> None:
        """`objects` are by key, with None for one that is gone."""
        self._cluster = cluster
        self._rows = rows_of(cluster).filter(kind=feed.kind.name)
        stored = self._rows.filter(key__in=objects).values_list("key", "digest", "node")
        before = {key: (digest, node) for key, digest, node in stored}
        self._written: list[_Row] = []
        self._removed: list[str] = []
        self._nodes: set[str] = set()
        nodes = {key: (new, new.metadata.resource_version) for key, new in objects.items() if isinstance(new, Node)}
        kind, feed_name = feed.kind.name, feed.name
        for key, found in objects.items():
            digest, node = before.get(key, (None, ""))
            if found is not None and concerns_koordinator(found):
                row = _Row(cluster.pk, kind, key, feed_name, *_columns(found))
                if row.digest != digest:
                    self._written.append(row)
                    self._nodes.update((node, row.node))
            elif digest is not None:
                self._removed.append(key)
                self._nodes.add(node)
        self._seen = self._compared(nodes) if nodes else []

    @property
    def changes_anything(self) -> bool:
        return bool(self._nodes)

    def _compared(self, nodes: dict[str, tuple[Node, str]]) -> list[SeenNode]:
        rewritten = {row.key for row in self._written}
        stored = {old.name: old for old in restored(self._rows.filter(key__in=rewritten)) if isinstance(old, Node)}
        seen = []
        for key, (new, version) in nodes.items():
            old = stored.get(new.name) if key in rewritten else new
            before = old.metadata.annotations if old and old.metadata.uid == new.metadata.uid else None
            seen.append(SeenNode(new.name, version, before, new.metadata.annotations))
        return seen

    def apply(self, *, is_routine: bool = False) -> None:
        """Call inside a transaction."""
        if self._removed:
            self._rows.filter(key__in=self._removed).delete()
        upsert(MirroredObject, _Row._fields[:3], _Row._fields[3:], self._written)
        if self.changes_anything:
            announce(self._cluster, self._nodes - {""}, is_routine=is_routine)
        if self._seen:
            nodes_seen.send(Cluster, cluster=self._cluster, nodes=self._seen)


def announce(cluster: Cluster, nodes: Collection[str] = (), *, is_routine: bool = False) -> None:
    """Raise the mirror's revision, marking the nodes whose ledgers are now out of date."""
    clusters = Cluster.objects.filter(pk=cluster.pk)
    raised = ("revision",) if is_routine else ("revision", "pressing_revision")
    clusters.update(**dict.fromkeys(raised, F("revision") + 1))
    revision = clusters.values_list("revision", flat=True).get()
    marks = [(cluster.pk, node, *[revision] * len(raised)) for node in sorted(nodes)]
    upsert(NodeMark, ("cluster", "node"), raised, marks)
    mirror_changed.send(Cluster, cluster=cluster)


def outdated_ledgers(cluster: Cluster, *, by_reports_too: bool = False) -> QuerySet[NodeMark]:
    """The marks of nodes whose stored ledger lacks a change."""
    latest = F("revision" if by_reports_too else "pressing_revision")
    return NodeMark.objects.filter(cluster=cluster, ledger_revision__lt=latest)


def _columns(found: KubeObject) -> tuple[str, str, bool, int, bytes]:
    # Without its resourceVersion, an object whose slim content is the same is no change.
    found.metadata.resource_version = ""
    body = msgspec.json.encode(found)
    return column_text(found.node), column_text(found.phase), isinstance(found, Unreadable), digest_of(body), body
