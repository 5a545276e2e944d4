"""YAML as a stream of JSON. It works from the parser's events, so that a List is never held whole."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import yaml

from koordweb.sources.dumps import limits
from koordweb.sources.dumps.limits import NotDocuments, size

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NODE_BYTES = 16
"""What a node counts for besides its text."""
_WORDS = {
    spelling: value
    for words, value in (("null ~", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
} | {"": None}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})(\.[0-9]{0,18})?")
_TEXT_WITHIN = frozenset(
    {"labels", "annotations", "matchLabels", "nodeSelector", "data", "values", "namespaces", "args", "command"}
    | {"labelKeysMapping", "annotationKeysMapping", "labelSuffixes", "matchLabelKeys", "mismatchLabelKeys"}
)
_TEXT_FIELDS = frozenset(
    {"name", "namespace", "uid", "resourceVersion", "key", "status", "reason", "message", "topologyKey"}
    | {"nodeName", "nominatedNodeName", "schedulerName", "priorityClassName", "storageClassName"}
    | {"claimName", "volumeName"}
)
_TEXT_VALUE_WITHIN = frozenset({"taints", "tolerations", "env"})
_SLIPS = {
    rb"^```": "; remove the Markdown fence (```) around it",
    rb"^[ \t]*//": "; neither JSON nor YAML has // comments",
    rb"^ *\t": "; YAML is indented with spaces, not tabs",
    rb"\xc2\xa0": "; it has no-break spaces, as copying from a web page leaves: retype them as spaces",
}
"""What the parser's own words would not explain."""


def yaml_as_json(chunks: Iterable[bytes], *, is_dump: bool = False) -> Iterator[bytes]:
    """A document to a line. A dump's List must have its kind, which kubectl writes last.

    In a manifest a label such as `version: 1` stays a number, because the API server would refuse it.
    """
    converter = _Converter(chunks, is_dump)
    try:
        yield from converter.documents()
    except yaml.MarkedYAMLError as error:
        cause = next((text for slip, text in _SLIPS.items() if re.search(slip, converter.head, re.MULTILINE)), "")
        raise converter.fault(f"{error.problem}{cause}", error.problem_mark) from error
    except yaml.YAMLError as error:
        raise NotDocuments(f"it is not text in UTF-8 or UTF-16 ({' '.join(str(error).split()[:12])})") from error
    except (RecursionError, UnicodeError) as error:
        raise converter.fault("its aliases nest too deep, or it holds a broken escape", None) from error


