"""A proposal and a manifest, alone or together. The manifest is tried on the cluster as the proposal leaves it."""

from collections import Counter

from koordweb.engine.admission.manifests import Manifest
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.findings import node_findings
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import NODES_AT_A_TIME, ClusterState
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp, never
from koordweb.engine.whatif import proposals
from koordweb.engine.whatif.answers import NodeChange, Shift, Simulation, VerdictChange
from koordweb.engine.whatif.drain import drain
from koordweb.engine.whatif.nodes import annotate, node_change, republish
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.trials import admit, run_trials
from koordweb.kube import keys
from koordweb.kube.messages import Message, Reference


def simulate(
    cluster: ClusterState,
    proposal: Proposal,
    manifest: Manifest | None,
    out_of_time: OutOfTime = never,
    in_full: int = 0,
) -> Simulation:
    """Raises `BadQuestion`. Whatever would rest on unfinished work is left out, and `stopped_early` says so."""
    proposals.check(proposal, cluster)
    result, after = Simulation(), cluster.fork()
    if proposal:
        result.pending = None
        try:
            _propose(proposal, cluster, after, result, out_of_time)
        except TimeIsUp as late:
            result.stopped_early = Message("whatif.late-nodes", done=late.done, total=late.total)
        if result.stopped_early is None:
            result.pending = _verdict_changes(cluster, after, out_of_time)
            if result.pending is None:
                result.stopped_early = Message("whatif.late-pending")
    if manifest and result.stopped_early is None:
        admitted = admit(manifest, after)
        for trial in run_trials(admitted, after, out_of_time, in_full):
            result.workloads.append(trial)
            if out_of_time():
                break
        result.notes += [Message("manifest.skipped", document=label) for label in manifest.skipped]
        if len(result.workloads) < len(admitted):
            result.stopped_early = Message("whatif.late-workloads", done=len(result.workloads), total=len(admitted))
        elif out_of_time() and not result.workloads[-1].replicas.exact:
            result.stopped_early = Message("whatif.late-replicas")
    return result


def _propose(
    proposal: Proposal, before: ClusterState, after: ClusterState, result: Simulation, out_of_time: OutOfTime
) -> None:
    if proposal.koordinator:
        after.judge_as(proposal.koordinator, out_of_time)
    if proposal.colocation:
        after.apply(proposals.manager_config(proposal.colocation, after), out_of_time=out_of_time)
    annotated, drained = sorted(proposal.annotations), set(proposal.drain)
    for done in range(0, len(annotated), NODES_AT_A_TIME):
        if done and out_of_time():
            raise TimeIsUp(done, len(annotated))
        chunk = annotated[done : done + NODES_AT_A_TIME]
        annotate(after, {name: proposal.annotations[name] for name in chunk})
        result.notes += _new_findings(before, after, chunk)
    everywhere = proposal.colocation or proposal.koordinator
    names = sorted(
        name for name in (before.positions if everywhere else {*annotated, *drained}) if name in after.positions
    )
    for name, computed in republish(before, after, names).items():
        result.nodes += filter(None, [node_change(before.ledger(name), after.ledger(name), computed, name in drained)])
    result.gained = _gained(result.nodes)
    result.notes += [Message("whatif.same-configuration")] if proposal.koordinator else []
    if drained:
        result.drain = drain(sorted(drained), after, out_of_time)
        result.notes.append(Message("whatif.drain-limits"))
        if (tried := result.drain.placed + len(result.drain.stranded)) < result.drain.evicted:
            result.stopped_early = Message("whatif.late-evictions", done=tried, total=result.drain.evicted)


def _new_findings(before: ClusterState, after: ClusterState, names: list[str]) -> list[Message]:
    old, new = (
        [
            Message("whatif.on-node", node=Reference("Node", source.node.name), evidence=found.evidence)
            for source in side.nodes(names)
            for found in node_findings(NodeAccount(source, side.now))
        ]
        for side in (before, after)
    )
    known = set(old)
    return [note for note in new if note not in known]


def _gained(changes: list[NodeChange]) -> dict[str, int]:
    gained = Counter[str](dict.fromkeys((keys.CPU, keys.MEMORY, "pinnable", *keys.RECLAIMED), 0))
    for change in changes:
        shifts: dict[str, Shift] = {**change.schedulable, "pinnable": change.pinnable, **change.computed}
        for name, shift in shifts.items():
            gained[name] += (shift.after or 0) - (shift.before or 0)
    return dict(gained)


def _verdict_changes(before: ClusterState, after: ClusterState, out_of_time: OutOfTime) -> list[VerdictChange] | None:
    """A drained gang that starts again may take a waiting member along, which then has no verdict to compare."""
    subjects, changes = [s for s in waiting(before) if after.objects.get(type(s), s.name, s.namespace)], []
    for old, new in zip(explain_all(subjects, before, rows=0), explain_all(subjects, after, rows=0), strict=True):
        if out_of_time():
            return None
        if old.verdict != new.verdict:
            changes.append(VerdictChange(new.kind, new.namespace, new.name, old.verdict, new.verdict, new.headline))
    return changes
