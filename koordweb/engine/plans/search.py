"""What the three searches share: the cluster as they found it, and what they have learnt stands in the way."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from sys import intern
from typing import Any

from msgspec.structs import replace

from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.sharing import one_of
from koordweb.engine.plans.model import Item, Sizes
from koordweb.engine.plans.movable import Rules, disruption
from koordweb.engine.plans.plan import Obstacle, OnProgress, Plan, Question
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import Pod

_MOST_DOUBTS = 20


@dataclass
class Occupants:
    """The pods of one node."""

    movable: list[Item] = field(default_factory=list)
    staying: list[tuple[Pod, Obstacle]] = field(default_factory=list)


class Search:
    def __init__(
        self, cluster: ClusterState, question: Question, out_of_time: OutOfTime, on_progress: OnProgress
    ) -> None:
        self.cluster, self.question, self.rules = cluster, question, Rules(cluster, question)
        self.sizes = Sizes(cluster, cautious=question.goal != "start")
        self.open = cluster.everyone & ~cluster.named(question.exclude_nodes)
        """The nodes that pods may leave or be sent to."""
        self.doubts: dict[Message, None] = {}
        """What could not be checked, and so closed nodes to a pod."""
        self._out_of_time, self._on_progress = out_of_time, on_progress
        self._stopped = False

    def must_stop(self) -> bool:
        self._stopped = self._stopped or self._out_of_time()
        return self._stopped

    def pulse(self) -> None:
        """For work that has to be finished once it is begun. The caller may take the question as a sign of life."""
        self._out_of_time()

    def report(self, done: int, total: int, span: tuple[int, int] = (0, 100)) -> None:
        """So much is done of a stage, which takes this `span` of the whole, in percent."""
        self._on_progress(span[0] + (span[1] - span[0]) * done // max(total, 1), 100)

    def occupants(self, source: NodeObjects) -> Occupants:
        found = Occupants()
        for pod in source.pods:
            if obstacle := self.rules.why_it_stays(pod):
                found.staying.append((pod, obstacle))
            else:
                found.movable.append(item := self.sizes.item(pod))
                item.source = self.cluster, intern(pod.namespace), pod.name
                item.budgets = one_of(tuple(self.rules.budgets(pod)))
                item.disruption = disruption(pod, self.cluster.now)
        return found

    def plan(self, headline: Message, count: int | None, obstacles: Iterable[Obstacle], **parts: Any) -> Plan:
        """`count` is None where there is no plan."""
        unchecked = list(self.doubts)[:_MOST_DOUBTS]
        if parts.get("moves") and (unread := self.cluster.installation.unread.get("PodDisruptionBudget")):
            unchecked.append(Message("plan.budgets-unread", reason=unread))
        goal, now, found = self.question.goal, self.cluster.now, count is not None
        return Plan(
            goal,
            now,
            found,
            headline,
            count,
            obstacles=_merged(obstacles),
            unchecked=unchecked,
            stopped_early=self._stopped,
            **parts,
        )


def on_node(obstacle: Obstacle, name: str) -> Obstacle:
    return replace(obstacle, nodes=[name])


def _merged(obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    """One for each cause. Those that concern the whole plan come first, then those that rule out the most nodes."""
    by_cause: dict[tuple[Message, Reference | None], Obstacle] = {}
    for obstacle in obstacles:
        known = by_cause.setdefault((obstacle.reason, obstacle.about), replace(obstacle, nodes=[]))
        known.nodes = sorted({*known.nodes, *obstacle.nodes})
    return sorted(by_cause.values(), key=lambda own: (bool(own.nodes), -len(own.nodes), own.nodes))
