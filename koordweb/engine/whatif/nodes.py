"""One node under a proposal, once koordlet and koord-manager have caught up with it."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from koordweb.engine.findings import node_findings
from koordweb.engine.installation import Installation
from koordweb.engine.koordlet import reported_annotations
from koordweb.engine.ledger.colocation import Absence, Colocation, colocation
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.working import Working
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.whatif import NodeChange, Shift
from koordweb.kube import cpulist, keys
from koordweb.kube.meta import KubeObject


@dataclass(frozen=True)
class Outcome:
    source: NodeObjects
    computed: dict[str, Shift]
    problems: list[str]


def after_proposal(
    source: NodeObjects, edits: dict[str, str | None], current: Installation, proposed: Installation, now: datetime
) -> Outcome:
    before, problems = colocation(source, current, now), []
    if edits:
        known = {found.evidence for found in node_findings(NodeAccount(source, current, now))}
        source = _annotated(source, edits)
        findings = node_findings(NodeAccount(source, proposed, now))
        problems = [f"{source.node.name}: {found.evidence}" for found in findings if found.evidence not in known]
    same_use = not edits and proposed.manager.release == current.manager.release
    after = colocation(source, proposed, now, before.use if same_use else None)
    computed = {name: Shift(_figure(before, name), _figure(after, name)) for name in keys.RECLAIMED}
    # Only what the proposal moves is published anew. The rest keeps whatever lag it has.
    moved = {
        name: shift.after
        for name, shift in computed.items()
        if shift.before != shift.after
        and not (isinstance(outcome := after.outcomes[name], Absence) and outcome.state in ("unknown", "plugin-off"))
    }
    return Outcome(_published(source, moved) if moved else source, computed, problems)


def node_change(before: Ledger, after: Ledger, computed: dict[str, Shift], drained: bool) -> NodeChange | None:
    """A drained node offers nothing."""
    change = NodeChange(
        name=before.name,
        drained=drained,
        schedulable={
            r: Shift(before.allocatable.get(r, 0), after.allocatable.get(r, 0)) for r in (keys.CPU, keys.MEMORY)
        },
        pinnable=Shift(_pinnable(before), _pinnable(after)),
        computed=computed,
    )
    shifts = (*change.schedulable.values(), change.pinnable, *computed.values())
    for shift in shifts if drained else ():
        shift.after = None if shift.before is None else 0
    return change if drained or any(shift.before != shift.after for shift in shifts) else None


def _pinnable(ledger: Ledger) -> int | None:
    return len(cpulist.parse_or_empty(ledger.cpus.free)) if ledger.cpus else None


def _figure(found: Colocation, name: str) -> int | None:
    outcome = found.outcomes[name]
    return outcome.result if isinstance(outcome, Working) else None


def _annotated(source: NodeObjects, edits: dict[str, str | None]) -> NodeObjects:
    annotations = {key: text for key, text in (source.node.metadata.annotations | edits).items() if text is not None}
    node = replace(source.node, metadata=replace(source.node.metadata, annotations=annotations))
    changed: list[KubeObject] = [node]
    if topology := source.topology:
        reported = reported_annotations(annotations, topology.metadata.annotations)
        changed.append(replace(topology, metadata=replace(topology.metadata, annotations=reported)))
    return NodeObjects(node, source.objects.replaced(changed), source.gaps)


def _published(source: NodeObjects, figures: dict[str, int | None]) -> NodeObjects:
    status = source.node.status
    capacity, allocatable = (
        {name: value for name, value in {**side, **figures}.items() if value is not None}
        for side in (status.capacity, status.allocatable)
    )
    node = replace(source.node, status=replace(status, capacity=capacity, allocatable=allocatable))
    return NodeObjects(node, source.objects.replaced([node]), source.gaps)
