"""A proposal and a manifest, alone or together, on one fork of the cluster.

First come the changes to the cluster, with the manifest's definitions; then the pods that those evict; then the pods
that were pending; and last the manifest's workloads.
"""

from collections import Counter
from collections.abc import Iterator

from koordweb.engine.admission.manifests import Manifest
from koordweb.engine.explain.blocking import blocked_among
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.findings import node_findings
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import NODES_AT_A_TIME, ClusterState
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp, never
from koordweb.engine.whatif import definitions, proposals
from koordweb.engine.whatif.answers import NodeChange, Shift, Simulation, Starting, VerdictChange
from koordweb.engine.whatif.colocation import changed_config
from koordweb.engine.whatif.definitions import Deletion
from koordweb.engine.whatif.drain import cordon, drain
from koordweb.engine.whatif.losers import losers
from koordweb.engine.whatif.nodes import Annotations, annotate, node_changes, republish
from koordweb.engine.whatif.placing import Places, in_queue_order, name_of, place_all
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.trials import Patience, admit, run_trials
from koordweb.engine.whatif.upgrade import refused_if_recreated
from koordweb.kube import keys
from koordweb.kube.messages import Message, Reference
from koordweb.kube.nodes import Node


def simulate(
    cluster: ClusterState,
    proposal: Proposal,
    manifest: Manifest | None,
    out_of_time: OutOfTime = never,
    in_full: int = 0,
    *,
    each: bool = False,
    patience: Patience = lambda: never,
) -> Simulation:
    """Raises `BadQuestion`. Whatever would rest on unfinished work is left out, and `stopped_early` says so.

    With `each`, every workload is judged alone and as new.
    """
    proposals.check(proposal, cluster)
    result, after, manifest = Simulation(), cluster.fork(), (manifest or Manifest()).as_applied(each=each)
    result.notes += [Message("manifest.skipped", document=label) for label in manifest.skipped] + manifest.warnings
    manifest, result.refused = definitions.in_known_namespaces(manifest, cluster)
    written = frozenset(workload.name for workload in manifest.workloads if workload.kind == "Reservation")
    manifest = definitions.with_placed_reservations(manifest, cluster, result.notes) if not each else manifest
    if proposal or manifest.definitions:
        result.pending = None
        try:
            _change(proposal, manifest, cluster, after, result, out_of_time)
        except TimeIsUp as late:
            result.stopped_early = Message("whatif.late-nodes", done=late.done, total=late.total)
        if result.stopped_early:
            return result
        result.pending = _verdict_changes(cluster, after, out_of_time)
    pending, places, competes = _still_waiting(cluster, after), Places(), manifest.workloads and not each
    if result.pending or competes:
        places = place_all(pending, after.fork() if each else after, out_of_time)
    if result.pending is None or (pending and out_of_time()):
        result.pending, result.stopped_early = None, Message("whatif.late-pending")
        return result
    if places and competes:
        result.notes.append(Message("whatif.pending-first", count=len(places)))

    admitted = admit(manifest, after, each=each)
    opens_places = not each and any(found.may_open_places for found in admitted)
    is_watched = opens_places or bool(result.nodes)
    trials = dict(
        run_trials(admitted, after, out_of_time, patience, in_full, each=each, kept=written, is_watched=is_watched)
    )
    result.workloads = [trials[at] for at in sorted(trials)]
    if len(trials) < len(admitted):
        result.stopped_early = Message("whatif.late-workloads", done=len(trials), total=len(admitted))
    elif out_of_time() and not all(trial.replicas.exact for trial in result.workloads):
        result.stopped_early = Message("whatif.late-replicas")
    elif opens_places:
        later = place_all(left := _still_waiting(cluster, after), after, out_of_time)
        result.pending = [change for change in result.pending if (change.namespace, change.name) not in later]
        result.pending += _opened([subject for subject in left if name_of(subject) in later], cluster)
        places |= later
    for change in result.pending:
        change.node = places.get((change.namespace, change.name))
    if fitting := [change for change in result.pending if change.after == "fits"]:
        result.starting = Starting(len(fitting), sum(change.node is not None for change in fitting))
    result.losers = list(losers(cluster, after, result.nodes))
    return result


