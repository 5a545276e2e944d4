"""The columns of every CSV download."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from koordweb.analysis.models import NodeResult
from koordweb.analysis.totals import Sums, Totals
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.reports.gpu_room import NodeCards
from koordweb.engine.reports.nodes import NodeDetail, NodeReport
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.engine.whatif.answers import Drain, Simulation
from koordweb.kube import keys
from koordweb.kube.units import unit_of
from koordweb.web.downloads import Columns, Sheet, Sheets, by_resource, fields, figures, of, sheet, with_unit
from koordweb.web.templatetags.figures import absence, class_names, cpu_count, title_of
from koordweb.web.waterfalls import TERMS, Step
from koordweb.wording import say
from koordweb.wording.markdown import blocker_text

_MAIN = {"CPU": keys.CPU, "memory": keys.MEMORY}


def entry(mapping: str, resource: str, **titled: str) -> Columns:
    """Figures of one resource, from a row's mapping of that name."""
    columns = figures(**{name: with_unit(title, resource) for name, title in titled.items()})
    return of(lambda row: getattr(row, mapping).get(resource), columns)


def _room() -> Columns:
    lines = (entry("resources", r, allocatable=f"Schedulable {t}", free=f"Free {t}") for t, r in _MAIN.items())
    return {title: value for line in lines for title, value in line.items()}


def _reclaimed(name: str, suffix: str = "") -> Columns:
    def computed(node: NodeReport) -> Any:
        found = node.reclaimed[name]
        return found.computed if found.state in ("computed", "unknown") else ""

    return {
        with_unit(title_of(name) + suffix, name): computed,
        f"{title_of(name)} state": lambda node: absence(node.reclaimed[name].state),
    }


_NODE = fields(name="Node", ready="Ready", unschedulable="Cordoned")
_RESOURCE: Columns = {"Resource": lambda row: title_of(row[0]), "Unit": lambda row: unit_of(row[0])}
"""For rows that begin with a resource's name."""


def nodes(rows: Iterable[NodeResult], worst: Mapping[str, str], has_gpus: bool) -> Sheet:
    def reserved(node: NodeReport) -> str | None:
        return node.cpus.reserved if node.cpus else None if "NodeResourceTopology" in node.unknown else ""

    def annotation(name: str, title: str, **more: str) -> Columns:
        return of(attrgetter(name), fields(**more, problem=f"{title} problem", reported=f"{title} seen by koordlet"))

    columns = _NODE | {
        "Worst finding": lambda node: worst.get(node.name, ""),
        "Reserved CPUs": reserved,
        "Reserved CPU count": lambda node: cpu_count(node.cpus.reserved) if node.cpus else reserved(node),
        **annotation("system_qos", "System QoS", cpus="System QoS CPUs", exclusive="System QoS exclusive"),
        **annotation("reservation", "Node reservation", apply_policy="Apply policy"),
    }
    reports = (row.report for row in rows)
    columns |= _room() | _reclaimed(keys.BATCH_CPU) | _reclaimed(keys.BATCH_MEMORY)
    return sheet(reports, columns | (GPUS if has_gpus else {}))


def batch(rows: Iterable[NodeResult]) -> Sheet:
    columns = dict(_NODE)
    for name in keys.RECLAIMED:
        published = fields(published=with_unit(f"{title_of(name)} published", name))
        columns |= of(lambda node, name=name: node.reclaimed[name], published)  # type: ignore[misc]
        columns |= _reclaimed(name, " recomputed")
        columns |= entry("resources", name, pods=f"{title_of(name)} requested", free=f"{title_of(name)} free")
    gap: Columns = {"Out of step": lambda row: "" if row.batch_cpu is None and not row.out_of_step else row.out_of_step}
    return sheet(rows, of(attrgetter("report"), columns) | gap)


def reservations(reports: Sequence[ReservationReport]) -> Sheet:
    return sheet(
        reports,
        {
            **fields(name="Reservation", phase="Phase", node="Node", policy="Policy", owners="Owners"),
            **by_resource("Reserved", reports, lambda r: r.reserved),
            **by_resource("Allocated", reports, lambda r: r.allocated if r.phase == "Available" else {}),
            **by_resource("Idle", reports, lambda r: r.idle if r.phase == "Available" else {}),
            "Pods": lambda r: "" if r.phase != "Available" else None if r.allocated is None else len(r.pods),
            **fields(expires_at="Expires"),
        },
    )


