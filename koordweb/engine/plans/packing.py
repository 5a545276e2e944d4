"""Emptying bins of the model, for `remove` and `add`.

A pod that fits nowhere takes the place of another, which takes that of a third, and so on until one fits as things are.
The search for such a chain runs over sizes, of which there are far fewer than pods. A pod's target may change many
times during the search, but in the plan it moves once.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import count

from koordweb.engine.plans.model import Bin, Item, Size, largest_first
from koordweb.engine.plans.movable import Allowance, Rules
from koordweb.engine.state.nodesets import NodeSet

_Step = tuple[Item, Bin]
_Swap = tuple[Size, bool]
"""The size of a pod that could make way, and whether that would be one more move."""


@dataclass
class _Options:
    """Where one size could go, as of so many changes."""

    seen: int | None = None
    takers: dict[Bin, None] = field(default_factory=dict)
    swaps: dict[_Swap, dict[Bin, Item]] = field(default_factory=lambda: defaultdict(dict))
    offered: dict[Bin, list[_Swap]] = field(default_factory=dict)


class Packing:
    def __init__(self, bins: Iterable[Bin], rules: Rules, most_work: int, spare: NodeSet = 0) -> None:
        """Pods go to the bins to `spare` only when no other has room. Work is counted in tests of a pod on a bin."""
        self.bins = {own.name: own for own in bins}
        """Those that have not been emptied."""
        self._homes = dict(self.bins)
        self.target: dict[Item, Bin] = {}
        self._rules, self._spare, self._work_left = rules, spare, most_work
        self._spent = Allowance()
        self._sent: dict[str, list[Bin]] = defaultdict(list)
        """By node, the targets of the pods that leave it."""
        self._changes: list[Bin] = []
        self._direct, self._indirect = defaultdict[Size, _Options](_Options), defaultdict[Size, _Options](_Options)

    def open(self, new: Bin) -> None:
        self.bins[new.name] = new
        self._changes.append(new)

    def empty(self, doomed: Bin) -> bool:
        """Finds other bins for all of its pods, or changes nothing."""
        if self._rules.overdrawn((b for item in doomed.residents for b in item.budgets), self._spent):
            return False
        del self.bins[doomed.name]
        self._changes.append(doomed)
        undo: list[_Step] = []
        for item in largest_first([*doomed.residents, *doomed.arrivals]):
            chain = [(item, taker)] if (taker := self._taker(item)) else self._chain(item)
            if not chain or not all(self._try(*step, undo) for step in reversed(chain)):
                for step in reversed(undo):
                    self.send(*step)
                self.open(doomed)
                return False
        return True

    def steps(self) -> Iterator[_Step]:
        """In an order that works: a node's pods leave before others come to it, and these come largest first."""
        for name in TopologicalSorter({n: [b.name for b in self._sent[n]] for n in self.bins}).static_order():
            yield from ((item, self.bins[name]) for item in largest_first(self.bins[name].arrivals))

    def _try(self, item: Item, to: Bin, undo: list[_Step]) -> bool:
        if is_possible := to.takes(item.size) and self._may_go(item, to) and self._may_leave(item):
            undo.append((item, self.send(item, to) or to))
        return is_possible

    def send(self, item: Item, to: Bin) -> Bin | None:
        """Returns the bin that it was in."""
        home, was = item.node, self.target.pop(item, None)
        if was:
            self._sent[home].remove(was)
            self._spent.subtract(item.budgets)
        if was := was or self._homes.get(home):
            was.add(item, -1)
            self._changes.append(was)
        if to.name != home:
            self.target[item] = to
            self._sent[home].append(to)
            self._spent.update(item.budgets)
        to.add(item)
        self._changes.append(to)
        return was

    def _may_leave(self, item: Item) -> bool:
        return item in self.target or all(self._spent[b] < self._rules.allowance[b] for b in item.budgets)

    def _may_go(self, item: Item, to: Bin) -> bool:
        """Not if the nodes would then wait for each other's pods to leave."""
        if (home := item.node) not in self.bins:
            return True
        seen, ahead = {to}, [to]
        while ahead:
            if (reached := ahead.pop()).name == home:
                return False
            ahead += (later := set(self._sent[reached.name]) - seen)
            seen |= later
        return True

    def _taker(self, item: Item, taken: Iterable[Bin] = ()) -> Bin | None:
        options = self._direct[item.size]
        for changed in self._changed(options):
            if changed.name in self.bins and changed.takes(item.size):
                options.takers[changed] = None
            else:
                options.takers.pop(changed, None)
        self._work_left -= len(options.takers)
        ranked = sorted(options.takers, key=lambda own: (self._spare >> own.position & 1, own.slack, own.position))
        return next((own for own in ranked if own not in taken and self._may_go(item, own)), None)

    def _chain(self, first: Item) -> list[_Step]:
        """The one with the fewest further moves, and then the shortest. Empty if there is none, or work has run out."""
        order, reached = count(), {first.size}
        queue: list[tuple[int, int, int, Item, list[_Step]]] = [(0, 0, next(order), first, [])]
        while queue and self._work_left > 0:
            moves, length, _, item, chain = heapq.heappop(queue)
            taken, swaps = [own for _, own in chain], self._swaps(item.size)
            self._work_left -= len(swaps)
            for (size, is_move), holders in sorted(swaps.items(), key=lambda swap: swap[0][1]):
                if size in reached:
                    continue
                usable = ((own, other) for own, other in holders.items() if own not in taken and self._may_leave(other))
                if not (found := next(((own, other) for own, other in usable if self._may_go(item, own)), None)):
                    continue
                (own, other), longer = found, [*chain, (item, found[0])]
                reached.add(size)
                if taker := self._taker(other, [*taken, own]):
                    return [*longer, (other, taker)]
                heapq.heappush(queue, (moves + is_move, length + 1, next(order), other, longer))
        return []

    def _swaps(self, size: Size) -> dict[_Swap, dict[Bin, Item]]:
        options = self._indirect[size]
        for changed in self._changed(options):
            for swap in options.offered.pop(changed, ()):
                del options.swaps[swap][changed]
            if changed.name in self.bins and size.allowed >> changed.position & 1:
                kinds = {(item.size, item not in self.target): item for item in (*changed.residents, *changed.arrivals)}
                self._work_left -= len(kinds)
                offered = [s for s, item in kinds.items() if item.size is not size and changed.takes(size, (item,))]
                options.offered[changed] = offered
                for swap in offered:
                    options.swaps[swap][changed] = kinds[swap]
        return options.swaps

    def _changed(self, options: _Options) -> list[Bin]:
        since, options.seen = options.seen, len(self._changes)
        changed = list(self.bins.values() if since is None else dict.fromkeys(self._changes[since:]))
        self._work_left -= len(changed)
        return changed
