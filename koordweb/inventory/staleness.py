"""Why what is known of a cluster is old, in words for its pages."""

from collections.abc import Sequence

from koordweb.inventory.models import FeedState
from koordweb.jobs.outages import recent_outage
from koordweb.language import gettext as _

State = FeedState.State
_NAMED = 3


def why_stale(feeds: Sequence[FeedState], followed: bool) -> str:
    """`followed` is whether the mirror itself is current."""
    # While the database cannot be written, what it says of the feeds is old too.
    if outage := recent_outage():
        return _(outage.value)
    if followed:
        return _("The cluster is being followed, but recalculation is behind.")
    if failing := [feed for feed in feeds if feed.state == State.FAILING]:
        detail = failing[0].detail
        if len(failing) == len(feeds):
            return _("The cluster is not being followed. {detail} koordweb keeps trying.").format(detail=detail)
        kinds = _kinds(failing)
        return _("The {kinds} are not being followed. {detail} koordweb keeps trying.").format(
            kinds=kinds, detail=detail
        )
    if listing := [feed for feed in feeds if feed.state == State.LISTING]:
        kinds = _kinds(listing)
        return (
            _("The cluster is being listed again.")
            if len(listing) == len(feeds)
            else _("The {kinds} are being listed again.").format(kinds=kinds)
        )
    if feeds and not any(feed.complete for feed in feeds):
        return _("Nothing in the cluster may be read. {detail}").format(detail=feeds[0].detail)
    return _("No worker is following the cluster. Check that koordweb's workers and beat are running, and their log.")


def _kinds(some: Sequence[FeedState]) -> str:
    names = [feed.name for feed in some]
    if len(names) > _NAMED:
        names[_NAMED - 1 :] = [_("{count} other kinds").format(count=len(names) - _NAMED + 1)]
    return _(" and ").join(filter(None, [_(", ").join(names[:-1]), names[-1]]))