def usage(report: ReservationReport) -> Sheet:
    columns = _RESOURCE | {"Reserved" if report.phase == "Available" else "Asked for": lambda row: row[1]}
    if report.phase == "Available":
        columns["Allocated"] = lambda row: (report.allocated or {}).get(row[0])
        columns["Idle"] = lambda row: (report.idle or {}).get(row[0])
    return sheet(report.reserved.items(), columns)


PENDING = (
    fields("name", "namespace", "kind")
    | of(attrgetter("equivalence.explanation"), fields("verdict", "cause", headline="Why", summary="Summary"))
    | figures(created_at="Waiting since")
)
FINDINGS = of(
    attrgetter("report"),
    fields("severity", title="Finding", code="Code", kind="Kind", namespace="Namespace", name="Object")
    | fields("node", "evidence", advice="Fix", commands="Commands"),
)
GANGS = (
    fields(key="Gang")
    | of(attrgetter("report"), figures("state", "present", "needed"))
    | figures("waiting")
    | of(attrgetter("report.member"), fields(name="Member"))
    | of(attrgetter("report"), fields(headline="Why"))
)
PAST_WAITS = of(
    attrgetter("report"),
    fields(name="Pod", namespace="Namespace")
    | figures(created_at="Since", ended_at="Until", waited_seconds="Waited (seconds)")
    | fields(node="Bound to", verdict="Verdict", cause="Cause", headline="Why it waited", summary="Summary"),
)
FEEDS = fields(name="Kind") | {
    "State": lambda feed: feed.get_state_display(),
    "Objects": lambda feed: feed.objects_listed if feed.state in ("listing", "held") else "",
    **fields("detail"),
}
GROUPS = _room() | entry("resources", keys.BATCH_CPU, allocatable="Batch CPU")
GPUS = of(
    attrgetter("gpus"),
    fields(model="GPU model", cards="GPUs") | figures(free="Free GPUs", free_cards="Whole cards free"),
)
GPU_GROUPS = (
    fields("model", "pool", "nodes", cards="GPUs", unhealthy="Unhealthy")
    | figures(free="Free GPUs", free_cards="Whole cards free", unusable="Unusable GPUs")
    | of(lambda group: next(iter(group.jobs), None), figures(pods="Largest job's pods", gpus_each="GPUs each"))
)
USUAL_PODS = fields(gpus="GPUs", millicores="CPU (millicores)", memory_bytes="Memory (bytes)", pods="Pods")


def gpu_cards(nodes: Iterable[NodeCards]) -> Sheet:
    """A row for each holder of each card, or one for a card that has none."""
    rows = ((node, card, holder) for node in nodes for card in node.cards for holder in card.holders or [None])  # type: ignore[list-item]
    columns = of(lambda row: row[0], fields(name="Node", model="Model"))
    columns |= of(lambda row: row[1], figures("minor", "healthy", taken_percent="Taken (%)"))
    columns |= of(lambda row: row[2] and row[2].object, fields("kind", "namespace", name="Held by"))
    return sheet(rows, columns | of(lambda row: row[2], figures(percent="Holds (%)")))


def samples(sampled: Mapping[str, str]) -> Columns:
    return figures(at="Time", nodes="Nodes", pending="Pending") | {
        with_unit(f"{word} {name.replace('_', ' ').replace('cpu', 'CPU').replace('gpu', 'GPU')}", r): attrgetter(
            f"{name}_{figure}"
        )
        for name, r in sampled.items()
        for figure, word in (("allocatable", "Schedulable"), ("requested", "Requested"))
    }


def pending_groups(groups: Iterable[Any], by: str) -> Sheet:
    columns = fields(title=by.capitalize(), namespace="Namespace", verdict="Verdict", count="Pending")
    example = of(attrgetter("example"), fields(namespace="Example's namespace", name="Example"))
    return sheet(groups, columns | example | fields(headline="Why") | figures("oldest"))


def quotas(levels: Iterable[Any], before: Columns, after: Columns) -> Sheet:
    """A row for each resource of each quota, or one for a quota that has none."""
    line = figures("min", "guaranteed", "max", "demand", "runtime", "used", pool="Shared with siblings")
    rows = ((name, found, quota) for quota in levels for name, found in quota.resources.items() or [("", None)])
    quota = of(lambda row: row[2], fields(name="Quota", lends="Lends") | before)
    return sheet(rows, quota | _RESOURCE | of(lambda row: row[1], line) | after)


