"""The ledgers of all nodes, with what spans them and indexes built as plugins ask for them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar

from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, members, node_set, union
from koordweb.engine.objects import Objects
from koordweb.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)


class Snapshot:
    """Never changed once built, so threads may share it.

    `objects` need hold only what enters no ledger: cluster-wide objects, unbound pods and Reservations, and
    whatever could not be read.
    """

    def __init__(self, ledgers: Iterable[Ledger], objects: Objects, installation: Installation, now: datetime) -> None:
        self.ledgers = sorted(ledgers, key=lambda ledger: ledger.name)
        self.objects = objects
        self.installation = installation
        self.now = now
        self.positions = {ledger.name: position for position, ledger in enumerate(self.ledgers)}
        self.everyone: NodeSet = (1 << len(self.ledgers)) - 1
        self._indexes: dict[Hashable, Any] = {}

    def index(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(snapshot, *arguments)`, worked out once."""
        key = (build, arguments)
        if key not in self._indexes:
            self._indexes[key] = build(self, *arguments)
        result: T = self._indexes[key]
        return result

    def each(self, nodes: NodeSet) -> Iterator[tuple[int, Ledger]]:
        return ((position, self.ledgers[position]) for position in members(nodes))

    def named(self, names: Iterable[str]) -> NodeSet:
        return node_set(self.positions[name] for name in names if name in self.positions)

    def group(self, keys_of: Callable[[Ledger], Iterable[H]]) -> dict[H, NodeSet]:
        groups: dict[H, list[int]] = defaultdict(list)
        for position, ledger in enumerate(self.ledgers):
            for key in keys_of(ledger):
                groups[key].append(position)
        return {key: node_set(positions) for key, positions in groups.items()}

    def by_label(self, key: str) -> dict[str | None, NodeSet]:
        """Nodes by their value of a label, with None for those that lack it."""
        return self.index(_by_label, key)

    def labelled(self, labels: Mapping[str, str]) -> NodeSet:
        nodes = self.everyone
        for key, value in labels.items():
            nodes &= self.by_label(key).get(value, 0)
        return nodes

    def selected(self, selector: NodeSelector) -> NodeSet:
        return union(self._matching(term) for term in selector.node_selector_terms if term.usable)

    def _matching(self, term: NodeSelectorTerm) -> NodeSet:
        nodes = self.everyone
        for requirement in term.match_expressions:
            nodes &= self._accepted(requirement)
        for field in term.match_fields:
            named = self.named(field.values) if field.key == "metadata.name" else 0
            nodes &= named if field.operator == "In" else ~named
        return nodes

    def _accepted(self, requirement: Requirement) -> NodeSet:
        by_value = self.by_label(requirement.key)
        if requirement.operator in ("In", "NotIn"):
            listed = union(by_value.get(value, 0) for value in requirement.values)
            return listed if requirement.operator == "In" else self.everyone & ~listed
        return union(nodes for value, nodes in by_value.items() if requirement.accepts(value))


def _by_label(snapshot: Snapshot, key: str) -> dict[str | None, NodeSet]:
    return snapshot.group(lambda ledger: [ledger.labels.get(key)])


class Levels:
    """Answers "which nodes have less than this?" with one bisection."""

    _STRIDE = 32

    def __init__(self, amounts: Iterable[int]) -> None:
        ranked = sorted((amount, position) for position, amount in enumerate(amounts))
        self._amounts = [amount for amount, _ in ranked]
        self._positions = [position for _, position in ranked]
        self._prefixes = [0]
        for start in range(0, len(ranked), self._STRIDE):
            self._prefixes.append(self._prefixes[-1] | node_set(self._positions[start : start + self._STRIDE]))

    def below(self, amount: int) -> NodeSet:
        count = bisect_left(self._amounts, amount)
        whole = count // self._STRIDE
        return self._prefixes[whole] | node_set(self._positions[whole * self._STRIDE : count])
