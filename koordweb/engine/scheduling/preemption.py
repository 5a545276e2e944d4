"""Whether evicting pods of lower priority would make room, and where."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import msgspec

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plugins.node_resources_fit import short_after_evictions
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.engine.state.quotas import DEFAULT, directory
from koordweb.kube import keys
from koordweb.kube.messages import Message, Reference

_MOST_SHOWN = 5
_LOAD_CODES = ("load-over-threshold", "metric-expired")
_HELD_BY = {"not-enough-cpus": "pin", "insufficient-devices": "devices", "reservation-too-small": "assigned_to"}
"""Blockers that only the eviction of a pod with this attribute can lift."""
_PRIORITY_GATES = ("PriorityTransformer", "PreemptionPolicyTransformer")


class Eviction(msgspec.Struct):
    node: str
    victims: list[Reference]
    """One sufficient set. The scheduler may pick others."""


class Preemption(msgspec.Struct):
    helps: bool | None
    """Null where that hangs on something unchecked."""
    detail: Message
    plugin: str | None = None
    nodes: list[Eviction] = []
    """For a pod, any one of these makes room. A gang needs them all."""
    more_nodes: bool = False


@dataclass(frozen=True)
class Candidate:
    """A node that passes every Filter once these pods are gone."""

    state: CycleState
    plugin: str
    position: int
    possible_victims: list[PodInfo]
    is_sure: bool

    def victims(self) -> list[PodInfo]:
        """Those that cannot be put back, trying the most important first."""
        victims = sorted(self.possible_victims, key=lambda pod: -pod.priority)
        for pod in list(victims):
            others = [victim for victim in victims if victim is not pod]
            if _retry(self.state, self.plugin, self.position, others).passed_filter:
                victims = others
        return victims

    def eviction(self, victims: list[PodInfo]) -> Eviction:
        return Eviction(self.state.cluster.name_at(self.position), [pod.reference for pod in victims])


def may_preempt(cycle: Cycle) -> bool:
    rejection = cycle.rejection.outcome if cycle.rejection else None
    tried = rejection is None or (rejection.stage not in (Stage.PRE_ENQUEUE, Stage.PERMIT) and not rejection.is_error)
    return tried and cycle.state.pod.spec.preemption_policy != "Never"


def preemption(cycle: Cycle) -> Preemption | None:
    """For a blocked pod. None where it may not preempt."""
    if not may_preempt(cycle):
        return None
    if gates := [gate for gate in _PRIORITY_GATES if gate in cycle.state.profile.gates]:
        return Preemption(None, Message("preemption.gate", gate=gates[0]))
    if cycle.passed_filter:
        return Preemption(False, Message("preemption.too-late"))
    found = list(islice(candidates(cycle), _MOST_SHOWN + 1))
    if not found:
        return Preemption(False, Message("preemption.no-room"))
    plugin = found[0].plugin
    if cycle.rejection and plugin != "ElasticQuota":
        return Preemption(False, Message("preemption.no-quota"), plugin)
    sure = [opening for opening in found if opening.is_sure]
    nodes = sorted((o.eviction(o.victims()) for o in (sure or found)[:_MOST_SHOWN]), key=lambda e: len(e.victims))
    count, node = len(nodes[0].victims), Reference("Node", nodes[0].node)
    detail = Message("preemption.helps" if sure else "preemption.may-help", count=count, node=node)
    return Preemption(True if sure else None, detail, plugin, nodes, more_nodes=len(found) > len(nodes))


def candidates(cycle: Cycle) -> Iterator[Candidate]:
    """Those of the first preempting plugin that finds any."""
    state, priority = cycle.state, cycle.state.pod.spec.priority or 0
    nodes = _worth_trying(cycle)
    for plugin in state.profile.post_filters:
        if (may_evict := _victim_rule(state, plugin)) is None:
            continue
        succeeded = False
        for position, ledger in state.cluster.each(nodes):
            lower = (pod for pod in ledger.pods if pod.priority < priority)
            victims = [
                pod for pod in lower if not pod.is_reserve_pod and not state.is_placed_with(pod) and may_evict(pod)
            ]
            if victims and _could_cover(cycle, position, victims):
                retried = _retry(state, plugin, position, victims)
                if retried.passed_filter:
                    succeeded = True
                    yield Candidate(state, plugin, position, victims, not retried.doubted >> position & 1)
        if succeeded:
            return


def _worth_trying(cycle: Cycle) -> NodeSet:
    """A node is out if any of its blockers is one that no eviction lifts."""
    if cycle.rejection and not (cycle.rejection.plugin == "ElasticQuota" and cycle.rejection.outcome.preemption_helps):
        return 0
    refusals = (by.outcome for by in cycle.refusals if by.outcome.stage == Stage.FILTER)
    lasting = union(
        refusal.nodes for refusal in refusals if not refusal.preemption_helps or refusal.code in _LOAD_CODES
    )
    state = cycle.state
    nodes = (state.cluster.everyone if cycle.rejection else cycle.candidates) & ~lasting
    by_code: dict[str, NodeSet] = defaultdict(int)
    for refusal in (
        by.outcome for by in cycle.refusals if by.outcome.stage == Stage.FILTER and by.outcome.nodes & nodes
    ):
        by_code[refusal.code] |= refusal.nodes
        if refusal.code == "insufficient-resource":
            nodes &= ~short_after_evictions(state, refusal.nodes, refusal.resource)
    # With another Reservation short of the node's room, evicting any pod may help.
    by_code["reservation-too-small"] &= ~by_code["insufficient-beside-reservations"]
    for code, attribute in _HELD_BY.items():
        if by_code[code] & nodes:
            levels = state.cluster.levels(_lowest_priority, attribute)
            nodes &= ~by_code[code] | levels.below(state.pod.spec.priority or 0)
    return nodes


def _lowest_priority(ledger: Ledger, attribute: str) -> int | None:
    return min((pod.priority for pod in ledger.pods if getattr(pod, attribute)), default=None)


def _could_cover(cycle: Cycle, position: int, victims: list[PodInfo]) -> bool:
    """A quick way out of the full test: the victims must at least request what the node is short of."""
    ledger = cycle.state.cluster.by_position[position]
    return any(pod.variants for pod in victims) or all(
        amount.short <= sum(pod.requests.get(amount.resource, 0) for pod in victims)
        for by in cycle.refusals
        if by.outcome.code == "insufficient-resource" and by.outcome.nodes >> position & 1
        for amount in by.outcome.evidence_on(ledger).amounts
    )


def _retry(state: CycleState, plugin: str, position: int, victims: list[PodInfo]) -> Cycle:
    skip = ("Coscheduling",) if plugin == "ElasticQuota" else ("Coscheduling", "ElasticQuota")
    return run_cycle(
        state.on(state.cluster.without_victims(position, victims), 1 << position), skip=skip, effort=Effort.HURRIED
    )


def _victim_rule(state: CycleState, plugin: str) -> Callable[[PodInfo], bool] | None:
    """Which pods of lower priority a plugin may evict. None for one that does not preempt."""
    arguments, release = state.profile.arguments, state.release
    if plugin == "DefaultPreemption":
        return lambda pod: True
    if plugin == "Coscheduling" and arguments.gang.enable_preemption and release.schedules_gang_groups:
        return lambda pod: _is_preemptible(pod) and pod.labels.get(keys.DISABLE_PREEMPTIBLE) != "true"
    if plugin != "ElasticQuota":
        return None
    quotas = directory(state.cluster, state.profile)
    own = quotas.quota_of(state.pod.namespace, state.pod.metadata.labels)
    if own == DEFAULT and arguments.quota.disable_default_quota_preemption and release.knows_quota_switches:
        return None
    return lambda pod: _is_preemptible(pod) and quotas.quota_of(pod.namespace, pod.labels) == own


def _is_preemptible(pod: PodInfo) -> bool:
    return pod.labels.get(keys.PREEMPTIBLE) != "false"
