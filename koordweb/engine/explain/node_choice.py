"""Which node the scheduler would choose among those that fit, and why that one beats another."""

from itertools import islice

import msgspec

from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.scheduling.scoring import Ranking, nodes_sought
from koordweb.kube.messages import Message, Reference

_NODES_COMPARED = 4


class ScoredNode(msgspec.Struct):
    name: str
    total: int
    scores: dict[str, int]
    """Each plugin's score times its weight."""


class Choice(msgspec.Struct, kw_only=True):
    node: str | None = None
    """The node that it would get. Among equals, the first by name. Null where none fits."""
    is_certain: bool = False
    """False where nodes tie, only some are scored, or something was left unchecked."""
    tied: int = 0
    """How many nodes have the highest total."""
    feasible: int = 0
    """How many nodes pass Filter."""
    sampled: int | None = None
    """How many of them the scheduler scores, where that is not all."""
    summary: list[Message] = []
    weights: dict[str, int] = {}
    nodes: list[ScoredNode] = []
    """The best few, and those that were asked about."""
    unchecked: list[Message] = []
    """What the scores leave out."""

    @property
    def by_plugin(self) -> list[tuple[str, int, list[int]]]:
        """The plugins that give any of `nodes` a score, each with its weight and those scores."""
        rows = (
            (plugin, weight, [node.scores[plugin] for node in self.nodes]) for plugin, weight in self.weights.items()
        )
        return [row for row in rows if any(row[2])]


def choice_of(cycle: Cycle, ranking: Ranking, rivals: tuple[str, ...] = ()) -> Choice:
    """For a cycle in which some node passed. The best is set against each of `rivals`, or else the next."""
    cluster, feasible = cycle.state.cluster, ranking.feasible.bit_count()
    named = cluster.named(rivals) & cycle.passed
    positions = dict.fromkeys((*islice(ranking.in_order(cycle.passed), _NODES_COMPARED), *ranking.in_order(named)))
    best, *others = nodes = [_scored(ranking, position) for position in positions]
    tied, sought = (
        ranking.best(cycle.passed).bit_count(),
        nodes_sought(cycle.state.profile, cycle.candidates.bit_count()),
    )
    doubts = [*ranking.unchecked, *(doubt.text for doubt in cycle.unchecked if doubt.nodes & cycle.passed)]
    result = Choice(
        node=best.name,
        is_certain=feasible == 1 or (tied == 1 and feasible <= sought and not doubts),
        tied=tied,
        feasible=feasible,
        sampled=sought if feasible > sought else None,
        weights=ranking.weights,
        nodes=nodes,
        unchecked=list(dict.fromkeys(doubts)),
    )
    if cycle.passed & cluster.named([nominated := cycle.state.pod.status.nominated_node_name]):
        result.node, result.is_certain = nominated, True
        result.summary.append(Message("scores.nominated", node=Reference("Node", nominated)))
    code = "scores.alone" if not others else "scores.best" if tied == 1 else "scores.tie"
    result.summary.append(Message(code, node=Reference("Node", best.name), total=best.total, tied=tied))
    behind = [node for node in others if node.total < best.total]
    result.summary += [_lead(best, node) for node in [n for n in others if n.name in rivals] or behind[:1]]
    if result.sampled:
        result.summary.append(Message("scores.sampled", sought=sought, feasible=feasible))
    return result


def _scored(ranking: Ranking, position: int) -> ScoredNode:
    scores = ranking.scores_on(position)
    return ScoredNode(ranking.state.cluster.name_at(position), sum(scores.values()), scores)


def _lead(best: ScoredNode, other: ScoredNode) -> Message:
    margins = sorted(((score - other.scores[plugin], plugin) for plugin, score in best.scores.items()), reverse=True)
    gains = [Message("scores.margin", points=points, plugin=plugin) for points, plugin in margins if points > 0]
    losses = [Message("scores.margin", points=-points, plugin=plugin) for points, plugin in margins[::-1] if points < 0]
    code = "scores.level" if best.total == other.total else "scores.lead-despite" if losses else "scores.lead"
    nodes = {"node": Reference("Node", best.name), "other": Reference("Node", other.name)}
    return Message(code, **nodes, lead=best.total - other.total, gains=gains, losses=losses)
