"""Sums over all nodes."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from koordweb.engine.reports.explanations import Agreement
from koordweb.engine.reports.nodes import NodeReport, ResourceLine
from koordweb.kube import keys


class NodeFigures(msgspec.Struct, gc=False):
    """The part of a node's report that totals need."""

    resources: dict[str, ResourceLine]
    computed: dict[str, int | None]
    unknown: list[str]
    """The batch and mid resources that could not be worked out."""

    @classmethod
    def of(cls, report: NodeReport) -> "NodeFigures":
        unknown = [name for name, resource in report.reclaimed.items() if resource.state == "unknown"]
        return cls(report.resources, report.computed, unknown)


class Recomputed(msgspec.Struct):
    amount: int | None
    nodes: int
    """How many nodes have a figure."""


class Totals(msgspec.Struct):
    """A sum with an unknown part is itself unknown."""

    nodes: int
    resources: dict[str, ResourceLine]
    computed: dict[str, Recomputed]
    agreement: Agreement
    """Of pending pods' recorded messages with koordweb's."""


def add_up(nodes: Iterable[NodeFigures], agreement: Agreement) -> Totals:
    lines: dict[str, list[tuple[int | None, ...]]] = defaultdict(list)
    computed: dict[str, list[int]] = defaultdict(list)
    unknown: set[str] = set()
    count = 0
    for node in nodes:
        count += 1
        unknown.update(node.unknown)
        for name, line in node.resources.items():
            lines[name].append(msgspec.structs.astuple(line))
        for name, amount in node.computed.items():
            computed[name] += () if amount is None else (amount,)
    sums = {name: [None if None in c else sum(c) for c in zip(*rows, strict=True)] for name, rows in lines.items()}
    return Totals(
        nodes=count,
        agreement=agreement,
        resources={name: ResourceLine(*columns) for name, columns in sorted(sums.items(), key=_main_first)},  # type: ignore[arg-type]
        computed={
            name: Recomputed(sum(amounts) if name not in unknown else None, len(amounts))
            for name, amounts in computed.items()
        },
    )


def _main_first(item: tuple[str, object]) -> tuple[bool, str]:
    return item[0] not in (keys.CPU, keys.MEMORY), item[0]
