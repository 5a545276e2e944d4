"""Names that were probably meant to be others."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import msgspec

from koordweb.kube.messages import Message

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


def with_guess(written: str, known: Iterable[str]) -> Message:
    """The name in quotes, with the known one that it resembles."""
    guess = meant(written, tuple(known))
    return Message("spelling.probably" if guess else "spelling.name", written=written, guess=guess)


def misspelt_keys(written: Mapping[str, str], known: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each key that stands in the place of a known one, and that one."""
    return ((key, guess) for key in written if (guess := meant(key, known)) and guess not in written)


def unknown_fields(written: Mapping[str, Any], struct: Any) -> list[Message]:
    """The keys that Go's decoder drops, each with the field that it resembles."""
    fields = _field_names(struct)
    folded = {name.lower() for name in fields}
    return [with_guess(key, fields) for key in written if key.lower() not in folded]


@lru_cache(maxsize=64)
def _field_names(struct: Any) -> tuple[str, ...]:
    return tuple(field.encode_name for field in msgspec.structs.fields(struct))
