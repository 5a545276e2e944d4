"""A question for the planner, the plan that answers it, and how a plan stands on a later day."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

import msgspec

from koordweb.kube.messages import Message, Reference
from koordweb.kube.quantity import Amounts

Goal = Literal["start", "remove", "add"]
OnProgress = Callable[[int, int], None]
"""Is told how much of the search is done, and of how much."""
PLAN_KEY = "koordweb/plan"
"""The key of the taint that fences a plan's nodes while it is carried out, and of the label on its Reservations."""


class Question(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    goal: Goal
    subject: Reference | None = None
    """For `start`: a waiting Pod, which brings its gang, or a Gang or Reservation. None with a manifest."""
    selector: str = ""
    """For `remove` and `add`: the labels of the nodes to give back or to copy."""
    exclude_namespaces: tuple[str, ...] = ()
    exclude_labels: tuple[str, ...] = ()
    """Label selectors. A pod that matches any of them stays."""
    exclude_nodes: tuple[str, ...] = ()
    """No pod leaves these or is sent to them, and they are neither removed nor copied."""
    max_moves: int | None = None
    allow_local_data: bool = False
    """Whether pods with an emptyDir or hostPath volume may move."""


class Move(msgspec.Struct):
    """A running pod is evicted, and its controller's replacement goes to another node."""

    namespace: str
    name: str
    source: str = msgspec.field(name="from")
    to: str
    uid: str = ""
    requests: Amounts = {}


class Placement(msgspec.Struct):
    """A waiting Pod or Reservation takes its place, after all moves."""

    namespace: str
    name: str
    to: str
    kind: str = "Pod"
    requests: Amounts = {}


class NewNode(msgspec.Struct):
    name: str
    like: str


class Obstacle(msgspec.Struct):
    """A pod, budget or total that stands in the way of a plan, or of a better one."""

    code: str
    reason: Message
    about: Reference | None = None
    nodes: list[str] = []
    """The nodes that it rules out."""


class Plan(msgspec.Struct):
    """Its steps come in this order: `add`, `moves`, `placements`, `remove`."""

    goal: Goal
    at: datetime
    found: bool
    """Whether there is a plan. One with no moves or no new nodes says that none are needed."""
    headline: Message
    count: int | None = None
    """What the goal is measured by: moves, nodes removed or nodes added. Null where there is no plan."""
    bound: int | None = None
    """No plan has fewer moves, removes more nodes or adds fewer. It may be out of reach."""
    moves: list[Move] = []
    placements: list[Placement] = []
    remove: list[str] = []
    add: list[NewNode] = []
    obstacles: list[Obstacle] = []
    unchecked: list[Message] = []
    stopped_early: bool = False
    """The search was cancelled, and this is its best so far. It is proved like any other."""


class StepStatus(msgspec.Struct):
    state: Literal["done", "holds", "broken"]
    reason: Message | None = None
    """Why it no longer holds."""


class Review(msgspec.Struct):
    """A plan's steps on a later state of the cluster. Each list runs beside the plan's of the same name."""

    add: list[StepStatus] = []
    moves: list[StepStatus] = []
    placements: list[StepStatus] = []
    remove: list[StepStatus] = []

    @property
    def steps(self) -> list[StepStatus]:
        return [*self.add, *self.moves, *self.placements, *self.remove]

    @property
    def holds(self) -> bool:
        return all(step.state != "broken" for step in self.steps)

    @property
    def is_done(self) -> bool:
        return all(step.state == "done" for step in self.steps)
