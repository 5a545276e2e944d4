"""Why a pod, or a Reservation, has no node."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from koordweb.engine.explain.advice import Advice, Remedy
from koordweb.engine.explain.node_choice import Choice
from koordweb.engine.explain.quota_report import QuotaReport
from koordweb.engine.explain.root_causes import RootCause, Shortage
from koordweb.engine.framework.outcomes import Shortfall
from koordweb.engine.scheduling.preemption import Preemption
from koordweb.engine.state.network import NetworkReport
from koordweb.kube.messages import Message, Reference

Verdict = Literal["fits", "blocked", "unknown"]


class Blocker(msgspec.Struct):
    plugin: str
    stage: str
    code: str
    reason: Message
    """In the scheduler's words, where it has any."""
    amounts: Sequence[Shortfall] = ()
    objects: Sequence[Reference] = ()
    facts: Sequence[Message] = ()


class NodeVerdict(msgspec.Struct):
    name: str
    fits: bool | None
    """Null where nothing refused the pod, but something was left unchecked."""
    plugin: str | None
    stage: str | None
    reasons: list[str]
    """Of the first failure, which is all that the scheduler reports."""
    blockers: list[Blocker]
    unchecked: list[Message]
    devices: dict[str, list[int]] | None = None
    """By type, the minors of the devices that the pod would get. Null where it does not fit, or gets none."""
    scores: dict[str, int] | None = None
    """Each plugin's score times its weight. Null where it does not pass Filter."""
    alike: int = 1
    """How many of the cluster's nodes have the same verdict and blockers, this one included."""

    @property
    def total_score(self) -> int:
        return sum((self.scores or {}).values())


class Cause(msgspec.Struct):
    code: str
    plugin: str
    reason: Message
    nodes: int
    """How many nodes it rules out, whether or not it is their first failure."""


class FunnelStep(msgspec.Struct):
    plugin: str
    stage: str
    refused: int
    left: int
    reasons: list[Message]


class Recorded(msgspec.Struct):
    """What the scheduler itself last wrote on the object. It plays no part in the verdict."""

    message: str
    at: datetime | None
    agrees: bool | None = None
    """Whether its first sentence is ours. Null where koordweb has no verdict, or the text is not one to compare."""


class Agreement(msgspec.Struct):
    """Over a cluster's recorded messages."""

    compared: int
    agreeing: int


class GangReport(msgspec.Struct):
    name: str
    """`namespace/name`."""
    group: list[str]
    """The gangs that start together, this one included."""
    needed: int | None
    """Null while no PodGroup or member gives a minimum."""
    present: int
    bound: int
    satisfied: bool
    """It has started before, so its members are judged one by one."""
    placed: int | None = None
    """How many members of the group found a place, where a round was tried."""
    blocking_member: Reference | None = None
    """The member that found none. The explanation's message, causes and nodes are that member's."""
    order_matters: bool = False
    """It starts in some orders of its unlike members, and not in others."""
    network: NetworkReport | None = None


class Explanation(msgspec.Struct, kw_only=True):
    kind: str
    namespace: str
    name: str
    created_at: datetime | None = None
    scheduler: str
    verdict: Verdict
    headline: Message
    cause: str | None = None
    """The code of the main cause."""
    shortage: Shortage | None = None
    """Where the main cause is a lack of one resource."""
    root_cause: RootCause | None = None
    message: str | None = None
    summary: str | None = None
    total_nodes: int
    fitting_nodes: int | None = None
    chosen: str | None = None
    """The node that the scheduler would give it."""
    choice: Choice | None = None
    """Why that node, for a pod that fits and is placed alone."""
    rejections: list[Blocker] = []
    """What turns the pod away whatever the node."""
    causes: list[Cause] = []
    funnel: list[FunnelStep] = []
    nodes: list[NodeVerdict] = []
    unchecked: list[Message] = []
    assumptions: list[Message] = []
    recorded: Recorded | None = None
    preemption: Preemption | None = None
    quota: QuotaReport | None = None
    gang: GangReport | None = None
    remedies: list[Remedy] = []
    suggestions: list[Message] = []
    remedies_stopped_early: bool = False

    def advised(self, advice: Advice) -> "Explanation":
        return msgspec.structs.replace(
            self, remedies=advice.remedies, suggestions=advice.suggestions, remedies_stopped_early=advice.stopped_early
        )
