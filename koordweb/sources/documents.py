"""The documents in a manifest: something small that a person wrote, in YAML or JSON."""

from contextlib import suppress
from typing import Any

import msgspec

from koordweb.sources.dumps.limits import NotDocuments
from koordweb.sources.dumps.text import as_utf8
from koordweb.sources.dumps.yaml_json import yaml_as_json

__all__ = ["LARGEST_MANIFEST_BYTES", "NotDocuments", "read_documents"]

LARGEST_MANIFEST_BYTES = 2 * 1024**2


def read_documents(content: bytes) -> list[Any]:
    """A List gives its items."""
    if len(content) > LARGEST_MANIFEST_BYTES:
        raise NotDocuments(f"it is larger than {LARGEST_MANIFEST_BYTES >> 20} MiB")
    text = b"".join(as_utf8([content]))
    # JSON is read as YAML, which bounds its depth. YAML forbids tabs as indentation, so valid JSON is written anew.
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        text = msgspec.json.encode(msgspec.json.decode(text))
    documents: list[Any] = []
    try:
        lines = b"".join(yaml_as_json([text])).splitlines()
        for document in map(msgspec.json.decode, lines):
            items = document.get("items") if isinstance(document, dict) else document
            documents += items if isinstance(items, list) else [document]
    except RecursionError as error:
        raise NotDocuments("its aliases nest too deep") from error
    return documents
