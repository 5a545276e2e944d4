"""The ledgers of all nodes, with what spans them and indexes built as plugins ask for them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from datetime import datetime
from typing import Any, TypeVar

from koordweb.engine import indexes
from koordweb.engine.indexes import Changes, Levels
from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, members, node_set, union
from koordweb.engine.objects import Objects
from koordweb.kube.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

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
        self._parent: Snapshot | None = None
        self._changed: list[int] = []

    def overlay(self, ledgers: Iterable[Ledger] = (), objects: Objects | None = None) -> "Snapshot":
        """This snapshot with some nodes' ledgers, or its other objects, replaced. Indexes are patched, not rebuilt."""
        result, changed = copy(self), {self.positions[ledger.name]: ledger for ledger in ledgers}
        result.ledgers = list(self.ledgers)
        for position, ledger in changed.items():
            result.ledgers[position] = ledger
        result.objects = objects or self.objects
        result._indexes, result._parent, result._changed = {}, self, list(changed)
        return result

    def index(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(snapshot, *arguments)`, worked out once. Each overlay works it out again, so keep it cheap."""
        key = (build, arguments)
        if key not in self._indexes:
            self._indexes[key] = build(self, *arguments)
        result: T = self._indexes[key]
        return result

    def groups(
        self,
        keys_of: Callable[..., Iterable[H]],
        *arguments: Hashable,
        among: Callable[["Snapshot"], NodeSet] | None = None,
    ) -> dict[H, NodeSet]:
        """Nodes by each key in `keys_of(ledger, *arguments)`. `among` may name the only nodes that can have any."""

        def keys(ledger: Ledger) -> Iterable[H]:
            return keys_of(ledger, *arguments)

        return self._inherited(
            (keys_of, arguments),
            lambda root: indexes.build_groups(root.each(among(root)) if among else enumerate(root.ledgers), keys),
            lambda groups, changes: indexes.patch_groups(groups, changes, keys),
        )

    def where(self, test: Callable[..., object], *arguments: Hashable) -> NodeSet:
        """The nodes for which `test(ledger, *arguments)` holds."""
        return self.groups(_passes, test, arguments).get(True, 0)

    def levels(self, amount_of: Callable[..., int | None], *arguments: Hashable) -> Levels:
        """Nodes ranked by `amount_of(ledger, *arguments)`."""
        return self._inherited(
            (amount_of, arguments),
            lambda root: Levels(amount_of(ledger, *arguments) for ledger in root.ledgers),
            lambda levels, changes: levels.patched({at: amount_of(after, *arguments) for at, _, after in changes}),
        )

    def totals(self, terms_of: Callable[..., Iterable[tuple[H, int]]], *arguments: Hashable) -> dict[H, int]:
        """By key, the sum over all nodes of the (key, amount) pairs in `terms_of(ledger, *arguments)`."""

        def terms(ledger: Ledger) -> Iterable[tuple[H, int]]:
            return terms_of(ledger, *arguments)

        return self._inherited(
            (terms_of, arguments),
            lambda root: indexes.build_totals(root.ledgers, terms),
            lambda totals, changes: indexes.patch_totals(totals, changes, terms),
        )

    def _inherited(self, key: Hashable, build: Callable[["Snapshot"], T], patch: Callable[[T, Changes], T]) -> T:
        """Patch the index of the nearest ancestor that has it. The root builds what nobody has."""
        source, changed = self, set[int]()
        while key not in source._indexes and source._parent is not None:
            changed.update(source._changed)
            source = source._parent
        if key not in source._indexes:
            source._indexes[key] = build(source)
        result: T = source._indexes[key]
        if changed:
            result = patch(result, [(at, source.ledgers[at], self.ledgers[at]) for at in sorted(changed)])
            self._indexes[key] = result
        return result

    def each(self, nodes: NodeSet) -> Iterator[tuple[int, Ledger]]:
        return ((position, self.ledgers[position]) for position in members(nodes))

    def named(self, names: Iterable[str]) -> NodeSet:
        return node_set(self.positions[name] for name in names if name in self.positions)

    def by_label(self, key: str) -> dict[str | None, NodeSet]:
        """Nodes by their value of a label, with None for those that lack it."""
        return self.groups(_label, key)

    def labelled(self, labels: Mapping[str, str]) -> NodeSet:
        nodes = self.everyone
        for key, value in labels.items():
            nodes &= self.by_label(key).get(value, 0)
        return nodes

    def selected(self, selector: NodeSelector) -> NodeSet:
        return union(self._matching(term) for term in selector.node_selector_terms if term.usable)

    def matching(self, selector: LabelSelector) -> NodeSet:
        return self.labelled(selector.match_labels) & self._matching(NodeSelectorTerm(selector.match_expressions))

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


def _label(ledger: Ledger, key: str) -> tuple[str | None]:
    return (ledger.labels.get(key),)


def _passes(ledger: Ledger, test: Callable[..., object], arguments: tuple[Hashable, ...]) -> tuple[bool, ...]:
    return (True,) if test(ledger, *arguments) else ()
