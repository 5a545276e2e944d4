"""The API objects in a stream of JSON, one at a time. The brackets of Lists are read here, and values by libraries."""

import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import msgspec

from koordweb.sources.dumps import limits
from koordweb.sources.dumps.limits import CUT_SHORT, TOO_DEEP, TOO_LARGE, NotDocuments
from koordweb.sources.dumps.text import slip_in, without_logs

_AHEAD_BYTES = 256 * 1024
_MOST_LIST_FIELDS = 100
_MOST_GUESSES = 8
_SPACE = re.compile(rb"[ \t\r\n]*")
_BETWEEN_DOCUMENTS = re.compile(rb"---|(?:Cluster info dumped|Warning: |No resources found)[^\n]*")
_OPENING = re.compile(rb'\{\s*"\w+"')
_KUBECTL_HEAD = re.compile(rb'\{\s*"apiVersion": ?"([\w./-]*)",\s*"kind": ?"(\w+)(?<!List)"')
_ENDED = f"it ends in the middle of a document. {CUT_SHORT}"
_RAW = msgspec.json.Decoder(msgspec.Raw)
_PARSER = json.JSONDecoder(parse_int=str)


class Item(NamedTuple):
    raw: bytes
    kind: str
    api_version: str


class Listing(NamedTuple):
    """The end of a List, which follows its items."""

    kind: str
    length: int
    fields: dict[str, bytes]
    """In the order written, as JSON. `items` is left empty."""


