"""A proposal and a manifest, alone or together. The manifest is tried on the cluster as the proposal leaves it."""

from collections import Counter

from koordweb.engine.attempt import Subject, pod_of
from koordweb.engine.explain import explain_all, waiting
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.whatif import NodeChange, Shift, Simulation, VerdictChange
from koordweb.engine.snapshot import Snapshot
from koordweb.engine.whatif import proposals
from koordweb.engine.whatif.drain import drain
from koordweb.engine.whatif.nodes import after_proposal, node_change, under_settings
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.trials import admit, run_trials
from koordweb.engine.whatif.workloads import Manifest
from koordweb.engine.world import OutOfTime, World, never
from koordweb.kube import keys
from koordweb.kube.gangs import membership
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.requests import pod_requests

_NODES_AT_A_TIME = 100
_SAME_CONFIGURATION = "The scheduler's and the manager's configuration and flags are taken to stay as they are."
_DRAIN_LIMITS = (
    "Each evicted pod takes the first node that fits; the scheduler's scoring may pack them differently. "
    "PodDisruptionBudgets, preemption and Reservations on the drained nodes are not followed."
)


def simulate(
    world: World, proposal: Proposal, manifest: Manifest | None, out_of_time: OutOfTime = never, in_full: int = 0
) -> Simulation:
    """Raises `BadQuestion`. Whatever would rest on unfinished work is left out, and `stopped_early` says so."""
    proposals.check(proposal, world.snapshot)
    result, after = Simulation(), world
    if proposal:
        result.pending = None
        after = _apply(proposal, world, result, out_of_time)
        if result.stopped_early is None:
            subjects = _affected(proposal, world.snapshot)
            result.pending = _verdict_changes(subjects, world.snapshot, after.snapshot, out_of_time)
            if result.pending is None:
                result.stopped_early = "Time ran out while pending pods were being compared."
    if manifest and result.stopped_early is None:
        admitted, after = admit(manifest, after)
        for trial in run_trials(admitted, after, out_of_time, in_full):
            result.workloads.append(trial)
            if out_of_time():
                break
        result.notes += [
            f"{label} was passed over: it is nothing that koordweb schedules." for label in manifest.skipped
        ]
        if len(result.workloads) < len(admitted):
            result.stopped_early = f"Time ran out after {len(result.workloads)} of {len(admitted)} workloads."
        elif out_of_time() and not result.workloads[-1].replicas.exact:
            result.stopped_early = "Time ran out while replicas were being counted."
    return result


def _apply(proposal: Proposal, world: World, result: Simulation, out_of_time: OutOfTime) -> World:
    snapshot, drained = world.snapshot, set(proposal.drain)
    installation = proposals.proposed_installation(proposal, snapshot)
    everywhere = proposal.colocation or proposal.koordinator
    names = list(snapshot.positions) if everywhere else sorted({*proposal.annotations, *drained})
    ledgers: dict[str, Ledger] = {}
    edited = {}
    if _moves_only_reclaimed(proposal, snapshot):
        for before in (ledger for ledger in snapshot.ledgers if ledger.manager):
            after, computed = under_settings(before, snapshot.installation, installation, snapshot.now)
            ledgers[before.name] = after
            result.nodes += filter(None, [node_change(before, after, computed, drained=False)])
        names = [name for name in names if name not in ledgers]
    for start in range(0, len(names), _NODES_AT_A_TIME):
        if start and out_of_time():
            result.stopped_early = f"Time ran out after {start:,} of {len(names):,} nodes. Nothing else was worked out."
            break
        for name, source in world.nodes(names[start : start + _NODES_AT_A_TIME]).items():
            edits = proposal.annotations.get(name, {})
            outcome = after_proposal(source, edits, snapshot.installation, installation, snapshot.now)
            before = after = snapshot.ledgers[snapshot.positions[name]]
            if outcome.source is not source or proposal.koordinator:
                after = ledgers[name] = build_ledger(outcome.source, installation)
                if after.residents == before.residents:
                    # They are most of a ledger's size.
                    after.residents = before.residents
            if name in drained:
                edited[name] = outcome.source.objects
            result.nodes += filter(None, [node_change(before, after, outcome.computed, name in drained)])
            result.notes += outcome.problems()
    result.nodes.sort(key=lambda change: change.name)
    result.gained = _gained(result.nodes)
    result.notes += [_SAME_CONFIGURATION] if proposal.koordinator else []

    if everywhere:
        snapshot = Snapshot(
            (ledgers.get(n.name, n) for n in snapshot.ledgers), snapshot.objects, installation, snapshot.now
        )
    else:
        snapshot = snapshot.overlay(ledgers.values())
    world = World(snapshot, world.lookup, edited)
    if drained and result.stopped_early is None:
        result.drain, world = drain(sorted(drained), world, out_of_time)
        result.notes.append(_DRAIN_LIMITS)
        if (tried := result.drain.placed + len(result.drain.stranded)) < result.drain.evicted:
            result.stopped_early = f"Time ran out after {tried:,} of {result.drain.evicted:,} evicted pods."
    return world


def _gained(changes: list[NodeChange]) -> dict[str, int]:
    gained = Counter[str](dict.fromkeys((keys.CPU, keys.MEMORY, "pinnable", *keys.RECLAIMED), 0))
    for change in changes:
        shifts: dict[str, Shift] = {**change.schedulable, "pinnable": change.pinnable, **change.computed}
        for name, shift in shifts.items():
            gained[name] += (shift.after or 0) - (shift.before or 0)
    return dict(gained)


def _moves_only_reclaimed(proposal: Proposal, snapshot: Snapshot) -> bool:
    """Whether it changes nothing but batch and mid resources, on which no load threshold hangs."""
    is_alone = not (proposal.annotations or proposal.drain or proposal.koordinator)
    profiles = snapshot.installation.profiles.values()
    return is_alone and not any(keys.any_reclaimed(profile.arguments.load.resources) for profile in profiles)


def _affected(proposal: Proposal, snapshot: Snapshot) -> list[Subject]:
    """Batch and mid matter to those who ask for them, to their gangs, and where a quota or threshold names them."""
    subjects = waiting(snapshot)
    is_plain = all(ledger.manager for ledger in snapshot.ledgers) and _moves_only_reclaimed(proposal, snapshot)
    limited = (name for quota in snapshot.objects.of(ElasticQuota) for name in (*quota.spec.min, *quota.spec.max))
    if not is_plain or keys.any_reclaimed(limited):
        return subjects
    asking = [subject for subject in subjects if keys.any_reclaimed(pod_requests(pod_of(subject)))]
    if any(membership(s.metadata) or (isinstance(s, Pod) and s.status.nominated_node_name) for s in asking):
        return subjects
    return asking


def _verdict_changes(
    subjects: list[Subject], before: Snapshot, after: Snapshot, out_of_time: OutOfTime
) -> list[VerdictChange] | None:
    changes = []
    for old, new in zip(explain_all(subjects, before, rows=0), explain_all(subjects, after, rows=0), strict=True):
        if out_of_time():
            return None
        if old.verdict != new.verdict:
            changes.append(VerdictChange(new.kind, new.namespace, new.name, old.verdict, new.verdict, new.headline))
    return changes
