"""A node's subtractions, as steps that open to the pods behind them."""

from dataclasses import dataclass, field
from typing import Any

from koordweb.engine.reports.nodes import NodeDetail
from koordweb.engine.reports.resources import IDLE, ResourceLine
from koordweb.kube import classes, keys
from koordweb.kube.quantity import Amounts
from koordweb.wording import say

TERMS = {
    "held_back": ("Held back in Reservations", "An annotation on the Reservation keeps this from its owners."),
    "counted_twice": ("Counted twice", "The scheduler charges these pods both to the node and to their Reservation."),
    "overflow": ("Overflow, not counted", "The scheduler overlooks what pods take beyond their Reservation."),
    "other_names": ("Taken under other names", "The same GPUs, which pods asked for by another resource name."),
    "pinned": ("Pinned CPUs, amplified", "A pinned CPU cannot be shared, so it costs the amplification ratio."),
    "unpinnable": ("Cannot be pinned", "This node pins every pod, and has no CPUs left to pin for this much."),
}
"""The title and the reason of each of a line's `others`."""
TITLES = {code: title for code, (title, _) in TERMS.items()} | {
    "kubelet": "Kubelet reserves",
    "annotation": "Node reservation",
    IDLE: "Idle in Reservations",
    "reserved": "The system's share",
    "pods": "Prod and mid pods",
    "floor": "Never below zero",
    "cap": "Capped",
    "normalization": "CPU normalization",
    "third_party": "Third-party allocations",
    "static": "Static share",
    "reclaimable": "Predicted reclaimable from prod pods",
    "unused": "No more than is unused now",
    "unallocated": "Unallocated share",
}
"""Of the steps whose codes do not read as titles."""
Member = tuple[str, str, str, int, str]
"""A kind, namespace, name, amount and note."""


@dataclass
class Step:
    """A row of a waterfall."""

    code: str
    amount: int | None
    is_total: bool = False
    figures: dict[str, Any] = field(default_factory=dict)
    members: list[Member] = field(default_factory=list)
    """What the row opens to."""
    reason: str = ""
    start: str = "0"
    width: str = "0"

    @property
    def title(self) -> str:
        if self.code == "class":
            return f"{self.figures['name'].removeprefix('koord-').capitalize()} pods"
        return TITLES.get(self.code, self.code.replace("_", " ").capitalize())


def _with_bars(steps: list[Step]) -> list[Step]:
    """Gives each step its bar, in percent. A total stands on zero; any other step goes on from the one before."""
    level, spans = 0, []
    for step in steps:
        start = 0 if step.is_total else level
        level = start + (step.amount or 0)
        spans.append(sorted((start, level)))
    low, high = min(0, *(span[0] for span in spans)), max(1, *(span[1] for span in spans))
    for step, (left, right) in zip(steps, spans, strict=True):
        step.start, step.width = (f"{100 * value / (high - low):.2f}" for value in (left - low, right - left))
    return steps


def to_free(node: NodeDetail, resource: str) -> list[Step]:
    line = node.resources[resource]
    steps = [
        Step("capacity", line.capacity, is_total=True),
        Step("kubelet", -line.kubelet_reserved),
        *([Step("amplification", line.amplified)] if line.amplified else []),
        Step("annotation", -line.annotation_reserved),
        Step("schedulable", line.allocatable, is_total=True),
        *([Step("class", None, figures={"name": "All"})] if line.pods is None else []),
    ]
    for name in classes.PRIORITY_BANDS.values() if line.pods is not None else ():
        members = [
            ("Pod", p.namespace, p.name, p.requests.get(resource, 0), "") for p in node.pods if p.priority_class == name
        ]
        if asked := sum(member[3] for member in members):
            steps.append(Step("class", -asked, figures={"name": name}, members=_largest_first(members)))
    steps.append(Step(IDLE, line.reservations and -line.reservations, members=_charged(node, resource, IDLE)))
    for code, (_, reason) in TERMS.items():
        if taken := line.others.get(code):
            steps.append(Step(code, -taken, members=_charged(node, resource, code), reason=reason))
    steps.append(Step("free", line.free, is_total=True))
    if largest := node.largest_pods.get(resource):
        reason = f"To a larger one the scheduler says: {say(largest.reason)}."
        steps.append(Step("largest_plain_pod", largest.amount, is_total=True, reason=reason))
    return _with_bars(steps)


def row_of(resource: str, line: ResourceLine, by_class: dict[str, Amounts] | None, names: list[str]) -> list[Step]:
    """The same steps for every resource, as the columns of a table. `names` are those of the priority classes."""
    asked = {name: None if by_class is None else -by_class.get(name, {}).get(resource, 0) for name in names}
    return [
        Step("capacity", line.capacity, is_total=True),
        Step("kubelet", -line.kubelet_reserved),
        Step("amplification", line.amplified),
        Step("annotation", -line.annotation_reserved),
        Step("schedulable", line.allocatable, is_total=True),
        *(Step("class", amount, figures={"name": name}) for name, amount in asked.items()),
        Step(IDLE, line.reservations and -line.reservations),
        *(Step(code, -line.others.get(code, 0), reason=reason) for code, (_, reason) in TERMS.items()),
        Step("free", line.free, is_total=True),
    ]


def _charged(node: NodeDetail, resource: str, term: str) -> list[Member]:
    parts = (charge for charge in node.charges if (charge.resource, charge.term) == (resource, term))
    return _largest_first(
        [(who.kind, who.namespace, who.name, abs(c.amount), say(c.reason)) for c in parts if (who := c.object)]
    )


def reclaimed(node: NodeDetail, name: str) -> list[Step]:
    found, plain = node.reclaimed[name], keys.CPU if name.endswith("cpu") else keys.MEMORY
    notes = {"metric": "", "no-metric": "no metric yet", "lingering": "gone, but its metric lingers"}
    charges = [("Pod", c.namespace, c.name, c.charged.get(plain, 0), notes[c.basis]) for c in node.batch_charges]
    steps = [
        Step(
            term.code,
            term.amount,
            term.code == "capacity",
            dict(term.figures),
            _largest_first(charges) if term.code == "pods" else [],
        )
        for term in found.terms
    ]
    return _with_bars(
        [*steps, Step("recomputed", found.computed, is_total=True), Step("published", found.published, is_total=True)]
    )


def _largest_first(members: list[Member]) -> list[Member]:
    return sorted((member for member in members if member[3] or member[4]), key=lambda member: -member[3])
