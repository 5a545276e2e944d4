"""The goal `start`: the fewest and least disruptive moves after which a job has its places.

The model ranks the ways to clear each node. The plugins then judge them, best first, until every member is placed.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, combinations, islice
from math import ceil, inf

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import explain
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.plans.jobs import Job
from koordweb.engine.plans.model import Bin, Item, Size, largest_first
from koordweb.engine.plans.movable import MOVES, Allowance
from koordweb.engine.plans.plan import Obstacle, Plan
from koordweb.engine.plans.proof import GANG_ADMISSION, Proof, reference, why_not
from koordweb.engine.plans.search import Occupants, Search, on_node
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.nodesets import NodeSet, members, node_set, union
from koordweb.engine.whatif.nodes import vacate
from koordweb.engine.whatif.placing import name_of, start_gang
from koordweb.kube.messages import Amount, Message
from koordweb.kube.quantity import total

_MOST_SETS = 100
"""Of one node's pods, that are tried before a greedy choice takes over."""
_MOST_TRIALS, _TRIALS_PER_MEMBER = 600, 10
"""Of a way, by the plugins."""
_MOST_DETOURS = 5
_MOST_AT_ONCE = 16


@dataclass(order=True)
class _Way:
    """Pods whose leaving makes room on a node."""

    moves_each: float
    """For each member that it makes room for."""
    may_detour: bool
    """Further pods may move, to make room for these."""
    disruption: tuple[int, ...]
    name: str
    position: int = field(compare=False)
    leaving: list[Item] = field(compare=False)
    is_checked: bool = field(default=False, compare=False)
    """The plugins have chosen these pods, where the model's did not do."""


def plan_start(search: Search, job: Job) -> Plan:
    subject, cluster = job.members[0] if job.members else None, search.cluster
    if job.obstacle or subject is None:
        return search.plan(Message("plan.start-none", job=job.name), None, filter(None, [job.obstacle]))
    start, best = _Start(search, job), None
    bounds = {nodes: start.bound(nodes) for nodes in job.domains or [cluster.everyone]}
    possible = sorted((bound, nodes) for nodes, bound in bounds.items() if bound is not None)
    for bound, nodes in possible:
        if best and len(best.moved) <= bound:
            break
        for spares in (True, False):
            best = start.better(best, nodes & search.open, spares=spares)
            # Only where room for the moved pods ran short may it pay to pack them as tightly as can be.
            if not start.ran_short or (best and len(best.moved) <= bound):
                break
    least = possible[0][0] if possible else None
    if best is None:
        headline = Message("plan.stopped") if search.must_stop() else Message("plan.start-none", job=job.name)
        return search.plan(headline, None, [] if search.must_stop() else start.why_none(least), bound=least)
    count = len(best.moved)
    headline = Message("plan.start" if count else "plan.start-needless", job=job.name, count=count)
    obstacles = start.obstacles if count != least else []
    return search.plan(headline, count, obstacles, bound=least, moves=best.moves, placements=best.placements)


