"""What `koordweb why` answers, whether it has read a cluster or a dump, or asked a server."""

import shlex
from datetime import datetime

import msgspec

from koordweb.cli.errors import CommandError
from koordweb.engine.explain.explanations import Explanation
from koordweb.kube.messages import Message, Reference
from koordweb.wording import say

MOST_GROUPS = 10


class Group(msgspec.Struct):
    """Waiting pods with one verdict and one cause."""

    count: int
    explanation: Explanation
    """Of the first by name."""
    url: str | None = None
    """Its page, where a server was asked."""


class Answer(msgspec.Struct, kw_only=True):
    object: Reference
    cluster: str
    as_of: datetime | None
    summary: Message
    waiting: int = 0
    groups: list[Group] = []
    """Largest first."""
    incomplete: list[str] = []
    """What could not be read."""
    assumptions: list[Message | str] = []


def is_single(target: Reference) -> bool:
    """Whether it is itself what gets a node. Otherwise its pods are."""
    return target.kind in ("Pod", "Reservation")


def summary_of(target: Reference, waiting: int) -> Message:
    if not waiting:
        return Message("why.none-waits", object=target)
    return Message("why.waits" if is_single(target) else "why.pods-wait", object=target, count=waiting)


def not_waiting(target: Reference, node: str | None, phase: str) -> Message:
    """For a pod or a Reservation that the scheduler has nothing to do with."""
    if not node:
        return Message("why.deleted" if phase == "Pending" else "why.ended", object=target, phase=phase)
    if target.kind == "Pod" and phase == "Pending":
        command = shlex.join(["kubectl", "describe", "pod", "-n", target.namespace, target.name])
        return Message("why.starts", object=target, node=node, command=command)
    return Message("why.runs" if phase == "Running" else "why.placed", object=target, node=node, phase=phase)


def missing(target: Reference, cluster: str) -> CommandError:
    command = shlex.join(["kubectl", "events", "-n", target.namespace, "--types=Warning"])
    code = {"Pod": "why.missing", "Reservation": "why.missing-reservation"}.get(target.kind, "why.no-pods")
    return CommandError(say(Message(code, cluster=cluster, object=target, command=command)))
