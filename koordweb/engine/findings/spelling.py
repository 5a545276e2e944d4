"""Keys and values that Koordinator does not know, each with the one that it resembles."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from koordweb.engine.findings.wording import quoted
from koordweb.kube.spelling import meant


def with_guess(written: str, known: Iterable[str]) -> str:
    guess = meant(written, tuple(known))
    return quoted(written) + (f" (probably {guess})" if guess else "")


def misspelt_keys(written: Mapping[str, str], known: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each key that stands in the place of a known one, and that one."""
    return ((key, guess) for key in written if (guess := meant(key, known)) and guess not in written)


def unknown_fields(written: Mapping[str, Any], shape: Any) -> list[str]:
    """The keys that Go's decoder drops, each with the field that it resembles."""
    fields = _field_names(shape)
    folded = {name.lower() for name in fields}
    return [with_guess(key, fields) for key in written if key.lower() not in folded]


@lru_cache(maxsize=64)
def _field_names(shape: Any) -> tuple[str, ...]:
    return tuple(field.encode_name for field in msgspec.structs.fields(shape))
