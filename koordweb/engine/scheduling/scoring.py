"""Score: the nodes that passed Filter, ranked by the sum of the plugins' weighted scores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, count
from operator import is_not
from typing import Any

from koordweb.engine.config.profiles import Profile
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.matching import Matching
from koordweb.engine.framework.outcomes import EVERY_NODE, Unchecked
from koordweb.engine.framework.scores import MOST, NodeScore, Scores, rescored, summed
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins import PLUGINS, SCORERS
from koordweb.engine.state.nodesets import NodeSet, members, node_set
from koordweb.kube.messages import Message

_FEW = 64
"""So many nodes are scored without first asking which of them could win."""
_ALWAYS_SOUGHT = 100


@dataclass
class _Tally:
    """Nodes by a value, as far as it has been worked out."""

    groups: dict[Any, NodeSet] = field(default_factory=dict)
    values: dict[int, Any] = field(default_factory=dict)
    known: NodeSet = 0

    def learn(self, nodes: NodeSet, value_at: Callable[[int], Any]) -> None:
        for position in members(nodes & ~self.known):
            value = self.values[position] = value_at(position)
            self.groups[value] = self.groups.get(value, 0) | 1 << position
        self.known |= nodes

    def forget(self, nodes: NodeSet) -> None:
        for position in members(nodes & self.known):
            value = self.values.pop(position)
            if rest := self.groups.pop(value) ^ 1 << position:
                self.groups[value] = rest
        self.known &= ~nodes

    def highest(self, nodes: NodeSet) -> int:
        """-1 if none of these nodes is known."""
        return next((value for value in sorted(self.groups, reverse=True) if self.groups[value] & nodes), -1)


@dataclass
class KeptScores:
    """The `NodeScore`s of one pod, which hold for the next like it on every node that has not changed."""

    asking: object = None
    ledgers: list[Ledger] = field(default_factory=list)
    matching: Matching = field(default_factory=Matching)
    tallies: dict[str, _Tally] = field(default_factory=dict)
    """By plugin, for scores that are yet to be normalised. Under "" is the weighted sum of the others."""
    ceilings: list[tuple[int, NodeSet]] = field(default_factory=list)
    """Nodes by the most that this sum could be, highest first."""
    bounded: NodeSet = 0
    """The nodes whose ceiling still holds."""

    def turn_to(self, state: CycleState) -> None:
        cluster, pod, earlier, matching = state.cluster, state.pod, self.matching, state.matching
        labels = {key: value for key, value in pod.metadata.labels.items() if "koordinator.sh/" in key}
        sizes = pod.spec.containers, pod.spec.init_containers, pod.spec.resources, state.requests
        asking = sizes, labels, pod.metadata.annotations, state.classes, state.profile, state.release, cluster.now
        if asking != self.asking or state.reservation:
            self.tallies, self.ceilings, self.bounded = {}, [], 0
        else:
            self._forget(at for at in earlier.matched | matching.matched if _rematched(earlier, matching, at))
            if self.ledgers is not cluster.by_position:
                self._forget(compress(count(), map(is_not, self.ledgers, cluster.by_position)))
        self.asking, self.ledgers, self.matching = asking, cluster.by_position, matching

    def follow(self, before: list[Ledger], after: list[Ledger], position: int) -> None:
        """Notes that only this node has changed, which spares the next pod the search for it."""
        if before is self.ledgers:
            self.ledgers = after
            self._forget([position])

    def _forget(self, positions: Iterable[int]) -> None:
        changed = node_set(positions)
        self.bounded &= ~changed
        for tally in self.tallies.values():
            tally.forget(changed)


class Ranking:
    """The feasible nodes' scores for one pod. A node's own scores are worked out only once it could be the best."""

    def __init__(self, state: CycleState, feasible: NodeSet, kept: KeptScores | None = None) -> None:
        self.state, self.feasible, self._kept = state, feasible, kept or KeptScores()
        self._kept.turn_to(state)
        self.weights = {plugin: weight for plugin, weight in state.profile.weights if plugin in SCORERS}
        self.unchecked: list[Message] = list(_unmodelled(state.profile))
        self._finished: dict[str, Scores] = {}
        self._own: dict[str, NodeScore] = {}
        for plugin, weight in self.weights.items():
            for outcome in SCORERS[plugin](state, feasible):
                if isinstance(outcome, Unchecked):
                    self.unchecked.append(outcome.text)
                elif isinstance(outcome, NodeScore) and outcome.normalise is None:
                    self._own[plugin] = outcome
                else:
                    scores = self._normalised(plugin, outcome) if isinstance(outcome, NodeScore) else outcome
                    self._finished[plugin] = rescored(scores, partial(_weighted, weight))
        self._sums = self._kept.tallies.setdefault("", _Tally())
        self._starts = sorted(summed(self._finished.values(), feasible).items(), reverse=True)

    def best(self, among: NodeSet) -> NodeSet:
        """Those of these feasible nodes that have the highest total."""
        top, winners, most_to_add = -1, 0, MOST * sum(map(self.weights.__getitem__, self._own))
        for start, alike in self._starts:
            if start + most_to_add < top:
                break
            if nodes := alike & among:
                own = self._highest_own(nodes, top - start)
                if own >= 0 and start + own >= top:
                    winners = nodes & self._sums.groups[own] | (winners if start + own == top else 0)
                    top = start + own
        return winners

    def in_order(self, among: NodeSet) -> Iterator[int]:
        """The positions of these feasible nodes, best first and then by name."""
        while tied := self.best(among):
            yield from self.state.cluster.in_order(tied)
            among &= ~tied

    def scores_on(self, position: int) -> dict[str, int]:
        """Each plugin's score times its weight."""
        found = {plugin: self._own_score(plugin, position) for plugin in self._own}
        for plugin, scores in self._finished.items():
            found[plugin] = next((score for score, nodes in scores.items() if nodes >> position & 1), 0)
        return {plugin: found.get(plugin, 0) for plugin in self.weights}

    def _normalised(self, plugin: str, score: NodeScore) -> Scores:
        assert score.normalise is not None, "the others are final"
        tally, nodes = self._kept.tallies.setdefault(plugin, _Tally()), self.feasible & score.among
        tally.learn(nodes, lambda position: score.of(self.state.cluster.by_position[position]))
        return score.normalise({value: part for value, alike in tally.groups.items() if (part := alike & nodes)})

    def _own_score(self, plugin: str, position: int) -> int:
        score = self._own[plugin]
        counts = score.among == EVERY_NODE or score.among >> position & 1
        return _weighted(self.weights[plugin], score.of(self.state.cluster.by_position[position])) if counts else 0

    def _own_sum(self, position: int) -> int:
        return sum([self._own_score(plugin, position) for plugin in self._own])

    def _highest_own(self, nodes: NodeSet, wanted: int) -> int:
        """The highest sum of own scores among these nodes, or something lower if that is below `wanted`."""
        sums, kept = self._sums, self._kept
        if not kept.ceilings and (nodes & ~sums.known).bit_count() > _FEW:
            # Unlike pods share this index.
            terms = tuple((self.weights[plugin], score.ceiling) for plugin, score in self._own.items())
            kept.ceilings = sorted(self.state.cluster.groups(_ceiling, terms).items(), reverse=True)
            kept.bounded = self.state.cluster.everyone
        # A ceiling is of the node as it is seen without a matched Reservation.
        sums.learn(nodes & (~kept.bounded | self.state.matching.corrected), self._own_sum)
        highest, unknown = sums.highest(nodes), nodes & ~sums.known
        for ceiling, alike in kept.ceilings if unknown else ():
            if ceiling < highest or ceiling < wanted:
                break
            if contenders := alike & unknown:
                sums.learn(contenders, self._own_sum)
                highest = sums.highest(nodes)
        return highest


def nodes_sought(profile: Profile, nodes: int) -> int:
    """How many feasible nodes the scheduler looks for among so many, before it stops to score them."""
    percentage = profile.percentage_scored or max(5, 50 - nodes // 125)
    return max(_ALWAYS_SOUGHT, nodes * percentage // 100)


def _weighted(weight: int, score: int) -> int:
    """Only absurd amounts, such as a negative request, take a score out of its range."""
    return weight * (score if 0 <= score <= MOST else 0 if score < 0 else MOST)


def _ceiling(ledger: Ledger, terms: tuple[tuple[int, tuple[Any, ...]], ...]) -> tuple[int]:
    return (sum(_weighted(weight, own[0](ledger, *own[1:]) if own else MOST) for weight, own in terms),)


def _rematched(earlier: Matching, later: Matching, position: int) -> bool:
    return earlier.matched.get(position) != later.matched.get(position)


def _unmodelled(profile: Profile) -> Iterator[Message]:
    unknown = (plugin for plugin, _ in profile.weights if plugin not in SCORERS and plugin not in PLUGINS)
    yield from (Message("scores.unmodelled", plugin=plugin) for plugin in unknown)
    if profile.has_scoring_extender:
        yield Message("scores.extender")
