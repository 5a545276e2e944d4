"""Sums over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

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


class NodeFigures(msgspec.Struct, gc=False):
    """The part of a node's report that sums, selectors and groupings need."""

    name: str
    labels: dict[str, str]
    resources: dict[str, ResourceLine]
    by_class: dict[str, Amounts] | None
    computed: dict[str, int | None]
    unknown: list[str]
    """The batch and mid resources that could not be worked out."""
    starting: list[str]

    @classmethod
    def of(cls, report: NodeReport) -> "NodeFigures":
        unknown = [name for name, resource in report.reclaimed.items() if resource.state == "unknown"]
        return cls(
            report.name,
            report.labels,
            report.resources,
            report.requested_by_class,
            report.computed,
            unknown,
            report.starting,
        )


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


class RunningSums:
    """Nodes can be taken out again, so that a change to a few does not have all added up anew."""

    def __init__(self) -> None:
        self._nodes = self._unclassed = 0
        self._lines: dict[str, list[_Column]] = defaultdict(lambda: [_Column() for _ in fields(ResourceLine)])
        self._computed: dict[str, _Column] = defaultdict(_Column)
        self._by_class: dict[tuple[str, str], _Column] = defaultdict(_Column)
        self._unknown = Counter[str]()

    def add(self, nodes: Iterable[NodeFigures], sign: int = 1) -> "RunningSums":
        lines, computed = defaultdict[str, list[ResourceLine]](list), defaultdict[str, list[int | None]](list)
        by_class = defaultdict[tuple[str, str], list[int | None]](list)
        for node in nodes:
            self._nodes += sign
            self._unclassed += sign * (node.by_class is None)
            for name in node.unknown:
                self._unknown[name] += sign
            for name, line in node.resources.items():
                lines[name].append(line)
            for name, amount in node.computed.items():
                computed[name].append(amount)
            for name, requests in (node.by_class or {}).items():
                for resource, asked in requests.items():
                    by_class[name, resource].append(asked)
        for name, rows in lines.items():
            for column, values in zip(self._lines[name], zip(*map(astuple, rows), strict=True), strict=True):
                column.add(values, sign)
        for name, amounts in computed.items():
            self._computed[name].add(amounts, sign)
        for key, amounts in by_class.items():
            self._by_class[key].add(amounts, sign)
        return self

    def sums(self) -> Sums:
        by_class: dict[str, Amounts] = defaultdict(dict)
        for (name, resource), column in sorted(self._by_class.items()):
            if column.count:
                by_class[name][resource] = column.total
        return Sums(
            nodes=self._nodes,
            resources={
                name: ResourceLine(*(None if column.unknown else column.total for column in self._lines[name]))  # type: ignore[arg-type]
                for name in sorted(self._lines, key=_main_first)
                if self._lines[name][0].count
            },
            requested_by_class=None if self._unclassed else dict(by_class),
            computed={
                name: Recomputed(None if self._unknown[name] else column.total, column.count - column.unknown)
                for name, column in self._computed.items()
                if column.count
            },
        )


class _Column(msgspec.Struct):
    total: int = 0
    count: int = 0
    unknown: int = 0

    def add(self, values: Sequence[int | None], sign: int) -> None:
        self.total += sign * sum(filter(None, values))
        self.count += sign * len(values)
        self.unknown += sign * values.count(None)


def add_up(nodes: Iterable[NodeFigures]) -> Sums:
    return RunningSums().add(nodes).sums()


def grouped(nodes: Iterable[NodeFigures], label: str) -> list[Group]:
    members: dict[str | None, list[NodeFigures]] = defaultdict(list)
    for node in nodes:
        members[node.labels.get(label)].append(node)
    values = sorted(members, key=lambda value: (value is None, value))
    return [Group(**msgspec.structs.asdict(add_up(members[value])), value=value) for value in values]


def label_keys(nodes: Iterable[NodeFigures]) -> list[str]:
    return [key for key, _ in Counter(key for node in nodes for key in node.labels).most_common(200)]


def cluster_totals(
    nodes: list[NodeFigures], sums: Sums, snapshot: Snapshot, agreement: Agreement, waiting: list[Amounts] | None
) -> Totals:
    """`waiting` has the requests of each pod that waits for a node, and is None when pods could not be read."""
    asked = total(waiting or ())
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
