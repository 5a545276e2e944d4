"""The goal `remove`: empty as many of the selected nodes as can be."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.plans.model import Bin, Item, largest_first
from koordweb.engine.plans.movable import MOVES, goes_with_its_node, is_marked
from koordweb.engine.plans.packing import Packing
from koordweb.engine.plans.plan import Obstacle, Plan
from koordweb.engine.plans.proof import Proof
from koordweb.engine.plans.search import Occupants, Search, on_node
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube.messages import Amount, Message, Reference, verbatim
from koordweb.kube.quantity import total
from koordweb.kube.reservations import Reservation

_MOST_WORK = 4_000_000
_MOST_PROOFS = 3


@dataclass
class _Outcome:
    proof: Proof
    emptied: NodeSet = 0
    obstacles: list[Obstacle] = field(default_factory=list)


def plan_removal(search: Search, selected: NodeSet) -> Plan:
    cluster, pods, candidates, obstacles = search.cluster, dict[int, list[Item]](), list[int](), list[Obstacle]()
    for source in cluster.nodes([ledger.name for _, ledger in cluster.each(search.open)]):
        if search.must_stop():
            return search.plan(Message("plan.stopped"), None, [])
        position, found = cluster.positions[source.node.name], search.occupants(source)
        pods[position] = found.movable
        if selected >> position & 1:
            if obstacle := next(_why_it_is_kept(source, found), None):
                obstacles.append(on_node(obstacle, source.node.name))
            else:
                candidates.append(position)
    candidates.sort(key=lambda position: len(pods[position]))
    removal = _Removal(search, pods, candidates)
    bound, limit = removal.bound()
    # The plain way comes first, since it can be cancelled at any node.
    best = removal.sweep(_Outcome(Proof(search)), (0, 30))
    if best.emptied.bit_count() < bound and (packed := removal.repacked(best.emptied.bit_count())):
        best = removal.sweep(packed, (90, 100))
    names, moves = [ledger.name for _, ledger in cluster.each(best.emptied)], best.proof.moves
    obstacles += [*filter(None, [limit]), *best.obstacles]
    if not names:
        return search.plan(Message("plan.remove-none", selected=selected.bit_count()), None, obstacles, bound=bound)
    headline = Message("plan.remove", count=len(names), selected=selected.bit_count(), moves=len(moves))
    return search.plan(headline, len(names), obstacles, bound=bound, moves=moves, remove=names)


def _why_it_is_kept(source: NodeObjects, found: Occupants) -> Iterator[Obstacle]:
    node = Reference("Node", source.node.name)
    if is_marked(source.node):
        yield Obstacle("marked", Message("plan.node-marked", node=node), node)
    yield from in_the_way(source)
    yield from (why for pod, why in found.staying if not (goes_with_its_node(pod) or pod.metadata.deletion_timestamp))


def in_the_way(source: NodeObjects) -> Iterator[Obstacle]:
    """What a node has, or may have, that no move takes off it."""
    for reservation in source.objects.of(Reservation):
        if reservation.phase in ("Available", "Waiting"):
            named = Reference("Reservation", reservation.name)
            yield Obstacle("reservation", Message("plan.node-reserved", reservation=named), named)
    yield from (Obstacle("unread", verbatim(source.gaps[k])) for k in ("Pod", "Reservation") if k in source.gaps)


@dataclass
class _Removal:
    search: Search
    pods: dict[int, list[Item]]
    """Those that may move, by the position of each open node."""
    candidates: list[int]
    """The nodes whose pods all may, emptiest first."""

    def bound(self) -> tuple[int, Obstacle | None]:
        """A node that goes takes its free room along, and its pods need as much again as they have."""
        ledgers, most = self.search.cluster.by_position, self.search.rules.allowance[MOVES]
        rooms = {at: Bin(ledgers[at], at, reserved=False).free for at in self.pods}
        asked = {at: total(item.size.amounts for item in self.pods[at]) for at in self.candidates}
        bound, limit = len(self.candidates), None
        if (count := _how_many([len(self.pods[at]) for at in self.candidates], most)) < bound:
            bound, limit = count, self.search.rules.used_up(MOVES)
        for resource in sorted({resource for own in asked.values() for resource in own}):
            free = {at: max(0, room.get(resource, 0)) for at, room in rooms.items()}
            lost = [free[at] + asked[at].get(resource, 0) for at in self.candidates]
            if (count := _how_many(lost, spare := sum(free.values()))) < bound:
                reason = Message("plan.remove-total", free=Amount(resource, spare), count=count)
                bound, limit = count, Obstacle("total", reason)
        return bound, limit

    def sweep(self, outcome: _Outcome, span: tuple[int, int]) -> _Outcome:
        """Empties one node after another, with no second thoughts. A node that has taken in a pod stays."""
        search, cluster = self.search, self.search.cluster
        filled = cluster.named(outcome.proof.moved.values())
        for done, position in enumerate(self.candidates):
            search.report(done, len(self.candidates), span)
            if search.must_stop():
                break
            if (filled | outcome.emptied) >> position & 1:
                continue
            trial, later = outcome.proof.fork(), node_set(self.candidates[done:]) & ~filled
            leaving = [item for item in largest_first(self.pods[position]) if item not in trial.moved]
            for item in leaving:
                if obstacle := trial.move(item, search.open & ~outcome.emptied, spare=later):
                    outcome.obstacles.append(on_node(obstacle, cluster.name_at(position)))
                    break
                later &= ~cluster.named([trial.moved[item]])
            else:
                outcome.proof, outcome.emptied = trial, outcome.emptied | 1 << position
                filled |= cluster.named(trial.moved[item] for item in leaving)
        return outcome

    def repacked(self, to_beat: int) -> _Outcome | None:
        """Lets the model choose, which also moves pods between nodes that stay. None unless it does better."""
        search, ledgers = self.search, self.search.cluster.by_position
        bins = {at: Bin(ledgers[at], at, items) for at, items in self.pods.items()}
        packing, emptied = Packing(bins.values(), search.rules, _MOST_WORK, node_set(self.candidates)), 0
        for done, position in enumerate(self.candidates):
            search.report(done, len(self.candidates), (30, 65))
            if search.must_stop():
                return None
            emptied |= packing.empty(bins[position]) << position
        steps = [(item, to.position) for item, to in packing.steps()]
        for _ in range(_MOST_PROOFS):
            if emptied.bit_count() <= to_beat:
                break
            proof, stuck = Proof(search), 0
            for done, (item, to) in enumerate(steps):
                search.report(done, len(steps), (65, 90))
                if search.must_stop():
                    return None
                home = search.cluster.named([item.node])
                if not home & stuck and proof.move(item, search.open & ~emptied, to):
                    stuck |= home & emptied
            if not stuck:
                return _Outcome(proof, emptied)
            # The moves off a node that stays after all are needless, and the others have to be proved without them.
            positions, emptied = search.cluster.positions, emptied & ~stuck
            steps = [(i, positions[to]) for i, to in proof.moved.items() if not stuck >> positions[i.node] & 1]
        return None


def _how_many(amounts: list[int], most: int) -> int:
    return sum(so_far <= most for so_far in accumulate(sorted(amounts)))
