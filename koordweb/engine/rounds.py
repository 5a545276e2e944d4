"""A gang's round: its members are placed one after another, each counting against the next."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from koordweb.engine.attempt import Attempt
from koordweb.engine.cycle import Cycle, run_cycle
from koordweb.engine.gangs import Gang, gang_named
from koordweb.engine.keyed import Keyed
from koordweb.engine.ledger.residents import scheduler_requests
from koordweb.engine.outcomes import Unchecked
from koordweb.engine.placing import place
from koordweb.engine.plugins.coscheduling import match_policy
from koordweb.engine.preemption import evicted, may_preempt, openings
from koordweb.engine.reports.explanations import Eviction, Preemption
from koordweb.engine.snapshot import Snapshot
from koordweb.kube import keys
from koordweb.kube.gangs import WAITING_AND_RUNNING
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import total

_ORDER_MATTERS = (
    "Whether the gang starts depends on the order and the nodes that the scheduler picks for its members. "
    "koordweb's own choice left one without a place."
)
_Muster = tuple[list[Pod], int]
"""Members, and how many of them have to be placed."""


@dataclass
class Round:
    snapshot: Snapshot
    """With the members placed so far."""
    needed: int
    placed: int = 0
    blocked: Cycle | None = None
    """Of the member for which no place was left."""
    unchecked: list[Unchecked] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)

    @property
    def starts(self) -> bool:
        return self.placed >= self.needed


def run_round(attempt: Attempt, gang: Gang) -> Round:
    musters = _musters(attempt, gang)
    result = _place(attempt, gang, musters, evict=False)
    if result.blocked and not _fails_in_any_order(attempt, gang, musters, result.blocked):
        result.unchecked.append(Unchecked(_ORDER_MATTERS))
    elif not result.starts:
        # Every doubt was settled in the gang's favour, and still it does not start.
        result.unchecked = []
    return result


def gang_preemption(attempt: Attempt, gang: Gang, blocked: Cycle) -> Preemption | None:
    if not may_preempt(blocked):
        return None
    result = _place(attempt, gang, _musters(attempt, gang), evict=True)
    if not result.starts:
        return Preemption(False, "Evicting pods of lower priority would not make room for the whole gang.")
    count = sum(len(eviction.victims) for eviction in result.evictions)
    detail = f"Evicting {count} pod{'s' * (count != 1)} of lower priority would make room for the whole gang."
    return Preemption(None if result.unchecked else True, detail, nodes=result.evictions)


def _musters(attempt: Attempt, gang: Gang) -> list[_Muster]:
    """Large members go first, while there is most room."""
    snapshot, musters = attempt.snapshot, []

    def size(pod: Pod) -> tuple[int, ...]:
        asked = scheduler_requests(pod, attempt.upstream)
        return len(asked), asked.get(keys.CPU, 0), asked.get(keys.MEMORY, 0)

    for each in (gang_named(snapshot, name) for name in gang.group):
        running = each.bound if match_policy(attempt, each) == WAITING_AND_RUNNING else 0
        ours = (pod for pod in each.unbound if snapshot.installation.scheduler_name(pod) == attempt.profile.name)
        members = sorted((pod for pod in ours if pod.awaits_node), key=size, reverse=True)
        musters.append((members, max(0, (each.settings.minimum if each.settings else 0) - running)))
    return musters


def _place(attempt: Attempt, gang: Gang, musters: list[_Muster], *, evict: bool) -> Round:
    result = Round(attempt.snapshot, sum(needed for _, needed in musters))
    for members, needed in musters:
        target, failed = result.placed + needed, dict[Keyed[object], Attempt]()
        for pod in members:
            if result.placed < target and _likeness(pod) not in failed:
                own = Attempt(pod, result.snapshot, attempt.profile, placed_with=gang.group)
                if not _place_member(result, own, evict):
                    failed[_likeness(pod)] = own
        if result.placed < target:
            if last := next(reversed(failed.values()), None):
                result.blocked = run_cycle(last.on(last.snapshot), skip=["Coscheduling"])
            break
    return result


def _place_member(result: Round, attempt: Attempt, evict: bool) -> bool:
    cycle = run_cycle(attempt, skip=["Coscheduling"], hurried=not evict)
    if evict and not cycle.passed_filter and may_preempt(cycle) and (opening := next(openings(cycle), None)):
        victims = opening.victims()
        result.evictions.append(opening.eviction(victims))
        cleared = evicted(attempt.snapshot, opening.position, victims)
        cycle = run_cycle(attempt.on(cleared), skip=["Coscheduling"], hurried=True)
    if not cycle.passed:
        return False
    if not cycle.fitting:
        result.unchecked += [doubt for doubt in cycle.unchecked if doubt.nodes & cycle.passed]
    result.snapshot = place(cycle.attempt, cycle.fitting or cycle.passed)
    result.placed += 1
    return True


def _likeness(pod: Pod) -> Keyed[object]:
    """Members that differ only in their names and labels compete for the same places."""
    labels = {key: value for key, value in pod.metadata.labels.items() if "koordinator.sh/" in key}
    return Keyed((pod.namespace, labels, pod.metadata.annotations, pod.spec))


def _fails_in_any_order(attempt: Attempt, gang: Gang, musters: list[_Muster], blocked: Cycle) -> bool:
    everyone, kind = [pod for members, _ in musters for pod in members], _likeness(blocked.attempt.pod)
    all_alike = len(set(map(_room_taken, everyone))) == 1
    if all(len(members) == needed for members, needed in musters) and (
        blocked.rejection or _exceeds_cluster(attempt, everyone)
    ):
        return True
    if any(by.outcome.code == "pod-affinity" for by in blocked.refusals):
        # An earlier member's node chose the domain, or a later member would have opened one.
        return all_alike and blocked.attempt.snapshot is attempt.snapshot
    if all_alike:
        return True
    own_kind = []
    for members, needed in musters:
        alike = [pod for pod in members if _likeness(pod) == kind]
        own_kind.append((alike, max(0, needed - (len(members) - len(alike)))))
    return not _place(attempt, gang, own_kind, evict=False).starts


def _room_taken(pod: Pod) -> Keyed[object]:
    return _likeness(replace(pod, spec=replace(pod.spec, volumes=[])))


def _exceeds_cluster(attempt: Attempt, members: list[Pod]) -> bool:
    """Even with every Reservation's idle room thrown in."""
    ledgers = attempt.snapshot.ledgers
    asked = total(scheduler_requests(pod, attempt.upstream) for pod in members)
    return any(
        amount > sum(max(0, n.free(r) + sum(h.occupies.get(r, 0) for h in n.holds)) for n in ledgers)
        for r, amount in asked.items()
        if not attempt.profile.arguments.fit.ignores(r)
    )
