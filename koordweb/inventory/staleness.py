"""Why what is known of a cluster is old, in words for its pages."""

from collections.abc import Sequence

from koordweb.inventory.models import FeedState
from koordweb.jobs.outages import recent_outage

State = FeedState.State
_NAMED = 3


def why_stale(feeds: Sequence[FeedState], followed: bool) -> str:
    """`followed` is whether the mirror itself is current."""
    # While the database cannot be written, what it says of the feeds is old too.
    if outage := recent_outage():
        return outage.value
    if followed:
        return "The cluster is being followed, but recalculation is behind."
    if failing := [feed for feed in feeds if feed.state == State.FAILING]:
        return f"{_subject(failing, feeds)} not being followed. {failing[0].detail} koordweb keeps trying."
    if listing := [feed for feed in feeds if feed.state == State.LISTING]:
        return f"{_subject(listing, feeds)} being listed again."
    if feeds and not any(feed.complete for feed in feeds):
        return f"Nothing in the cluster may be read. {feeds[0].detail}"
    return "No worker is following the cluster. Check that koordweb's workers and beat are running, and their log."


def _subject(some: Sequence[FeedState], feeds: Sequence[FeedState]) -> str:
    if len(some) == len(feeds):
        return "The cluster is"
    names = [feed.name for feed in some]
    if len(names) > _NAMED:
        names[_NAMED - 1 :] = [f"{len(names) - _NAMED + 1} other kinds"]
    return f"The {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))} are"
