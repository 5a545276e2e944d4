"""The documents in a manifest: something small that a person wrote, in YAML or JSON."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from koordweb.engine.admission.schema import Document
from koordweb.sources.dumps.limits import TOO_DEEP, NotDocuments
from koordweb.sources.dumps.text import as_utf8
from koordweb.sources.dumps.yaml_json import REPEATED, yaml_as_json

__all__ = ["LARGEST_MANIFEST_BYTES", "NotDocuments", "read_documents"]

LARGEST_MANIFEST_BYTES = 2 * 1024**2


def read_documents(content: bytes) -> list[Any]:
    """A List gives its items. Each object is a `Document`."""
    if len(content) > LARGEST_MANIFEST_BYTES:
        raise NotDocuments(f"it is larger than {LARGEST_MANIFEST_BYTES >> 20} MiB. Try fewer workloads at a time")
    text = b"".join(as_utf8([content]))
    # JSON is read as YAML, which bounds its depth. YAML forbids tabs as indentation, so valid JSON is written anew.
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        msgspec.json.decode(text)
        text = msgspec.json.encode(json.loads(text, object_pairs_hook=_noting_repeats))
    lines = b"".join(yaml_as_json([text])).split(b"\n")
    try:
        return [_document(item) for line in lines if line for item in _items(msgspec.json.decode(line))]
    except RecursionError as error:
        raise NotDocuments(TOO_DEEP) from error


def _items(document: Any) -> list[Any]:
    items = document.get("items") if isinstance(document, dict) else document
    return [item for inner in items for item in _items(inner)] if isinstance(items, list) else [document]


def _noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return dict(pairs) | ({REPEATED: repeated} if repeated else {})


def _document(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    repeated = tuple(_take_repeats(written, ""))
    document = Document(written)
    document.repeated = repeated
    return document


def _take_repeats(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        noted = value.pop(REPEATED, None)
        yield from (f"{path}.{key}"[1:] for key in (noted if isinstance(noted, list) else ()))
        for key, item in value.items():
            yield from _take_repeats(item, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _take_repeats(item, f"{path}[{index}]")
