"""What new annotation texts would do to one node."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from koordweb.analysis.results import NOT_READY, Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits.reports import Figures
from koordweb.edits.texts import Texts, changed
from koordweb.engine.installation import Installation
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.objects import Objects
from koordweb.engine.reports.whatif import Shift
from koordweb.engine.whatif.nodes import after_proposal
from koordweb.inventory import mirror
from koordweb.kube import cpulist, keys
from koordweb.kube.nodes import Node


def mirrored_nodes(results: Results, names: Collection[str]) -> Iterator[NodeObjects]:
    """Leaves out the names that the mirror lacks."""
    if results.analysis is None:
        raise NotReady(NOT_READY)
    found = mirror.on_nodes(results.cluster, names)
    yield from filter(None, (NodeObjects.gather(name, own, results.installation) for name, own in found))


def mirrored_node(results: Results, name: str) -> NodeObjects:
    source = next(mirrored_nodes(results, [name]), None)
    return source or NodeObjects(results.get(Node, name), Objects(), {"Pod": NOT_READY})


@dataclass(frozen=True)
class Side:
    source: NodeObjects
    ledger: Ledger

    @property
    def pinnable(self) -> int | None:
        is_known = self.source.gaps.keys().isdisjoint(("Pod", "Reservation"))
        return len(cpulist.parse_or_empty(self.ledger.cpus.free)) if self.ledger.cpus and is_known else None


@dataclass(frozen=True)
class Impact:
    before: Side
    after: Side
    computed: dict[str, Shift]

    @classmethod
    def of(cls, source: NodeObjects, current: Texts, texts: Texts, found: Installation, now: datetime) -> "Impact":
        """`current` is what the cluster has, which the mirror may not have heard of yet."""
        if lag := changed(source.node.metadata.annotations, current):
            source = after_proposal(source, lag, found, found, now).source
        outcome = after_proposal(source, changed(current, texts), found, found, now)
        before, after = (Side(side, build_ledger(side, found)) for side in (source, outcome.source))
        return cls(before, after, outcome.computed)

    @property
    def figures(self) -> Figures:
        before, after = self.before.ledger.allocatable, self.after.ledger.allocatable
        others = sorted(name for name in before if name not in keys.RECLAIMED and before[name] != after.get(name))
        schedulable = {name: Shift(before.get(name), after.get(name)) for name in (keys.CPU, keys.MEMORY, *others)}
        return Figures(schedulable, Shift(self.before.pinnable, self.after.pinnable), self.computed)
