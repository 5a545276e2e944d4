"""CPU lists such as `0-3,8`, read exactly as Koordinator reads them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

HIGHEST_RANGE_END = 4096
_ITEM = re.compile(r"\+?0*([0-9]{1,10})(?:-\+?0*([0-9]{1,10}))?")


@lru_cache(maxsize=4096)
def parse(text: str) -> frozenset[int]:
    """One bad item rejects the list. A reversed range is accepted and adds nothing."""
    cpus: set[int] = set()
    ranges = []
    for item in text.split(",") if text else ():
        found = _ITEM.fullmatch(item)
        if not found or int(found[1]) >= 2**31:
            raise ValueError(f"{item!r} is neither a CPU id nor a range such as 0-3")
        if found[2] is None:
            cpus.add(int(found[1]))
        elif int(found[2]) > HIGHEST_RANGE_END:
            raise ValueError(f"the range {item} ends above {HIGHEST_RANGE_END}")
        else:
            ranges.append((int(found[1]), int(found[2]) + 1))
    # An annotation has room for tens of thousands of ranges, so what they share is added once.
    reached = 0
    for start, stop in sorted(ranges):
        cpus.update(range(max(start, reached), stop))
        reached = max(reached, stop)
    return frozenset(cpus)


def parse_or_empty(text: str) -> frozenset[int]:
    try:
        return parse(text)
    except ValueError:
        return frozenset()


def render(cpus: Iterable[int]) -> str:
    """Ascending, with each run of two or more written as a range."""
    return _rendered(frozenset(cpus))


@lru_cache(maxsize=256)
def _rendered(cpus: frozenset[int]) -> str:
    runs = ([cpu for _, cpu in run] for _, run in groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
