"""Answers to "what if"."""

import msgspec

from koordweb.engine.admission.defaults import Rewrite
from koordweb.engine.explain.explanations import Explanation, Verdict
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts


class Replicas(msgspec.Struct):
    wanted: int | None
    fit: int | None
    exact: bool = True
    """False when more may fit than were counted."""
    limit: Message | None = None
    """What stops the next one."""


class Trial(msgspec.Struct):
    """One workload of a manifest."""

    kind: str
    namespace: str
    name: str
    rewrites: list[Rewrite]
    requests: Amounts
    replicas: Replicas
    explanation: Explanation
    warnings: list[Message] = []
    """What is probably not as its author meant it."""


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


class VerdictChange(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    before: Verdict
    after: Verdict
    headline: Message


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
