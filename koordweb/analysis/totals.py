"""Sums over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import astuple, fields

from koordweb.engine.findings import unchecked
from koordweb.engine.reports.explanations import Agreement
from koordweb.engine.reports.health import Health, health
from koordweb.engine.reports.nodes import NodeReport, ResourceLine
from koordweb.engine.snapshot import Snapshot
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts, total

_STARTING_NAMED = 50
_NOTHING = (0,) * len(fields(ResourceLine))


class _Layout(msgspec.Struct, frozen=True, cache_hash=True, array_like=True, gc=False):
    """What a node's amounts stand for: a line for each resource, the computed ones, then the requests by class."""

    resources: tuple[str, ...]
    computed: tuple[str, ...]
    by_class: tuple[tuple[str, str], ...] | None
    unknown: tuple[str, ...]
    """The batch and mid resources that could not be worked out."""


@lru_cache(maxsize=4096)
def _one_copy(layout: _Layout) -> _Layout:
    return layout


class NodeFigures(msgspec.Struct, gc=False):
    """The part of a node's report that sums, selectors and groupings need. Like nodes add up column by column."""

    name: str
    labels: dict[str, str]
    layout: _Layout
    amounts: tuple[int | None, ...]
    starting: tuple[str, ...]

    def __post_init__(self) -> None:
        self.layout = _one_copy(self.layout)

    @classmethod
    def of(cls, report: NodeReport) -> "NodeFigures":
        classes = report.requested_by_class
        asked = {(name, r): amount for name, requests in (classes or {}).items() for r, amount in requests.items()}
        by_class = tuple(sorted(asked))
        unknown = tuple(name for name, resource in report.reclaimed.items() if resource.state == "unknown")
        layout = _Layout(
            tuple(report.resources), tuple(report.computed), None if classes is None else by_class, unknown
        )
        lines = chain.from_iterable(map(astuple, report.resources.values()))
        amounts = (*lines, *report.computed.values(), *map(asked.get, by_class))
        return cls(report.name, report.labels, layout, amounts, tuple(report.starting))


class Recomputed(msgspec.Struct):
    amount: int | None
    nodes: int
    """How many nodes have a figure."""


class Sums(msgspec.Struct):
    """A sum with an unknown part is itself unknown."""

    nodes: int
    resources: dict[str, ResourceLine]
    requested_by_class: dict[str, Amounts] | None
    computed: dict[str, Recomputed]


class Group(Sums):
    value: str | None
    """Of the label that was grouped by. Null for the nodes that lack it."""


class Totals(Sums):
    health: Health
    agreement: Agreement
    """Of pending pods' recorded messages with koordweb's."""
    findings_unchecked: list[str]
    """What no finding can speak of, so that having none is no all-clear for it."""
    pods: int | None
    """Those on nodes, and those that wait for one."""
    pending: int | None
    pending_requests: Amounts | None
    starting: int | None
    """Pods that have a node and are still Pending."""
    some_starting: list[str]


def add_up(nodes: Iterable[NodeFigures]) -> Sums:
    alike: dict[_Layout, list[tuple[int | None, ...]]] = defaultdict(list)
    for node in nodes:
        alike[node.layout].append(node.amounts)
    lines: dict[str, list[int | None]] = {}
    computed: dict[str, tuple[int, int]] = {}
    asked = Counter[tuple[str, str]]()
    for layout, rows in alike.items():
        columns: Iterator[Any] = zip(*rows, strict=True)
        for name in layout.resources:
            so_far = zip(lines.get(name, _NOTHING), islice(columns, len(_NOTHING)), strict=True)
            lines[name] = [_plus(amount, column) for amount, column in so_far]
        for name in layout.computed:
            (amount, count), known = computed.get(name, (0, 0)), [part for part in next(columns) if part is not None]
            computed[name] = amount + sum(known), count + len(known)
        for key, column in zip(layout.by_class or (), columns, strict=True):
            asked[key] += sum(column)
    by_class: dict[str, Amounts] = {}
    for (name, resource), amount in sorted(asked.items()):
        by_class.setdefault(name, {})[resource] = amount
    unknown = {name for layout in alike for name in layout.unknown}
    return Sums(
        nodes=sum(map(len, alike.values())),
        resources={name: ResourceLine(*lines[name]) for name in sorted(lines, key=_main_first)},  # type: ignore[arg-type]
        requested_by_class=None if any(layout.by_class is None for layout in alike) else by_class,
        computed={name: Recomputed(None if name in unknown else sums, n) for name, (sums, n) in computed.items()},
    )


def _plus(amount: Any, column: Iterable[Any]) -> int | None:
    try:
        return int(sum(column, amount))
    except TypeError:
        # One of them is unknown.
        return None


def grouped(nodes: Iterable[NodeFigures], label: str) -> list[Group]:
    members: dict[str | None, list[NodeFigures]] = defaultdict(list)
    for node in nodes:
        members[node.labels.get(label)].append(node)
    values = sorted(members, key=lambda value: (value is None, value))
    return [Group(**msgspec.structs.asdict(add_up(members[value])), value=value) for value in values]


def label_keys(nodes: Iterable[NodeFigures]) -> list[str]:
    return [key for key, _ in Counter(chain.from_iterable(node.labels for node in nodes)).most_common(200)]


def cluster_totals(
    nodes: list[NodeFigures], snapshot: Snapshot, agreement: Agreement, waiting: list[Amounts] | None
) -> Totals:
    """`waiting` has the requests of each pod that waits for a node, and is None when pods could not be read."""
    sums, asked = add_up(nodes), total(waiting or ())
    starting = sorted(name for node in nodes for name in node.starting)
    placed = sum(requests.get(keys.PODS, 0) for requests in (sums.requested_by_class or {}).values())
    return Totals(
        **msgspec.structs.asdict(sums),
        health=health(snapshot),
        findings_unchecked=unchecked(snapshot),
        agreement=agreement,
        pods=None if waiting is None or sums.requested_by_class is None else placed + len(waiting),
        pending=None if waiting is None else len(waiting),
        pending_requests=None if waiting is None else asked,
        starting=None if waiting is None else len(starting),
        some_starting=starting[:_STARTING_NAMED],
    )


def _main_first(resource: str) -> tuple[bool, str]:
    return resource not in (keys.CPU, keys.MEMORY), resource
