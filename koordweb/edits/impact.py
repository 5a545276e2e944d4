"""What new annotation texts would do to one node."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from koordweb.analysis.results import NOT_READY, Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits.errors import Refused
from koordweb.edits.reports import Figures
from koordweb.edits.texts import Texts, changed
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.shared_pool import SHARED, SYSTEM, Pool, pools, withheld_cpus
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.whatif.answers import Shift
from koordweb.engine.whatif.nodes import annotate, republish
from koordweb.inventory import mirror
from koordweb.kube import annotations, cpulist, keys
from koordweb.kube.messages import Message, Reference
from koordweb.kube.nodes import Node
from koordweb.language import gettext as _
from koordweb.wording import say


def mirrored_nodes(results: Results, names: Collection[str]) -> Iterator[NodeObjects]:
    """Leaves out the names that the mirror lacks."""
    if results.analysis is None:
        raise NotReady(_(NOT_READY))
    found = mirror.on_nodes(results.cluster, names)
    yield from filter(None, (NodeObjects.gather(name, own, results.installation) for name, own in found))


def mirrored_node(results: Results, name: str) -> NodeObjects:
    if source := next(mirrored_nodes(results, [name]), None):
        return source
    results.get(Node, name)
    raise NotReady(_(NOT_READY))


@dataclass(frozen=True)
class Side:
    source: NodeObjects
    ledger: Ledger

    @property
    def pinnable(self) -> int | None:
        is_known = self.source.gaps.keys().isdisjoint(("Pod", "Reservation"))
        return len(cpulist.parse_or_empty(self.ledger.cpus.free)) if self.ledger.cpus and is_known else None

    @cached_property
    def pools(self) -> dict[Message, Pool]:
        return pools(self.source, self.ledger)

    @property
    def withheld(self) -> frozenset[int]:
        return withheld_cpus(self.source, self.ledger)

    @property
    def system_qos(self) -> annotations.SystemQos:
        return annotations.system_qos(self.source.node.metadata.annotations)


@dataclass(frozen=True)
class Impact:
    before: Side
    after: Side
    computed: dict[str, Shift]

    @classmethod
    def of(cls, results: Results, source: NodeObjects, current: Texts, texts: Texts) -> "Impact":
        """`current` is what the cluster has, which the mirror may not have heard of yet. Raises `Refused`."""
        name, state = source.node.name, ClusterState.of(source.objects, source.installation, results.cluster.now())

        def annotated(edits: Texts) -> tuple[Side, dict[str, Shift]]:
            earlier = state.fork()
            annotate(state, {name: edits} if edits else {})
            computed = republish(earlier, state, [name])[name]
            return Side(next(state.nodes([name])), state.ledger(name)), computed

        before, _ = annotated(changed(source.node.metadata.annotations, current))
        after, computed = annotated(changed(current, texts))
        _refuse_empty_pool(before, after)
        return cls(before, after, computed)

    @property
    def node(self) -> Reference:
        return Reference("Node", self.after.ledger.name)

    @property
    def figures(self) -> Figures:
        before, after = self.before.ledger.allocatable, self.after.ledger.allocatable
        others = sorted(name for name in before if name not in keys.RECLAIMED and before[name] != after.get(name))
        schedulable = {name: Shift(before.get(name), after.get(name)) for name in (keys.CPU, keys.MEMORY, *others)}
        size = requests = Shift(None, None)
        if self.after.ledger.cpus and "Pod" not in self.after.source.gaps:
            old, new = self.before.pools[SHARED], self.after.pools[SHARED]
            size = Shift(len(old.cpus), len(new.cpus))
            requests = Shift(old.requested_millicores, new.requested_millicores)
        return Figures(schedulable, Shift(self.before.pinnable, self.after.pinnable), size, requests, self.computed)


def _refuse_empty_pool(before: Side, after: Side) -> None:
    for name, pool in after.pools.items():
        if not pool.cpus and (taken := pool.withheld - before.withheld) and name != SYSTEM:
            listed = annotations.node_reservation(after.source.node.metadata.annotations).reserved_cpus
            is_system = after.system_qos.exclusive and taken & cpulist.parse_or_empty(after.system_qos.cpuset)
            field = "cpuset" if is_system else "reservedCPUs" if listed else "resources.cpu"
            cause = Message("edit.empty-pool", pool=name, node=after.ledger.name, cpus=cpulist.render(taken))
            raise Refused({field: say(cause)})
