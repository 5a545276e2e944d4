"""Following one cluster for a slice of time."""

import time
from contextlib import closing

from koordweb.inventory import mirror
from koordweb.inventory.inbox import Events, FeedError, FeedEvent, Inbox, Page
from koordweb.inventory.models import Cluster, FeedState
from koordweb.inventory.readers import Identifier, Reader
from koordweb.inventory.routine import RoutineReports, seconds_held
from koordweb.inventory.writer import Writer
from koordweb.jobs.leases import Lease, stopping
from koordweb.kube.components import Deployment
from koordweb.sources.base import Identity, Source
from koordweb.sources.feeds import Feed, feeds_for

SLICE_SECONDS = 300.0
_HEARTBEAT_SECONDS = 3.0
_CONFIGURATION = ("active", "origin", "kubeconfig", "demo_nodes")


def follow(cluster: Cluster, source: Source, lease: Lease, seconds: float = SLICE_SECONDS) -> None:
    """This thread never waits for the cluster, so it keeps the lease and can stop. A list outlasts the slice."""
    writer, feeds, reading = Writer(cluster, lease), _feeds(cluster), False
    writer.expect(feeds)
    routine = RoutineReports(cluster)
    with closing(Inbox()) as inbox:
        identifier = Identifier(cluster.name, source, feeds, inbox)
        identifier.start()
        ends_at, next_heartbeat = time.monotonic() + seconds, 0.0
        while not stopping.is_set() and (time.monotonic() < ends_at or writer.in_a_list):
            items = inbox.take(seconds=0.5)
            news = [item for item in items if not isinstance(item, Identity)]
            has_changed = writer.write(routine.sift(news))
            if routine.are_due(seconds_held(writer.states.values()), pass_is_due=has_changed):
                writer.write(routine.release(), is_routine=True)
            for identity in (item for item in items if isinstance(item, Identity)):
                if reading and not identity.agrees_with(cluster.fingerprint):
                    return
                writer.adopt(identity)
                for feed in () if reading else feeds:
                    Reader(cluster.name, source, feed, writer.states[feed.name].cursor, inbox).start()
                reading = True
            if reading and any(isinstance(item, FeedError) and item.state == FeedState.State.FAILING for item in news):
                identifier.ask_again()
            if any(map(_changes_deployments, news)) and (wanted := _feeds(cluster)) != feeds:
                # The ConfigMaps are elsewhere. Nothing is calculated until the next slice has listed them.
                writer.expect({*feeds, *wanted})
                ends_at = 0
            if time.monotonic() >= next_heartbeat or any(isinstance(item, Page) and item.batch.cursor for item in news):
                writer.heartbeat(routine.since)
                next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
                if not _configured_as_before(cluster):
                    return
        writer.write(routine.release(), is_routine=True)


def _changes_deployments(item: FeedEvent) -> bool:
    return item.feed.kind.struct is Deployment and (not isinstance(item, Events) or bool(item.batch.changes))


def _feeds(cluster: Cluster) -> list[Feed]:
    deployments = mirror.restored(mirror.rows_of(cluster).filter(kind="Deployment").order_by("key"))
    return feeds_for(found for found in deployments if isinstance(found, Deployment))


def _configured_as_before(cluster: Cluster) -> bool:
    return Cluster.objects.filter(pk=cluster.pk, **{name: getattr(cluster, name) for name in _CONFIGURATION}).exists()
