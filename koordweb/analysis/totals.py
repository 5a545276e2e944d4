"""Sums over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from koordweb.engine.findings import unchecked
from koordweb.engine.reports.explanations import Agreement
from koordweb.engine.reports.health import Health, health
from koordweb.engine.reports.nodes import NodeReport, ResourceLine
from koordweb.engine.snapshot import Snapshot
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts, add_into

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


def add_up(nodes: Iterable[NodeFigures]) -> Sums:
    lines: dict[str, list[tuple[int | None, ...]]] = defaultdict(list)
    computed: dict[str, list[int]] = defaultdict(list)
    by_class: dict[str, Amounts] = defaultdict(dict)
    unknown, count, classes_known = set[str](), 0, True
    for node in nodes:
        count, classes_known = count + 1, classes_known and node.by_class is not None
        unknown.update(node.unknown)
        for name, line in node.resources.items():
            lines[name].append(msgspec.structs.astuple(line))
        for name, amount in node.computed.items():
            computed[name] += () if amount is None else (amount,)
        for name, requests in (node.by_class or {}).items():
            add_into(by_class[name], requests)
    sums = {name: [None if None in c else sum(c) for c in zip(*rows, strict=True)] for name, rows in lines.items()}
    return Sums(
        nodes=count,
        resources={name: ResourceLine(*sums[name]) for name in sorted(sums, key=_main_first)},  # type: ignore[arg-type]
        requested_by_class=dict(by_class) if classes_known else None,
        computed={
            name: Recomputed(None if name in unknown else sum(found), len(found)) for name, found in computed.items()
        },
    )


def grouped(nodes: Iterable[NodeFigures], label: str) -> list[Group]:
    members: dict[str | None, list[NodeFigures]] = defaultdict(list)
    for node in nodes:
        members[node.labels.get(label)].append(node)
    values = sorted(members, key=lambda value: (value is None, value))
    return [Group(**msgspec.structs.asdict(add_up(members[value])), value=value) for value in values]


def label_keys(nodes: Iterable[NodeFigures]) -> list[str]:
    return [key for key, _ in Counter(key for node in nodes for key in node.labels).most_common(200)]


def cluster_totals(
    nodes: list[NodeFigures], snapshot: Snapshot, agreement: Agreement, waiting: list[Amounts] | None
) -> Totals:
    """`waiting` has the requests of each pod that waits for a node, and is None when pods could not be read."""
    sums, asked = add_up(nodes), dict[str, int]()
    for requests in waiting or ():
        add_into(asked, requests)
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
