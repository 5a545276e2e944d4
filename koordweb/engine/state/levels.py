"""Nodes ranked by an amount, such as their free cpu."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Mapping
from itertools import accumulate, compress, count
from operator import or_, xor

from koordweb.engine.state.nodesets import NodeSet, members, node_set

_STRIDE, _LARGEST_BLOCK = 32, 128
_POSITIONS = 1 << 20
"""A node's rank is its amount times this, plus its position, so that no two are equal."""


class Levels:
    """Answers "which nodes have less than this?" by bisection. A node whose amount is None has no limit.

    Bounds cut the ranks into blocks, and for each block the nodes up to its end are kept as a set.
    """

    def __init__(self, amounts: Mapping[int, int | None]) -> None:
        """`amounts` are by position."""
        self._amounts = list(map(amounts.get, range(max(amounts, default=-1) + 1)))
        self._ranks = ranks = sorted([own * _POSITIONS + at for at, own in amounts.items() if own is not None])
        self._bounds = ranks[_STRIDE::_STRIDE]
        blocks = (_nodes(ranks[start : start + _STRIDE]) for start in range(0, len(ranks) or 1, _STRIDE))
        self._prefixes: list[NodeSet] = list(accumulate(blocks, or_))

    def below(self, amount: int) -> NodeSet:
        end = bisect_left(self._ranks, rank := amount * _POSITIONS)
        if end == len(self._ranks):
            return self._prefixes[-1]
        block = bisect_right(self._bounds, rank)
        return (self._prefixes[block - 1] if block else 0) | _nodes(self._ranks[self._start(block) : end])

    def roomiest(self, nodes: NodeSet) -> NodeSet:
        """Those of these nodes that have the most."""
        if not (ranked := nodes & self._prefixes[-1]):
            return 0
        block = bisect_left(self._prefixes, True, key=lambda prefix: ranked & prefix == ranked)
        ranks = self._ranks[self._start(block) : self._start(block + 1)]
        most = next(rank // _POSITIONS for rank in reversed(ranks) if ranked >> rank % _POSITIONS & 1)
        return ranked & ~self.below(most)

    def amounts(self, nodes: NodeSet) -> Iterator[tuple[int, int]]:
        """By position, for those of these nodes that have a limit."""
        return ((at, own) for at in members(nodes & self._prefixes[-1]) if (own := self._amounts[at]) is not None)

    def updated(self, amounts: Mapping[int, int | None]) -> "Levels":
        """Nodes move between blocks, which are cut anew only once one has grown large."""
        known = self._amounts
        changed = {at: own for at, own in amounts.items() if own != (known[at] if at < len(known) else None)}
        if not changed:
            return self
        if len(changed) > len(self._ranks) // 4:
            return Levels(dict(enumerate(known)) | changed)
        result, flips = object.__new__(Levels), [0] * len(self._prefixes)
        result._amounts = known + [None] * (max(changed) + 1 - len(known))
        result._ranks, result._bounds = self._ranks.copy(), self._bounds
        for at, amount in changed.items():
            old, result._amounts[at] = result._amounts[at], amount
            if old is not None:
                del result._ranks[bisect_left(result._ranks, rank := old * _POSITIONS + at)]
                flips[bisect_right(self._bounds, rank)] ^= 1 << at
            if amount is not None:
                insort(result._ranks, rank := amount * _POSITIONS + at)
                flips[bisect_right(self._bounds, rank)] ^= 1 << at
        if any(result._start(block + 1) - result._start(block) > _LARGEST_BLOCK for block in compress(count(), flips)):
            return Levels(dict(enumerate(result._amounts)))
        pairs = zip(self._prefixes, accumulate(flips, xor), strict=True)
        result._prefixes = [prefix ^ flip if flip else prefix for prefix, flip in pairs]
        return result

    def _start(self, block: int) -> int:
        """The number of nodes in the blocks before it."""
        if block > len(self._bounds):
            return len(self._ranks)
        return bisect_left(self._ranks, self._bounds[block - 1]) if block else 0


def _nodes(ranks: list[int]) -> NodeSet:
    return node_set([rank % _POSITIONS for rank in ranks])
