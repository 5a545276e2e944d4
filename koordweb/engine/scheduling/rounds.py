"""A gang's round: its members are placed one after another, each counting against the next."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Narrowing, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import pod_info, scheduler_requests
from koordweb.engine.plugins.coscheduling import match_policy, network_gang, network_gaps
from koordweb.engine.scheduling.arrangements import GangMembers, may_be_arranged
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.equivalence import placement_keys
from koordweb.engine.scheduling.network_plan import Plan, by_index, plan_for
from koordweb.engine.scheduling.preemption import Preemption, best_candidate, costs, for_gang, may_preempt, unmodelled
from koordweb.engine.scheduling.victims import Candidate, possible_victims, victim_rule
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, members
from koordweb.kube import keys
from koordweb.kube.gangs import WAITING_AND_RUNNING
from koordweb.kube.messages import Message, Reference
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import total

_ADMISSION = ("Coscheduling",)


@dataclass
class Round:
    needed: int
    cluster: ClusterState
    """With the members that were placed."""
    placed: int = 0
    """Spare members do not count."""
    nodes: dict[Name, str] = field(default_factory=dict)
    """Where each member was placed."""
    blocked: Cycle | None = None
    """Of the member for which no place was left, with those before it in place."""
    passed_over: bool = False
    """Some member found no place, whether or not the gang needs it."""
    unchecked: list[Unchecked] = field(default_factory=list)
    evicted: list[Candidate] = field(default_factory=list)
    plan: Plan | None = None

    @property
    def starts(self) -> bool:
        return self.placed >= self.needed


def run_round(cluster: ClusterState, gang_name: str, profile_name: str, effort: Effort) -> Round:
    """`effort` is spent on the member that finds no place. Meant for `ClusterState.index`, since all members ask."""
    group = _Group(cluster, gang_name, profile_name)
    result = group.run(effort)
    if result.blocked and not result.plan and not group.fails_in_any_order(result.blocked, result.placed):
        result.unchecked.append(Unchecked(Message("gang.order-matters")))
    elif not result.starts:
        # Every doubt was settled in the gang's favour, and still it does not start.
        result.unchecked = []
    return result


def needs_luck(cluster: ClusterState, gang_name: str, profile_name: str) -> bool:
    """For a gang that starts: whether a round fails that takes its members the other way round, smallest first."""
    group = _Group(cluster, gang_name, profile_name)
    if group.are_alike or group.network:
        return False
    return group.place(group.gangs).passed_over or group.place([(p[::-1], n) for p, n in group.gangs]).passed_over


def gang_preemption(cluster: ClusterState, gang_name: str, profile_name: str) -> Preemption:
    group = _Group(cluster, gang_name, profile_name)
    state = group.state_of(group.waiting[0], cluster)
    if unknown := unmodelled(state):
        return unknown
    if group.network and not ("Coscheduling" in state.profile.post_filters and victim_rule(state, "Coscheduling")):
        return Preemption(None, Message("preemption.gang-unplanned"))
    result = group.evict_by_plan() if group.network else group.place(group.gangs, evict=True)
    if result is None or not result.starts:
        return Preemption(False, Message("preemption.gang-no-room"))
    return for_gang(result.evicted, not result.unchecked, state)


class _Group:
    """The gangs that start together."""

    def __init__(self, cluster: ClusterState, gang_name: str, profile_name: str) -> None:
        self.cluster, self.profile = cluster, cluster.installation.profiles[profile_name]
        self.names = (gang := gang_named(cluster, gang_name)).group
        gangs = [gang_named(cluster, name) for name in self.names]
        self.placement_key = placement_keys([pod for gang in gangs for pod in gang.unbound], cluster)
        self.gangs = list(map(self._members, gangs))
        self.waiting = sorted((pod for pods, _ in self.gangs for pod in pods), key=by_index)
        self.are_alike = len(set(map(self.placement_key, self.waiting))) == 1
        self.network: Gang | None = None
        """The gang by whose rules the group is planned."""
        if self.waiting and not network_gaps(leader := self.state_of(self.waiting[0], cluster), gang):
            self.network = network_gang(leader, gang)

    def state_of(self, pod: Pod, cluster: ClusterState) -> CycleState:
        return CycleState(pod, cluster, self.profile, placed_with=self.names)

    def run(self, effort: Effort) -> Round:
        if not (self.network and (leader := self._leader()).rejection is None):
            return self.place(self.gangs, effort=effort)
        plan = self._plan(self.network, self.cluster, leader.candidates)
        if plan.rejection is None:
            return self.place(self.gangs, effort=effort, plan=plan)
        blocked = run_cycle(leader.state.on(self.cluster), skip=_ADMISSION, effort=effort, planned=plan.rejection)
        if plan.report and not leader.passed_filter:
            # No node takes even one member. The scheduler reports its plan, but the network is not the cause.
            blocked.rejections = []
        return Round(sum(needed for _, needed in self.gangs), self.cluster, blocked=blocked, plan=plan)

    def place(
        self,
        gangs: list[GangMembers],
        *,
        evict: bool = False,
        effort: Effort = Effort.HURRIED,
        plan: Plan | None = None,
    ) -> Round:
        """Without a plan it stops at each gang's minimum."""
        result = Round(sum(needed for _, needed in gangs), self.cluster.fork(), plan=plan)
        for pods, needed in gangs:
            target, failed = result.placed + needed, dict[bytes, CycleState]()
            for pod in pods:
                if plan or (result.placed < target and self.placement_key(pod) not in failed):
                    state = self.state_of(pod, result.cluster)
                    if self._place_member(result, state, evict):
                        result.placed = min(target, result.placed + 1)
                    else:
                        failed[self.placement_key(pod)], result.passed_over = state, True
            if result.placed < target:
                if last := next(reversed(failed.values()), None):
                    planned = _planned(last, plan)
                    result.blocked = run_cycle(last.on(last.cluster), skip=_ADMISSION, effort=effort, planned=planned)
                break
        return result

    def evict_by_plan(self) -> Round | None:
        """Plans with every possible victim gone, puts back those that can stay, and then runs a round."""
        leader = self._leader()
        state, may_evict = leader.state, victim_rule(leader.state, "Coscheduling")
        if leader.rejection or not (self.network and may_evict):
            return None
        nodes = self._plan(self.network, self.cluster, leader.candidates).resolvable
        possible = {at: possible_victims(state, ledger, may_evict) for at, ledger in self.cluster.each(nodes)}
        emptied = cleared = self.cluster
        for position in filter(possible.get, possible):
            emptied = emptied.without_victims(position, possible[position])
        prices = {at: cost.likely for cost, own in costs(state, nodes).items() for at in members(own)}
        if (plan := self._plan(self.network, emptied, nodes, prices)).rejection:
            return None
        on_nodes, evicted = defaultdict(list), []
        for pod in self.waiting:
            on_nodes[plan.positions[pod.namespace, pod.name]].append(pod)
        for position, (*others, last) in on_nodes.items():
            beside = [pod_info(pod, state.upstream) for pod in others]
            own = Candidate(
                self.state_of(last, self.cluster), "Coscheduling", position, possible[position], beside=beside
            )
            cleared = cleared.without_victims(position, own.victims)
            evicted.append(own)
        return replace(_Group(cleared, self.network.name, self.profile.name).run(Effort.HURRIED), evicted=evicted)

    def fails_in_any_order(self, blocked: Cycle, placed: int) -> bool:
        all_needed = all(len(pods) == needed for pods, needed in self.gangs)
        hopeless = all_needed and (blocked.rejection is not None or self._exceeds_cluster())
        if any(by.outcome.code == "pod-affinity" for by in blocked.refusals):
            # An earlier member's node chose the domain, or a later member would have opened one.
            return hopeless or (self.are_alike and not placed)
        if self.are_alike or hopeless:
            return True
        kind, own_kind = self.placement_key(blocked.state.pod), []
        for pods, needed in self.gangs:
            alike = [pod for pod in pods if self.placement_key(pod) == kind]
            own_kind.append((alike, max(0, needed - (len(pods) - len(alike)))))
        if not self.place(own_kind).starts:
            return True
        return not may_be_arranged(self.gangs, self.state_of(blocked.state.pod, self.cluster), self.placement_key)

    def _leader(self) -> Cycle:
        """The plan is made once the first member has passed PreFilter."""
        return run_cycle(self.state_of(self.waiting[0], self.cluster), skip=_ADMISSION, effort=Effort.FRUGAL)

    def _plan(self, gang: Gang, cluster: ClusterState, nodes: NodeSet, prices: dict[int, int] | None = None) -> Plan:
        states = [self.state_of(pod, cluster) for pod in self.waiting]
        return plan_for(gang, states, nodes, self.placement_key, prices)

    def _place_member(self, result: Round, state: CycleState, evict: bool) -> bool:
        if planned := _planned(state, result.plan):
            state = state.on(state.cluster, planned.nodes)
        cycle = run_cycle(state, skip=_ADMISSION, effort=Effort.THOROUGH if evict else Effort.HURRIED)
        if evict and not cycle.passed_filter and may_preempt(cycle) and (candidate := best_candidate(cycle)):
            if candidate.plugin == "Coscheduling":
                # It sends all like members that still wait to this one node.
                kind, unplaced = self.placement_key(state.pod), (p for p in self.waiting if p is not state.pod)
                alike = (
                    p for p in unplaced if self.placement_key(p) == kind and (p.namespace, p.name) not in result.nodes
                )
                candidate = replace(candidate, shortfalls=(), beside=[pod_info(pod, state.upstream) for pod in alike])
            cleared = state.cluster.without_victims(candidate.position, candidate.victims)
            cycle = run_cycle(state.on(cleared), skip=_ADMISSION, effort=Effort.HURRIED)
            if cycle.passed:
                result.cluster = cleared
                result.evicted.append(candidate)
        if not cycle.passed:
            return False
        if not cycle.fitting:
            result.unchecked += [doubt for doubt in cycle.unchecked if doubt.nodes & cycle.passed]
        bound = bind(result.cluster, cycle.state, cycle.fitting or cycle.passed)
        result.nodes[state.pod.namespace, state.pod.name] = bound.node
        return True

    def _members(self, gang: Gang) -> GangMembers:
        """Large members go first, while there is most room."""
        running = gang.bound if match_policy(self.profile, gang) == WAITING_AND_RUNNING else 0
        scheduler_of = self.cluster.installation.scheduler_name
        pods = (pod for pod in gang.unbound if pod.awaits_node and scheduler_of(pod) == self.profile.name)
        needed = max(0, (gang.settings.minimum if gang.settings else 0) - running)
        return sorted(pods, key=self._rank), needed

    def _rank(self, pod: Pod) -> tuple[int, int, int, bytes]:
        asked = scheduler_requests(pod, self.profile.upstream)
        return -len(asked), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0), self.placement_key(pod)

    def _exceeds_cluster(self) -> bool:
        """Even with all that Reservations hold thrown in."""
        asked = total(scheduler_requests(pod, self.profile.upstream) for pod in self.waiting)
        room, fit = self.cluster.totals(_most_room), self.profile.arguments.fit
        return any(amount > room.get(r, 0) for r, amount in asked.items() if not fit.ignores(r))


def _planned(state: CycleState, plan: Plan | None) -> Narrowing | None:
    if plan is None:
        return None
    position = plan.positions[state.pod.namespace, state.pod.name]
    node = Reference("Node", state.cluster.name_at(position))
    return Narrowing(1 << position, "planned-elsewhere", Message("gang.planned-elsewhere", node=node))


@reading("allocatable", "requested", "reservations")
def _most_room(ledger: Ledger) -> list[tuple[str, int]]:
    held = total(reservation.occupies for reservation in ledger.reservations)
    return [(resource, max(0, ledger.free(resource) + held.get(resource, 0))) for resource in ledger.allocatable]
