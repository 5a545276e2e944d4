"""How many of a gang's members each node could take, as the network planner counts them."""

from collections import Counter
from collections.abc import Callable, Sequence

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo, pod_info
from koordweb.engine.plugins.node_resources_fit import short_of
from koordweb.engine.scheduling.arrangements import follows_others
from koordweb.engine.scheduling.cycle import PREFILTERS_ONLY, Cycle, Effort, run_cycle
from koordweb.engine.scheduling.nominees import nominations
from koordweb.engine.state.nodesets import NodeSet, members, union
from koordweb.kube import keys
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, add_into

_FIT, _HOSTNAME = "NodeResourcesFit", "kubernetes.io/hostname"


class Slots:
    """Each node is tried by itself, with one member after another, until one fails.

    A member that passes takes requests, ports and affinity counts, but no particular cards, CPUs or load.
    """

    def __init__(self, states: Sequence[CycleState], nodes: NodeSet, kind_of: Callable[[Pod], bytes]) -> None:
        self.counts: dict[int, int] = {}
        """By position."""
        self.reasons = Counter[str]()
        """On how many nodes each reason ended the count."""
        self.resolvable: NodeSet = 0
        """The nodes whose count ended for a reason that preemption might lift."""
        self._states, cluster = states, states[0].cluster
        kinds = [kind_of(state.pod) for state in states]
        alone = {kind: _filtered(state) for kind, state in dict(zip(kinds, states, strict=True)).items()}
        special = cluster.where(_is_amplified) | cluster.named(nominations(cluster))
        special |= union(cycle.state.matching.corrected for cycle in alone.values())
        if not all(_takes_only_requests(cycle.state) for cycle in alone.values()):
            special = nodes
        self._count_by_sums([alone[kind] for kind in kinds], nodes & ~special)
        if all(_stays_on_its_node(cycle.state) for cycle in alone.values()):
            self._count_by_trial(alone[kinds[0]], nodes & special)
        else:
            for position in members(self._sift(alone[kinds[0]], nodes & special)):
                self._count_by_trial(alone[kinds[0]], 1 << position)

    def _count_by_sums(self, cycles: list[Cycle], nodes: NodeSet) -> None:
        """Where earlier members can only be felt by NodeResourcesFit."""
        asked: Amounts = {}
        for count, cycle in enumerate(cycles, 1):
            if not nodes:
                return
            state, own = cycle.state, cycle.state.requests | {keys.PODS: 1}
            add_into(asked, own)
            before_fit = state.profile.filters[: state.profile.filters.index(_FIT)]
            reached = nodes & ~union(failed for by, failed in cycle.first_failures if by.plugin in before_fit)
            lacking = 0
            for resource in (
                r for r, amount in own.items() if amount > 0 and not state.profile.arguments.fit.ignores(r)
            ):
                short = short_of(state.cluster, resource, asked[resource]) & reached
                self.reasons["Too many pods" if resource == keys.PODS else f"Insufficient {resource}"] += (
                    short.bit_count()
                )
                lacking |= short
            self.resolvable |= lacking & ~_unresolvable(cycle)
            nodes = self._sift(cycle, nodes & ~lacking)
            self.counts |= dict.fromkeys(members(nodes), count)

    def _count_by_trial(self, cycle: Cycle, nodes: NodeSet) -> None:
        """`cycle` is the first member's."""
        added: list[PodInfo] = []
        for count, state in enumerate(self._states, 1):
            if added:
                crowded = state.cluster.with_nominated_pods(dict.fromkeys(members(nodes), added))
                cycle = _filtered(state.on(crowded, nodes))
            if not (nodes := self._sift(cycle, nodes)):
                return
            self.counts |= dict.fromkeys(members(nodes), count)
            added.append(pod_info(state.pod, state.upstream))

    def _sift(self, cycle: Cycle, nodes: NodeSet) -> NodeSet:
        """Returns those of the nodes that pass, and notes why the others do not."""
        for by, failed in cycle.first_failures:
            if by.outcome.stage == Stage.FILTER:
                self.reasons[by.outcome.reason] += (failed & nodes).bit_count()
        self.resolvable |= nodes & cycle.candidates & ~cycle.passed_filter & ~_unresolvable(cycle)
        return nodes & cycle.passed_filter


def _filtered(state: CycleState) -> Cycle:
    return run_cycle(state, skip=PREFILTERS_ONLY, effort=Effort.FRUGAL)


def _unresolvable(cycle: Cycle) -> NodeSet:
    failures = ((by.outcome, nodes) for by, nodes in cycle.first_failures)
    return union(nodes for own, nodes in failures if own.stage == Stage.FILTER and not own.preemption_helps)


def _takes_only_requests(state: CycleState) -> bool:
    info = pod_info(state.pod, state.upstream)
    others = (
        info.host_ports(state.upstream) or info.claims or info.disks or state.profile.reaches_other_nodes(state.pod)
    )
    return not others and _FIT in state.profile.filters


def _stays_on_its_node(state: CycleState) -> bool:
    """Whether members on one node make no difference to the next, so that all nodes can be tried at once."""
    local = all(term.topology_key == _HOSTNAME for term in state.pod.spec.anti_affinity_terms)
    return local and not follows_others(state.pod, state.profile)


def _is_amplified(ledger: Ledger) -> bool:
    return ledger.cpu_ratio != 1
