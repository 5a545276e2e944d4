"""A node's subtractions, as steps that open to the pods behind them."""

from koordweb.engine.reports.nodes import NodeDetail
from koordweb.engine.reports.resources import IDLE
from koordweb.kube import classes, keys
from koordweb.web.pictures import Step, waterfall
from koordweb.wording import say

Member = tuple[str, str, str, int, str]
"""A kind, namespace, name, amount and note."""
TERMS = {
    "held_back": ("Held back in Reservations", "A Reservation's own node reservation keeps this from its owners."),
    "counted_twice": ("Counted twice", "The scheduler charges these pods both to the node and to their Reservation."),
    "overflow": ("Overflow, not counted", "The scheduler overlooks what pods take beyond their Reservation."),
    "other_names": ("Taken under other names", "The same GPUs, which pods asked for by another resource name."),
    "pinned": ("Pinned CPUs, amplified", "A pinned CPU cannot be shared, so it costs the amplification ratio."),
    "unpinnable": ("Cannot be pinned", "This node pins every pod, and has no CPUs left to pin for this much."),
}
"""The title and the reason of each of a line's `others`."""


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
    for code, (title, reason) in TERMS.items():
        if taken := line.others.get(code):
            words = {"title": title, "reason": reason}
            steps.append(Step(code, -taken, figures=words, members=_charged(node, resource, code)))
    steps.append(Step("free", line.free, is_total=True))
    if largest := node.largest_pods.get(resource):
        words = {"title": "Largest plain pod", "reason": f"To a larger one the scheduler says: {say(largest.reason)}."}
        steps.append(Step("largest_plain_pod", largest.amount, is_total=True, figures=words))
    return waterfall(steps)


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
    return waterfall(
        [*steps, Step("recomputed", found.computed, is_total=True), Step("published", found.published, is_total=True)]
    )


def _largest_first(members: list[Member]) -> list[Member]:
    return sorted((member for member in members if member[3] or member[4]), key=lambda member: -member[3])
