"""Answers to "what if"."""

from typing import Any

import msgspec

from koordweb.engine.admission.record import Rewrite
from koordweb.engine.admission.verdicts import TriedExplanation
from koordweb.engine.explain.explanations import Verdict
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts


class Replicas(msgspec.Struct):
    wanted: int | None
    fit: int | None
    exact: bool = True
    """False when more may fit than were counted."""
    limit: Message | None = None
    """What stops the next one."""


class Rollout(msgspec.Struct):
    """How a workload's new pods replace those that it already has."""

    strategy: str
    running: int
    completes: bool | None
    detail: Message


class Trial(msgspec.Struct):
    """One workload of a manifest."""

    kind: str
    namespace: str
    name: str
    rewrites: list[Rewrite]
    requests: Amounts
    replicas: Replicas
    explanation: TriedExplanation
    warnings: list[Message] = []
    """What is probably not as its author meant it."""
    rollout: Rollout | None = None


class Shift(msgspec.Struct):
    """Null is absent, or unknown."""

    before: int | None
    after: int | None


class NodeChange(msgspec.Struct):
    name: str
    drained: bool
    schedulable: dict[str, Shift]
    pinnable: Shift
    computed: dict[str, Shift]
    """Batch and mid, recomputed on both sides so that publishing lag is no difference."""
    added: bool = False


class VerdictChange(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    before: Verdict
    after: Verdict
    headline: Message
    node: str | None = None
    """Where it would start, once the pods ahead of it in the queue have."""


class Starting(msgspec.Struct):
    """Of the pending pods that come to `fit`, each alone, so many `start` when they compete."""

    fit: int
    start: int


class Move(msgspec.Struct):
    namespace: str
    name: str
    node: str
    to: str


class Held(msgspec.Struct):
    """A pod whose eviction would be refused."""

    namespace: str
    name: str
    node: str
    reason: Message


class Stranded(msgspec.Struct):
    namespace: str
    name: str
    node: str
    verdict: Verdict
    reason: Message


class Drain(msgspec.Struct):
    evicted: int
    placed: int
    stranded: list[Stranded]
    moves: list[Move] = []
    held: list[Held] = []


class Refused(msgspec.Struct):
    """A document that the cluster would not accept, and that was therefore left out."""

    kind: str
    namespace: str
    name: str
    message: Message


class Recreated(msgspec.Struct):
    """A running pod that another release would refuse. It stands for so many `pods` of its controller."""

    namespace: str
    name: str
    node: str
    pods: int
    reason: Message


class Loser(msgspec.Struct):
    """A quota whose runtime, or a node whose batch or mid resource, falls below what its pods hold."""

    kind: str
    namespace: str
    name: str
    resource: str
    before: int | None
    after: int
    held: int


class ConfigPatch(msgspec.Struct):
    """How to make the colocation change in koord-manager's ConfigMap."""

    namespace: str
    name: str
    patch: dict[str, Any] | None
    """A merge patch. Null where it would lose a value that koordweb does not keep; `command` never does."""
    command: str


class Simulation(msgspec.Struct):
    workloads: list[Trial] = []
    nodes: list[NodeChange] = []
    """Only those that change."""
    gained: Amounts = {}
    """The sum of those changes, by resource, with pinnable CPUs under `pinnable`."""
    pending: list[VerdictChange] | None = []
    """Null when the work stopped before they were compared."""
    drain: Drain | None = None
    notes: list[Message] = []
    stopped_early: Message | None = None
    refused: list[Refused] = []
    starting: Starting | None = None
    losers: list[Loser] = []
    recreated: list[Recreated] | None = None
    """Null unless another release was asked about."""
    config_patch: ConfigPatch | None = None

    @property
    def is_clear(self) -> bool:
        """Whether all that was asked for is known to succeed."""
        fit = all(
            t.replicas.fit == t.replicas.wanted and (not t.rollout or t.rollout.completes) for t in self.workloads
        )
        sticks = self.drain and (self.drain.stranded or self.drain.held)
        return fit and not (sticks or self.refused or self.recreated or self.stopped_early)
