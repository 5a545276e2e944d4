"""How long something may last before it is more than Koordinator taking its time."""

from datetime import datetime, timedelta

SETTLING = timedelta(minutes=5)
"""For a new node to be reported on, a Reservation to be scheduled, or a PodGroup to follow its pods."""
IDLING = timedelta(hours=1)
"""For a Reservation's pods to arrive."""


def has_lasted(span: timedelta, since: datetime | None, now: datetime) -> bool:
    """An API server dates everything, so an object without a date was written by hand, and is not new."""
    return since is None or now - since >= span
