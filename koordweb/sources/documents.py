"""The JSON or YAML documents in a piece of text."""

from collections.abc import Iterator
from json import detect_encoding
from typing import Any

import msgspec
import yaml

_DEEPEST_YAML = 100
_MOST_ALIASED_YAML_NODES = 1_000_000
LARGEST_MANIFEST_BYTES = 2 * 1024**2


class NotDocuments(ValueError):
    """Says where the text goes wrong."""


def raw_documents(content: bytes | bytearray) -> Iterator[bytes | bytearray]:
    """Each as JSON. JSON is passed on as it is, so its faults show only when it is decoded."""
    try:
        if (encoding := detect_encoding(bytes(content[:4]))) != "utf-8":
            content = content.decode(encoding).encode()
        if content[:4096].lstrip()[:1] in (b"{", b"["):
            yield content
        else:
            yield from _yaml_documents(content.decode())
    except UnicodeError as error:
        raise NotDocuments("it is neither UTF-8 nor UTF-16") from error


def read_documents(content: bytes) -> list[Any]:
    """For something small that a person wrote. A List gives its items."""
    if len(content) > LARGEST_MANIFEST_BYTES:
        raise NotDocuments(f"it is larger than {LARGEST_MANIFEST_BYTES >> 20} MiB")
    documents: list[Any] = []
    for raw in raw_documents(content):
        # Read as YAML, of which JSON is a part: that bounds its depth, and lets `{a: 1}` and `---` through.
        for document in map(msgspec.json.decode, _yaml_documents(_as_yaml(raw))):
            items = document.get("items") if isinstance(document, dict) else document
            documents += items if isinstance(items, list) else [document]
    return documents


def _as_yaml(raw: bytes | bytearray) -> str:
    """YAML forbids tabs as indentation and reads some of JSON's escapes differently, so valid JSON is written anew."""
    try:
        return msgspec.json.encode(msgspec.json.decode(raw)).decode()
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return raw.decode(errors="replace")


def _yaml_documents(text: str) -> Iterator[bytes]:
    try:
        _check_yaml_size(text)
        for document in yaml.load_all(text, _Loader):
            if isinstance(document, dict | list):
                yield msgspec.json.encode(document)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        number = 1 + sum(bool(part.strip()) for part in "\n".join(text.split("\n")[:line]).split("\n---")[:-1])
        raise NotDocuments(f"document {number}, line {line}: {error.problem}") from error
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise NotDocuments(" ".join(str(error).split())) from error


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves timestamps and a bare `=` as text, and refuses a repeated key instead of dropping what it held."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":timestamp", ":value"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                line = key.start_mark.line + 1
                raise ValueError(f"line {line} repeats the key {key.value!r}; put `---` between appended documents")
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)


def _check_yaml_size(text: str) -> None:
    """Deep nesting overflows the C loader's stack, and aliases can multiply a small file without bound."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    nodes = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = nodes - start
        elif isinstance(event, yaml.AliasEvent):
            nodes += sizes.get(event.anchor, 1)
            aliased += sizes.get(event.anchor, 1)
        nodes += 1
        if len(open_nodes) > _DEEPEST_YAML or aliased > _MOST_ALIASED_YAML_NODES:
            raise ValueError(f"it nests deeper than {_DEEPEST_YAML} levels, or its aliases expand too far")
