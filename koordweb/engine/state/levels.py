"""Nodes ranked by an amount, such as their free cpu."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from koordweb.engine.state.nodesets import NodeSet, members, node_set

_STRIDE = 32
_MOST_PATCHED = 128


class Levels:
    """Answers "which nodes have less than this?" with one bisection. A node whose amount is None has no limit."""

    def __init__(self, amounts: Mapping[int, int | None]) -> None:
        """`amounts` are by position."""
        self._ranked = known = {position: amount for position, amount in amounts.items() if amount is not None}
        self._positions = sorted(known, key=known.__getitem__)
        self._amounts = sorted(known.values())
        self._prefixes = [0]
        for start in range(0, len(known), _STRIDE):
            self._prefixes.append(self._prefixes[-1] | node_set(self._positions[start : start + _STRIDE]))
        self._outdated: NodeSet = 0
        self._patches: dict[int, int | None] = {}

    def below(self, amount: int) -> NodeSet:
        count = bisect_left(self._amounts, amount)
        whole = count // _STRIDE
        if count == len(self._amounts):
            nodes = self._prefixes[-1]
        else:
            nodes = self._prefixes[whole] | node_set(self._positions[whole * _STRIDE : count])
        if not self._outdated:
            return nodes
        patched = [at for at, level in self._patches.items() if level is not None and level < amount]
        return nodes & ~self._outdated | node_set(patched)

    def roomiest(self, nodes: NodeSet) -> NodeSet:
        """Those of these nodes that have the most."""
        ranked = nodes & self._prefixes[-1] & ~self._outdated
        block = bisect_left(self._prefixes, True, key=lambda prefix: ranked & prefix == ranked)
        contenders = ranked & ~self._prefixes[max(0, block - 1)] | nodes & self._outdated
        most = max((amount for _, amount in self.amounts(contenders)), default=None)
        return 0 if most is None else nodes & self.below(most + 1) & ~self.below(most)

    def amounts(self, nodes: NodeSet) -> Iterator[tuple[int, int]]:
        """By position, for those of these nodes that have a limit."""
        yield from ((at, self._ranked[at]) for at in members(nodes & self._prefixes[-1] & ~self._outdated))
        yield from ((at, level) for at, level in self._patches.items() if level is not None and nodes >> at & 1)

    def updated(self, amounts: Mapping[int, int | None]) -> "Levels":
        """A few changes are kept beside the ranking, which is redone only once they slow it down."""
        changed = {at: level for at, level in amounts.items() if level != self._patches.get(at, self._ranked.get(at))}
        if not changed:
            return self
        if len(patches := self._patches | changed) > _MOST_PATCHED:
            return Levels({**self._ranked, **patches})
        result = object.__new__(Levels)
        vars(result).update(vars(self), _patches=patches, _outdated=self._outdated | node_set(changed))
        return result
