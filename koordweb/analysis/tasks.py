from datetime import timedelta
from time import monotonic, sleep
from typing import Any

from django.utils import timezone

from koordweb.analysis.memory import memory_of
from koordweb.analysis.recalculation import recalculate
from koordweb.inventory.models import Cluster
from koordweb.inventory.routine import seconds_held
from koordweb.jobs.leases import Lease, stopping
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job

RECALCULATE = "koordweb.recalculate"
_CLOCK_SECONDS = (30, 60)
"""The range of the wait for a pass that nothing asked for. Metrics go stale with no event to say so."""
_CLOCK_CYCLES = 16
_SHORTEST_PASS_SECONDS = 0.25
"""Changes that come one after another share a pass."""

_passes: set[Lease] = set()
"""Those that this process is calculating now."""


def stand_aside(seconds: float) -> bool:
    """Waits so long at most for this process's passes, which any other busy thread would slow down many times over.

    Returns whether they have ended.
    """
    until = monotonic() + seconds
    while _passes and monotonic() < until:
        sleep(0.02)
    return not _passes


def request_recalculation(cluster: Cluster, **_: Any) -> None:
    request(RECALCULATE, cluster.pk)


@job(RECALCULATE, about=Cluster)
def recalculation(lease: Lease) -> float:
    if (cluster := Cluster.objects.filter(pk=lease.subject, active=True).first()) is None:
        return 0
    started = monotonic()
    _passes.add(lease)
    try:
        seconds = recalculate(cluster, lease, cluster.now())
    finally:
        _passes.discard(lease)
    took = monotonic() - started
    if seconds is None and cluster.captured_at is None:
        seconds = max(_CLOCK_SECONDS[0], min(_CLOCK_CYCLES * memory_of(cluster).pace.cycle_seconds, _CLOCK_SECONDS[1]))
    if seconds is not None and not lease.is_requested():
        request(RECALCULATE, cluster.pk, at=timezone.now() + timedelta(seconds=seconds))
    stopping.wait(_SHORTEST_PASS_SECONDS - took)
    # Another worker would have to read the cluster into its own memory for the next routine reports.
    return 0 if cluster.captured_at else 1.5 * seconds_held(cluster.feeds.all())
