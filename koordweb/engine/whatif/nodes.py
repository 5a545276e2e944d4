"""One node under a proposal, once koordlet and koord-manager have caught up with it."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from koordweb.engine.findings import node_findings
from koordweb.engine.installation import Installation
from koordweb.engine.koordlet import reported_annotations
from koordweb.engine.ledger.colocation import Absence, Outcomes, decide
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.working import Working
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.whatif import NodeChange, Shift
from koordweb.kube import cpulist, keys
from koordweb.kube.meta import KubeObject

V = TypeVar("V")


class Outcome:
    def __init__(self, before: NodeAccount, after: NodeAccount) -> None:
        self._before, self._after = before, after
        self.computed, moved = _compared(before.colocation.outcomes, after.colocation.outcomes)
        self.source = _published(after.source, moved) if moved else after.source

    def problems(self) -> list[str]:
        """The findings that the edits bring."""
        if self._after.source is self._before.source:
            return []
        known, name = {found.evidence for found in node_findings(self._before)}, self.source.node.name
        return [f"{name}: {found.evidence}" for found in node_findings(self._after) if found.evidence not in known]


def after_proposal(
    source: NodeObjects, edits: dict[str, str | None], current: Installation, proposed: Installation, now: datetime
) -> Outcome:
    edited = _annotated(source, edits) if edits else source
    return Outcome(NodeAccount(source, current, now), NodeAccount(edited, proposed, now))


def under_settings(
    ledger: Ledger, current: Installation, proposed: Installation, now: datetime
) -> tuple[Ledger, dict[str, Shift]]:
    """The same as `after_proposal` gives where only colocation settings change, without the node's objects."""
    inputs = ledger.manager_inputs
    assert inputs is not None, "only a ledger that has them is passed"
    computed, moved = _compared(*(decide(inputs, ledger.labels, side, now).outcomes for side in (current, proposed)))
    if not moved:
        return ledger, computed
    published, allocatable = _with(ledger.published, moved), _with(ledger.allocatable, moved)
    return replace(ledger, published=published, allocatable=allocatable), computed


def _compared(before: Outcomes, after: Outcomes) -> tuple[dict[str, Shift], dict[str, int | None]]:
    """Each figure, and those that are published anew. What the proposal does not move keeps whatever lag it has."""
    computed, moved = {}, {}
    for name, outcome in after.items():
        computed[name] = shift = Shift(_figure(before[name]), _figure(outcome))
        is_left = isinstance(outcome, Absence) and outcome.state in ("unknown", "plugin-off")
        if shift.before != shift.after and not is_left:
            moved[name] = shift.after
    return computed, moved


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


def _figure(outcome: Working | Absence) -> int | None:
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
    capacity, allocatable = _with(status.capacity, figures), _with(status.allocatable, figures)
    node = replace(source.node, status=replace(status, capacity=capacity, allocatable=allocatable))
    return NodeObjects(node, source.objects.replaced([node]), source.gaps)


def _with(resources: Mapping[str, V], figures: dict[str, int | None]) -> dict[str, V | int]:
    return {name: value for name, value in {**resources, **figures}.items() if value is not None}
