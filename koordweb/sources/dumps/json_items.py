"""The API objects in a stream of JSON, one at a time. msgspec does all the scanning."""

import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import IO, NamedTuple

import msgspec

from koordweb.sources.dumps import limits
from koordweb.sources.dumps.limits import NotDocuments, size
from koordweb.sources.dumps.text import without_logs

_AHEAD_BYTES = 256 * 1024
_MOST_LIST_FIELDS = 100
_SPACE = re.compile(rb"[ \t\r\n]*")
_BETWEEN_DOCUMENTS = re.compile(rb"\xef\xbb\xbf|---|(?:Cluster info dumped|Warning: |No resources found)[^\n]*")
_FAULT = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_KUBECTL_HEAD = re.compile(rb'\{\s*"apiVersion": ?"([\w./-]*)",\s*"kind": ?"(\w+)(?<!List)"')
_RAW = msgspec.json.Decoder(msgspec.Raw)


class Item(NamedTuple):
    raw: memoryview
    kind: str
    api_version: str


@dataclass(frozen=True)
class Listing:
    """Follows the items of a List."""

    kind: str
    count: int
    fields: dict[str, bytes]
    """All but `items`, as JSON."""
    is_closed: bool
    """Whether its kind came after its items, which shows that a YAML file was not cut among them."""