class _Start:
    def __init__(self, search: Search, job: Job) -> None:
        self.search, self.job, self.obstacles = search, job, list[Obstacle]()
        self.groups: dict[Size, list[Item]] = defaultdict(list)
        for item in largest_first([search.sizes.item(member) for member in job.members]):
            self.groups[item.size].append(item)
        self._occupants: dict[int, Occupants] = {}
        self._load(union(size.allowed for size in self.groups))
        self._lenient = union(map(self._has_more_room, (group[0].subject for group in self.groups.values())))
        self._spares, self._keeps_apart = True, False
        self._trials_left = _MOST_TRIALS + _TRIALS_PER_MEMBER * len(job.members)
        self._untouched, self._is_full, self._refused = Proof(search), dict[Size, bool](), set[Item]()
        self._detours: dict[Size, list[_Way]] = {}
        """For pods that have no other place, the ways to make one."""
        self._prices = defaultdict[Size, float](lambda: 1)
        """The most moves that this has taken so far."""

    @property
    def ran_short(self) -> bool:
        """Whether the last search left a pod with no other place."""
        return bool(self._refused)

    def _load(self, nodes: NodeSet) -> None:
        search, cluster = self.search, self.search.cluster
        names = [ledger.name for at, ledger in cluster.each(nodes & search.open) if at not in self._occupants]
        for source in cluster.nodes(names):
            if search.must_stop():
                return
            found = self._occupants[cluster.positions[source.node.name]] = search.occupants(source)
            found.movable.sort(key=lambda item: self._disruption([item]))

    def _has_more_room(self, member: Subject) -> NodeSet:
        """The nodes on which it may use what is reserved."""
        state = cycle_state(member, self.search.cluster)
        return state.matching.corrected if state and state.profile.is_koordinator else self.search.cluster.everyone

    def _disruption(self, items: list[Item]) -> tuple[int, ...]:
        priorities, costs, ages = zip(*(item.disruption for item in items), strict=True)
        return max(priorities), sum(costs), sum(ages), sum(item.size.cards * item.size.percent for item in items)

    def _bin(self, position: int, proof: Proof | None = None) -> Bin:
        pods = self._occupants[position].movable if position in self._occupants else []
        ledger = (proof or self.search).cluster.by_position[position]
        staying = [item for item in pods if not (proof and item in proof.moved)]
        return Bin(ledger, position, staying, reserved=not self._lenient >> position & 1)

    def bound(self, nodes: NodeSet) -> int | None:
        """The fewest moves, were there a place for every pod that may move. None if no number is enough."""
        bounds, search = [], self.search
        for size, group in self.groups.items():
            bins = list(map(self._bin, members(nodes & size.allowed & search.open)))
            bounds.append(self._least(bins, size, len(group)))
            if size.percent == 100 and not self.job.domains:
                bounds.append(self._least_by_cards(bins, size, len(group)))
        return None if None in bounds else max(filter(None, bounds), default=0)

    def _least_by_cards(self, bins: list[Bin], size: Size, count: int) -> int | None:
        """Counting whole cards alone, it gains nothing to move a pod that needs as many of them as a member does."""
        twins = {item for own in bins for item in own.residents if item.size.bulk[:2] == size.bulk[:2]}
        self._load(nodes := union(item.size.allowed for item in twins) | size.allowed)
        bins = list(map(self._bin, members(nodes & self.search.open)))
        if not twins or nodes & self._lenient or any(own.slack[0] and not own.cards for own in bins):
            return 0
        for own in bins:
            own.residents = [item for item in own.residents if item not in twins]
        return self._least([own for own in bins if own.cards], Size({}, size.cards, 100, nodes, frozenset()), count)

    def _least(self, bins: list[Bin], size: Size, count: int) -> int | None:
        # The moves for each further member of a node, evened out so that they never fall.
        steps: list[Fraction] = []
        for own in bins:
            if self.search.must_stop():
                return 0
            least, at = [0], 0
            while len(least) <= count and own.takes(size, own.residents, len(least)):
                least.append(self._fewest(own, own.residents, size, len(least), Allowance())[1])
            while at < len(least) - 1:
                slope, back = min((Fraction(least[j] - least[at], j - at), -j) for j in range(at + 1, len(least)))
                steps, at = steps + [slope] * (-back - at), -back
        return ceil(sum(sorted(steps)[:count])) if len(steps) >= count else None

    def _fewest(
        self, own: Bin, pods: list[Item], size: Size, count: int, spent: Allowance
    ) -> tuple[list[Item] | None, int]:
        """All of `pods` together make room. Returns the fewest that do within budgets, and a lower bound."""
        if own.takes(size, (), count):
            return [], 0
        least = own.fewest_by_amounts(size, pods, count)
        forced = [item for item in pods if not own.takes(size, [other for other in pods if other is not item], count)]
        rest, least = [item for item in pods if item not in forced], max(least, len(forced))
        sets = chain.from_iterable(combinations(rest, extra) for extra in range(least - len(forced), len(rest) + 1))
        for extra in islice(sets, _MOST_SETS):
            least = len(leaving := [*forced, *extra])
            if own.takes(size, leaving, count) and self._affords(leaving, spent):
                return leaving, least
        leaving = list(pods)
        for item in reversed(largest_first(rest)):
            if own.takes(size, fewer := [other for other in leaving if other is not item], count):
                leaving = fewer
        return leaving if self._affords(leaving, spent) else None, least

    def _affords(self, leaving: list[Item], spent: Allowance) -> bool:
        """The cap on moves is left to the proof, so that the bound says how many it would take."""
        return not self.search.rules.overdrawn((b for item in leaving for b in item.budgets if b != MOVES), spent)

    def _is_stuck(self, item: Item) -> bool:
        """Whether it has no other place, as far as is known."""
        if item.size not in self._is_full:
            nodes = members(self.search.open & item.size.allowed)
            self._is_full[item.size] = not any(self._untouched.bin(at).takes(item.size) for at in nodes)
        return self._is_full[item.size] or item in self._refused

    def _ways(self, position: int, size: Size, wanted: int, proof: Proof) -> list[_Way]:
        kinds = () if self.search.must_stop() else (False, True)
        return [way for detours in kinds if (way := self._way(position, size, wanted, proof, detours))]

    def _way(self, position: int, size: Size, wanted: int, proof: Proof, may_detour: bool = False) -> _Way | None:
        """The model's best. Where it sees room that the plugins do not, it expects one move."""
        own, rules = self._bin(position, proof), self.search.rules
        if may_detour and not any(map(self._is_stuck, own.residents)):
            return None
        pods, ways = [item for item in own.residents if may_detour or not self._is_stuck(item)], []
        for count in range(1, min(wanted, _MOST_AT_ONCE) + 1):
            if not pods or not own.takes(size, pods, count):
                break
            if (leaving := self._fewest(own, pods, size, count, proof.spent)[0]) is None:
                if budget := rules.overdrawn((b for item in pods for b in item.budgets if b != MOVES), proof.spent):
                    self.obstacles += [on_node(rules.used_up(budget), own.name)] * (count == 1)
                break
            detours = [self._prices[item.size] for item in leaving if self._is_stuck(item)]
            if detours or not may_detour:
                moves, cost = len(leaving) + sum(detours), self._disruption(leaving or pods[:1])
                ways.append(_Way(moves / count or 1, may_detour, cost, own.name, position, leaving))
            if not leaving:
                break
        return min(ways, default=None)

    def better(self, best: Proof | None, nodes: NodeSet, *, spares: bool) -> Proof | None:
        """A proof with fewer moves, or else `best`.

        A moved pod that fits after a member may, arriving before it, take a card or CPUs that the member needs.
        The search is then repeated, with the members' nodes closed to moved pods.
        """
        for keeps_apart in (False, True):
            self._keeps_apart = keeps_apart
            found = self._within(nodes, spares=spares)
            if not found or (best and len(found.moved) >= len(best.moved)):
                break
            known = len(self.obstacles)
            if proof := self._in_order(found):
                return proof
            if not keeps_apart:
                del self.obstacles[known:]
        return best

    def _within(self, nodes: NodeSet, *, spares: bool) -> Proof | None:
        """With each member placed as soon as there is room, so that no moved pod takes it.

        If it `spares` them, moved pods keep off the nodes that are likely to be cleared next.
        """
        proof, self._spares = Proof(self.search), spares
        if self.ran_short:
            self._is_full, self._refused = {}, set()
            self._prices.clear()
        for size, group in self.groups.items():
            left, queue = self._place(proof, group, nodes), None
            while left:
                self.search.report(len(proof.placed), len(self.job.members))
                if not (named := self._candidates(left[0].subject, proof, nodes) & size.allowed):
                    self._fails(left[0], proof, nodes)
                    return None
                if queue is None:
                    queue = sorted(way for at in members(named) for way in self._ways(at, size, len(left), proof))
                if not (cleared := self._clear_one(queue, left, proof)):
                    self._fails(left[0], proof, nodes)
                    return None
                proof, position = cleared
                anywhere = pod_of(left[0].subject).spec.reaches_other_nodes
                left = self._place(proof, left, nodes if anywhere else 1 << position)
                _push(queue, self._ways(position, size, len(left), proof))
        return proof

    def _candidates(self, member: Subject, proof: Proof, nodes: NodeSet) -> NodeSet:
        """Those that reach Filter. None do for a pod that is refused as a whole, as by its quota."""
        state = cycle_state(member, proof.cluster, nodes)
        return run_cycle(state, skip=GANG_ADMISSION, effort=Effort.FRUGAL).candidates if state else 0

    def _fails(self, member: Item, proof: Proof, nodes: NodeSet) -> None:
        named, why = reference(member.subject), why_not(member.subject, proof.cluster, nodes)
        if placed := len(proof.placed):
            reason = Message("plan.member-left", pod=named, placed=placed, count=len(self.job.members), why=why)
        else:
            reason = Message("plan.not-placed", pod=named, why=why)
        self.obstacles.append(Obstacle("no-place", reason, named))

    def _place(self, proof: Proof, items: list[Item], nodes: NodeSet) -> list[Item]:
        """Returns those that still wait."""
        left = [item for item in items if item not in proof.placed]
        while left and not self.search.must_stop() and proof.place(left[0], nodes):
            del left[0]
        return left

    def _clear_one(self, queue: list[_Way], left: list[Item], proof: Proof) -> tuple[Proof, int] | None:
        """Makes room for the next member, and places it."""
        member, size = left[0], left[0].size
        while queue and queue[0].moves_each < inf and self._trials_left > 0 and not self.search.must_stop():
            way = heapq.heappop(queue)
            if not way.is_checked or any(item in proof.moved or self._is_stuck(item) for item in way.leaving):
                # Earlier steps may have changed the node, or the room for its pods.
                if (fresh := self._way(way.position, size, len(left), proof, way.may_detour)) != way or not fresh:
                    _push(queue, [fresh])
                    continue
                way = fresh
            self._trials_left -= 1
            if not self._makes_room(member, way.position, way.leaving, proof):
                _push(queue, [None if way.may_detour else self._by_plugins(member, way.position, proof)])
                continue
            ahead = heapq.nsmallest(3 * len(left), queue) if self._spares else []
            spare = node_set(own.position for own in ahead if not own.may_detour)
            trial = self._cleared(way, proof, spare)
            if way.may_detour and (fresh := self._way(way.position, size, len(left), proof, True)) != way:
                _push(queue, [fresh])
                continue
            if trial and trial.place(member, 1 << way.position, way.position):
                return trial, way.position
            if not way.may_detour and any(map(self._is_stuck, way.leaving)):
                _push(queue, self._ways(way.position, size, len(left), proof))
        return None

    def _makes_room(self, member: Item, position: int, leaving: list[Item], proof: Proof) -> bool:
        vacate(trial := proof.cluster.fork(), [item.pod for item in leaving])
        return bool(proof.fitting(member.subject, trial, 1 << position))

    def _by_plugins(self, member: Item, position: int, proof: Proof) -> _Way | None:
        """For what the model does not know. One pod if that will do; or else all, less each that can stay."""
        own = self._bin(position, proof)
        leaving = [item for item in own.residents if not self._is_stuck(item)]
        if not self._makes_room(member, position, leaving, proof):
            vacate(bare := proof.cluster.fork(), [item.pod for item in leaving])
            reason = Message("plan.even-emptied", why=why_not(member.subject, bare, 1 << position))
            self.obstacles.append(Obstacle("refused", reason, nodes=[own.name]))
            return None
        singles = ([item] for item in leaving if own.takes(member.size, [item]))
        if single := next((one for one in singles if self._makes_room(member, position, one, proof)), None):
            leaving = single
        for item in reversed(largest_first(leaving)) if not single else ():
            if self._makes_room(member, position, fewer := [other for other in leaving if other is not item], proof):
                leaving = fewer
        cost = self._disruption(leaving) if leaving else ()
        return _Way(len(leaving), False, cost, own.name, position, leaving, is_checked=True)

    def _cleared(self, way: _Way, proof: Proof, spare: NodeSet, closed: NodeSet = 0) -> Proof | None:
        trial, closed = proof.fork(), closed | 1 << way.position
        if self._keeps_apart:
            closed |= self.search.cluster.named(proof.placed.values())
        among = self.search.open & ~closed
        for item in largest_first(way.leaving):
            if not (obstacle := trial.move(item, among, spare=spare)):
                continue
            if way.may_detour and (further := self._detour(item, trial, spare, closed)):
                trial = further
                continue
            self.obstacles.append(on_node(obstacle, way.name))
            if obstacle.code == "no-place" and not self._is_stuck(item):
                nodes = members(self.search.open & item.size.allowed)
                self._is_full[item.size] = not any(proof.bin(at).takes(item.size) for at in nodes)
                self._refused.add(item)
            return None
        return trial

    def _detours_for(self, item: Item, proof: Proof) -> list[_Way]:
        if item.size not in self._detours:
            self._load(nodes := item.size.allowed & self.search.open)
            self._detours[item.size] = sorted(
                filter(None, (self._way(at, item.size, 1, proof) for at in members(nodes)))
            )
        return self._detours[item.size]

    def _detour(self, item: Item, proof: Proof, spare: NodeSet, closed: NodeSet) -> Proof | None:
        ranked = (own.position for own in self._detours_for(item, proof) if not (closed | spare) >> own.position & 1)
        last = (own.position for own in self._detours_for(item, proof) if (spare & ~closed) >> own.position & 1)
        ways = filter(None, (self._way(position, item.size, 1, proof) for position in chain(ranked, last)))
        for way in islice(ways, _MOST_DETOURS):
            self._trials_left -= 1
            if (trial := self._cleared(way, proof, spare, closed)) and not trial.move(
                item, 1 << way.position, way.position
            ):
                self._prices[item.size] = max(self._prices[item.size], len(trial.moved) - len(proof.moved) - 1)
                return trial
        if self._is_full[item.size]:
            self._prices[item.size] = inf
        return None

    def _in_order(self, found: Proof) -> Proof | None:
        """Proves it again as it is to be carried out, with all moves before the first placement."""
        proof, positions = Proof(self.search), self.search.cluster.positions
        for item, node in found.moved.items():
            if obstacle := proof.move(item, 1 << positions[node], positions[node]):
                self.obstacles.append(obstacle)
                return None
        places = {name_of(item.subject): node for item, node in found.placed.items()}
        if self.job.domains:
            # The scheduler's own plan for the network decides where each member goes.
            if (planned := start_gang(self.job.members[0], proof.cluster.fork())) is None:
                reason = explain(self.job.members[0], proof.cluster, rows=0).headline
                self.obstacles.append(Obstacle("network", reason, self.job.about))
                return None
            places |= planned
        for item in found.placed:
            target = self.search.open & 1 << (position := positions[places[name_of(item.subject)]])
            if not proof.place(item, target, position):
                self._fails(item, proof, target)
                return None
        return proof

    def why_none(self, bound: int | None) -> Iterator[Obstacle]:
        search, cluster = self.search, self.search.cluster
        if bound is not None and bound > search.rules.allowance[MOVES]:
            yield search.rules.used_up(MOVES)
        rooms = [Bin(ledger, at, reserved=False).free for at, ledger in cluster.each(search.open)]
        for resource, asked in total(item.size.amounts for group in self.groups.values() for item in group).items():
            if asked > (free := sum(max(0, room.get(resource, 0)) for room in rooms)):
                yield Obstacle(
                    "total", Message("plan.start-total", asked=Amount(resource, asked), free=Amount(resource, free))
                )
        if bound is None:
            yield Obstacle("too-few-nodes", Message("plan.too-few-nodes", count=len(self.job.members)))
            yield Obstacle("waiting", explain(self.job.members[0], cluster, rows=0).headline, self.job.about)
        yield from self.obstacles
        for size in self.groups:
            yield from self._pinned(size)

    def _pinned(self, size: Size) -> Iterator[Obstacle]:
        """The pods that may not move, and without which a node could be cleared."""
        for position in members(size.allowed & self.search.open):
            self.search.pulse()
            own, found = self._bin(position), self._occupants.get(position, Occupants())
            if not own.takes(size, own.residents):
                pinned = {self.search.sizes.item(pod): why for pod, why in found.staying}
                own.residents += pinned
                if own.takes(size, own.residents):
                    leaving = list(pinned)
                    for item in reversed(largest_first(leaving)):
                        if own.takes(size, [*found.movable, *(fewer := [i for i in leaving if i is not item])]):
                            leaving = fewer
                    yield from (on_node(pinned[item], own.name) for item in leaving)


def _push(queue: list[_Way], ways: Iterable[_Way | None]) -> None:
    for way in filter(None, ways):
        heapq.heappush(queue, way)
