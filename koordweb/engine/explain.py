"""Explanations: run the cycle for a waiting pod or Reservation, and report the outcome."""

from collections.abc import Iterable, Iterator

import msgspec

from koordweb.engine import messages
from koordweb.engine.attempt import Attempt, Subject, pod_of
from koordweb.engine.cycle import Cycle, run_cycle
from koordweb.engine.nodesets import NodeSet
from koordweb.engine.outcomes import EVERY_NODE, Unchecked
from koordweb.engine.ranking import nearest_nodes, rejection_blocker
from koordweb.engine.reports.explanations import Cause, Explanation, Recorded, Verdict
from koordweb.engine.reports.pods import scheduler_name
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

NEAREST_NODES = 100


def waiting(snapshot: Snapshot) -> list[Subject]:
    subjects: list[Subject] = [*snapshot.objects.of(Pod), *snapshot.objects.of(Reservation)]
    return [subject for subject in subjects if subject.awaits_node]


def explain(subject: Subject, snapshot: Snapshot, rows: int = NEAREST_NODES) -> Explanation:
    """`rows` is the length of the node table."""
    return _personalised(_explain_shape(subject, snapshot, rows), subject)


def explain_all(subjects: Iterable[Subject], snapshot: Snapshot, rows: int = NEAREST_NODES) -> Iterator[Explanation]:
    """Pods of one shape are judged once."""
    by_shape: dict[bytes, Explanation] = {}
    for subject in subjects:
        if (key := _shape(subject, snapshot)) not in by_shape:
            by_shape[key] = _explain_shape(subject, snapshot, rows)
        yield _personalised(by_shape[key], subject)


def _shape(subject: Subject, snapshot: Snapshot) -> bytes:
    """Everything of a pod that a plugin reads."""
    if isinstance(subject, Reservation):
        return msgspec.json.encode(subject)
    meta = subject.metadata
    singular = (
        subject.status.nominated_node_name
        or not snapshot.index(_named_by_reservations).isdisjoint((meta.name, meta.uid))
        or any(volume.ephemeral is not None for volume in subject.spec.volumes)
    )
    parts = (meta.namespace, meta.labels, meta.annotations, meta.owner_references, subject.spec)
    return msgspec.json.encode((parts, meta.name if singular else ""), order="deterministic")


def _named_by_reservations(snapshot: Snapshot) -> set[str]:
    owners = (owner for ledger in snapshot.ledgers for hold in ledger.holds for owner in hold.owners)
    return {name for owner in owners if owner.object for name in (owner.object.name, owner.object.uid) if name}


def _personalised(explanation: Explanation, subject: Subject) -> Explanation:
    failed = (c for c in subject.status.conditions if c.type in ("PodScheduled", "Scheduled") and c.status == "False")
    return msgspec.structs.replace(
        explanation,
        name=subject.name,
        created_at=subject.metadata.creation_timestamp,
        recorded=next((Recorded(c.message, c.last_transition_time) for c in failed if c.message), None),
    )


def _explain_shape(subject: Subject, snapshot: Snapshot, rows: int) -> Explanation:
    installation = snapshot.installation
    scheduler = scheduler_name(pod_of(subject), installation)
    base = Explanation(
        kind=type(subject).__name__,
        namespace=subject.namespace,
        name=subject.name,
        scheduler=scheduler,
        verdict="unknown",
        headline="koordweb cannot tell whether this fits.",
        total_nodes=len(snapshot.ledgers),
        assumptions=[text for text in (installation.scheduler.assumption, installation.profiles_assumption) if text],
    )
    profile = installation.profiles.get(scheduler)
    if lacking := [installation.unread[kind] for kind in ("Node", "Pod") if kind in installation.unread]:
        return msgspec.structs.replace(base, cause="unread", unchecked=lacking)
    if profile is None:
        unchecked = f"Its scheduler, {scheduler}, is not one of the profiles that koordweb knows."
        return msgspec.structs.replace(base, cause="unknown-scheduler", unchecked=[unchecked])

    cycle = run_cycle(Attempt(subject, snapshot, profile))
    cycle.unchecked += _unread(snapshot, profile.is_koordinator)
    verdict, causes = _verdict(cycle), _causes(cycle)
    fitting = (cycle.passed & ~cycle.doubted).bit_count()
    return msgspec.structs.replace(
        base,
        verdict=verdict,
        headline=_headline(cycle, verdict, fitting, causes) or base.headline,
        cause={"fits": None, "unknown": "unchecked", "blocked": causes[0].code if causes else "no-nodes"}[verdict],
        message=messages.message(cycle),
        summary=messages.summary(cycle),
        fitting_nodes=None if verdict == "unknown" else fitting,
        rejections=[rejection_blocker(by) for by in cycle.rejections],
        causes=causes,
        nodes=nearest_nodes(cycle, rows) if rows else [],
        unchecked=[] if verdict == "fits" else list(dict.fromkeys(d.text for d in cycle.unchecked if d.nodes)),
    )


def _unread(snapshot: Snapshot, is_koordinator: bool) -> Iterator[Unchecked]:
    unread = snapshot.installation.unread
    needed = ("ConfigMap", "Deployment", "Reservation") if is_koordinator else ()
    yield from (Unchecked(unread[kind]) for kind in needed if kind in unread)
    for bad in snapshot.objects.of(Unreadable):
        if bad.kind in ("Node", *needed[:2]):
            yield Unchecked(str(bad), EVERY_NODE if bad.kind != "Node" else 1 << len(snapshot.ledgers))
        elif bad.node:
            yield Unchecked(str(bad), snapshot.named([bad.node]))


def _verdict(cycle: Cycle) -> Verdict:
    if cycle.passed & ~cycle.doubted:
        return "fits"
    unseen_node = any(bad.kind == "Node" for bad in cycle.attempt.snapshot.objects.of(Unreadable))
    return "unknown" if cycle.passed or (unseen_node and not cycle.rejection) else "blocked"


def _causes(cycle: Cycle) -> list[Cause]:
    """Rejections, then whatever refuses the most of the nodes that reach Filter."""
    snapshot = cycle.attempt.snapshot
    refused: dict[tuple[str, str, str], NodeSet] = {}
    for by in cycle.refusals:
        key = by.outcome.code, by.plugin, by.outcome.summary or by.outcome.reason
        refused[key] = refused.get(key, 0) | by.outcome.nodes
    for narrowing in cycle.narrowings:
        refused[narrowing.outcome.code, narrowing.plugin, narrowing.outcome.description] = (
            snapshot.everyone & ~narrowing.outcome.nodes
        )
    ranked = sorted(refused.items(), key=lambda item: (-(item[1] & cycle.candidates).bit_count(), -item[1].bit_count()))
    return [
        *(Cause(by.outcome.code, by.plugin, by.outcome.reason, len(snapshot.ledgers)) for by in cycle.rejections),
        *(Cause(*key, nodes.bit_count()) for key, nodes in ranked if nodes),
    ]


def _headline(cycle: Cycle, verdict: Verdict, fitting: int, causes: list[Cause]) -> str:
    total = len(cycle.attempt.snapshot.ledgers)
    if verdict == "fits":
        return f"It fits on {fitting} of {total} nodes now."
    if verdict == "unknown":
        return ""
    if not causes:
        return "The cluster has no nodes."
    if cycle.rejections:
        return f"It is turned away before any node is tried: {causes[0].reason}."
    return f"No node can take it. The main cause: {causes[0].reason}."
