"""The two editable annotations, as the text that a Node carries."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from koordweb.edits.reports import Difference
from koordweb.kube import keys

EDITABLE = (keys.NODE_RESERVATION, keys.SYSTEM_QOS)
Texts = Mapping[str, str | None]
"""By annotation. None is absent."""


def texts_of(annotations: Texts, wanted: Iterable[str] = EDITABLE) -> dict[str, str | None]:
    return {key: annotations.get(key) for key in wanted}


def changed(before: Texts, after: Texts) -> dict[str, str | None]:
    return {key: text for key, text in after.items() if text != before.get(key)}


def differences(before: Texts, after: Texts) -> list[Difference]:
    return [Difference(key, before.get(key), text) for key, text in after.items()]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def versions_of(texts: Texts) -> frozenset[str]:
    """What an edit names to say which texts it started from. Each is that annotation's ETag."""
    return frozenset(digest(key, text) for key, text in texts.items())


def written_object(text: str | None) -> dict[str, Any] | None:
    """The annotation's JSON object: empty when it is absent, and None when it is no usable object."""
    try:
        written = json.loads("{}" if text is None else text)
        json.dumps(written, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return written if isinstance(written, dict) else None
