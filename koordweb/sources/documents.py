"""The documents in a manifest: something small that a person wrote, in YAML or JSON."""

from contextlib import suppress
from typing import Any

import msgspec

from koordweb.sources.dumps.limits import TOO_DEEP, NotDocuments
from koordweb.sources.dumps.text import as_utf8
from koordweb.sources.dumps.yaml_json import yaml_as_json

__all__ = ["LARGEST_MANIFEST_BYTES", "NotDocuments", "read_documents"]

LARGEST_MANIFEST_BYTES = 2 * 1024**2


def read_documents(content: bytes) -> list[Any]:
    """A List gives its items."""
    if len(content) > LARGEST_MANIFEST_BYTES:
        raise NotDocuments(f"it is larger than {LARGEST_MANIFEST_BYTES >> 20} MiB. Try fewer workloads at a time")
    text = b"".join(as_utf8([content]))
    # JSON is read as YAML, which bounds its depth. YAML forbids tabs as indentation, so valid JSON is written anew.
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        text = msgspec.json.encode(msgspec.json.decode(text))
    lines = b"".join(yaml_as_json([text])).split(b"\n")
    try:
        return [item for line in lines if line for item in _items(msgspec.json.decode(line))]
    except RecursionError as error:
        raise NotDocuments(TOO_DEEP) from error


def _items(document: Any) -> list[Any]:
    items = document.get("items") if isinstance(document, dict) else document
    return [item for inner in items for item in _items(inner)] if isinstance(items, list) else [document]