def quota_tree(rows: Iterable[Any]) -> Sheet:
    borrowed: Columns = {"Borrowed": lambda row: row[2].borrowed.get(row[0], "")}
    rest = of(lambda row: row[2], figures(pending_pods="Its own pending pods") | fields("problem"))
    return quotas((row.report for row in rows), fields("parent"), borrowed | rest)


def resources(sums: Sums | NodeReport) -> Sheet:
    by_class = sums.requested_by_class

    def asked(name: str) -> Callable[[Any], int | None]:
        return lambda row: None if by_class is None else by_class.get(name, {}).get(row[0], 0)

    def other(code: str) -> Callable[[Any], int | None]:
        return lambda line: None if line.free is None else line.others.get(code, 0)

    taken = figures("capacity", kubelet_reserved="Kubelet reserves", annotation_reserved="Node reservation")
    pods = {f"{name.removeprefix('koord-').capitalize()} pods": asked(name) for name in class_names(by_class)}
    above = of(lambda row: row[1], taken | figures(amplified="Amplification adds", allocatable="Schedulable"))
    others = {title: other(code) for code, (title, _) in TERMS.items()}
    below = of(lambda row: row[1], figures(reservations="Idle in Reservations") | others | figures("free"))
    return sheet(sums.resources.items(), _RESOURCE | above | pods | below)


def supply(totals: Totals) -> Sheet:
    lines, waiting = totals.resources, totals.pending_requests
    columns = _RESOURCE | {
        "Published": lambda row: lines[row[0]].capacity if row[0] in lines else "",
        "Recomputed": lambda row: row[1].amount if row[1].nodes or row[1].amount is None else "",
        "Requested on nodes": lambda row: lines[row[0]].pods if row[0] in lines else totals.pods and 0,
        "Requested by pending pods": lambda row: None if waiting is None else waiting.get(row[0], 0),
        "Nodes that offer it": lambda row: None if row[1].amount is None else row[1].nodes,
    }
    return sheet(totals.computed.items(), columns)


def waterfall(steps: list[Step], resource: str, absent: bool = False) -> Sheet:
    """What a term opens to follows it, in a column of its own, so that nothing is summed twice."""
    yield ["Term", with_unit("Amount", resource), "Kind", "Namespace", "Name", with_unit("Its part", resource), "Note"]
    for step in steps:
        is_absent = step.amount is None and (step.code == "published" or absent)
        yield [step.title, "" if is_absent else step.amount, "", "", "", "", ""]
        yield from ([step.title, "", *member] for member in step.members)


def of_node(node: NodeDetail) -> Sheets:
    held = [(device, holder) for device in node.devices for holder in device.holders or [None]]  # type: ignore[list-item]
    pods = fields(name="Pod", namespace="Namespace", phase="Phase") | by_resource(
        "Requests", node.pods, lambda pod: pod.requests
    )
    pods |= by_resource("Uses", node.pods, lambda pod: pod.usage)
    pods |= fields("reservation", "priority_class", qos_class="QoS class", pinned_cpus="Pinned CPUs")
    devices = {
        **of(lambda row: row[0], fields(type="Device", minor="Minor", healthy="Healthy")),
        **by_resource("Offers", held, lambda row: row[0].capacity, always=()),
        **of(lambda row: row[1] and row[1].object, fields("kind", "namespace", name="Held by")),
        **by_resource(
            "Holds",
            held,
            lambda row: row[1].amounts if row[1] else None if "Pod" in node.unknown else {},
            always=[keys.GPU_CORE],
        ),
    }
    setting = of(lambda row: row[1], fields("value", "origin"))
    found: Sheets = {
        "resources": lambda: resources(node),
        "reserved-cpus": lambda: _reserved_cpus(node),
        "reservations": lambda: reservations(node.reservations),
        "devices": lambda: sheet(held, devices),
        "settings": lambda: sheet(node.settings.items(), {"Setting": lambda row: row[0], **setting}),
    }
    if "Pod" not in node.unknown:
        found["pods"] = lambda: sheet(node.pods, pods | fields(derivation="How they were derived"))
    return found


