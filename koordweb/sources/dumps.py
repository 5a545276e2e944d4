"""API objects from files, as `kubectl get -o json` and `-o yaml` write them."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from unicodedata import normalize

import msgspec

from koordweb.kube.keys import MEMORY
from koordweb.kube.kinds import KINDS, concerns_koordinator
from koordweb.kube.meta import KubeObject, ObjectMeta, Unreadable
from koordweb.kube.nodes import NodeMetric
from koordweb.kube.pods import Pod
from koordweb.kube.units import humanize
from koordweb.sources.documents import raw_documents

LARGEST_BYTES = 4 * 1024**3
_SPELLINGS = {name.lower(): name for name in KINDS}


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
    dump = Dump()
    try:
        for document in raw_documents(read_file(path)):
            _collect(dump, document, "")
    except (ValueError, RecursionError) as error:
        raise DumpError(
            f"{path} is not usable JSON or YAML: {' '.join(str(error).split())}. If it was cut short, export it again."
        ) from error
    if not dump.objects and not dump.other_kinds:
        raise DumpError(
            f"{path} holds no Kubernetes objects. Give a file that `kubectl get -o json` or `-o yaml` wrote."
        )
    return dump


def read_file(path: str, largest_bytes: int = LARGEST_BYTES) -> bytearray:
    """Unpacked, if it is gzipped. `-` is standard input."""
    content = bytearray()
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb") as file:  # noqa: PTH123
            stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while len(content) <= largest_bytes and (chunk := stream.read(1 << 22)):
                content += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise DumpError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if len(content) > largest_bytes:
        raise DumpError(
            f"{path} is larger than {humanize(MEMORY, largest_bytes)}. Leave out what koordweb does not read."
        )
    return content


def _collect(dump: Dump, raw: Any, implied_kind: str) -> None:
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
    if kind is None and (meant := _SPELLINGS.get("".join(filter(str.isalnum, normalize("NFKC", name))).lower())):
        dump.objects.append(KINDS[meant].unreadable(raw, f"its kind is written {name!r}"))
        return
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