class _Converter:
    def __init__(self, chunks: Iterable[bytes], is_dump: bool) -> None:
        self._chunks, self._is_dump = iter(chunks), is_dump
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._document = self._aliased = self._object_bytes = self._unparsed = 0
        self.head = b""
        self._next = _Parser(self).get_event

    def read(self, wanted: int = 0) -> bytes:
        """For the parser, which would gather a scalar of any length."""
        if self._unparsed > 2 * limits.LARGEST_OBJECT_BYTES:
            raise self._too_large(None)
        chunk = next(filter(None, self._chunks), b"")
        self._unparsed += len(chunk)
        self.head = self.head or chunk[:65536]
        # Files that were joined keep their byte order marks.
        return chunk.replace(b"\n\xef\xbb\xbf", b"\n")

    def fault(self, problem: str, mark: Any) -> NotDocuments:
        return NotDocuments(f"document {self._document or 1}{f', line {mark.line + 1}' if mark else ''}: {problem}")

    def documents(self) -> Iterator[bytes]:
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._document += 1
                self._begin_object()
            elif isinstance(event, yaml.SequenceStartEvent):
                yield from self._items()
                yield b"\n"
            elif isinstance(event, yaml.MappingStartEvent):
                key = self._next()
                while not isinstance(key, yaml.MappingEndEvent):
                    key = yield from self._root(key)

    def _root(self, key: Any) -> Any:
        """Returns the event that ends it. A first key that comes again begins a document that `>>` appended."""
        fields: dict[str, Any] = {}
        seen: list[str] = []
        streamed = False
        while not isinstance(key, yaml.MappingEndEvent) and [name := self._key(key)] != seen[:1]:
            if name in fields or (name == "items" and streamed):
                raise self._repeated(key)
            seen, event = seen or [name], self._next()
            if name == "items" and isinstance(event, yaml.SequenceStartEvent):
                yield msgspec.json.encode(fields)[:-1] + (b',"items":' if fields else b'"items":')
                yield from self._items()
                streamed, written = True, set(fields)
            else:
                fields[name] = self._value(event, name, "", 1)
            key = self._next()
        fields, kind = self._merged(fields, key), str(fields.get("kind") or "")
        is_list = streamed or "items" in fields
        if self._is_dump and (not kind.endswith("List") if is_list else seen == ["apiVersion"] and not kind):
            raise self.fault("it ends before its `kind` line", key.start_mark)
        rest = {name: value for name, value in fields.items() if not streamed or name not in written}
        encoded = msgspec.json.encode(rest)
        yield ((b"," if rest else b"") + encoded[1:] if streamed else encoded) + b"\n"
        self._begin_object()
        return key

    def _items(self) -> Iterator[bytes]:
        yield b"["
        comma = b""
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            self._begin_object()
            yield comma + msgspec.json.encode(self._value(event, "items", "", 2))
            comma = b","
        yield b"]"

    def _begin_object(self) -> None:
        self._object_bytes = self._unparsed = 0

    def _value(self, event: Any, key: str, parent: str, depth: int) -> Any:
        """`key` is the field that it stands in, and `parent` the one around that."""
        before, shape = self._object_bytes, type(event)
        self._object_bytes += _NODE_BYTES
        value: Any
        if shape is yaml.ScalarEvent:
            self._object_bytes += len(event.value)
            is_plain = event.implicit[0] or str(event.tag).endswith((":int", ":float", ":bool", ":null"))
            value = _resolved(event.value, *((key, parent) if self._is_dump else ("", ""))) if is_plain else event.value
        elif shape is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self.fault(f"the alias *{event.anchor} has no anchor before it", event.start_mark)
            value, weight = self._anchors[event.anchor]
            self._count_aliased(weight, event)
            self._object_bytes += weight
        elif depth > limits.DEEPEST_NESTING:
            raise self.fault(f"it nests deeper than {limits.DEEPEST_NESTING} levels", event.start_mark)
        elif shape is yaml.SequenceStartEvent:
            value = []
            while type(member := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(member, key, parent, depth + 1))
        else:
            value = {}
            while type(member := self._next()) is not yaml.MappingEndEvent:
                if (name := self._key(member)) in value:
                    raise self._repeated(member)
                value[name] = self._value(self._next(), name, key, depth + 1)
            value = self._merged(value, event)
        if event.anchor and shape is not yaml.AliasEvent:
            self._anchors[event.anchor] = value, self._object_bytes - before
            self._count_aliased(self._object_bytes - before, event)
        if self._object_bytes > 2 * limits.LARGEST_OBJECT_BYTES:
            raise self._too_large(event.start_mark)
        return value

    def _key(self, event: Any) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise self.fault("a key is not plain text. If this is a template, render it first", event.start_mark)
        key: str = event.value
        self._object_bytes += len(key)
        return key

    def _merged(self, fields: dict[str, Any], event: Any) -> dict[str, Any]:
        if "<<" not in fields:
            return fields
        bases = fields.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self.fault("`<<` needs a mapping", event.start_mark)
            fields = base | fields
        return fields

    def _count_aliased(self, weight: int, event: Any) -> None:
        self._aliased += weight
        if self._aliased > limits.LARGEST_ALIASED_BYTES:
            raise self.fault(f"its aliases expand too far, past {size(limits.LARGEST_ALIASED_BYTES)}", event.start_mark)

    def _repeated(self, key: Any) -> NotDocuments:
        return self.fault(f"it repeats the key {key.value!r}; put `---` between appended documents", key.start_mark)

    def _too_large(self, mark: Any) -> NotDocuments:
        return self.fault(f"an object is larger than {size(limits.LARGEST_OBJECT_BYTES)}", mark)


def _resolved(text: str, key: str, parent: str) -> Any:
    """Timestamps and a bare `=` stay text, and so does whatever stands where Kubernetes wants text: 1.10 is not 1.1."""
    if text not in _WORDS and not (number := _NUMBER.fullmatch(text)):
        return text
    is_null = _WORDS.get(text, text) is None
    if parent in _TEXT_WITHIN:
        return "" if is_null else text
    if not is_null and (
        key in _TEXT_FIELDS or key in _TEXT_WITHIN or (key == "value" and parent in _TEXT_VALUE_WITHIN)
    ):
        return text
    return _WORDS[text] if text in _WORDS else float(text) if number and number[1] else int(text)