def _reserved_cpus(node: NodeDetail) -> Sheet:
    sources = {
        "Reserved by kubelet": "cpu_detail.reserved_by.kubelet",
        "Pinned by kubelet": "cpu_detail.reserved_by.kubelet_pods",
        "Node reservation": "cpu_detail.reserved_by.reservation",
        "System QoS, exclusive": "cpu_detail.reserved_by.system_qos",
        "Reserved in all": "cpus.reserved",
        "Pinned to pods and Reservations": "cpu_detail.pinned",
        "Free to pin": "cpus.free",
        "All": "cpu_detail.all",
    }
    yield ["Source", "CPUs", "Count"]
    for title, path in sources.items():
        cpus = attrgetter(path)(node) if node.cpus else None
        yield [title, cpus, None if cpus is None else cpu_count(cpus)]


BATCH_CHANGES = (
    fields(at="When", text="What moved", pod="Pod")
    | of(lambda change: [change.resource], _RESOURCE)
    | fields(before="From", after="To")
)
OWNERS = fields("pod", "namespace", "outcome", headline="Why")
CHECKS = figures("passed") | fields("test", "pod", "reservation")


def of_explanation(found: Explanation, prefix: str = "") -> Sheets:
    funnel = fields("plugin", "stage", "refused", "left", "reasons")
    return {
        f"{prefix}funnel": lambda: sheet(found.funnel, funnel),
        f"{prefix}quota": lambda: quotas(found.quota.levels if found.quota else (), {}, {}),
        f"{prefix}nodes": lambda: _verdicts(found),
    }


def _verdicts(found: Explanation) -> Sheet:
    def short(node: Any) -> dict[str, int]:
        """Of the node itself. What a Reservation or a load threshold lacks is among the blockers."""
        return {a.resource: a.short for blocker in node.blockers for a in blocker.amounts if not a.within}

    return sheet(
        found.nodes,
        {
            "Node": lambda node: node.name,
            "Verdict": lambda node: {True: "fits", False: "blocked", None: None}[node.fits],
            "Blockers": lambda node: [
                "; ".join([blocker_text(b), *map(say, b.facts)]) for b in (*found.rejections, *node.blockers)
            ],
            **by_resource("Short", found.nodes, short),
            **fields(unchecked="Not checked"),
        },
    )


def of_simulation(answer: Simulation) -> Sheets:
    def shift(title: str, resource: str, part: Callable[[Any], Any]) -> Columns:
        return of(part, fields(before=with_unit(f"{title} now", resource), after=with_unit(f"{title} then", resource)))

    changes = fields(name="Node", drained="Drained") | shift("Pinnable CPUs", "", attrgetter("pinnable"))
    for title, name in (
        *((f"Schedulable {t}", r) for t, r in _MAIN.items()),
        *((title_of(r), r) for r in keys.RECLAIMED),
    ):
        changes |= shift(title, name, lambda node, name=name: (node.schedulable | node.computed).get(name))  # type: ignore[misc]
    verdicts = fields("name", "namespace", "kind", before="Now", after="Then", headline="Why", node="Starts on")
    workloads = (
        fields("name", "namespace", "kind")
        | of(attrgetter("explanation"), fields("verdict", headline="Why"))
        | of(attrgetter("replicas"), figures("wanted", "fit", exact="Fit is exact"))
        | fields("warnings")
        | of(attrgetter("rollout"), fields(detail="Rollout"))
    )
    pod, drain = fields(name="Pod", namespace="Namespace"), answer.drain or Drain(0, 0, [])
    losers = fields("name", "namespace", "kind", "resource", before="Now", after="Then", held="Its pods hold")
    rewrites = fields(field="Admission rewrites", before="From", after="To", by="By")
    found: Sheets = {
        "stranded": lambda: sheet(drain.stranded, pod | fields(node="From", verdict="Verdict", reason="Why")),
        "moves": lambda: sheet(drain.moves, pod | fields(node="From", to="To")),
        "held": lambda: sheet(drain.held, pod | fields(node="On", reason="Why")),
        "recreated": lambda: sheet(answer.recreated or (), pod | fields(node="On", pods="Pods like it", reason="Why")),
        "losers": lambda: sheet(answer.losers, losers),
        "node-changes": lambda: sheet(answer.nodes, changes),
        "workloads": lambda: sheet(answer.workloads, workloads),
    }
    if (pending := answer.pending) is not None:
        found["verdicts"] = lambda: sheet(pending, verdicts)
    for number, trial in enumerate(answer.workloads, 1):
        found |= of_explanation(trial.explanation, f"workload-{number}-")
        found[f"workload-{number}-rewrites"] = lambda trial=trial: sheet(trial.rewrites, rewrites)  # type: ignore[misc]
    return found
