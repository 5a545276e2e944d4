"""API objects from files, as `kubectl get -o json` and `-o yaml` write them."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from json import detect_encoding
from typing import Any

import msgspec
import yaml

from koordweb.kube.kinds import KINDS, concerns_koordinator
from koordweb.kube.meta import KubeObject, ObjectMeta, Unreadable
from koordweb.kube.nodes import NodeMetric
from koordweb.kube.pods import Pod

LARGEST_BYTES = 4 * 1024**3
_DEEPEST_YAML = 100
_MOST_ALIASED_YAML_NODES = 1_000_000


class DumpError(Exception):
    """The file cannot be used at all."""


@dataclass
class Dump:
    objects: list[KubeObject] = field(default_factory=list)
    other_kinds: set[str] = field(default_factory=set)
    """Kinds that the file holds and koordweb does not read."""

    @property
    def unreadable(self) -> list[Unreadable]:
        return [found for found in self.objects if isinstance(found, Unreadable)]

    def captured_at(self) -> datetime | None:
        """The newest timestamp that lies in the past. Deadlines do not."""
        return max(filter(None, (time for found in self.objects for time in _timestamps(found))), default=None)


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    items: list[msgspec.Raw] | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


def read_dump(path: str) -> Dump:
    """`-` is standard input."""
    dump = Dump()
    try:
        for document in _documents(_content(path)):
            _collect(dump, document, "")
    except (OSError, EOFError, zlib.error) as error:
        raise DumpError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise DumpError(
            f"{path} is not usable JSON or YAML: {' '.join(str(error).split())}. If it was cut short, export it again."
        ) from error
    if not dump.objects and not dump.other_kinds:
        raise DumpError(
            f"{path} holds no Kubernetes objects. Give a file that `kubectl get -o json` or `-o yaml` wrote."
        )
    return dump


def _content(path: str) -> bytes:
    with open(sys.stdin.fileno() if path == "-" else path, "rb") as file:  # noqa: PTH123
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        content = bytearray()
        while chunk := stream.read(1 << 24):
            content += chunk
            if len(content) > LARGEST_BYTES:
                raise DumpError(
                    f"{path} is larger than {LARGEST_BYTES >> 30} GiB. Export only the kinds that koordweb reads."
                )
    encoding = detect_encoding(bytes(content[:4]))
    return content if encoding == "utf-8" else content.decode(encoding).encode()  # type: ignore[return-value]


def _documents(content: bytes) -> Iterator[bytes]:
    if content[:4096].lstrip()[:1] in (b"{", b"["):
        yield content
        return
    text = content.decode()
    _check_yaml_size(text)
    for document in yaml.load_all(text, _Loader):
        if isinstance(document, dict | list):
            yield msgspec.json.encode(document)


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


def _collect(dump: Dump, raw: bytes | msgspec.Raw, implied_kind: str) -> None:
    try:
        envelope = _ENVELOPE.decode(raw)
    except msgspec.ValidationError as error:
        try:
            envelope = _Envelope(items=msgspec.json.decode(raw, type=list[msgspec.Raw]))
        except msgspec.ValidationError:
            dump.objects.append(Unreadable(ObjectMeta(), implied_kind or "An item", problem=str(error)))
            return
    name = envelope.kind or implied_kind
    if envelope.items is not None or name.endswith("List"):
        for item in envelope.items or ():
            _collect(dump, item, name.removesuffix("List"))
        return
    kind = KINDS.get(name)
    # Volcano, for one, has a PodGroup of its own.
    if kind is None or (envelope.api_version and envelope.api_version.rpartition("/")[0] != kind.group):
        dump.other_kinds.update(filter(None, [name]))
    elif concerns_koordinator(found := kind.read(raw)):
        dump.objects.append(found)
    else:
        dump.other_kinds.add(name)


def _timestamps(found: KubeObject) -> Iterator[datetime | None]:
    yield found.metadata.creation_timestamp
    if isinstance(found, NodeMetric):
        yield found.status.update_time
    elif isinstance(found, Pod):
        yield from (condition.last_transition_time for condition in found.status.conditions)
