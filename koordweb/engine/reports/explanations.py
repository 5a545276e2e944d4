"""Why a pod, or a Reservation, has no node."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from koordweb.engine.outcomes import Reference, Shortfall

Verdict = Literal["fits", "blocked", "unknown"]


class Blocker(msgspec.Struct):
    plugin: str
    stage: str
    code: str
    reason: str
    amounts: Sequence[Shortfall] = ()
    objects: Sequence[Reference] = ()
    facts: Sequence[str] = ()


class NodeVerdict(msgspec.Struct):
    name: str
    fits: bool | None
    """Null where nothing refused the pod, but something was left unchecked."""
    plugin: str | None
    stage: str | None
    reasons: list[str]
    """Of the first failure, which is all that the scheduler reports."""
    blockers: list[Blocker]
    unchecked: list[str]


class Cause(msgspec.Struct):
    code: str
    plugin: str
    reason: str
    nodes: int
    """How many nodes it rules out, whether or not it is their first failure."""


class Recorded(msgspec.Struct):
    """What the scheduler itself last wrote on the object. It plays no part in the verdict."""

    message: str
    at: datetime | None


class Explanation(msgspec.Struct, kw_only=True):
    kind: str
    namespace: str
    name: str
    created_at: datetime | None = None
    scheduler: str
    verdict: Verdict
    headline: str
    cause: str | None = None
    """The code of the main cause."""
    message: str | None = None
    summary: str | None = None
    total_nodes: int
    fitting_nodes: int | None = None
    rejections: list[Blocker] = []
    """What turns the pod away whatever the node."""
    causes: list[Cause] = []
    nodes: list[NodeVerdict] = []
    unchecked: list[str] = []
    assumptions: list[str] = []
    recorded: Recorded | None = None
    preemption: Any = None
    remedies: list[Any] = []
