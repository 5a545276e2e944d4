"""What a plugin can say about a pod."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet

EVERY_NODE: NodeSet = -1


class Stage(StrEnum):
    PRE_ENQUEUE = "PreEnqueue"
    BEFORE_PRE_FILTER = "BeforePreFilter"
    PRE_FILTER = "PreFilter"
    FILTER = "Filter"
    RESERVE = "Reserve"


class Reference(msgspec.Struct, frozen=True, gc=False):
    kind: str
    name: str
    namespace: str = ""


class Shortfall(msgspec.Struct, frozen=True, gc=False):
    resource: str
    asked: int
    free: int
    short: int
    capacity: int
    used: int
    within: Reference | None = None
    """What lacks the room, where that is not the node."""

    @classmethod
    def of(cls, resource: str, asked: int, capacity: int, used: int, within: Reference | None = None) -> "Shortfall":
        return cls(resource, asked, capacity - used, asked - (capacity - used), capacity, used, within)


class Evidence(msgspec.Struct, frozen=True, gc=False):
    amounts: Sequence[Shortfall] = ()
    objects: Sequence[Reference] = ()
    facts: Sequence[str] = ()


NO_EVIDENCE = Evidence()


@dataclass(frozen=True)
class Rejection:
    """The pod is turned away before any node is looked at."""

    code: str
    reason: str
    _: KW_ONLY
    stage: Stage = Stage.PRE_FILTER
    preemption_helps: bool = False
    is_error: bool = False
    """The scheduler reports an error, with no `0/N nodes` around it."""
    evidence: Evidence = NO_EVIDENCE


@dataclass(frozen=True)
class Narrowing:
    """PreFilter lets only these nodes go on."""

    nodes: NodeSet
    code: str
    description: str
    """Why the others do not. The scheduler has no words of its own for this."""


@dataclass(frozen=True)
class Refusal:
    """One reason, on each of these nodes. A plugin that repeats a reason on a node yields it again."""

    nodes: NodeSet
    code: str
    reason: str
    _: KW_ONLY
    stage: Stage = Stage.FILTER
    preemption_helps: bool = False
    evidence: Callable[[Ledger], Evidence] | None = None
    """Called only for the nodes that are shown."""
    summary: str = ""
    """The reason in the wording that all releases share, where that differs."""
    unsaid: bool = False
    """The plugin has already failed these nodes for another reason, and stops before this one."""


@dataclass(frozen=True)
class Unchecked:
    """A constraint that was not evaluated, on these nodes."""

    text: str
    nodes: NodeSet = EVERY_NODE
    _: KW_ONLY
    voids: bool = False
    """The plugin's refusals of these nodes rest on what is missing, so they are not sure either."""


Outcome = Rejection | Narrowing | Refusal | Unchecked