def _change(
    proposal: Proposal,
    manifest: Manifest,
    before: ClusterState,
    after: ClusterState,
    result: Simulation,
    out_of_time: OutOfTime,
) -> None:
    if proposal.koordinator:
        after.judge_as(proposal.koordinator, out_of_time)
        result.notes.append(Message("whatif.same-configuration"))
        result.recreated = refused_if_recreated(before, after, out_of_time)
    deletion = definitions.delete(proposal.delete, after)
    defined, refused = definitions.define(manifest.definitions, after, out_of_time)
    result.refused += deletion.refused + refused
    if proposal.colocation:
        pool = proposals.selector_in("pool", proposal.pool, after)
        config, result.config_patch = changed_config(proposal.colocation, pool, after)
        after.apply(config, out_of_time=out_of_time)
    edits: dict[str, Annotations] = {found.name: {} for found in defined if isinstance(found, Node)}
    edits |= proposal.annotations
    annotated = sorted(edits)
    for done in range(0, len(annotated), NODES_AT_A_TIME):
        if done and out_of_time():
            raise TimeIsUp(done, len(annotated))
        chunk = annotated[done : done + NODES_AT_A_TIME]
        annotate(after, {name: edits[name] for name in chunk})
        result.notes += _new_findings(before, after, chunk)
    copies = definitions.add_copies(proposal.add_nodes, after)

    selector = proposals.selector_in("drain_selector", proposal.drain_selector, before)
    drained = {*proposal.drain, *(node.name for _, node in before.each(before.matching(selector) if selector else 0))}
    names = {*annotated, *drained, *deletion.touched, *copies, *(found.node for found in defined)}
    if after.installation.for_manager != before.installation.for_manager:
        names.update(before.positions)
    computed = republish(before, after, sorted(names & after.positions.keys()), out_of_time)
    result.nodes = list(node_changes(before, after, computed, drained | deletion.nodes))
    result.gained = _gained(result.nodes)
    if drained or deletion.nodes or deletion.pods:
        _empty(drained, deletion, after, result, out_of_time)


def _empty(
    drained: set[str], deletion: Deletion, cluster: ClusterState, result: Simulation, out_of_time: OutOfTime
) -> None:
    """A node that is both drained and deleted is drained first."""
    evicted, deleted = cordon(drained, cluster), cordon(deletion.nodes - drained, cluster)
    outcome = result.drain = drain(evicted, [*deleted, *deletion.pods], cluster, out_of_time, deletion.nodes)
    result.notes.append(Message("whatif.drain-limits"))
    if drained and (unread := cluster.installation.unread.get("PodDisruptionBudget")):
        result.notes.append(Message("whatif.budgets-unread", reason=unread))
    if (tried := outcome.placed + len(outcome.stranded)) < outcome.evicted:
        result.stopped_early = Message("whatif.late-evictions", done=tried, total=outcome.evicted)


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


def _still_waiting(before: ClusterState, after: ClusterState) -> list[Subject]:
    """Some may have been deleted or replaced, or taken along by a drained gang that started again."""
    return in_queue_order((s for s in waiting(before) if after.objects.get(type(s), s.name, s.namespace) is s), after)


def _verdict_changes(before: ClusterState, after: ClusterState, out_of_time: OutOfTime) -> list[VerdictChange] | None:
    subjects, changes = [], []
    left = _still_waiting(before, after)
    for subject, *blocked in zip(left, blocked_among(left, before), blocked_among(left, after), strict=True):
        if out_of_time():
            return None
        subjects += [] if all(blocked) else [subject]
    for old, new in zip(explain_all(subjects, before, rows=0), explain_all(subjects, after, rows=0), strict=True):
        if out_of_time():
            return None
        if old.verdict != new.verdict:
            changes.append(VerdictChange(new.kind, new.namespace, new.name, old.verdict, new.verdict, new.headline))
    return changes


def _opened(started: list[Subject], before: ClusterState) -> Iterator[VerdictChange]:
    """Pending pods that start only once the workloads are there, such as the owners of a new Reservation."""
    for old in explain_all(started, before, rows=0):
        if old.verdict != "fits":
            yield VerdictChange(old.kind, old.namespace, old.name, old.verdict, "fits", Message("whatif.opened"))
