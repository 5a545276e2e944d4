"""Whom a preempting plugin would evict from one node."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Shortfall, Stage
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plugins.node_resources_fit import short_after_evictions
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.state.budgets import Disruptions, covering
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.engine.state.quotas import DEFAULT, directory
from koordweb.kube import keys
from koordweb.kube.selectors import LabelSelector

JOB = keys.SCHEDULING + "questioned-object-key"
_LOAD_CODES = ("load-over-threshold", "metric-expired")
_FIT_CODES = ("insufficient-resource", "too-many-pods")
_HELD_BY = {"not-enough-cpus": "pin", "insufficient-devices": "devices", "reservation-too-small": "assigned_to"}
"""Blockers that only the eviction of a pod with this attribute can lift."""
VictimRule = Callable[[PodInfo], bool]


@dataclass
class Candidate:
    """A node on which a plugin can make room, and the pods that it may evict for that."""

    state: CycleState
    plugin: str
    position: int
    possible_victims: list[PodInfo]
    is_sure: bool = True
    shortfalls: Sequence[Shortfall] = ()
    """Given where nothing else is in the way, so that sums can stand in for running Filter."""
    beside: Sequence[PodInfo] = ()
    """Other members of its gang, for which there has to be room too."""

    @property
    def node(self) -> str:
        return self.state.cluster.name_at(self.position)

    @cached_property
    def victims(self) -> list[PodInfo]:
        """Those that cannot be put back. The ones that a budget protects are tried first, then the most important."""
        ordered = sorted(self._by_importance, key=lambda pod: id(pod) not in self._violating)
        victims: list[PodInfo] = []
        spare = {a.resource: _freed(ordered, a.resource) - a.short for a in self.shortfalls}
        for at, pod in enumerate(ordered):
            left = {resource: amount - _freed([pod], resource) for resource, amount in spare.items()}
            if min(left.values()) >= 0 if left else self.retry(victims + ordered[at + 1 :]).passed_filter:
                spare = left
            else:
                victims.append(pod)
        return victims

    @property
    def harm(self) -> tuple[float, ...]:
        """ElasticQuota and DefaultPreemption choose the node with the least."""
        victims = self.victims
        top = max((pod.priority for pod in victims), default=-inf)
        resorted = self.plugin == "DefaultPreemption" and self.state.upstream.resorts_victims
        return (
            sum(id(pod) in self._violating for pod in victims),
            top if resorted or not victims else victims[0].priority,
            sum(pod.priority + 2**31 for pod in victims),
            len(victims),
            -min((_start(pod) for pod in victims if pod.priority == top), default=inf),
        )

    def retry(self, gone: list[PodInfo]) -> Cycle:
        view = self.state.cluster.without_victims(self.position, gone)
        if self.beside:
            view = view.with_nominated_pods({self.position: list(self.beside)})
        skip = ("Coscheduling",) if self.plugin == "ElasticQuota" else ("Coscheduling", "ElasticQuota")
        return run_cycle(self.state.on(view, 1 << self.position), skip=skip, effort=Effort.HURRIED)

    @cached_property
    def _by_importance(self) -> list[PodInfo]:
        if self.plugin == "Coscheduling":
            return sorted(self.possible_victims, key=lambda pod: (-pod.priority, pod.labels.get(JOB, ""), pod.name))
        return sorted(self.possible_victims, key=lambda pod: (-pod.priority, _start(pod)))

    @cached_property
    def _violating(self) -> set[int]:
        """By `id`. Every possible victim takes its share of a budget, even one that is spared later."""
        disruptions, violating = Disruptions(), set()
        for pod in self._by_importance if self.plugin != "Coscheduling" else ():
            budgets = covering(self.state.cluster, pod.namespace, pod.labels) if pod.labels else []
            if budgets and disruptions.take(pod.name, (b for b in budgets if b.spec.selector != LabelSelector())):
                violating.add(id(pod))
        return violating


def candidates(cycle: Cycle, plugin: str, may_evict: VictimRule, positions: Iterable[int]) -> Iterator[Candidate]:
    """Those of these nodes that pass every Filter once all possible victims are gone."""
    state, doubted = cycle.state, cycle.doubted
    refusals = [by.outcome for by in cycle.refusals if by.outcome.stage == Stage.FILTER]
    of_fit = [refusal for refusal in refusals if refusal.code in _FIT_CODES]
    plain = ~union(refusal.nodes for refusal in refusals if refusal.code not in _FIT_CODES)
    if cycle.rejection or cycle.effort != Effort.THOROUGH or state.pod.spec.affinity_terms:
        plain = 0
    for position in positions:
        ledger = state.cluster.by_position[position]
        if not (possible := possible_victims(state, ledger, may_evict)):
            continue
        candidate = Candidate(state, plugin, position, possible, not doubted >> position & 1)
        if state.profile.is_koordinator or not ledger.has_variants:
            amounts = [a for own in of_fit if own.nodes >> position & 1 for a in own.evidence_on(ledger).amounts]
            if any(amount.short > _freed(possible, amount.resource) for amount in amounts):
                continue
            if plain >> position & 1 and not ledger.reservations:
                candidate.shortfalls = amounts
        if not candidate.shortfalls:
            if not (retried := candidate.retry(possible)).passed_filter:
                continue
            candidate.is_sure = not retried.doubted >> position & 1
        yield candidate


def possible_victims(state: CycleState, ledger: Ledger, may_evict: VictimRule) -> list[PodInfo]:
    priority = state.pod.spec.priority or 0
    lower = (pod for pod in ledger.pods if pod.priority < priority and not pod.is_reserve_pod)
    return [pod for pod in lower if not state.is_placed_with(pod) and may_evict(pod)]


def worth_trying(cycle: Cycle) -> NodeSet:
    """The nodes none of whose blockers is one that no eviction lifts."""
    if cycle.rejection and not (cycle.rejection.plugin == "ElasticQuota" and cycle.rejection.outcome.preemption_helps):
        return 0
    state, refusals = cycle.state, [by.outcome for by in cycle.refusals if by.outcome.stage == Stage.FILTER]
    lasting = union(own.nodes for own in refusals if not own.preemption_helps or own.code in _LOAD_CODES)
    nodes = (state.cluster.everyone if cycle.rejection else cycle.candidates) & ~lasting
    by_code: dict[str, NodeSet] = defaultdict(int)
    for refusal in (refusal for refusal in refusals if refusal.nodes & nodes):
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


def victim_rule(state: CycleState, plugin: str) -> VictimRule | None:
    """Which pods of lower priority a plugin may evict. None for one that does not preempt."""
    arguments, release = state.profile.arguments, state.release
    if plugin == "DefaultPreemption":
        return lambda pod: True
    if plugin == "Coscheduling" and arguments.gang.enable_preemption and release.schedules_gang_groups:
        return yields_to_jobs
    if plugin != "ElasticQuota":
        return None
    quotas = directory(state.cluster, state.profile)
    own = quotas.quota_of(state.pod.namespace, state.pod.metadata.labels)
    if own == DEFAULT and arguments.quota.disable_default_quota_preemption and release.knows_quota_switches:
        return None
    return lambda pod: pod.labels.get(keys.PREEMPTIBLE) != "false" and quotas.quota_of(pod.namespace, pod.labels) == own


def yields_to_jobs(pod: PodInfo) -> bool:
    """Coscheduling's rule."""
    return pod.labels.get(keys.PREEMPTIBLE) != "false" and pod.labels.get(keys.DISABLE_PREEMPTIBLE) != "true"


def _freed(pods: list[PodInfo], resource: str) -> int:
    return len(pods) if resource == keys.PODS else sum(pod.requests.get(resource, 0) for pod in pods)


def _start(pod: PodInfo) -> float:
    return inf if pod.started_at is None else pod.started_at


def _lowest_priority(ledger: Ledger, attribute: str) -> int | None:
    return min((pod.priority for pod in ledger.pods if getattr(pod, attribute)), default=None)
