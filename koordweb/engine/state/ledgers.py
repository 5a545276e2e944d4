"""The ledgers of all nodes, with indexes that are built as plugins ask for them and then follow each change."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar, cast

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.levels import Levels
from koordweb.engine.state.nodesets import NodeSet, members, node_set, union
from koordweb.kube.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from koordweb.kube.sums import Sums

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
F = TypeVar("F", bound=Callable[..., Any])
_Placed = Iterable[tuple[int, Ledger]]
_Key = tuple[Hashable, tuple[Hashable, ...]]
"""An index's function, and its arguments."""
_GENERATIONS_KEPT = 16
_FEW_NODES = 32
_READS: dict[Hashable, Callable[[Ledger], object]] = {}
_THROUGH: set[Hashable] = set()
_PODS = attrgetter("pods", "victims")


def reading(*fields: str) -> Callable[[F], F]:
    """Marks an index's function that reads only these fields, so that no other change has it run again."""
    return partial(_marked, attrgetter(*fields))


def of_pods_alone(reader: F) -> F:
    return _marked(_PODS, reader)


def through(reader: F) -> F:
    """Marks an index's function that reads only what the function in its first argument does."""
    _THROUGH.add(reader)
    return reader


def _read_by(key: _Key) -> Callable[[Ledger], object] | None:
    return _READS.get(key[1][0] if key[0] in _THROUGH else key[0])


def _marked(read: Callable[[Ledger], object], reader: F) -> F:
    _READS[reader] = read
    return reader


class _Older(NamedTuple):
    """An index as it was before some nodes changed. It is brought up to date only if it is asked for again."""

    value: Any
    by_position: list[Ledger]
    everyone: NodeSet
    touched: NodeSet = 0
    generation: int = 0


