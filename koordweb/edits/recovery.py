"""Settling the entries whose writer died, or never heard the API server's answer."""

from contextlib import closing
from datetime import timedelta

from django.utils import timezone

from koordweb.edits.audit import FIRST_LOOK, Outcome, settle
from koordweb.edits.models import Change, Sighting
from koordweb.edits.texts import Texts, changed
from koordweb.inventory.clusters import source_of
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease
from koordweb.sources.base import NotFound, Source, SourceError

LATEST_LANDING = timedelta(seconds=30)
"""Connecting may take 10 seconds, and the API server is told to give a patch up after another 10."""
_NO_ANSWER = "No answer to the patch was recorded."


def settle_pending(cluster: Cluster, lease: Lease) -> bool:
    """Returns whether any entry is still pending."""
    pending = Change.objects.filter(cluster=cluster.name, mirrored=False, outcome=Outcome.PENDING)
    if overdue := list(pending.filter(sent_at__lt=timezone.now() - FIRST_LOOK).order_by("pk")):
        with closing(source_of(cluster)) as source:
            for change in overdue:
                lease.renew()
                if verdict := _verdict(change, source):
                    with lease.writing():
                        settle(pending.filter(pk=change.pk, sent_at=change.sent_at), *verdict)
    return pending.exists()


def _verdict(change: Change, source: Source) -> tuple[Change.Outcome, str] | None:
    """None while it is too early to tell, or the cluster cannot be asked."""
    on_node = {"cluster": change.cluster, "node": change.node}
    if not change.base_version:
        return Outcome.FAILED, "No patch was sent."
    if Change.objects.filter(**on_node, outcome=Outcome.APPLIED, base_version=change.base_version).exists():
        return Outcome.FAILED, f"{_NO_ANSWER} Another edit replaced that version of the Node, so this one cannot have."
    if (found := _found_by_the_next_edit(change)) and found.items() <= change.before.items():
        return Outcome.FAILED, f"{_NO_ANSWER} A later edit found the old value still there."
    if found and found.items() <= change.after.items():
        return Outcome.APPLIED, f"{_NO_ANSWER} A later edit found the new value on the node."
    if any(
        seen.follows(change) and not changed(seen.after, change.after) for seen in Sighting.objects.filter(**on_node)
    ):
        return Outcome.APPLIED, f"{_NO_ANSWER} The sync saw the new value on the node."
    can_still_land = timezone.now() - change.sent_at < LATEST_LANDING
    try:
        live = source.read_node(change.node)
    except NotFound:
        return Outcome.UNKNOWN, f"{_NO_ANSWER} The node has since been deleted."
    except SourceError:
        return None
    if not changed(live.annotations, change.after):
        return Outcome.APPLIED, f"{_NO_ANSWER} The node was found to have the new value."
    if can_still_land:
        return None
    if not changed(live.annotations, change.before):
        return Outcome.FAILED, f"{_NO_ANSWER} The node was found to have the old value still."
    return Outcome.UNKNOWN, f"{_NO_ANSWER} The node now has a third value, so nobody can tell whether it landed."


def _found_by_the_next_edit(change: Change) -> Texts:
    """Without this, a later edit to the same value would pass for proof that this one landed."""
    applied = Change.objects.filter(cluster=change.cluster, node=change.node, outcome=Outcome.APPLIED)
    later = applied.filter(origin=Change.Origin.KOORDWEB, sent_at__gt=change.sent_at).order_by("sent_at")
    shared = ({key: text for key, text in edit.before.items() if key in change.after} for edit in later)
    return next(filter(None, shared), {})
