"""A node's subtractions, as steps that open to the pods behind them."""

from dataclasses import dataclass, field
from typing import Any

from koordweb.engine.reports.nodes import NodeDetail
from koordweb.engine.reports.resources import IDLE, ResourceLine
from koordweb.kube import classes, keys
from koordweb.kube.quantity import Amounts
from koordweb.language import gettext, gettext_noop
from koordweb.wording import say

TERMS = {
    "held_back": (
        gettext_noop("Held back in Reservations"),
        gettext_noop("An annotation on the Reservation keeps this from its owners."),
    ),
    "counted_twice": (
        gettext_noop("Counted twice"),
        gettext_noop("The scheduler charges these pods both to the node and to their Reservation."),
    ),
    "overflow": (
        gettext_noop("Overflow, not counted"),
        gettext_noop("The scheduler overlooks what pods take beyond their Reservation."),
    ),
    "other_names": (
        gettext_noop("Taken under other names"),
        gettext_noop("The same GPUs, which pods asked for by another resource name."),
    ),
    "pinned": (
        gettext_noop("Pinned CPUs, amplified"),
        gettext_noop("A pinned CPU cannot be shared, so it costs the amplification ratio."),
    ),
    "unpinnable": (
        gettext_noop("Cannot be pinned"),
        gettext_noop("This node pins every pod, and has no CPUs left to pin for this much."),
    ),
}
"""The title and the reason of each of a line's `others`."""
TITLES = {code: title for code, (title, _) in TERMS.items()} | {
    "kubelet": gettext_noop("Kubelet reserves"),
    "annotation": gettext_noop("Node reservation"),
    IDLE: gettext_noop("Idle in Reservations"),
    "reserved": gettext_noop("The system's share"),
    "pods": gettext_noop("Prod and mid pods"),
    "floor": gettext_noop("Never below zero"),
    "cap": gettext_noop("Capped"),
    "normalization": gettext_noop("CPU normalization"),
    "third_party": gettext_noop("Third-party allocations"),
    "static": gettext_noop("Static share"),
    "reclaimable": gettext_noop("Predicted reclaimable from prod pods"),
    "unused": gettext_noop("No more than is unused now"),
    "unallocated": gettext_noop("Unallocated share"),
    "capacity": gettext_noop("Capacity"),
    "amplification": gettext_noop("Amplification"),
    "schedulable": gettext_noop("Schedulable"),
    "free": gettext_noop("Free"),
    "largest_plain_pod": gettext_noop("Largest plain pod"),
    "recomputed": gettext_noop("Recomputed"),
    "published": gettext_noop("Published"),
    "safety_margin": gettext_noop("Safety margin"),
}
"""In English. `Step.title` translates them."""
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
        if self.code == "class" and self.figures["name"] == "All":
            return gettext("All pods")
        if self.code == "class":
            return gettext("{value} pods").format(value=self.figures["name"].removeprefix("koord-").capitalize())
        return gettext(TITLES.get(self.code, self.code.replace("_", " ").capitalize()))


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
            steps.append(Step(code, -taken, members=_charged(node, resource, code), reason=gettext(reason)))
    steps.append(Step("free", line.free, is_total=True))
    if largest := node.largest_pods.get(resource):
        reason = gettext("To a larger one the scheduler says: {reason}.").format(reason=say(largest.reason))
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
        *(Step(code, -line.others.get(code, 0), reason=gettext(reason)) for code, (_, reason) in TERMS.items()),
        Step("free", line.free, is_total=True),
    ]


def _charged(node: NodeDetail, resource: str, term: str) -> list[Member]:
    parts = (charge for charge in node.charges if (charge.resource, charge.term) == (resource, term))
    return _largest_first(
        [(who.kind, who.namespace, who.name, abs(c.amount), say(c.reason)) for c in parts if (who := c.object)]
    )


def reclaimed(node: NodeDetail, name: str) -> list[Step]:
    found, plain = node.reclaimed[name], keys.CPU if name.endswith("cpu") else keys.MEMORY
    notes = {"metric": "", "no-metric": gettext("no metric yet"), "lingering": gettext("gone, but its metric lingers")}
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
