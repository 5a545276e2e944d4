"""A past for the demo cluster, which has only just come to be."""

import math
from datetime import datetime, timedelta

from koordweb.analysis.history import batch, samples
from koordweb.analysis.history.sentences import kept
from koordweb.analysis.models import BatchHistory, PodRecord, TotalsSample
from koordweb.analysis.totals import Totals
from koordweb.engine.calculation import account_for
from koordweb.engine.config.installation import Installation
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.objects import Objects

_PAST = timedelta(days=2)
_NODES_WITH_A_PAST = 6
_DAILY_SWINGS = {"_requested": 0.12, "batch_cpu_allocatable": -0.2, "batch_memory_allocatable": -0.08, "pending": 0.5}


def invent_past(cluster: Cluster, totals: Totals, installation: Installation, now: datetime) -> None:
    """Call inside a transaction."""
    present, latest = samples.figures_of(totals), samples.period_of(now)
    TotalsSample.objects.bulk_create(
        TotalsSample(cluster=cluster, at=latest - step * samples.PERIOD, figures=_swung(present, step * samples.PERIOD))
        for step in range(1, _PAST // samples.PERIOD)
    )
    for age, row in enumerate(BatchHistory.objects.filter(cluster=cluster).order_by("node")[:_NODES_WITH_A_PAST], 1):
        _largest_pod_arrived(cluster, row, installation, now, now - timedelta(hours=3 * age))


def _swung(present: dict[str, int | None], ago: timedelta) -> dict[str, int | None]:
    """Services are busiest by day, and batch has most room by night."""
    days = ago / timedelta(days=1)
    wave = math.sin(2 * math.pi * days) + 0.15 * math.sin(37 * days)
    swings = {name: next((swing for end, swing in _DAILY_SWINGS.items() if name.endswith(end)), 0) for name in present}
    return {name: value and round(value * (1 + swings[name] * wave)) for name, value in present.items()}


def _largest_pod_arrived(
    cluster: Cluster, row: BatchHistory, installation: Installation, now: datetime, at: datetime
) -> None:
    objects = Objects(mirror.restored(mirror.rows_of(cluster).filter(node=row.node)))
    account = account_for(row.node, objects, installation, now)
    after = batch.baseline_of(account, keys.CPU) if account else {}
    if not account or not after.get("pods"):
        return
    pod = max(after["pods"], key=lambda name: after["pods"][name][0])
    charge, others = after["pods"][pod][0], {name: use for name, use in after["pods"].items() if name != pod}
    before = {
        "result": after["result"] + charge,
        "terms": after["terms"] | {"pods": after["terms"]["pods"] + charge},
        "pods": others,
    }
    row.changes = [batch.describe(keys.CPU, before, account, at).for_keeping()]
    row.save(update_fields=["changes"])
    nodes = mirror.rows_of(cluster).filter(kind="Node").count()
    headline, headline_json = kept(Message("headline.no-node", why=Message("headline.too-little", resource=keys.CPU)))
    story = {
        "created_at": at - timedelta(minutes=26),
        "ended_at": at,
        "node": row.node,
        "verdict": "blocked",
        "cause": "insufficient-resource",
        "headline": headline,
        "headline_json": headline_json,
        "summary": f"0/{nodes} nodes are available: {nodes} Insufficient cpu.",
    }
    PodRecord.objects.update_or_create(cluster=cluster, key=pod, defaults=story)
