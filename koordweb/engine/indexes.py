"""Indexes over the ledgers. Each can be patched for a few changed nodes, which is what makes overlays cheap."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from typing import TypeVar

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, node_set, union

H = TypeVar("H", bound=Hashable)
Changes = list[tuple[int, Ledger, Ledger]]
"""Each changed node's position, with its ledger before and after."""


def build_groups(ledgers: Iterable[tuple[int, Ledger]], keys_of: Callable[[Ledger], Iterable[H]]) -> dict[H, NodeSet]:
    groups: dict[H, list[int]] = defaultdict(list)
    for position, ledger in ledgers:
        for key in keys_of(ledger):
            groups[key].append(position)
    return {key: node_set(positions) for key, positions in groups.items()}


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


def build_totals(ledgers: Iterable[Ledger], terms_of: Callable[[Ledger], Iterable[tuple[H, int]]]) -> dict[H, int]:
    totals: dict[H, int] = {}
    for ledger in ledgers:
        for key, amount in terms_of(ledger):
            totals[key] = totals.get(key, 0) + amount
    return totals


def patch_totals(
    totals: Mapping[H, int], changes: Changes, terms_of: Callable[[Ledger], Iterable[tuple[H, int]]]
) -> dict[H, int]:
    patched = dict(totals)
    for _, before, after in changes:
        for ledger, sign in ((before, -1), (after, 1)):
            for key, amount in terms_of(ledger):
                patched[key] = patched.get(key, 0) + sign * amount
    return patched


class Levels:
    """Answers "which nodes have less than this?" with one bisection. A node whose amount is None has no limit."""

    _STRIDE = 32

    def __init__(self, amounts: Iterable[int | None]) -> None:
        ranked = sorted((amount, position) for position, amount in enumerate(amounts) if amount is not None)
        self._amounts = [amount for amount, _ in ranked]
        self._positions = [position for _, position in ranked]
        self._prefixes = [0]
        for start in range(0, len(ranked), self._STRIDE):
            self._prefixes.append(self._prefixes[-1] | node_set(self._positions[start : start + self._STRIDE]))
        self._outdated: NodeSet = 0
        self._patches: dict[int, NodeSet] = {}

    def below(self, amount: int) -> NodeSet:
        count = bisect_left(self._amounts, amount)
        whole = count // self._STRIDE
        nodes = self._prefixes[whole] | node_set(self._positions[whole * self._STRIDE : count])
        if not self._outdated:
            return nodes
        return nodes & ~self._outdated | union(patch for level, patch in self._patches.items() if level < amount)

    def roomiest(self, nodes: NodeSet) -> int | None:
        """The position of one of these nodes that has the most, by the amounts before any patch."""
        block = bisect_left(self._prefixes, True, key=lambda prefix: not nodes & self._prefixes[-1] & ~prefix)
        ranked = self._positions[max(0, block - 1) * self._STRIDE : block * self._STRIDE]
        return next((position for position in reversed(ranked) if nodes >> position & 1), None)

    def patched(self, amounts: Mapping[int, int | None]) -> "Levels":
        changed, result = node_set(amounts), copy(self)
        result._outdated |= changed
        result._patches = {level: kept for level, nodes in self._patches.items() if (kept := nodes & ~changed)}
        for position, amount in amounts.items():
            if amount is not None:
                result._patches[amount] = result._patches.get(amount, 0) | 1 << position
        return result
