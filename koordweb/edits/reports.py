"""What previews and the audit log say, on pages and in the API alike."""

from datetime import datetime
from typing import Literal

import msgspec

from koordweb.engine.whatif.answers import Shift, VerdictChange
from koordweb.kube.messages import Message

Koordlet = Literal["waiting", "reported", "superseded", "no-topology"]
Outcome = Literal["pending", "applied", "conflict", "failed", "unknown"]
TargetState = Outcome | Literal["waiting", "unchanged", "skipped"]


class Difference(msgspec.Struct):
    """One annotation's text on both sides. Null is absent."""

    annotation: str
    before: str | None
    after: str | None


class Hazard(msgspec.Struct):
    code: Literal[
        "pinned_overlap", "shared_pool", "double_deduction", "oversold", "unchecked", "field_manager", "no_topology"
    ]
    node: str
    detail: Message
    needs_confirmation: bool = True


class AffectedPod(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    effect: Message


class Figures(msgspec.Struct):
    """Once koordlet and koord-manager have caught up. Null is absent or unknown, never zero."""

    schedulable: dict[str, Shift]
    pinnable: Shift
    shared_pool: Shift
    """How many CPUs koordlet runs unpinned pods on."""
    shared_pool_requests: Shift
    """What those pods request, in millicores."""
    computed: dict[str, Shift]
    """Batch and mid."""


class ServerCheck(msgspec.Struct):
    """The API server's answer to a dry run of the patch."""

    state: Literal["accepted", "refused", "unreachable", "skipped"]
    detail: str


class Preview(msgspec.Struct):
    node: str
    diff: list[Difference]
    """Empty when the node is already as asked."""
    amounts: Figures
    pods: list[AffectedPod] | None
    """Null when the node's pods could not be read."""
    pending: list[VerdictChange] | None
    """Pending pods whose verdict changes. Null when they could not be compared."""
    warnings: list[Hazard]
    server_check: ServerCheck
    commands: list[str]
    manifest: str


class ChangeReport(msgspec.Struct):
    """An entry of the audit log."""

    id: int
    node: str
    at: datetime
    origin: Literal["koordweb", "outside"]
    actor: str | None
    reason: str
    diff: list[Difference]
    outcome: Outcome
    detail: str
    settled_at: datetime | None
    confirmed: list[str]
    """The warnings that the actor accepted."""
    koordlet: Koordlet | None
    """Null unless the change was applied."""
    bulk: int | None
    undoes: int | None


class PlannedNode(msgspec.Struct):
    node: str
    diff: list[Difference] = []
    amounts: Figures | None = None
    pods: list[AffectedPod] | None = None
    warnings: list[Hazard] = []
    refusal: str | None = None
    """Why this node cannot take the edit. One refusal stops the whole edit from starting."""
    changed_since: dict[str, str | None] | None = None
    """For a node that an undo leaves alone: the annotations that someone has changed since, as they are now."""


class TopologyGroup(msgspec.Struct):
    """Nodes on which a CPU id means the same core, socket and NUMA zone."""

    topology: str
    nodes: list[PlannedNode]
    server_check: ServerCheck
    """Made on one node of the group."""


class BulkPreview(msgspec.Struct):
    version: str
    """Differs when the nodes, their annotations or their warnings do."""
    selected: int
    changing: int
    refused: int
    changed_since: int
    groups: list[TopologyGroup]
    pending: list[VerdictChange] | None
    warnings: list[Hazard]
    commands: list[str]
    manifest: str


class TargetReport(msgspec.Struct):
    node: str
    wave: int
    state: TargetState
    detail: str
    diff: list[Difference]
    change: int | None


class BulkReport(msgspec.Struct):
    id: int
    at: datetime
    actor: str
    reason: str
    selector: str
    state: Literal["running", "done", "partial", "halted", "cancelled"]
    detail: str
    finished_at: datetime | None
    wave_size: int
    pause_seconds: int
    total: int
    progress: dict[str, int]
    """How many nodes are in each state."""
    undoes: int | None


class BulkDetail(BulkReport):
    nodes: list[TargetReport]
