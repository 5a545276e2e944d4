"""Steps that the scheduler's plugins have passed, each on the cluster as the earlier ones leave it."""

from collections.abc import Iterator
from copy import copy
from operator import attrgetter
from typing import Self

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.plans.model import Bin, Item
from koordweb.engine.plans.movable import Allowance
from koordweb.engine.plans.plan import Move, Obstacle, Placement
from koordweb.engine.plans.search import Search
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState, unbound
from koordweb.engine.state.nodesets import NodeSet, members
from koordweb.engine.whatif.nodes import vacate
from koordweb.engine.whatif.placing import place
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts

GANG_ADMISSION = ("Coscheduling",)
"""It is judged once for a whole gang, and not for each member."""


class Proof:
    """A plan in the making. A step that fails changes nothing."""

    def __init__(self, search: Search, cluster: ClusterState | None = None) -> None:
        self.search, self.cluster = search, (cluster or search.cluster).fork()
        self.moved: dict[Item, str] = {}
        """Each with its new node, in order."""
        self.placed: dict[Item, str] = {}
        self.spent = Allowance()
        self._bins: dict[int, tuple[Ledger, Bin]] = {}
        """Shared with forks."""

    def fork(self) -> Self:
        result = copy(self)
        result.cluster, result.spent = self.cluster.fork(), self.spent.copy()
        result.moved, result.placed = dict(self.moved), dict(self.placed)
        return result

    def move(self, item: Item, among: NodeSet, first: int | None = None, spare: NodeSet = 0) -> Obstacle | None:
        """Evicts a pod and places its replacement, or says why not. The arguments are those of `place`."""
        rules, pod = self.search.rules, item.pod
        if budget := rules.overdrawn(item.budgets, self.spent):
            return rules.used_up(budget)
        trial = self.cluster.fork()
        among &= ~trial.named([pod.node])
        if not (node := self._place(item, replacement := evict(pod, trial), trial, among, first, spare)):
            named = reference(pod)
            return Obstacle(
                "no-place", Message("plan.no-place", pod=named, why=why_not(replacement, trial, among)), named
            )
        self.cluster, self.moved[item] = trial, node
        self.spent.update(item.budgets)
        return None

    def place(self, item: Item, among: NodeSet, first: int | None = None, spare: NodeSet = 0) -> bool:
        """On the `first` node, or else the fullest that passes, but on one to `spare` only as the last resort."""
        if node := self._place(item, item.subject, self.cluster, among, first, spare):
            self.placed[item] = node
        return bool(node)

    def _place(
        self, item: Item, subject: Subject, cluster: ClusterState, among: NodeSet, first: int | None, spare: NodeSet
    ) -> str:
        def fullest_first(nodes: NodeSet) -> Iterator[Bin]:
            for part in (nodes & ~spare, nodes & spare):
                yield from sorted(map(self.bin, members(part)), key=attrgetter("slack", "name"))

        self.search.pulse()
        # A cycle on one node takes a fraction of the time of one on all, and the model is seldom wrong.
        if first is not None and (node := place(subject, cluster, among & 1 << first)):
            return node
        likely = next((own for own in fullest_first(among & item.size.allowed) if own.takes(item.size)), None)
        if likely and (node := place(subject, cluster, 1 << likely.position)):
            return node
        sure = next(fullest_first(self.fitting(subject, cluster, among)), None)
        return place(subject, cluster, 1 << sure.position) if sure else ""

    def fitting(self, subject: Subject, cluster: ClusterState, among: NodeSet) -> NodeSet:
        """A node that passes only as far as can be told does not fit, and the plan says why."""
        if (state := cycle_state(subject, cluster, among)) is None:
            return 0
        cycle = run_cycle(state, skip=GANG_ADMISSION, effort=Effort.HURRIED)
        self.search.doubts.update((doubt.text, None) for doubt in cycle.unchecked if doubt.nodes & cycle.passed)
        return cycle.fitting

    def bin(self, position: int) -> Bin:
        ledger, known = self.cluster.by_position[position], self._bins.get(position)
        if known is None or known[0] is not ledger:
            known = self._bins[position] = ledger, Bin(ledger, position)
        return known[1]

    @property
    def moves(self) -> list[Move]:
        pods = ((item.pod, node) for item, node in self.moved.items())
        return [Move(p.namespace, p.name, p.node, node, p.metadata.uid, self._requests(p)) for p, node in pods]

    @property
    def placements(self) -> list[Placement]:
        placed = ((item.subject, node) for item, node in self.placed.items())
        return [Placement(s.namespace, s.name, node, type(s).__name__, self._requests(pod_of(s))) for s, node in placed]

    def _requests(self, pod: Pod) -> Amounts:
        return scheduler_requests(pod, self.cluster.installation.scheduler.release.upstream)


def evict(pod: Pod, cluster: ClusterState) -> Pod:
    """Returns its replacement, which waits. koordlet is taken to have reported the node since."""
    vacate(cluster, [pod])
    cluster.apply(replacement := unbound(pod))
    return replacement


def reference(subject: Subject) -> Reference:
    return Reference(type(subject).__name__, subject.name, subject.namespace)


def why_not(subject: Subject, cluster: ClusterState, among: NodeSet) -> Message:
    """What keeps it from all of these nodes."""
    if not among or (state := cycle_state(subject, cluster, among)) is None:
        return Message("plan.no-node-left") if not among else Message("stays.scheduler", pod=reference(subject))
    cycle = run_cycle(state, skip=GANG_ADMISSION, effort=Effort.FRUGAL)
    if doubts := [doubt.text for doubt in cycle.unchecked if doubt.nodes & cycle.passed]:
        return Message("common.paragraph", parts=doubts)
    if cycle.rejection:
        return Message("plan.refused", reasons=[cycle.rejection.outcome.reason])
    by_count = sorted(cycle.first_failures, key=lambda failure: -failure[1].bit_count())
    reasons = dict.fromkeys(by.outcome.summary or by.outcome.reason for by, _ in by_count)
    return Message("plan.refused", reasons=list(reasons)[:3]) if reasons else Message("plan.no-node-left")