class _Head(msgspec.Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None
    items: msgspec.Raw = msgspec.Raw()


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
                raise text.fault("other text follows a document. Remove it, or give it a file of its own")
    except RecursionError as error:
        raise NotDocuments(TOO_DEEP) from error


def _entry(text: "_Cursor", depth: int) -> Iterator[Item | Listing]:
    if depth > limits.DEEPEST_NESTING:
        raise RecursionError
    first = text.peek()
    if first == b"[":
        for _ in text.members(b"]"):
            yield from _entry(text, depth + 1)
        # So that even empty arrays count towards the limit on objects.
        yield Listing("", 0, {})
    elif first != b"{":
        yield Item(text.take_value(), "", "")
    elif (raw := text.object() or text.value(_AHEAD_BYTES)) and (item := _item(raw)):
        text.at += len(raw)
        yield item
    else:
        yield from _by_fields(text, depth)


def _item(raw: bytes) -> Item | None:
    """None for a List."""
    if known := _KUBECTL_HEAD.match(raw):
        return Item(raw, known[2].decode(), known[1].decode())
    try:
        head = msgspec.json.decode(raw, type=_Head)
    except (msgspec.DecodeError, UnicodeError):
        return Item(raw, "", "")
    kind = head.kind or ""
    return None if head.items and (kind.endswith("List") or not kind) else Item(raw, kind, head.api_version or "")


def _by_fields(text: "_Cursor", depth: int) -> Iterator[Item | Listing]:
    """A List or a large object. A NodeList's items have no kind: if its own comes last, they wait in a file."""
    fields: dict[str, bytes] = {}
    length = waiting = 0
    with tempfile.SpooledTemporaryFile(_AHEAD_BYTES) as file:
        for _ in text.members(b"}"):
            key, kind = text.key(), _text(fields.get("kind"))
            if key in fields or len(fields) > _MOST_LIST_FIELDS:
                raise text.fault(f"a List repeats the key {key!r}, or has too many keys. Export it again")
            if key != "items" or text.peek() != b"[" or (kind and not kind.endswith("List")):
                fields[key] = text.take_value()
                if sum(map(len, fields.values())) > limits.LARGEST_OBJECT_BYTES:
                    raise text.fault(TOO_LARGE)
                continue
            fields[key] = b""
            for found in _entry(text, depth):
                length += isinstance(found, Item)
                if isinstance(found, Listing) or found.kind:
                    yield found
                elif kind or waiting > limits.MOST_OBJECTS:
                    yield _implied(found.raw, fields)
                else:
                    pickle.dump(found.raw, file)
                    waiting += 1
        file.seek(0)
        yield from (_implied(pickle.load(file), fields) for _ in range(waiting))
    if fields.get("items") in (b"", b"null"):
        yield Listing(_text(fields.get("kind")).removesuffix("List"), length, fields)
    elif item := _item(msgspec.json.encode({key: msgspec.Raw(value) for key, value in fields.items()})):
        yield item
    else:
        raise text.fault("a List has no array of items. Export it again")


def _implied(raw: bytes, fields: dict[str, bytes]) -> Item:
    return Item(raw, _text(fields.get("kind")).removesuffix("List"), _text(fields.get("apiVersion")))


def _text(raw: bytes | None) -> str:
    try:
        return msgspec.json.decode(raw or b'""', type=str)
    except (msgspec.DecodeError, UnicodeError):
        return ""


class _Cursor:
    """A window on the stream, no larger than one object needs."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._window = iter(chunks), b""
        self.at = self._lines_before = 0
        self._ended = self.drops_logs = False

    def peek(self) -> bytes:
        """The next byte that is not white space, or none at the end."""
        while True:
            self._fill(_AHEAD_BYTES)
            self.take(_SPACE)
            if self._ended or len(self._window) - self.at > _AHEAD_BYTES // 2:
                return self._window[self.at : self.at + 1]

    def take(self, pattern: re.Pattern[bytes]) -> bool:
        if found := pattern.match(self._window, self.at):
            self.at = found.end()
        return found is not None

    def members(self, closer: bytes) -> Iterator[None]:
        """Steps into an array or an object, and stops before each of its members."""
        self.at += 1
        if self.peek() != closer:
            yield
            while self.peek() != closer:
                self._expect(b",")
                yield
        self.at += 1

    def key(self) -> str:
        if self.peek() != b'"':
            self._expect(b'"')
        key = _text(self.take_value())
        self._expect(b":")
        return key

    def object(self) -> bytes | None:
        """The object at the cursor, if the next one opens as it does. That is five times as quick as parsing it."""
        opening, end = _OPENING.match(self._window, self.at), self.at
        for _ in range(_MOST_GUESSES):
            if not opening or (end := self._window.find(opening[0], end + 1, self.at + _AHEAD_BYTES)) < 0:
                break
            with suppress(msgspec.DecodeError):
                _RAW.decode(raw := self._window[self.at : end].rstrip(b", \t\r\n"))
                return raw
        return None

    def value(self, most_bytes: int) -> bytes | None:
        """The value at the cursor, which stays where it is. None if it does not end within `most_bytes`."""
        for ahead in filter(None, (most_bytes >> 12, most_bytes >> 8, most_bytes >> 4, most_bytes)):
            self._fill(ahead + 1)
            rest = self._window[self.at : self.at + ahead]
            is_all = self.at + ahead >= len(self._window)
            try:
                # Latin-1 gives a character for each byte.
                end = _PARSER.raw_decode(rest.decode("latin-1"))[1]
                _RAW.decode(rest[:end])
            except msgspec.DecodeError as error:
                raise self.fault("what begins here holds NaN, Infinity or a broken escape. Correct it") from error
            except json.JSONDecodeError as error:
                # A value that is cut off is faulted at the start of its last token.
                if not re.fullmatch(rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+\\?|\\?[\w.+\\-]*', rest[error.pos :]):
                    raise self.fault(f"{error.msg.removesuffix(' at')}. Correct that line", error.pos) from error
                if is_all:
                    raise self.fault(_ENDED, len(rest)) from error
            else:
                # A number may go on.
                if is_all or end < len(rest) - 2 or rest[end - 1] in b'"]}':
                    return rest[:end]
        return None

    def take_value(self) -> bytes:
        self.peek()
        if (raw := self.value(limits.LARGEST_OBJECT_BYTES)) is None:
            raise self.fault(TOO_LARGE)
        self.at += len(raw)
        return raw

    def drop_logs(self) -> None:
        """Only from the first marker on, so that other files are spared the search."""
        self._chunks = without_logs(chain([b"\n" + self._window[self.at :]], self._chunks))
        self._window, self.at, self._ended, self.drops_logs = b"", 0, False, True

    def fault(self, problem: str, offset: int = 0) -> NotDocuments:
        at = self.at + offset
        line = self._lines_before + self._window.count(b"\n", 0, at) + 1
        slip = slip_in(self._window[at : at + 3])
        return NotDocuments(f"{'after some logs' if self.drops_logs else f'line {line}'}: {slip or problem}")

    def _expect(self, mark: bytes) -> None:
        if (found := self.peek()) != mark:
            raise self.fault(f"expected `{mark.decode()}`. Correct that line" if found else _ENDED)
        self.at += 1

    def _fill(self, ahead: int) -> None:
        held = len(self._window) - self.at
        if held >= ahead or self._ended:
            return
        self._lines_before += self._window.count(b"\n", 0, self.at)
        parts = [self._window[self.at :]]
        while held < ahead + _AHEAD_BYTES and not self._ended:
            chunk = next(self._chunks, None)
            self._ended = chunk is None
            parts.append(chunk or b"")
            held += len(parts[-1])
        self._window, self.at = b"".join(parts), 0
