"""A node's subtractions, as steps that open to the pods behind them."""

from koordweb.engine.reports.nodes import NodeDetail
from koordweb.kube import classes, keys
from koordweb.web.pictures import Step, waterfall


def to_free(node: NodeDetail, resource: str) -> list[Step]:
    line = node.resources[resource]
    steps = [
        Step("capacity", line.capacity, is_total=True),
        Step("kubelet", -line.kubelet_reserved),
        Step("annotation", -line.annotation_reserved),
        Step("schedulable", line.allocatable, is_total=True),
    ]
    for name in classes.PRIORITY_BANDS.values() if line.pods is not None else ():
        members = [
            ("Pod", p.namespace, p.name, p.requests.get(resource, 0), "") for p in node.pods if p.priority_class == name
        ]
        if asked := sum(member[3] for member in members):
            steps.append(Step("class", -asked, figures={"name": name}, members=_largest_first(members)))
    idle = [("Reservation", "", r.name, r.idle.get(resource, 0), "") for r in node.reservations if r.idle]
    return waterfall(
        [
            *steps,
            *([Step("class", None, figures={"name": "All"})] if line.pods is None else []),
            Step("idle", line.reservations and -line.reservations, members=_largest_first(idle)),
            Step("free", line.free, is_total=True),
        ]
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


def _largest_first(members: list[tuple[str, str, str, int, str]]) -> list[tuple[str, str, str, int, str]]:
    """Each is a kind, namespace, name, amount and note."""
    return sorted((member for member in members if member[3] or member[4]), key=lambda member: -member[3])
