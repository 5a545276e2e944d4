"""Planning a bulk edit or its undo: what each node would get, and what that would do."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field

from koordweb.accounts.access import Access
from koordweb.analysis.results import Missing, Results
from koordweb.edits import recipes
from koordweb.edits.apply import why_read_only
from koordweb.edits.bodies import Wanted, resolve
from koordweb.edits.errors import Refused, WrongState
from koordweb.edits.hazards import affected_pods, hazards_of, other_managers
from koordweb.edits.impact import Impact, mirrored_nodes
from koordweb.edits.models import BulkEdit, Change
from koordweb.edits.outside import in_flight
from koordweb.edits.preview import NOTHING_TO_CHECK, live_texts, pending_changes, server_check
from koordweb.edits.reports import BulkPreview, Hazard, PlannedNode, ServerCheck, TopologyGroup
from koordweb.edits.selection import select_nodes
from koordweb.edits.texts import Texts, changed, differences, digest, texts_of
from koordweb.edits.values import Limits
from koordweb.engine.ledger.cpus import Machine
from koordweb.engine.ledger.node import NodeObjects
from koordweb.inventory.clusters import source_of
from koordweb.kube import cpulist
from koordweb.language import gettext, ngettext
from koordweb.sources.base import Source, SourceError

WAVE_SIZE, LARGEST_WAVE = 10, 500
PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 3600
"""The default is long enough for koordlet, which reports every 3 seconds."""


@dataclass(frozen=True)
class Step:
    before: Texts
    patch: Texts
    """Empty for a node that is as asked. One that no longer has `before` is tried, for the log to record a conflict."""
    machine: Machine | None
    report: PlannedNode
    undoes: Change | None = None
    problems: Mapping[str, str] = field(default_factory=dict)
    """By field: why the node refuses it."""


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    bulk: BulkEdit
    """Not saved until it is started."""
    lagging: list[NodeObjects] = field(default_factory=list)
    """Nodes as the steps take them to be, where the mirror says otherwise."""

    @property
    def hazards(self) -> list[Hazard]:
        return [hazard for step in self.steps for hazard in step.report.warnings]

    @property
    def refused_by_all(self) -> dict[str, str]:
        """By field, the problems that lie in what was typed, since no node takes it."""
        found = {}
        for name, problem in self.steps[0].problems.items() if self.steps else ():
            said = {step.problems.get(name) for step in self.steps}
            if None not in said:
                found[name] = (
                    problem
                    if len(said) == 1
                    else gettext("None of these nodes can take this. {problem}").format(problem=problem)
                )
        return found

    @property
    def version(self) -> str:
        said = [(s.report.node, s.report.changed_since, [w.code for w in s.report.warnings]) for s in self.steps]
        return digest(said, [(step.before, step.patch) for step in self.steps])


def plan_edit(
    results: Results,
    wanted: Wanted,
    names: Collection[str] = (),
    selector: str = "",
    wave_size: int = WAVE_SIZE,
    pause_seconds: int = PAUSE_SECONDS,
) -> Plan:
    """Starts from the mirror. A node that turns out to differ when its turn comes is a conflict."""
    if not wanted:
        raise Refused({"annotations": gettext("Say what to set or remove: the reservation, System QoS or both.")})
    steps = []
    for node in mirrored_nodes(results, select_nodes(results, names, selector)):
        current, limits = texts_of(node.node.metadata.annotations, wanted), Limits.of(node)
        problems: Mapping[str, str] = {}
        try:
            patch = changed(current, resolve(wanted, current, limits, merge=True))
            report = _planned(Impact.of(results, node, current, patch), current, patch)
        except Refused as refusal:
            patch, report, problems = {}, PlannedNode(limits.node, refusal=str(refusal)), refusal.problems
        steps.append(Step(current, patch, limits.machine, report, problems=problems))
    return Plan(steps, BulkEdit(selector=" ".join(selector.split()), wave_size=wave_size, pause_seconds=pause_seconds))


def plan_undo(results: Results, bulk: BulkEdit) -> Plan:
    """Covers the nodes that it changed, that still exist and that have not been undone since."""
    changes = Change.objects.filter(target__bulk=bulk)
    if bulk.state == BulkEdit.State.RUNNING:
        raise WrongState(gettext("{bulk} is still running. Cancel it first.").format(bulk=bulk))
    if unsettled := changes.filter(outcome=Change.Outcome.PENDING).first():
        raise WrongState(
            gettext("It is not yet known whether {node} was changed. Try again once that has settled.").format(
                node=unsettled.node
            )
        )
    if running := bulk.undone_by.filter(state=BulkEdit.State.RUNNING).first():
        raise WrongState(gettext("{running} is already undoing it.").format(running=running))
    standing = changes.filter(outcome=Change.Outcome.APPLIED).exclude(undone_by__outcome=Change.Outcome.APPLIED)
    by_node, steps, lagging = {change.node: change for change in standing}, [], []
    for node, current in _as_they_are(results, sorted(by_node)):
        change = by_node[node.node.name]
        patch = change.before if changed(current, change.before) else {}
        if patch and (since := changed(change.after, texts_of(current, patch))):
            report = PlannedNode(change.node, changed_since=since)
        else:
            try:
                impact = Impact.of(results, node, current, patch)
                report = _planned(impact, current, patch)
                lagging += [impact.before.source] if impact.before.source is not node else []
            except Refused as refusal:
                report = PlannedNode(change.node, refusal=str(refusal))
        steps.append(Step(change.after, patch, Limits.of(node).machine, report, change))
    if not steps:
        raise WrongState(gettext("{bulk} has left nothing to undo.").format(bulk=bulk))
    undo = BulkEdit(
        undoes=bulk, reason=f"Undo of bulk edit {bulk.pk}", wave_size=bulk.wave_size, pause_seconds=bulk.pause_seconds
    )
    return Plan(steps, undo, lagging)


def _as_they_are(results: Results, names: list[str]) -> Iterator[tuple[NodeObjects, Texts]]:
    """The cluster is asked only about nodes on which the mirror is known to lag."""
    lagging = set(in_flight(results.cluster.name).values_list("node", flat=True))
    with closing(source_of(results.cluster)) as source:
        for node in mirrored_nodes(results, names):
            name, mirrored = node.node.name, texts_of(node.node.metadata.annotations)
            with suppress(Missing):
                yield node, live_texts(results, source, name) if name in lagging else mirrored


def preview_plan(results: Results, plan: Plan, access: Access) -> BulkPreview:
    patches = {step.report.node: step.patch for step in plan.steps if step.report.diff}
    with closing(source_of(results.cluster)) as source:
        checked = list(_groups(plan, source, why_read_only(results.cluster, access)))
    return BulkPreview(
        version=plan.version,
        selected=len(plan.steps),
        changing=len(patches),
        refused=sum(step.report.refusal is not None for step in plan.steps),
        changed_since=sum(step.report.changed_since is not None for step in plan.steps),
        groups=[group for group, _ in checked],
        pending=pending_changes(results, patches, plan.lagging),
        warnings=plan.hazards + [hazard for _, owners in checked for hazard in owners],
        commands=recipes.commands(results.cluster, patches),
        manifest=recipes.manifest(patches),
    )


def _planned(impact: Impact, before: Texts, patch: Texts) -> PlannedNode:
    name = impact.after.ledger.name
    return PlannedNode(name, differences(before, patch), impact.figures, affected_pods(impact), hazards_of(impact))


def _groups(plan: Plan, source: Source, read_only: str) -> Iterator[tuple[TopologyGroup, list[Hazard]]]:
    """The API server is asked about one node of each group, and no further once it fails to answer."""
    alike: dict[object, list[Step]] = defaultdict(list)
    for step in plan.steps:
        alike[step.machine and step.machine.cores].append(step)
    silence = None
    for steps in alike.values():
        check, owners = NOTHING_TO_CHECK, []
        if (sample := next((step for step in steps if step.report.diff), None)) and not silence:
            name = sample.report.node
            try:
                owners = list(other_managers(name, source.read_node(name).managers, sample.patch))
                check = server_check(source, name, sample.patch, read_only)
            except SourceError as error:
                silence = ServerCheck("unreachable", str(error))
        yield TopologyGroup(_describe(steps[0].machine), [step.report for step in steps], silence or check), owners


def _describe(machine: Machine | None) -> str:
    if machine is None:
        return gettext("No topology reported")
    sockets = len({core.socket for core in machine.cores})
    sizes = (
        ngettext("{count} CPU", "{count} CPUs", count := len(machine.cpus)).format(count=count),
        ngettext("{count} core", "{count} cores", count := len(machine.cores)).format(count=count),
        ngettext("{count} socket", "{count} sockets", sockets).format(count=sockets),
        ngettext("{count} NUMA zone", "{count} NUMA zones", count := len(machine.zones)).format(count=count),
    )
    return gettext("{sizes}; the first core has CPU {cpus}").format(
        sizes=gettext(", ").join(sizes), cpus=cpulist.render(machine.cores[0].cpus)
    )
