"""Following one cluster for a slice of time."""

import queue
import threading
import time
from contextlib import suppress

from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster, FeedState
from koordweb.inventory.readers import News, Page, Reader, Trouble
from koordweb.inventory.writer import Writer
from koordweb.jobs.leases import Lease, stopping
from koordweb.kube.components import Deployment
from koordweb.sources.base import Source, SourceError
from koordweb.sources.feeds import Feed, feeds_for

SLICE_SECONDS = 300.0
_HEARTBEAT_SECONDS = 2.0
_GATHER_SECONDS = 0.1
"""Watch events that arrive this close together share a transaction."""
_QUEUE_LENGTH = 32
_CONFIGURATION = ("active", "origin", "kubeconfig", "demo_nodes")


def follow(cluster: Cluster, source: Source, lease: Lease, seconds: float = SLICE_SECONDS) -> bool:
    """Returns whether the cluster was reached. Only the end of the process cuts a list short."""
    writer, feeds, stop = Writer(cluster, lease), _feeds(cluster), threading.Event()
    writer.expect(feeds)
    try:
        writer.adopt(source.identify())
    except SourceError as error:
        writer.write(Trouble(feed, FeedState.State.FAILING, str(error)) for feed in feeds)
        return False
    inbox: queue.Queue[News] = queue.Queue(_QUEUE_LENGTH)
    for feed in feeds:
        Reader(source, feed, writer.states[feed.name].cursor, inbox, stop).start()
    try:
        ends_at, next_heartbeat = time.monotonic() + seconds, 0.0
        while not stopping.is_set() and (time.monotonic() < ends_at or writer.in_a_list):
            news = _gather(inbox)
            writer.write(news)
            if any(item.feed.kind.shape is Deployment for item in news) and (wanted := _feeds(cluster)) != feeds:
                # The ConfigMaps are elsewhere. Nothing is calculated until the next slice has listed them.
                writer.expect({*feeds, *wanted})
                ends_at = 0
            if time.monotonic() >= next_heartbeat or any(isinstance(item, Page) and item.batch.cursor for item in news):
                writer.heartbeat()
                next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
                if not _configured_as_before(cluster):
                    break
    finally:
        stop.set()
    return True


def _feeds(cluster: Cluster) -> list[Feed]:
    deployments = mirror.restored(mirror.rows_of(cluster).filter(kind="Deployment").order_by("key"))
    return feeds_for(found for found in deployments if isinstance(found, Deployment))


def _configured_as_before(cluster: Cluster) -> bool:
    return Cluster.objects.filter(pk=cluster.pk, **{name: getattr(cluster, name) for name in _CONFIGURATION}).exists()


def _gather(inbox: "queue.Queue[News]") -> list[News]:
    news: list[News] = []
    with suppress(queue.Empty):
        news.append(inbox.get(timeout=0.5))
        until = time.monotonic() + _GATHER_SECONDS
        while not isinstance(news[-1], Page) and len(news) < mirror.ROWS_PER_TRANSACTION:
            news.append(inbox.get(timeout=max(0, until - time.monotonic())))
    return news
