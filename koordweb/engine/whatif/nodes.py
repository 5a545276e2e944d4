"""One node under a proposal, once koordlet and koord-manager have caught up with it."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from msgspec.structs import astuple, replace

from koordweb.engine.findings import node_findings
from koordweb.engine.installation import Installation
from koordweb.engine.koordlet import reported_annotations
from koordweb.engine.ledger.colocation import Absence, Outcomes, decide, figures_of
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.whatif import NodeChange, Shift
from koordweb.kube import cpulist, keys

V = TypeVar("V")


class Outcome:
    def __init__(self, before: NodeAccount, after: NodeAccount) -> None:
        self._before, self._after = before, after
        self.computed, moved = _compared(figures_of(before.colocation.outcomes), after.colocation.outcomes)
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
    before = NodeAccount(source, current, now)
    return Outcome(before, NodeAccount(_annotated(source, edits) if edits else source, proposed, now))


def under_settings(
    ledger: Ledger, current: Installation, proposed: Installation, now: datetime
) -> tuple[Ledger, dict[str, Shift]]:
    """The same as `after_proposal` gives where only colocation settings change, without the node's objects."""
    assert ledger.manager is not None, "only a ledger that has it is passed"
    inputs, before, stale_at = astuple(ledger.manager)
    if stale_at and stale_at < now:
        before = figures_of(decide(inputs, ledger.labels, current, now).outcomes)
    computed, moved = _compared(before, decide(inputs, ledger.labels, proposed, now).outcomes)
    if not moved:
        return ledger, computed
    published, allocatable = _with(ledger.published, moved), _with(ledger.allocatable, moved)
    return replace(ledger, published=published, allocatable=allocatable), computed


def _compared(before: dict[str, int | None], after: Outcomes) -> tuple[dict[str, Shift], dict[str, int | None]]:
    """Each figure, and those that are published anew. What the proposal does not move keeps whatever lag it has."""
    computed, moved = {}, {}
    for name, figure in figures_of(after).items():
        computed[name] = Shift(before[name], figure)
        is_left = isinstance(outcome := after[name], Absence) and outcome.state in ("unknown", "plugin-off")
        if before[name] != figure and not is_left:
            moved[name] = figure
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


def _annotated(source: NodeObjects, edits: dict[str, str | None]) -> NodeObjects:
    annotations = {key: text for key, text in (source.node.metadata.annotations | edits).items() if text is not None}
    node = replace(source.node, metadata=replace(source.node.metadata, annotations=annotations))
    if (topology := source.topology) is None:
        return source.edited(node)
    reported = reported_annotations(annotations, topology.metadata.annotations)
    return source.edited(node, replace(topology, metadata=replace(topology.metadata, annotations=reported)))


def _published(source: NodeObjects, figures: dict[str, int | None]) -> NodeObjects:
    status = source.node.status
    capacity, allocatable = _with(status.capacity, figures), _with(status.allocatable, figures)
    node = replace(source.node, status=replace(status, capacity=capacity, allocatable=allocatable))
    return source.edited(node)


def _with(resources: Mapping[str, V], figures: dict[str, int | None]) -> dict[str, V | int]:
    return {name: value for name, value in {**resources, **figures}.items() if value is not None}
