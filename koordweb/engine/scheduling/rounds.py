"""A gang's round: its members are placed one after another, each counting against the next."""

from dataclasses import dataclass, field

from koordweb.engine.explain.explanations import Eviction, Preemption
from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.plugins.coscheduling import match_policy
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.equivalence import likenesses
from koordweb.engine.scheduling.preemption import may_preempt, openings
from koordweb.engine.state.cluster_state import Snapshot
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.kube import keys
from koordweb.kube.gangs import WAITING_AND_RUNNING
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import total

_ORDER_MATTERS = (
    "Whether the gang starts depends on the order and the nodes that the scheduler picks for its members. "
    "koordweb's own choice left one without a place."
)
_ADMISSION = ("Coscheduling",)
_Muster = tuple[list[Pod], int]
"""Members, and how many of them have to be placed."""


@dataclass
class Round:
    needed: int
    snapshot: Snapshot
    """With the members that were placed."""
    placed: int = 0
    blocked: Cycle | None = None
    """Of the member for which no place was left, with those before it in place."""
    unchecked: list[Unchecked] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)

    @property
    def starts(self) -> bool:
        return self.placed >= self.needed


def run_round(snapshot: Snapshot, gang_name: str, profile_name: str, effort: Effort) -> Round:
    """`effort` is spent on the member that finds no place. Meant for `Snapshot.index`, since all members ask."""
    group = _Group(snapshot, gang_name, profile_name)
    result = group.place(group.musters, effort=effort)
    if result.blocked and not group.fails_in_any_order(result.blocked, result.placed):
        result.unchecked.append(Unchecked(_ORDER_MATTERS))
    elif not result.starts:
        # Every doubt was settled in the gang's favour, and still it does not start.
        result.unchecked = []
    return result


def gang_preemption(snapshot: Snapshot, gang_name: str, profile_name: str) -> Preemption:
    group = _Group(snapshot, gang_name, profile_name)
    result = group.place(group.musters, evict=True)
    if not result.starts:
        return Preemption(False, "Evicting pods of lower priority would not make room for the whole gang.")
    count = sum(len(eviction.victims) for eviction in result.evictions)
    detail = f"Evicting {count} pod{'s' * (count != 1)} of lower priority would make room for the whole gang."
    return Preemption(None if result.unchecked else True, detail, nodes=result.evictions)


class _Group:
    """The gangs that start together."""

    def __init__(self, snapshot: Snapshot, gang_name: str, profile_name: str) -> None:
        self.snapshot, self.profile = snapshot, snapshot.installation.profiles[profile_name]
        self.names = gang_named(snapshot, gang_name).group
        gangs = [gang_named(snapshot, name) for name in self.names]
        self.likeness = likenesses([pod for gang in gangs for pod in gang.unbound], snapshot)
        self.musters = list(map(self._muster, gangs))

    def place(self, musters: list[_Muster], *, evict: bool = False, effort: Effort = Effort.HURRIED) -> Round:
        result = Round(sum(needed for _, needed in musters), self.snapshot.fork())
        for members, needed in musters:
            target, failed = result.placed + needed, dict[bytes, Attempt]()
            for pod in members:
                if result.placed < target and (likeness := self.likeness(pod)) not in failed:
                    attempt = Attempt(pod, result.snapshot, self.profile, placed_with=self.names)
                    if not _place_member(result, attempt, evict):
                        failed[likeness] = attempt
            if result.placed < target:
                if last := next(reversed(failed.values()), None):
                    result.blocked = run_cycle(last.on(last.snapshot), skip=_ADMISSION, effort=effort)
                break
        return result

    def fails_in_any_order(self, blocked: Cycle, placed: int) -> bool:
        everyone, kind = [pod for members, _ in self.musters for pod in members], self.likeness(blocked.attempt.pod)
        all_alike = len(set(map(self.likeness, everyone))) == 1
        all_needed = all(len(members) == needed for members, needed in self.musters)
        if any(by.outcome.code == "pod-affinity" for by in blocked.refusals):
            # An earlier member's node chose the domain, or a later member would have opened one.
            if all_alike and not placed:
                return True
            return all_needed and (blocked.rejection is not None or self._exceeds_cluster(everyone))
        if all_alike or (all_needed and (blocked.rejection or self._exceeds_cluster(everyone))):
            return True
        own_kind = []
        for members, needed in self.musters:
            alike = [pod for pod in members if self.likeness(pod) == kind]
            own_kind.append((alike, max(0, needed - (len(members) - len(alike)))))
        return not self.place(own_kind).starts

    def _muster(self, gang: Gang) -> _Muster:
        """Large members go first, while there is most room."""
        running = gang.bound if match_policy(self.profile, gang) == WAITING_AND_RUNNING else 0
        scheduler_of = self.snapshot.installation.scheduler_name
        members = (pod for pod in gang.unbound if pod.awaits_node and scheduler_of(pod) == self.profile.name)
        needed = max(0, (gang.settings.minimum if gang.settings else 0) - running)
        return sorted(members, key=self._rank), needed

    def _rank(self, pod: Pod) -> tuple[int, int, int, bytes]:
        asked = scheduler_requests(pod, self.profile.upstream)
        return -len(asked), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0), self.likeness(pod)

    def _exceeds_cluster(self, members: list[Pod]) -> bool:
        """Even with all that Reservations hold thrown in."""
        asked = total(scheduler_requests(pod, self.profile.upstream) for pod in members)
        room, fit = self.snapshot.totals(_most_room), self.profile.arguments.fit
        return any(amount > room.get(r, 0) for r, amount in asked.items() if not fit.ignores(r))


def _place_member(result: Round, attempt: Attempt, evict: bool) -> bool:
    cycle = run_cycle(attempt, skip=_ADMISSION, effort=Effort.FRUGAL if evict else Effort.HURRIED)
    if evict and not cycle.passed_filter and may_preempt(cycle) and (opening := next(openings(cycle), None)):
        victims = opening.victims()
        cleared = attempt.snapshot.without_victims(opening.position, victims)
        cycle = run_cycle(attempt.on(cleared), skip=_ADMISSION, effort=Effort.HURRIED)
        if cycle.passed:
            result.snapshot = cleared
            result.evictions.append(opening.eviction(victims))
    if not cycle.passed:
        return False
    if not cycle.fitting:
        result.unchecked += [doubt for doubt in cycle.unchecked if doubt.nodes & cycle.passed]
    result.placed += 1
    bind(result.snapshot, cycle.attempt, cycle.fitting or cycle.passed)
    return True


def _most_room(ledger: Ledger) -> list[tuple[str, int]]:
    held = total(hold.occupies for hold in ledger.holds)
    return [(resource, max(0, ledger.free(resource) + held.get(resource, 0))) for resource in ledger.allocatable]
