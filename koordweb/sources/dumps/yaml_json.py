"""YAML as a stream of JSON. PyYAML composes and constructs it an item at a time, so that a List is never held whole."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.resolver import BaseResolver

from koordweb.sources.dumps import limits
from koordweb.sources.dumps.limits import CUT_SHORT, TOO_DEEP, TOO_LARGE, NotDocuments, size
from koordweb.sources.dumps.text import NO_BREAK_SPACE, slip_in

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"|~|null|Null|NULL",
    "bool": r"[yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(?:0b[01][01_]*|0o?[0-7][0-7_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:\.[0-9]+|[0-9][0-9_]*(?:\.[0-9_]*)?)(?:[eE][-+]?[0-9]{1,2})?",
}
"""As kubectl reads them. Unlike PyYAML, it takes `n` and 1e3 for values, and timestamps, `=` and 12:30 for text."""
_SCALAR = re.compile("(?!.{41})(?:" + "|".join(f"(?P<{tag}>{form})" for tag, form in _SCALARS.items()) + ")")
_TEXT_WITHIN = frozenset(
    {"labels", "annotations", "matchLabels", "nodeSelector", "data", "values", "namespaces", "args", "command"}
    | {"labelKeysMapping", "annotationKeysMapping", "labelSuffixes", "matchLabelKeys", "mismatchLabelKeys"}
)
_TEXT_FIELDS = _TEXT_WITHIN.union(
    {"name", "namespace", "uid", "resourceVersion", "key", "status", "reason", "message", "topologyKey"},
    {"nodeName", "nominatedNodeName", "schedulerName", "priorityClassName", "storageClassName"},
    {"claimName", "volumeName"},
)
_FOR_A_SPACE = re.compile("^\xa0|[:-]\xa0|\xa0$")
_IN_PLAIN_WORDS = {
    "found unhashable key": "a key is not plain text. If this is a template, render it first",
    "exceeded maximum nesting depth": TOO_DEEP,
}
_NODE_BYTES = 16
"""What a node counts for besides its text."""
REPEATED = "\0repeated"
"""The key under which a mapping of a manifest lists those that it has more than once."""


def yaml_as_json(chunks: Iterable[bytes], *, is_dump: bool = False) -> Iterator[bytes]:
    """A document to a line. Of a repeated key the last counts, as for kubectl, unless that would lose an object.

    A dump's label such as `version: 1.10` stays text. A manifest's is a number, which the API server would refuse.
    """
    loader = _Loader(chunks, is_dump)
    try:
        yield from loader.documents()
    except yaml.MarkedYAMLError as error:
        raise loader.explained(error) from error
    except yaml.YAMLError as error:
        raise NotDocuments("it has control characters, or is not in UTF-8 or UTF-16. Save it as UTF-8") from error
    except RecursionError as error:
        raise NotDocuments(TOO_DEEP) from error


class _Loader(Composer, SafeConstructor, BaseResolver):
    """PyYAML's safe loader, with limits and kubectl's scalars. libyaml, where it is present, gives the events."""

    bool_values = SafeConstructor.bool_values | {"y": True, "n": False}

    def __init__(self, chunks: Iterable[bytes], is_dump: bool) -> None:
        for base in (Composer, SafeConstructor, BaseResolver):
            base.__init__(self)
        self._chunks, self._is_dump = iter(chunks), is_dump
        self._recent: deque[bytes] = deque(maxlen=3)
        self._path = ["", ""]
        """The keys that lead to the node being composed."""
        self._weights: dict[str, int] = {}
        self._document = self._lines = self._aliased = self._weight = self._unparsed = 0
        parser = _Parser(self)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event

    def read(self, wanted: int = 0) -> bytes:
        """For the parser, which would gather a scalar of any length."""
        if self._unparsed > 2 * limits.LARGEST_OBJECT_BYTES:
            raise self._fault(TOO_LARGE, None)
        self._recent.append(chunk := next(filter(None, self._chunks), b""))
        self._unparsed += len(chunk)
        self._lines += chunk.count(b"\n")
        return chunk

    def documents(self) -> Iterator[bytes]:
        while event := self.get_event():
            if isinstance(event, yaml.DocumentStartEvent):
                self._document += 1
                self.anchors = {}
                if self.check_event(yaml.SequenceStartEvent):
                    yield from self._items()
                elif self.check_event(yaml.MappingStartEvent):
                    yield from self._root()
                else:
                    self.compose_node(None, None)
                yield b"\n"

    def _items(self) -> Iterator[bytes]:
        self.get_event()
        yield b"["
        comma = b""
        while not self.check_event(yaml.SequenceEndEvent):
            self._weight = self._unparsed = 0
            yield comma + self._json(self.compose_node(None, 0))
            comma = b","
        self.get_event()
        yield b"]"

    def _root(self) -> Iterator[bytes]:
        """A mapping, whose `items` are passed on as they come. `kubectl get >>` leaves it with several such keys."""
        root = yaml.MappingNode(_TAG + "map", [], self.get_event().start_mark)
        self._weight = self._unparsed = lists = 0
        while not self.check_event(yaml.MappingEndEvent):
            key = self.compose_node(root, None)
            if key.value == "items" and self.check_event(yaml.SequenceStartEvent):
                yield b"," if lists else b'{"items":['
                yield from self._items()
                lists += 1
            else:
                root.value.append((key, self.compose_node(root, key)))
        end = self.get_event().start_mark
        versions, kinds, names, nulls = (
            [value for key, value in root.value if key.value == name]
            for name in ("apiVersion", "kind", "metadata", "items")
        )
        count = max(len(versions), len(kinds), len(names), lists + len(nulls))
        if count > 1 and (nulls or [kind.value for kind in kinds] != ["List"] * count or lists != count):
            again = next((nodes[1].start_mark for nodes in (versions, kinds, names) if nodes[1:]), end)
            raise self._fault("another object begins in the same document. Put `---` before it", again)
        # kubectl writes a List's kind last.
        kind = str(kinds[0].value) if kinds else ""
        if self._is_dump and (not kind.endswith("List") if lists or nulls else versions and not kind):
            raise self._fault(f"it ends before its `kind` line. {CUT_SHORT}", end)
        fields = self._json(self._noting_repeats(root))
        yield (b"]," if root.value else b"]") + fields[1:] if lists else fields

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Weighs each node, so that aliases cannot multiply a small file."""
        event: Any = self.peek_event()
        node: Any
        anchor, before = event.anchor, self._weight
        if anchor and not isinstance(event, yaml.AliasEvent):
            self._weights.pop(anchor, None)
        self._weight += _NODE_BYTES
        if isinstance(event, yaml.ScalarEvent):
            self._weight += len(event.value)
            event.tag = _TAG + self._tag(event, index)
            node = self.compose_scalar_node(anchor)
        elif isinstance(event, yaml.AliasEvent):
            # An anchor has no weight until it is complete, so one that holds its own alias is past the limit.
            node = super().compose_node(parent, index)
            self._weight += self._weights.get(anchor, limits.LARGEST_ALIASED_BYTES)
        else:
            self._path.append(index.value if isinstance(index, yaml.ScalarNode) else "")
            if len(self._path) > limits.DEEPEST_NESTING:
                raise self._fault(TOO_DEEP, event.start_mark)
            event.tag = None
            compose = self.compose_mapping_node if type(event) is yaml.MappingStartEvent else self.compose_sequence_node
            node = self._noting_repeats(compose(anchor))
            self._path.pop()
        if anchor:
            self._weights.setdefault(anchor, self._weight - before)
            self._aliased += self._weight - before
            if self._aliased > limits.LARGEST_ALIASED_BYTES:
                far = f"its aliases expand too far, past {size(limits.LARGEST_ALIASED_BYTES)}. Write them out"
                raise self._fault(far, event.start_mark)
        if self._weight > 2 * limits.LARGEST_OBJECT_BYTES:
            raise self._fault(TOO_LARGE, event.start_mark)
        return node

    def _noting_repeats(self, node: yaml.Node) -> yaml.Node:
        if not self._is_dump and isinstance(node, yaml.MappingNode):
            counts = Counter(key.value for key, _ in node.value if key.tag == _TAG + "str")
            if repeated := [yaml.ScalarNode(_TAG + "str", key) for key, count in counts.items() if count > 1]:
                node.value.append((yaml.ScalarNode(_TAG + "str", REPEATED), yaml.SequenceNode(_TAG + "seq", repeated)))
        return node

    def _tag(self, event: Any, index: Any) -> str:
        """A scalar's type. `index` is its key's node, its place in a sequence, or None if it is a key itself."""
        text = event.value
        if not event.implicit[0] and str(event.tag).removeprefix(_TAG) not in _SCALARS:
            return "str"
        if "\xa0" in text and (index is None or not self._is_dump) and _FOR_A_SPACE.search(text):
            raise self._fault(NO_BREAK_SPACE, event.start_mark)
        if index is None:
            return "merge" if text == "<<" else "str"
        if not (found := _SCALAR.fullmatch(text)):
            return "str"
        key, tag = str(getattr(index, "value", "")), str(found.lastgroup)
        if self._is_dump and self._path[-1] in _TEXT_WITHIN:
            event.value = "" if tag == "null" else text
            return "str"
        is_text = key in _TEXT_FIELDS or (key == "value" and self._path[-2] in ("taints", "tolerations", "env"))
        return "str" if self._is_dump and is_text and tag != "null" else tag

    def _json(self, node: yaml.Node) -> bytes:
        return msgspec.json.encode(self.construct_document(node))

    def explained(self, error: yaml.MarkedYAMLError) -> NotDocuments:
        """A parser notices some slips only a line or two later."""
        mark, lines = error.problem_mark, b"".join(self._recent).split(b"\n")
        first, last = self._lines + 1 - len(lines), mark.line if mark else 0
        for line in (last, last - 1, last - 2):
            if 0 <= line - first < len(lines) and (slip := slip_in(lines[line - first])):
                return NotDocuments(f"document {self._document or 1}, line {line + 1}: {slip}")
        otherwise = f"{error.problem}. {CUT_SHORT if self._is_dump else 'Correct that line'}"
        return self._fault(_IN_PLAIN_WORDS.get(str(error.problem), otherwise), mark)

    def _fault(self, problem: str, mark: Any) -> NotDocuments:
        return NotDocuments(f"document {self._document or 1}{f', line {mark.line + 1}' if mark else ''}: {problem}")
