"""Names that were probably meant to be others."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

_LONGEST_NAME, _SHORT_NAME = 320, 6


@lru_cache(maxsize=4096)
def meant(written: str, known: tuple[str, ...]) -> str:
    """The one nearest known name, within case, punctuation and two letters (one, if short). Otherwise empty."""
    if written in known or len(written) > _LONGEST_NAME:
        return ""
    bare = _bare(written)
    allowed = 2 if len(bare) > _SHORT_NAME else 1
    near = (
        (_distance(bare, other), name) for name in set(known) if abs(len(other := _bare(name)) - len(bare)) <= allowed
    )
    (distance, nearest), *others = sorted(near) or [(0, "")]
    return nearest if distance <= allowed and not (others and others[0][0] == distance) else ""


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower())


def _distance(one: str, other: str) -> int:
    shared = sum(block.size for block in SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks())
    return max(len(one), len(other)) - shared