class _Head(msgspec.Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    items: msgspec.Raw = msgspec.Raw()


_HEAD = msgspec.json.Decoder(_Head)


def items_of(chunks: Iterable[bytes]) -> Iterator[Item | Listing]:
    """Documents may follow one another."""
    text = _Cursor(chunks)
    try:
        while first := text.peek():
            if first in b"{[":
                yield from _entry(text, 0)
            elif first == b"=" and not text.drops_logs:
                text.drop_logs()
            elif not text.take(_BETWEEN_DOCUMENTS):
                raise text.fault("other text follows a document")
    except RecursionError as error:
        raise text.fault(f"it nests deeper than {limits.DEEPEST_NESTING} levels") from error


def _entry(text: "_Cursor", depth: int) -> Iterator[Item | Listing]:
    if depth > limits.DEEPEST_NESTING:
        raise RecursionError
    first = text.peek()
    if first == b"[":
        for _ in text.members(b"]"):
            yield from _entry(text, depth + 1)
        # So that even empty arrays count towards the limit on objects.
        yield Listing("", 0, {}, is_closed=False)
    elif (raw := text.value()) is not None and (item := _item(raw)):
        text.skip(raw)
        yield item
    elif first == b"{":
        yield from _list(text, depth)
    else:
        raise text.too_large()


def _item(raw: memoryview) -> Item | None:
    """None for a List."""
    if known := _KUBECTL_HEAD.match(raw):
        return Item(raw, known[2].decode(), known[1].decode())
    try:
        head = _HEAD.decode(raw)
    except (msgspec.DecodeError, UnicodeError):
        return Item(raw, "", "")
    kind = head.kind or ""
    return None if head.items and (kind.endswith("List") or not kind) else Item(raw, kind, head.api_version or "")


def _list(text: "_Cursor", depth: int) -> Iterator[Item | Listing]:
    """The items of a NodeList have no kind of their own. If the list's comes last, they wait in a nameless file."""
    fields: dict[str, bytes] = {}
    waiting: IO[bytes] | None = None
    count = deferred = 0
    with ExitStack() as stack:
        for _ in text.members(b"}"):
            key = text.key()
            if key in fields or len(fields) > _MOST_LIST_FIELDS:
                raise text.fault(f"a List repeats the key {key!r}, or has too many")
            if key != "items" or text.peek() != b"[":
                fields[key] = text.whole_value()
                if sum(map(len, fields.values())) > limits.LARGEST_OBJECT_BYTES:
                    raise text.too_large()
                continue
            fields[key], kind = b"", _text(fields, "kind")
            for found in _entry(text, depth):
                count += isinstance(found, Item)
                if isinstance(found, Listing) or found.kind:
                    yield found
                elif kind or deferred > limits.MOST_OBJECTS:
                    yield _implied(found.raw, fields)
                else:
                    waiting = waiting or stack.enter_context(tempfile.TemporaryFile())
                    pickle.dump(bytes(found.raw), waiting)
                    deferred += 1
        is_closed = "items" in fields and "kind" in list(fields)[list(fields).index("items") :]
        if fields.pop("items", None) not in (b"", b"null"):
            raise text.fault(f"a List has no array of items, or an object exceeds {size(limits.LARGEST_OBJECT_BYTES)}")
        if waiting:
            waiting.seek(0)
            yield from (_implied(memoryview(pickle.load(waiting)), fields) for _ in range(deferred))
    yield Listing(_text(fields, "kind").removesuffix("List"), count, fields, is_closed)


def _implied(raw: memoryview, fields: dict[str, bytes]) -> Item:
    return Item(raw, _text(fields, "kind").removesuffix("List"), _text(fields, "apiVersion"))


def _text(fields: dict[str, bytes], key: str) -> str:
    try:
        return msgspec.json.decode(fields.get(key, b'""'), type=str)
    except (msgspec.DecodeError, UnicodeError):
        return ""


class _Cursor:
    """A window on the stream, no larger than one object needs."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._window = b""
        self._at = self._dropped = 0
        self._ended = self.drops_logs = False

    def peek(self) -> bytes:
        """The next byte that is not white space, or none at the end."""
        while True:
            self._fill(_AHEAD_BYTES)
            self.take(_SPACE)
            if self._ended or len(self._window) - self._at > _AHEAD_BYTES // 2:
                return self._window[self._at : self._at + 1]

    def take(self, pattern: re.Pattern[bytes]) -> bool:
        if found := pattern.match(self._window, self._at):
            self._at = found.end()
        return found is not None

    def members(self, closer: bytes) -> Iterator[None]:
        """Steps into an array or an object, and stops before each of its members."""
        self._at += 1
        if self.peek() != closer:
            yield
            while self.peek() != closer:
                self._expect(b",")
                yield
        self._at += 1

    def key(self) -> str:
        if self.peek() != b'"':
            self._expect(b'"')
        key = _text({"": self.whole_value()}, "")
        self._expect(b":")
        return key

    def whole_value(self) -> bytes:
        self.peek()
        if (raw := self.value()) is None:
            raise self.too_large()
        self.skip(raw)
        return bytes(raw).rstrip()

    def value(self) -> memoryview | None:
        """The value at the cursor, which stays where it is. None if it is larger than an object may be."""
        for ahead in (_AHEAD_BYTES, limits.LARGEST_OBJECT_BYTES):
            self._fill(ahead)
            rest = memoryview(self._window)[self._at : self._at + limits.LARGEST_OBJECT_BYTES]
            is_all = self._ended and self._at + len(rest) == len(self._window)
            try:
                _RAW.decode(rest)
            except msgspec.DecodeError as error:
                # msgspec cannot be asked where a value ends, but says so when it objects to what follows.
                fault = _FAULT.match(str(error))
                if fault and fault[1] == "trailing characters":
                    return rest[: int(fault[2]) - 1]
                if fault and (is_all or int(fault[2]) < len(rest) - 1):
                    raise self.fault(fault[1], int(fault[2])) from error
                if is_all:
                    raise self.fault("it ends in the middle of a document", len(rest)) from error
            else:
                if is_all or rest[-1:] not in [b"%d" % digit for digit in range(10)]:
                    return rest
        return None

    def skip(self, raw: memoryview) -> None:
        self._at += len(raw)

    def drop_logs(self) -> None:
        """Only from the first marker on, so that other files are spared the search."""
        self._chunks = without_logs(chain([b"\n" + self._window[self._at :]], self._chunks))
        self._dropped += self._at
        self._window, self._at, self._ended, self.drops_logs = b"", 0, False, True

    def fault(self, problem: str, offset: int = 0) -> NotDocuments:
        at = self._at + offset
        line = self._window.count(b"\n", 0, at) + 1
        place = "after some logs" if self.drops_logs else f"byte {self._dropped + at:,}"
        return NotDocuments(f"{place if self._dropped else f'line {line}'}: {problem}")

    def too_large(self) -> NotDocuments:
        return self.fault(f"an object is larger than {size(limits.LARGEST_OBJECT_BYTES)}")

    def _expect(self, mark: bytes) -> None:
        if (found := self.peek()) != mark:
            raise self.fault(f"expected `{mark.decode()}`" if found else "it ends in the middle of a document")
        self._at += 1

    def _fill(self, ahead: int) -> None:
        held = len(self._window) - self._at
        if held >= ahead or self._ended:
            return
        # A small file stays whole, so that a fault can be given its line.
        start = self._at if self._dropped or self._at > limits.LARGEST_OBJECT_BYTES else 0
        parts = [self._window[start:]]
        while held < ahead + _AHEAD_BYTES and not self._ended:
            chunk = next(self._chunks, None)
            self._ended = chunk is None
            parts.append(chunk or b"")
            held += len(parts[-1])
        self._window, self._at, self._dropped = b"".join(parts), self._at - start, self._dropped + start
