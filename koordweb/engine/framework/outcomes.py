"""What a plugin can say about a pod."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.levels import Levels
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.messages import Message, Reference

EVERY_NODE: NodeSet = -1


class Stage(StrEnum):
    PRE_ENQUEUE = "PreEnqueue"
    BEFORE_PRE_FILTER = "BeforePreFilter"
    PRE_FILTER = "PreFilter"
    FILTER = "Filter"
    RESERVE = "Reserve"
    PERMIT = "Permit"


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
    facts: Sequence[Message] = ()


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
    sequel: str = ""
    """What follows `reason` in the scheduler's message, and is too long to repeat anywhere else."""


@dataclass(frozen=True)
class Narrowing:
    """PreFilter lets only these nodes go on."""

    nodes: NodeSet
    code: str
    description: Message
    """Why the others do not. The scheduler has no words of its own for this."""
    unknown_nodes: frozenset[str] = frozenset()
    """Names that it lets go on, and that belong to no node."""


@dataclass(slots=True)
class Refusal:
    """One reason, on each of these nodes. A plugin that repeats a reason on a node yields it again."""

    nodes: NodeSet
    code: str
    reason: str
    _: KW_ONLY
    stage: Stage = Stage.FILTER
    preemption_helps: bool = False
    evidence: Callable[[Ledger], Evidence] | Evidence = NO_EVIDENCE
    """A function is called only for the nodes that are shown."""
    levels: Levels | None = None
    """Ranks the nodes by their room, so that the nearest miss is found without visiting each."""
    asked: int = 0
    """Of what `levels` measures."""
    resource: str = ""
    """The one that is short, where the refusal is about one."""
    is_yes_or_no: bool = False
    """No node is nearer to passing than another: its evidence never has amounts."""
    summary: str = ""
    """The reason in the wording that all releases share, where that differs."""
    unsaid: bool = False
    """The plugin has already failed these nodes for another reason, and stops before this one."""

    @property
    def has_amounts(self) -> bool:
        """False where the evidence is known to have none, which spares working it out to rank a node."""
        return bool(self.evidence.amounts) if isinstance(self.evidence, Evidence) else not self.is_yes_or_no

    def evidence_on(self, ledger: Ledger) -> Evidence:
        return self.evidence if isinstance(self.evidence, Evidence) else self.evidence(ledger)

    def after(self, refused: NodeSet) -> tuple["Refusal", ...]:
        """For a plugin that reports only a node's first failure, and has refused these nodes already."""
        if not self.nodes & refused:
            return (self,)
        return replace(self, nodes=self.nodes & ~refused), replace(self, nodes=self.nodes & refused, unsaid=True)


@dataclass(frozen=True)
class Unchecked:
    """A constraint that was not evaluated, on these nodes."""

    text: Message
    nodes: NodeSet = EVERY_NODE
    _: KW_ONLY
    voids: bool = False
    """The plugin's refusals of these nodes rest on what is missing, so they are not sure either."""
    undermines: tuple[str, ...] = ()
    """Plugins that are not run at all for want of it."""
    of_gang: bool = False
    """It concerns the pod's gang as a whole."""


Outcome = Rejection | Narrowing | Refusal | Unchecked