class Ledgers:
    """A node keeps its position, and so its bit in every `NodeSet`, while others come and go.

    A change rebinds attributes and alters nothing that they held, so forks and threads share all of it safely.
    Indexes are in no particular order.
    """

    def __init__(self, ledgers: Iterable[Ledger]) -> None:
        self.by_position = sorted(ledgers, key=attrgetter("name"))
        """A node that was removed leaves its last ledger here."""
        self.positions = {ledger.name: position for position, ledger in enumerate(self.by_position)}
        self.everyone: NodeSet = (1 << len(self.by_position)) - 1
        self._in_name_order = self.everyone
        self._indexes: dict[_Key, Any] = {}
        self._older: dict[_Key, _Older] = {}
        self._origin: Any = None
        """As it was loaded. An index is built there, so that every fork has it."""
        self._touched: NodeSet = 0
        self._changes: dict[Hashable, tuple[_Placed, NodeSet]] = {}

    def fork(self) -> Self:
        """A copy that changes apart from this one. It costs the same at any size."""
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        return result

    def adopt(self, fork: Self) -> None:
        """Makes a fork's changes this one's own."""
        vars(self).update(vars(fork))

    def inherit(self, earlier: "Ledgers") -> None:
        """Takes over an earlier load's indexes, to be redone for the ledgers that are not the very same objects."""
        if earlier._origin is None and earlier.positions == self.positions:
            pairs = enumerate(zip(earlier.by_position, self.by_position, strict=True))
            aged = earlier._aged(node_set(position for position, (old, new) in pairs if old is not new))
            narrowed: dict[Hashable, _Older] = {}
            for key, older in aged.items():
                if older.touched.bit_count() > self.size // 2 and (read := _read_by(key)):
                    if (age := (id(older.by_position), older.touched, read)) not in narrowed:
                        narrowed[age] = self._narrowed(older, read)
                    older = older._replace(by_position=narrowed[age].by_position, touched=narrowed[age].touched)
                if older.generation < _GENERATIONS_KEPT and older.touched.bit_count() <= self.size // 2:
                    self._older[key] = older._replace(generation=older.generation + 1)
            self._changes = {}

    def _narrowed(self, older: _Older, read: Callable[[Ledger], object]) -> _Older:
        """Holding on to only those old ledgers that differ in what is read."""
        (gone, come), ledgers = self._changed_since(older, read), list(self.by_position)
        for position, ledger in gone:
            ledgers[position] = ledger
        return older._replace(by_position=ledgers, touched=come)

    def _put(self, ledgers: Mapping[str, Ledger | None]) -> None:
        """Replaces or adds the named nodes' ledgers. None removes a node."""
        before, touched = self.fork(), 0
        self.by_position = list(self.by_position)
        if any((name in self.positions) == (ledger is None) for name, ledger in ledgers.items()):
            self.positions = dict(self.positions)
        for name, ledger in ledgers.items():
            if ledger:
                position = self.positions.setdefault(name, len(self.by_position))
                self.by_position[position : position + 1] = [ledger]
                self.everyone |= 1 << position
                touched |= 1 << position
            elif name in self.positions:
                touched |= (bit := 1 << self.positions.pop(name))
                self.everyone ^= bit
        self._indexes, self._changes, self._older = {}, {}, before._aged(touched) if self._origin else {}
        self._origin, self._touched = self._origin or before, self._touched | touched

    def _aged(self, touched: NodeSet) -> dict[_Key, _Older]:
        aged = {
            key: _Older(*older[:3], older.touched | touched, older.generation) for key, older in self._older.items()
        }
        # Another thread may be adding to them.
        known = self._indexes.copy().items()
        return aged | {key: _Older(value, self.by_position, self.everyone, touched) for key, value in known}

    def _indexed(self, key: _Key, update: Callable[[Self, T | None, _Placed, NodeSet], T]) -> T:
        """`update` gets the index so far, the ledgers to take out of it, and the nodes to put in."""
        if key not in self._indexes:
            older = self._older.get(key)
            if older is None and (origin := self._origin):
                older = _Older(origin._indexed(key, update), origin.by_position, origin.everyone, self._touched)
            if older is None:
                self._indexes[key] = update(self, None, (), self.everyone)
            else:
                gone, come = self._changed_since(older, _read_by(key))
                is_mostly_new = come.bit_count() > max(self.size // 2, _FEW_NODES)
                self._indexes[key] = (
                    update(self, None, (), self.everyone) if is_mostly_new else update(self, older.value, gone, come)
                )
        return cast(T, self._indexes[key])

    def _changed_since(self, older: _Older, read: Callable[[Ledger], object] | None) -> tuple[_Placed, NodeSet]:
        """The ledgers that have gone, and the nodes that have come. Many indexes are of one age and read the same."""
        touched, old, new = older.touched, older.by_position, self.by_position
        if (key := (id(old), touched, read)) not in self._changes:
            if read:
                stayed = members(touched & older.everyone & self.everyone)
                touched ^= node_set([at for at in stayed if read(old[at]) == read(new[at])])
            self._changes[key] = [(at, old[at]) for at in members(touched & older.everyone)], touched & self.everyone
        return self._changes[key]

    def groups(
        self, keys_of: Callable[..., Iterable[H]], *arguments: Hashable, among: Callable[[Self], NodeSet] | None = None
    ) -> dict[H, NodeSet]:
        """Nodes by each key in `keys_of(ledger, *arguments)`. `among` may name the only nodes that can have any."""
        if (known := self._indexes.get((keys_of, arguments))) is not None:
            return cast("dict[H, NodeSet]", known)

        def update(at: Self, groups: dict[H, NodeSet] | None, gone: _Placed, come: NodeSet) -> dict[H, NodeSet]:
            # For a single node, following the change is cheaper than bringing `among`'s own indexes up to date.
            ledgers = at.each(come & among(at) if among and come.bit_count() > 1 else come)
            grouped = union(groups.values()) if groups is not None and among else -1
            before = {place: set(keys_of(ledger, *arguments)) for place, ledger in gone if grouped >> place & 1}
            flipped: dict[H, list[int]] = defaultdict(list)
            for position, ledger in ledgers:
                keys, old = keys_of(ledger, *arguments), before.pop(position, None)
                for key in old.symmetric_difference(keys) if old else keys:
                    flipped[key].append(position)
            for position, old in before.items():
                for key in old:
                    flipped[key].append(position)
            if groups is not None and not flipped:
                return groups
            groups = dict(groups or ())
            for key, positions in flipped.items():
                if nodes := groups.pop(key, 0) ^ node_set(positions):
                    groups[key] = nodes
            return groups

        return self._indexed((keys_of, arguments), update)

    def where(self, test: Callable[..., object], *arguments: Hashable) -> NodeSet:
        """The nodes for which `test(ledger, *arguments)` holds."""
        return self.groups(_passes, test, arguments).get(True, 0)

    def levels(self, amount_of: Callable[..., int | None], *arguments: Hashable) -> Levels:
        """Nodes ranked by `amount_of(ledger, *arguments)`."""
        if (known := self._indexes.get((amount_of, arguments))) is not None:
            return cast(Levels, known)

        def update(at: Self, levels: Levels | None, gone: _Placed, come: NodeSet) -> Levels:
            amounts = {position: amount_of(ledger, *arguments) for position, ledger in at.each(come)}
            return levels.updated({position: None for position, _ in gone} | amounts) if levels else Levels(amounts)

        return self._indexed((amount_of, arguments), update)

    def totals(self, terms_of: Callable[..., Iterable[tuple[H, int]]], *arguments: Hashable) -> Sums[H]:
        """By key, the sum over all nodes of the (key, amount) pairs in `terms_of(ledger, *arguments)`."""

        def update(at: Self, sums: Sums[H] | None, gone: _Placed, come: NodeSet) -> Sums[H]:
            return (sums or Sums()).updated(gone, at.each(come), lambda placed: terms_of(placed[1], *arguments))

        return self._indexed((terms_of, arguments), update)

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def ledgers(self) -> list[Ledger]:
        return [ledger for _, ledger in self.each(self.everyone)]

    def ledger(self, name: str) -> Ledger:
        return self.by_position[self.positions[name]]

    def in_order(self, nodes: NodeSet) -> Iterator[int]:
        """Their positions, by name, so that no answer hangs on when a node was added."""
        if not (added := nodes & ~self._in_name_order):
            return members(nodes)
        return heapq.merge(members(nodes ^ added), sorted(members(added), key=self.name_at), key=self.name_at)

    def first(self, nodes: NodeSet) -> int:
        loaded = nodes & self._in_name_order
        return next(self.in_order(loaded & -loaded | nodes ^ loaded))

    def name_at(self, position: int) -> str:
        return self.by_position[position].name

    def each(self, nodes: NodeSet) -> Iterator[tuple[int, Ledger]]:
        ledgers = self.by_position
        return ((position, ledgers[position]) for position in self.in_order(nodes))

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


@reading("labels")
def _label(ledger: Ledger, key: str) -> tuple[str | None]:
    return (ledger.labels.get(key),)


@through
def _passes(ledger: Ledger, test: Callable[..., object], arguments: tuple[Hashable, ...]) -> tuple[bool, ...]:
    return (True,) if test(ledger, *arguments) else ()
