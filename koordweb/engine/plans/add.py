"""The goal `add`: the fewest copies of the selected nodes that give the pending pods a place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from math import hypot
from operator import mul

import msgspec

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import waiting
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plans.jobs import Job, job_of
from koordweb.engine.plans.model import HOSTNAME, Bin, Item, Size, Sizes, largest_first
from koordweb.engine.plans.packing import Packing
from koordweb.engine.plans.plan import NewNode, Obstacle, Plan
from koordweb.engine.plans.proof import Proof, reference, why_not
from koordweb.engine.plans.search import Search
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, members, node_set
from koordweb.engine.whatif.definitions import add_copies
from koordweb.engine.whatif.nodes import republish
from koordweb.engine.whatif.placing import in_queue_order, name_of
from koordweb.kube.keys import PODS, RECLAIMED
from koordweb.kube.messages import Message
from koordweb.kube.quantity import total

_MOST_WORK = 2_000_000
_MOST_ROUNDS = 4
"""In which a proof may add nodes of its own."""
_Layout = list[tuple[str, list[Item]]]
"""For each new node, the node that it is like and the pods that are meant for it."""
_Choice = Callable[[list[Size], Bin, Bin], Size]
"""Picks the next size for a node, given the node as it is and as it was when blank."""


def add_copy(like: str, cluster: ClusterState) -> int:
    """Returns its position. koord-manager has published its batch and mid resources."""
    before, (name,) = cluster.fork(), add_copies({like: 1}, cluster)
    republish(before, cluster, [name])
    return cluster.positions[name]


def plan_addition(search: Search, selected: NodeSet) -> Plan:
    cluster = search.cluster.fork()
    subjects = in_queue_order(waiting(cluster), cluster)
    if not subjects:
        return search.plan(Message("plan.nothing-pending"), 0, [], bound=0)
    addition = _Addition(search, cluster, selected & search.open, subjects)
    if search.must_stop():
        return search.plan(Message("plan.stopped"), None, [])
    while True:
        proof, added = addition.attempt()
        # A gang that cannot start, or a pod that no copy takes, is to leave no trace in the plan.
        if not addition.give_up(proof):
            break
    placed, pending = len(proof.placed), len(subjects)
    if not placed:
        return search.plan(Message("plan.add-none", pending=pending), None, addition.obstacles)
    headline = Message("plan.add" if added else "plan.add-needless", count=len(added), placed=placed, pending=pending)
    bound = addition.bound(list(proof.placed))
    return search.plan(headline, len(added), addition.obstacles, bound=bound, add=added, placements=proof.placements)


class _Addition:
    def __init__(self, search: Search, cluster: ClusterState, selected: NodeSet, subjects: list[Subject]) -> None:
        self.search, self.cluster, self.obstacles = search, cluster, list[Obstacle]()
        self.probed = cluster.fork()
        """With one copy of each kind of node, on which the model is asked."""
        self.likes = {add_copy(name, self.probed): name for name in _kinds(cluster, selected, subjects)}
        self.jobs: dict[tuple[str, str], Job] = {}
        self.items: list[Item] = []
        self.shapes: dict[Item, bytes] = {}
        self.at_home: dict[Item, NodeSet] = {}
        """The present nodes that would take each pod, were it alone."""
        sizes, judged = Sizes(self.probed, cautious=True), dict[bytes, NodeSet]()
        for subject in subjects:
            if search.must_stop():
                break
            if name_of(subject) not in self.jobs:
                job = job_of(subject, cluster)
                self.jobs |= {name_of(member): job for member in (subject, *job.members, *job.spare)}
            if (job := self.jobs[name_of(subject)]).obstacle:
                self.obstacles.append(job.obstacle)
            elif job.domains:
                self.obstacles.append(Obstacle("network", Message("plan.add-network", gang=job.name), job.about))
            else:
                if (key := equivalence_key(subject, cluster)) not in judged:
                    judged[key] = self._passing(subject)
                self.items.append(item := sizes.item(subject))
                self.at_home[item], self.shapes[item] = judged[key] & search.open, key
                if not judged[key] & (search.open | ~cluster.everyone) and not pod_of(subject).spec.affinity_terms:
                    self._leave_out(self.items.pop(), self.probed, self.probed.everyone & ~cluster.everyone)

    def _passing(self, subject: Subject) -> NodeSet:
        """Whatever its quota, whose runtime grows with every node."""
        state = cycle_state(subject, self.probed)
        return run_cycle(state, skip=("Coscheduling", "ElasticQuota"), effort=Effort.HURRIED).passed if state else 0

    def _leave_out(self, item: Item, cluster: ClusterState, copies: NodeSet) -> None:
        self.search.pulse()
        named = reference(item.subject)
        reason = Message("plan.no-copy-takes", pod=named, why=why_not(item.subject, cluster, copies))
        self.obstacles.append(Obstacle("no-place", reason, named))

    def attempt(self) -> tuple[Proof, list[NewNode]]:
        """The pods that fit as things are get those places. Some pods may be left with none."""
        plain, full = Proof(self.search, self.cluster), set[bytes]()
        for item in self.items:
            if self.at_home[item] and self.shapes[item] not in full and not plain.place(item, self.at_home[item]):
                full.add(self.shapes[item])
        layout, rounds = self._packed([item for item in self.items if item not in plain.placed]), 0
        while True:
            proof, added = self._prove(plain, layout, may_add=(rounds := rounds + 1) <= _MOST_ROUNDS)
            meant = {node.name: list[Item]() for node in added}
            for item, node in proof.placed.items():
                meant.get(node, []).append(item)
            if len(added) == len(layout) and all(meant.values()):
                return proof, added
            # Every node is a domain for spread, so with one more or one fewer it all has to be proved again.
            layout = [(node.like, meant[node.name]) for node in added if meant[node.name]]

    def _packed(self, items: list[Item]) -> _Layout:
        """Fills the nodes in several ways, and then empties what it can of the best."""
        blanks = [Bin(self.probed.by_position[position], position) for position in self.likes]
        counts = Counter(item.size for item in items)
        blanks.sort(key=lambda own: _appetite(own, counts), reverse=True)
        choices: list[_Choice] = [_bulkiest, *(partial(_best_matched, keenness) for keenness in (1, 3, 9))]
        tried = (choose for choose in choices if choose is _bulkiest or not self.search.must_stop())
        packing = min((self._filled(items, blanks, choose) for choose in tried), key=lambda own: len(own.bins))
        bins = sorted(packing.bins.values(), key=lambda own: own.slack, reverse=True)
        least = self.bound(list(packing.target), alone=True)
        for done, own in enumerate(bins):
            self.search.report(done, len(bins), (10, 60))
            if len(packing.bins) > least and not self.search.must_stop():
                packing.empty(own)
        return [(self.likes[own.position], largest_first(own.arrivals)) for own in packing.bins.values()]

    def _filled(self, items: list[Item], blanks: list[Bin], choose: _Choice) -> Packing:
        """One node after another, each until it takes nothing more."""
        packing, left = Packing([], self.search.rules, _MOST_WORK), defaultdict[Size, list[Item]](list)
        for item in largest_first(items):
            left[item.size].append(item)
        for blank in blanks:
            while sizes := [size for size in left if left[size] and blank.takes(size)]:
                self.search.pulse()
                new = Bin(self.probed.by_position[blank.position], blank.position)
                new.name = str(len(packing.bins))
                packing.open(new)
                while sizes:
                    packing.send(left[choose(sizes, new, blank)].pop(0), new)
                    sizes = [size for size in sizes if left[size] and new.takes(size)]
        return packing

    def _prove(self, plain: Proof, layout: _Layout, *, may_add: bool) -> tuple[Proof, list[NewNode]]:
        """A pod that is refused where it was meant to go comes last, and may get a further node."""
        search, proof = self.search, Proof(self.search, self.cluster)
        positions = [add_copy(like, proof.cluster) for like, _ in layout]
        added = [NewNode(proof.cluster.name_at(at), like) for at, (like, _) in zip(positions, layout, strict=True)]
        meant = {item: self.cluster.positions[node] for item, node in plain.placed.items()}
        meant |= {item: at for at, (_, items) in zip(positions, layout, strict=True) for item in items}
        for done, (item, position) in enumerate(meant.items()):
            search.report(done, len(meant), (60, 100))
            proof.place(item, 1 << position, position)
        hopeless = set[bytes]()
        for item in (item for item in self.items if item not in proof.placed and self.shapes[item] not in hopeless):
            if proof.place(item, proof.cluster.everyone & (search.open | ~self.cluster.everyone)):
                continue
            for like in (name for at, name in self.likes.items() if may_add and item.size.allowed >> at & 1):
                if (trial := proof.fork()).place(item, 1 << (at := add_copy(like, trial.cluster)), at):
                    proof = trial
                    added.append(NewNode(trial.cluster.name_at(at), like))
                    break
            else:
                hopeless.add(self.shapes[item])
        return proof, added

    def give_up(self, proof: Proof) -> bool:
        """Leaves out what found no place, with the gangs that it keeps from starting. False if nothing was left."""
        if left := [item for item in self.items if item not in proof.placed]:
            cluster = proof.cluster.fork()
            copies = node_set(add_copy(like, cluster) for like in self.likes.values())
            for item in left:
                self._leave_out(item, cluster, copies)
        placed = {name_of(item.subject) for item in proof.placed}
        kept = [item for item in self.items if item in proof.placed and self.jobs[name_of(item.subject)].starts(placed)]
        self.items, before = kept, self.items
        return len(kept) < len(before)

    def bound(self, items: list[Item], *, alone: bool = False) -> int:
        """By totals. The present nodes help with all that they have free, unless the copies are to do it `alone`."""
        copies = [Bin(self.probed.by_position[at], at, reserved=False) for at in self.likes]
        homeless = items if alone else [item for item in items if not self.at_home[item]]
        helping = 0
        for item in items:
            helping |= self.at_home[item]
        present = [Bin(self.cluster.by_position[at], at, reserved=False) for at in members(helping)]
        return max(*_by_totals(homeless, copies, []), *_by_totals(items, copies, present), 0, 0)


def _appetite(blank: Bin, counts: Counter[Size]) -> float:
    """How many of the waiting pods such a node would take, in their present mix."""
    taken = {size: count for size, count in counts.items() if blank.takes(size)}
    asked = total({r: amount * count for r, amount in size.amounts.items()} for size, count in taken.items())
    return sum(taken.values()) * min([1, *(blank.free[r] / amount for r, amount in asked.items())])


def _bulkiest(sizes: list[Size], own: Bin, blank: Bin) -> Size:
    return sizes[0]


def _best_matched(keenness: int, sizes: list[Size], own: Bin, blank: Bin) -> Size:
    """After the largest, the one whose proportions are nearest to those of the room that is left.

    The greater the `keenness`, the more it looks only to the resource of which most is left.
    """
    resources = sorted({resource for size in sizes for resource in size.amounts} - {PODS}) or [PODS]
    room = [(own.free[r] / blank.free[r]) ** keenness for r in resources]

    def merit(size: Size) -> float:
        shares = [size.amounts.get(r, 0) / blank.free[r] for r in resources]
        return sum(map(mul, shares, room)) / (hypot(*shares) or 1) if own.arrivals else max(shares)

    return max(sizes, key=merit)


def _by_totals(items: list[Item], copies: list[Bin], present: list[Bin]) -> Iterator[int]:
    """How many copies each resource calls for. Two shares of over half a card need a card each."""

    def room(own: Bin) -> Mapping[str, int]:
        return own.free | {"large shares": len(own.cards)}

    asked = total(item.size.amounts for item in items)
    if all(own.cards for own in (*copies, *present)):
        asked["large shares"] = sum(item.size.cards for item in items if item.size.percent > 50)
    for resource, amount in asked.items():
        short = amount - sum(max(0, room(own).get(resource, 0)) for own in present)
        if (most := max((room(own).get(resource, 0) for own in copies), default=0)) > 0:
            yield -(-short // most)


def _kinds(cluster: ClusterState, selected: NodeSet, subjects: list[Subject]) -> list[str]:
    """One node of each kind that the pending pods could tell apart."""
    read = {"topology.kubernetes.io/zone"}
    for spec in (pod_of(subject).spec for subject in subjects):
        terms = spec.required_nodes.node_selector_terms if spec.required_nodes else []
        read.update(spec.node_selector, (r.key for term in terms for r in term.match_expressions))
        read.update(rule.topology_key for rule in spec.topology_spread_constraints)
        read.update(term.topology_key for term in (*spec.affinity_terms, *spec.anti_affinity_terms))

    def kind(ledger: Ledger) -> Hashable:
        labels = {key: value for key, value in ledger.labels.items() if key in read and key != HOSTNAME}
        taints = [taint for taint in ledger.taints if not taint.key.startswith("node.kubernetes.io/")]
        offered = {r: amount for r, amount in ledger.allocatable.items() if r not in RECLAIMED}
        parts = labels, taints, offered, ledger.devices, ledger.bind_policy, ledger.numa_policy, ledger.has_topology
        return msgspec.json.encode(parts, order="deterministic")

    return sorted({kind(ledger): ledger.name for _, ledger in reversed(list(cluster.each(selected)))}.values())
