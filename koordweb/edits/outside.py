"""Changes made outside koordweb: whatever the sync sees that koordweb's own patches do not explain."""

from datetime import datetime, timedelta
from typing import Any

from koordweb.edits.audit import SETTLE, Outcome
from koordweb.edits.models import Change, ChangeQuerySet, Sighting
from koordweb.edits.texts import Texts, changed, texts_of
from koordweb.inventory.models import Cluster
from koordweb.inventory.signals import SeenNode
from koordweb.jobs.leases import Lease
from koordweb.jobs.scheduling import request


def note_sightings(cluster: Cluster, nodes: list[SeenNode], **_: Any) -> None:
    """A node with a patch in flight is noted even if it looks the same: the patch may have been reverted already."""
    awaited, sightings = set(in_flight(cluster.name).values_list("node", flat=True)), []
    for node in nodes:
        before, after = None if node.before is None else texts_of(node.before), texts_of(node.after)
        if node.name in awaited or before not in (None, after):
            columns = Sighting.columns(node.name, before, after)
            sightings.append(Sighting(cluster=cluster.name, resource_version=node.resource_version, **columns))
    if sightings:
        Sighting.objects.bulk_create(sightings)
        request(SETTLE, cluster.pk)


def attribute_sightings(cluster: Cluster, lease: Lease) -> None:
    """A node's sightings wait for as long as it is unknown whether a patch to it landed."""
    held = set()
    for sighting in Sighting.objects.filter(cluster=cluster.name).order_by("pk"):
        ours = list(in_flight(cluster.name).filter(node=sighting.node).order_by("sent_at", "pk"))
        if sighting.node in held or any(change.outcome == Outcome.PENDING for change in ours):
            held.add(sighting.node)
            continue
        with lease.writing():
            _attribute(sighting, [change for change in ours if sighting.follows(change)])
            sighting.delete()


def in_flight(cluster: str) -> ChangeQuerySet:
    """koordweb's own patches that the sync has not brought back yet."""
    return Change.objects.filter(cluster=cluster, mirrored=False, outcome__in=(Outcome.PENDING, Outcome.APPLIED))


def _attribute(sighting: Sighting, ours: list[Change]) -> None:
    """One sighting can span several changes, as after a relist. Every gap between ours is somebody else's."""
    Change.objects.filter(pk__in=[change.pk for change in ours]).update(mirrored=True)
    if not (known := dict(sighting.before)):
        return
    for change in ours:
        _record(sighting, known, change.before, change.at - timedelta(microseconds=1))
        known |= change.after
    # The sync may be behind an edit that was made on top of what it now sees.
    later = in_flight(sighting.cluster).filter(node=sighting.node, at__lt=sighting.at).order_by("at").first()
    _record(sighting, known, sighting.after, later.at - timedelta(microseconds=1) if later else sighting.at)


def _record(sighting: Sighting, before: Texts, after: Texts, at: datetime) -> None:
    if difference := changed(before, after):
        settled = {"outcome": Outcome.APPLIED, "settled_at": sighting.at, "mirrored": True}
        Change.objects.record(
            sighting.node, before, difference, cluster=sighting.cluster, origin=Change.Origin.OUTSIDE, at=at, **settled
        )
