"""Why a pod waited, and for how long, kept after it has been given a node or has gone."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import QuerySet

from koordweb.analysis.history.samples import KEPT
from koordweb.analysis.history.sentences import kept, shortened
from koordweb.analysis.models import PendingResult, PodRecord
from koordweb.analysis.rows import pending_key
from koordweb.engine.explain.explanations import Explanation
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease
from koordweb.kube.pods import Pod

MOST_RECORDS = 20_000
_EXPLANATION_FIELDS = ["created_at", "verdict", "cause", "headline", "headline_json", "summary"]


def ended_waits(cluster: Cluster, now: datetime) -> QuerySet[PodRecord]:
    return PodRecord.objects.filter(cluster=cluster, ended_at__gte=now - KEPT).order_by("-ended_at", "key")


def record_waits(
    cluster: Cluster, current: list[Explanation], differing: Iterable[str], lease: Lease, now: datetime
) -> None:
    """Call before the pending rows are replaced. `differing` has the keys of those that are to change or go.

    A pod usually fits for a moment before it is bound, so its last blocked answer is put aside when that happens.
    """
    verdicts = {(e.namespace, e.name, e.created_at): e.verdict for e in current if e.kind == "Pod"}
    rows = PendingResult.objects.filter(cluster=cluster, kind="Pod")
    # A verdict is its equivalence class's, so it can change while the pod's own row does not.
    doubtful = {*differing, *(pending_key(e) for e in current if e.verdict != "blocked")}
    columns = ("pk", "namespace", "name", "created_at", "equivalence__verdict")
    moved = [
        pk
        for keys in mirror.chunked(doubtful)
        for pk, namespace, name, created_at, was in rows.filter(key__in=keys).values_list(*columns)
        if (verdict := verdicts.get((namespace, name, created_at))) is None or (was == "blocked" and verdict != was)
    ]
    for chunk in mirror.chunked(moved):
        previous = {
            mirror.key_of(r.namespace, r.name): r.explanation
            for r in rows.filter(pk__in=chunk).select_related("equivalence")
        }
        aside = {row.key: row for row in PodRecord.objects.filter(cluster=cluster, key__in=previous, ended_at=None)}
        pods = mirror.restored(mirror.rows_of(cluster).filter(kind="Pod", key__in=previous))
        present = {mirror.key_of(pod.namespace, pod.name): pod for pod in pods if isinstance(pod, Pod)}
        records = []
        for key, last in previous.items():
            record = _record(cluster, key, last, aside.get(key))
            if (last.namespace, last.name, last.created_at) not in verdicts:
                _end(record, present.get(key), now)
            records.append(record)
        with lease.writing():
            PodRecord.objects.bulk_create(
                records,
                update_conflicts=True,
                unique_fields=["cluster", "key"],
                update_fields=[*_EXPLANATION_FIELDS, "ended_at", "node"],
            )
    if moved:
        _prune(cluster, lease, now)


def _record(cluster: Cluster, key: str, last: Explanation, aside: PodRecord | None) -> PodRecord:
    if aside and last.verdict != "blocked" and aside.created_at == last.created_at:
        return PodRecord(cluster_id=cluster.pk, key=key, **{name: getattr(aside, name) for name in _EXPLANATION_FIELDS})
    headline, headline_json = kept(last.headline)
    return PodRecord(
        cluster_id=cluster.pk,
        key=key,
        created_at=last.created_at,
        verdict=last.verdict,
        cause=last.cause or "",
        headline=headline,
        headline_json=headline_json,
        summary=shortened(last.summary or ""),
    )


def _end(record: PodRecord, pod: Pod | None, now: datetime) -> None:
    record.ended_at = now
    # A StatefulSet's next pod has the same name, and is not this one.
    if pod and pod.node and pod.metadata.creation_timestamp == record.created_at:
        scheduled = pod.condition("PodScheduled")
        record.node = pod.node
        record.ended_at = (scheduled and scheduled.status == "True" and scheduled.last_transition_time) or now


def _prune(cluster: Cluster, lease: Lease, now: datetime) -> None:
    """Over the limit, pods that never were blocked go first."""
    ended = PodRecord.objects.filter(cluster=cluster).exclude(ended_at=None)
    with lease.writing():
        ended.filter(ended_at__lt=now - KEPT).delete()
        for candidates in (ended.filter(verdict="fits"), ended):
            if (excess := ended.count() - MOST_RECORDS) > 0:
                ended.filter(
                    pk__in=list(candidates.order_by("ended_at").values_list("pk", flat=True)[:excess])
                ).delete()
