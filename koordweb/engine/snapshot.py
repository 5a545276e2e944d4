"""The ledgers of all nodes, with what spans them and indexes built as plugins ask for them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

from koordweb.engine import indexes
from koordweb.engine.indexes import Changes, Levels, Totals
from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, members, node_set, union
from koordweb.engine.objects import Objects
from koordweb.kube.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
_GENERATIONS_KEPT = 8


class _Legacy(NamedTuple):
    """An earlier snapshot's indexes, and how its ledgers differ from ours."""

    indexes: dict[Hashable, Any]
    changes: Changes
    outdated: NodeSet


class Snapshot:
    """Never changed once built, so threads may share it.

    `objects` need hold only what enters no ledger: cluster-wide objects, unbound pods and Reservations, and
    whatever could not be read.
    """

    def __init__(self, ledgers: Iterable[Ledger], objects: Objects, installation: Installation, now: datetime) -> None:
        self.ledgers = sorted(ledgers, key=attrgetter("name"))
        self.objects = objects
        self.installation = installation
        self.now = now
        self.positions = {ledger.name: position for position, ledger in enumerate(self.ledgers)}
        self.everyone: NodeSet = (1 << len(self.ledgers)) - 1
        self._indexes: dict[Hashable, Any] = {}
        self._renewable: dict[Hashable, Any] = {}
        self._legacies: list[_Legacy] = []
        self._parent: Snapshot | None = None
        self._changed: list[int] = []

    def successor(
        self, ledgers: Iterable[Ledger], objects: Objects, installation: Installation, now: datetime
    ) -> "Snapshot":
        """A new snapshot that renews this one's indexes for the ledgers that are not the very same objects."""
        result = Snapshot(ledgers, objects, installation, now)
        if self._parent is not None or result.positions != self.positions:
            return result
        pairs = enumerate(zip(self.ledgers, result.ledgers, strict=True))
        replaced = {position: before for position, (before, after) in pairs if before is not after}
        taken: set[Hashable] = set()
        for known, changes, _ in (_Legacy(self._renewable, [], 0), *self._legacies[: _GENERATIONS_KEPT - 1]):
            earlier = replaced | {position: before for position, before, _ in changes}
            # Another thread may be adding to it.
            known = {key: index for key, index in known.copy().items() if key not in taken}
            if known and len(earlier) <= len(self.ledgers) // 2:
                taken.update(known)
                differences = [(at, earlier[at], result.ledgers[at]) for at in sorted(earlier)]
                result._legacies.append(_Legacy(known, differences, node_set(earlier)))
        return result

    def overlay(self, ledgers: Iterable[Ledger] = (), objects: Objects | None = None) -> "Snapshot":
        """This snapshot with some nodes' ledgers, or its other objects, replaced. Indexes are patched, not rebuilt."""
        result, changed = self._copy(), {self.positions[ledger.name]: ledger for ledger in ledgers}
        result.ledgers = list(self.ledgers)
        for position, ledger in changed.items():
            result.ledgers[position] = ledger
        result.objects = objects or self.objects
        result._indexes, result._renewable, result._parent, result._changed = {}, {}, self, list(changed)
        return result

    def index(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(snapshot, *arguments)`, worked out once. Each overlay works it out again, so keep it cheap."""
        key = (build, arguments)
        if key not in self._indexes:
            # A result may refer to the snapshot that it was given. With this one that would be a cycle, holding
            # megabytes in too few objects for the collector to notice.
            twin = self._copy()
            twin._indexes = self._indexes.copy()
            self._indexes[key] = build(twin, *arguments)
        result: T = self._indexes[key]
        return result

    def groups(
        self,
        keys_of: Callable[..., Iterable[H]],
        *arguments: Hashable,
        among: Callable[["Snapshot"], NodeSet] | None = None,
    ) -> dict[H, NodeSet]:
        """Nodes by each key in `keys_of(ledger, *arguments)`. `among` may name the only nodes that can have any."""
        if (known := self._renewable.get((keys_of, arguments))) is not None:
            return cast(dict[H, NodeSet], known)

        def keys(ledger: Ledger) -> Iterable[H]:
            return keys_of(ledger, *arguments)

        def renew(root: Snapshot, groups: dict[H, NodeSet], legacy: _Legacy) -> dict[H, NodeSet]:
            if among is None:
                return indexes.renew_groups(groups, legacy.changes, keys)
            doubtful = set(members(legacy.outdated & (among(root) | union(groups.values()))))
            return indexes.renew_groups(groups, [change for change in legacy.changes if change[0] in doubtful], keys)

        return self._inherited(
            (keys_of, arguments),
            lambda root: indexes.build_groups(root.each(among(root) if among else root.everyone), keys),
            renew,
            lambda groups, changes: indexes.patch_groups(groups, changes, keys),
        )

    def where(self, test: Callable[..., object], *arguments: Hashable) -> NodeSet:
        """The nodes for which `test(ledger, *arguments)` holds."""
        return self.groups(_passes, test, arguments).get(True, 0)

    def levels(self, amount_of: Callable[..., int | None], *arguments: Hashable) -> Levels:
        """Nodes ranked by `amount_of(ledger, *arguments)`."""
        if (known := self._renewable.get((amount_of, arguments))) is not None:
            return cast(Levels, known)

        def amounts(changes: Changes) -> dict[int, int | None]:
            return {position: amount_of(after, *arguments) for position, _, after in changes}

        return self._inherited(
            (amount_of, arguments),
            lambda root: Levels([amount_of(ledger, *arguments) for ledger in root.ledgers]),
            lambda _, levels, legacy: levels.renewed(amounts(legacy.changes)),
            lambda levels, changes: levels.patched(amounts(changes)),
        )

    def totals(self, terms_of: Callable[..., Iterable[tuple[H, int]]], *arguments: Hashable) -> dict[H, int]:
        """By key, the sum over all nodes of the (key, amount) pairs in `terms_of(ledger, *arguments)`."""

        def terms(ledger: Ledger) -> Iterable[tuple[H, int]]:
            return terms_of(ledger, *arguments)

        def patch(totals: Totals[H], changes: Changes) -> Totals[H]:
            return totals.changed((before for _, before, _ in changes), (after for _, _, after in changes), terms)

        return self._inherited(
            (terms_of, arguments),
            lambda root: Totals[H]({}, {}).changed((), root.ledgers, terms),
            lambda _, totals, legacy: patch(totals, legacy.changes).without_leftovers(),
            patch,
        )

    def _inherited(
        self,
        key: Hashable,
        build: Callable[["Snapshot"], T],
        renew: Callable[["Snapshot", T, _Legacy], T],
        patch: Callable[[T, Changes], T],
    ) -> T:
        """Patch the index of the nearest ancestor that has it. The root renews or builds what nobody has."""
        source, changed = self, set[int]()
        while key not in source._renewable and source._parent is not None:
            changed.update(source._changed)
            source = source._parent
        if key not in source._renewable:
            if legacy := next((legacy for legacy in source._legacies if key in legacy.indexes), None):
                known = legacy.indexes[key]
                source._renewable[key] = renew(source, known, legacy) if legacy.changes else known
            else:
                source._renewable[key] = build(source)
        result: T = source._renewable[key]
        if changed:
            result = patch(result, [(at, source.ledgers[at], self.ledgers[at]) for at in sorted(changed)])
        self._renewable[key] = result
        return result

    def _copy(self) -> "Snapshot":
        result = object.__new__(Snapshot)
        vars(result).update(vars(self))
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
