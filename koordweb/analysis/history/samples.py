"""Cluster totals, sampled every five minutes and kept for seven days."""

from datetime import datetime, timedelta

import msgspec

from koordweb.analysis.models import TotalsSample
from koordweb.analysis.totals import Totals
from koordweb.engine.reports.gpus import NodeGpus
from koordweb.inventory.models import Cluster
from koordweb.kube import keys

KEPT = timedelta(days=7)
PERIOD = timedelta(minutes=5)


class Sample(msgspec.Struct):
    """Null is unknown. Stored samples stay readable, so a new field needs a default."""

    at: datetime
    nodes: int | None = None
    pending: int | None = None
    cpu_allocatable: int | None = None
    cpu_requested: int | None = None
    memory_allocatable: int | None = None
    memory_requested: int | None = None
    batch_cpu_allocatable: int | None = None
    batch_cpu_requested: int | None = None
    batch_memory_allocatable: int | None = None
    batch_memory_requested: int | None = None
    gpu_allocatable: int | None = None
    """In percent of a card, like the next."""
    gpu_requested: int | None = None


SAMPLED = {"cpu": keys.CPU, "memory": keys.MEMORY, "batch_cpu": keys.BATCH_CPU, "batch_memory": keys.BATCH_MEMORY}


def figures_of(totals: Totals) -> dict[str, int | None]:
    figures = {"nodes": totals.nodes, "pending": totals.without_node}
    for name, resource in SAMPLED.items():
        line = totals.resources.get(resource)
        figures[f"{name}_allocatable"] = line.allocatable if line else 0
        figures[f"{name}_requested"] = line.taken if line else None if totals.pods is None else 0
    gpus = totals.gpus or NodeGpus(None, 0, 0, 0, 0)
    cards = {"allocatable": gpus.cards, "requested": gpus.taken}
    return figures | {f"gpu_{name}": None if count is None else round(100 * count) for name, count in cards.items()}


def period_of(time: datetime) -> datetime:
    return time - timedelta(seconds=int(time.timestamp()) % PERIOD.seconds, microseconds=time.microsecond)


def record_sample(cluster: Cluster, totals: Totals, as_of: datetime) -> None:
    """Dated by the data's own age, so that a cluster out of reach leaves a gap rather than a flat line."""
    _, created = TotalsSample.objects.get_or_create(
        cluster=cluster, at=period_of(as_of), defaults={"figures": figures_of(totals)}
    )
    if created:
        TotalsSample.objects.filter(cluster=cluster, at__lt=as_of - KEPT).delete()


def as_sample(row: TotalsSample) -> Sample:
    return msgspec.convert(row.figures | {"at": row.at}, Sample)
