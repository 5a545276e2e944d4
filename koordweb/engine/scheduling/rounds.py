"""A gang's round: its members are placed one after another, each counting against the next."""

from dataclasses import dataclass, field

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.plugins.coscheduling import match_policy
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.equivalence import placement_keys
from koordweb.engine.scheduling.preemption import Eviction, Preemption, candidates, may_preempt
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.kube import keys
from koordweb.kube.gangs import WAITING_AND_RUNNING
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import total

_ADMISSION = ("Coscheduling",)
GangMembers = tuple[list[Pod], int]
"""Members, and how many of them have to be placed."""


@dataclass
class Round:
    needed: int
    cluster: ClusterState
    """With the members that were placed."""
    placed: int = 0
    blocked: Cycle | None = None
    """Of the member for which no place was left, with those before it in place."""
    unchecked: list[Unchecked] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)

    @property
    def starts(self) -> bool:
        return self.placed >= self.needed


def run_round(cluster: ClusterState, gang_name: str, profile_name: str, effort: Effort) -> Round:
    """`effort` is spent on the member that finds no place. Meant for `ClusterState.index`, since all members ask."""
    group = _Group(cluster, gang_name, profile_name)
    result = group.place(group.gangs, effort=effort)
    if result.blocked and not group.fails_in_any_order(result.blocked, result.placed):
        result.unchecked.append(Unchecked(Message("gang.order-matters")))
    elif not result.starts:
        # Every doubt was settled in the gang's favour, and still it does not start.
        result.unchecked = []
    return result


def gang_preemption(cluster: ClusterState, gang_name: str, profile_name: str) -> Preemption:
    group = _Group(cluster, gang_name, profile_name)
    result = group.place(group.gangs, evict=True)
    if not result.starts:
        return Preemption(False, Message("preemption.gang-no-room"))
    count = sum(len(eviction.victims) for eviction in result.evictions)
    detail = Message("preemption.gang-helps", count=count)
    return Preemption(None if result.unchecked else True, detail, nodes=result.evictions)


class _Group:
    """The gangs that start together."""

    def __init__(self, cluster: ClusterState, gang_name: str, profile_name: str) -> None:
        self.cluster, self.profile = cluster, cluster.installation.profiles[profile_name]
        self.names = gang_named(cluster, gang_name).group
        gangs = [gang_named(cluster, name) for name in self.names]
        self.placement_key = placement_keys([pod for gang in gangs for pod in gang.unbound], cluster)
        self.gangs = list(map(self._members, gangs))

    def place(self, gangs: list[GangMembers], *, evict: bool = False, effort: Effort = Effort.HURRIED) -> Round:
        result = Round(sum(needed for _, needed in gangs), self.cluster.fork())
        for members, needed in gangs:
            target, failed = result.placed + needed, dict[bytes, CycleState]()
            for pod in members:
                if result.placed < target and (placement_key := self.placement_key(pod)) not in failed:
                    state = CycleState(pod, result.cluster, self.profile, placed_with=self.names)
                    if not _place_member(result, state, evict):
                        failed[placement_key] = state
            if result.placed < target:
                if last := next(reversed(failed.values()), None):
                    result.blocked = run_cycle(last.on(last.cluster), skip=_ADMISSION, effort=effort)
                break
        return result

    def fails_in_any_order(self, blocked: Cycle, placed: int) -> bool:
        everyone, kind = [pod for members, _ in self.gangs for pod in members], self.placement_key(blocked.state.pod)
        all_alike = len(set(map(self.placement_key, everyone))) == 1
        all_needed = all(len(members) == needed for members, needed in self.gangs)
        if any(by.outcome.code == "pod-affinity" for by in blocked.refusals):
            # An earlier member's node chose the domain, or a later member would have opened one.
            if all_alike and not placed:
                return True
            return all_needed and (blocked.rejection is not None or self._exceeds_cluster(everyone))
        if all_alike or (all_needed and (blocked.rejection or self._exceeds_cluster(everyone))):
            return True
        own_kind = []
        for members, needed in self.gangs:
            alike = [pod for pod in members if self.placement_key(pod) == kind]
            own_kind.append((alike, max(0, needed - (len(members) - len(alike)))))
        return not self.place(own_kind).starts

    def _members(self, gang: Gang) -> GangMembers:
        """Large members go first, while there is most room."""
        running = gang.bound if match_policy(self.profile, gang) == WAITING_AND_RUNNING else 0
        scheduler_of = self.cluster.installation.scheduler_name
        members = (pod for pod in gang.unbound if pod.awaits_node and scheduler_of(pod) == self.profile.name)
        needed = max(0, (gang.settings.minimum if gang.settings else 0) - running)
        return sorted(members, key=self._rank), needed

    def _rank(self, pod: Pod) -> tuple[int, int, int, bytes]:
        asked = scheduler_requests(pod, self.profile.upstream)
        return -len(asked), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0), self.placement_key(pod)

    def _exceeds_cluster(self, members: list[Pod]) -> bool:
        """Even with all that Reservations hold thrown in."""
        asked = total(scheduler_requests(pod, self.profile.upstream) for pod in members)
        room, fit = self.cluster.totals(_most_room), self.profile.arguments.fit
        return any(amount > room.get(r, 0) for r, amount in asked.items() if not fit.ignores(r))


def _place_member(result: Round, state: CycleState, evict: bool) -> bool:
    cycle = run_cycle(state, skip=_ADMISSION, effort=Effort.FRUGAL if evict else Effort.HURRIED)
    if evict and not cycle.passed_filter and may_preempt(cycle) and (opening := next(candidates(cycle), None)):
        victims = opening.victims()
        cleared = state.cluster.without_victims(opening.position, victims)
        cycle = run_cycle(state.on(cleared), skip=_ADMISSION, effort=Effort.HURRIED)
        if cycle.passed:
            result.cluster = cleared
            result.evictions.append(opening.eviction(victims))
    if not cycle.passed:
        return False
    if not cycle.fitting:
        result.unchecked += [doubt for doubt in cycle.unchecked if doubt.nodes & cycle.passed]
    result.placed += 1
    bind(result.cluster, cycle.state, cycle.fitting or cycle.passed)
    return True


def _most_room(ledger: Ledger) -> list[tuple[str, int]]:
    held = total(reservation.occupies for reservation in ledger.reservations)
    return [(resource, max(0, ledger.free(resource) + held.get(resource, 0))) for resource in ledger.allocatable]
