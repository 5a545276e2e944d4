"""Pieces of sentences that several findings share."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from koordweb.kube.units import humanize

_MOST_NAMES, _LONGEST_QUOTE = 5, 200


def listed(items: Iterable[str]) -> str:
    names = list(items)
    if len(names) > _MOST_NAMES + 1:
        names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def quoted(text: str) -> str:
    return f"'{text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}'"


def amount(resource: str, value: int) -> str:
    return f"{humanize(resource, value)} of {resource.removeprefix('kubernetes.io/')}"


def each_amount(amounts: Mapping[str, int]) -> str:
    return listed(amount(resource, value) for resource, value in sorted(amounts.items()) if value)


def moment(time: datetime) -> str:
    """A time rather than an age, so that a stored finding stays true."""
    try:
        return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except OverflowError:
        return time.isoformat()
