"""Indexes over the ledgers.

For a few changed nodes each can be *patched*, which is quick and makes overlays cheap, or *renewed*, which gives just
what building it again would and makes the next snapshot cheap.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from typing import Any, TypeVar

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, first, members, node_set, union

H = TypeVar("H", bound=Hashable)
Changes = list[tuple[int, Ledger, Ledger]]
"""Each changed node's position, with its ledger before and after."""
Placed = Iterable[tuple[int, Ledger]]
"""Ledgers with their positions."""


def build_groups(ledgers: Placed, keys_of: Callable[[Ledger], Iterable[H]]) -> dict[H, NodeSet]:
    """In the order of their first nodes."""
    found: dict[H, list[int]] = defaultdict(list)
    for position, ledger in ledgers:
        for key in keys_of(ledger):
            found[key].append(position)
    return {key: node_set(positions) for key, positions in found.items()}


def renew_groups(
    groups: dict[H, NodeSet], changes: Changes, keys_of: Callable[[Ledger], Iterable[H]]
) -> dict[H, NodeSet]:
    patched = patch_groups(groups, changes, keys_of)
    return groups if patched is groups else dict(sorted(patched.items(), key=lambda group: first(group[1])))


def patch_groups(
    groups: dict[H, NodeSet], changes: Changes, keys_of: Callable[[Ledger], Iterable[H]]
) -> dict[H, NodeSet]:
    flips: dict[H, NodeSet] = defaultdict(int)
    for position, before, after in changes:
        for key in set(keys_of(before)).symmetric_difference(keys_of(after)):
            flips[key] |= 1 << position
    if not flips:
        return groups
    patched = dict(groups)
    for key, flipped in flips.items():
        if nodes := patched.pop(key, 0) ^ flipped:
            patched[key] = nodes
    return patched


class Totals(dict[H, int]):
    """Sums by key. A key is there for as long as some node has a term for it, even of zero."""

    def __init__(self, sums: Mapping[H, int], terms: Mapping[H, int]) -> None:
        super().__init__(sums)
        self._terms = dict(terms)

    def changed(
        self, gone: Iterable[Ledger], come: Iterable[Ledger], terms_of: Callable[[Ledger], Iterable[tuple[H, int]]]
    ) -> "Totals[H]":
        result = Totals(self, self._terms)
        for ledgers, sign in ((come, 1), (gone, -1)):
            for ledger in ledgers:
                for key, amount in terms_of(ledger):
                    result[key] = result.get(key, 0) + sign * amount
                    result._terms[key] = result._terms.get(key, 0) + sign
        return result

    def without_leftovers(self) -> "Totals[H]":
        kept = {key: count for key, count in self._terms.items() if count}
        return Totals({key: self[key] for key in kept}, kept)


class Levels:
    """Answers "which nodes have less than this?" with one bisection. A node whose amount is None has no limit."""

    _STRIDE = 32

    def __init__(self, amounts: Iterable[int | None]) -> None:
        self._by_position = list(amounts)
        known = {position: amount for position, amount in enumerate(self._by_position) if amount is not None}
        self._positions = sorted(known, key=known.__getitem__)
        self._amounts = sorted(known.values())
        self._prefixes, bits = [0], bytearray(len(self._by_position) // 8 + 1)
        for start in range(0, len(known), self._STRIDE):
            for position in self._positions[start : start + self._STRIDE]:
                bits[position >> 3] |= 1 << (position & 7)
            self._prefixes.append(int.from_bytes(bits, "little"))
        self._outdated: NodeSet = 0
        self._patches: dict[int, NodeSet] = {}

    def below(self, amount: int) -> NodeSet:
        count = bisect_left(self._amounts, amount)
        whole = count // self._STRIDE
        if count == len(self._amounts):
            nodes = self._prefixes[-1]
        else:
            nodes = self._prefixes[whole] | node_set(self._positions[whole * self._STRIDE : count])
        if not self._outdated:
            return nodes
        return nodes & ~self._outdated | union(patch for level, patch in self._patches.items() if level < amount)

    def roomiest(self, nodes: NodeSet) -> int | None:
        """The position of one of these nodes that has the most, by the amounts before any patch."""
        ranked_nodes = nodes & self._prefixes[-1]
        block = bisect_left(self._prefixes, True, key=lambda prefix: ranked_nodes & prefix == ranked_nodes)
        ranked = self._positions[max(0, block - 1) * self._STRIDE : block * self._STRIDE]
        return next((position for position in reversed(ranked) if nodes >> position & 1), None)

    def amounts(self, nodes: NodeSet) -> Iterator[tuple[int, int]]:
        """By position, for those of these nodes that have a limit."""
        by_position: list[Any] = self._by_position
        yield from ((at, by_position[at]) for at in members(nodes & self._prefixes[-1] & ~self._outdated))
        yield from ((at, level) for level, patch in self._patches.items() for at in members(patch & nodes))

    def patched(self, amounts: Mapping[int, int | None]) -> "Levels":
        changed, result = node_set(amounts), copy(self)
        result._outdated |= changed
        result._patches = {level: kept for level, nodes in self._patches.items() if (kept := nodes & ~changed)}
        for position, amount in amounts.items():
            if amount is not None:
                result._patches[amount] = result._patches.get(amount, 0) | 1 << position
        return result

    def renewed(self, amounts: Mapping[int, int | None]) -> "Levels":
        """For levels that have not been patched."""
        by_position = list(self._by_position)
        for position, amount in amounts.items():
            by_position[position] = amount
        return self if by_position == self._by_position else Levels(by_position)
