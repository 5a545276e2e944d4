"""Slips in a document: names, types and values that `kubectl apply` would refuse, or that change the answer unseen."""

import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec import inspect

from koordweb.engine.admission import validation
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.record import Json
from koordweb.kube.controllers import CONTROLLERS
from koordweb.kube.errors import TYPE_WORDS
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message
from koordweb.kube.meta import without_nulls
from koordweb.kube.spelling import meant, misspelt_keys

Schema = Callable[[str], Mapping[str, str]]
"""For a type of Kubernetes' API, such as `V1Pod`, each field's type: `str`, `List[V1Container]`, `Dict[str, str]`."""

_BUILT_IN = re.compile(r"([a-z]+(\.k8s\.io)?/)?v1")
_COLLECTION = re.compile(r"(List|Dict)\[(?:str, )?(.*)\]")
_TEMPLATE = "V1PodTemplateSpec"
_JSON_TYPES = {dict: "object", list: "array", str: "str", int: "int", float: "float", bool: "bool"}
_QUANTITIES = ("requests", "limits", "overhead", "sizeLimit", "divisor")
"""The schema calls these text, and they may be numbers. So may others, outside of pods and metadata."""
_SETTLED = ("V1ObjectMeta", "V1LabelSelector", "V1ResourceRequirements", _TEMPLATE)
"""Types that gain no fields, so that an unknown one is a slip."""
_FIELD = re.compile(r"[a-z][A-Za-z0-9]*")
_MOST_LEVELS = 3
"""How far off a field may be for its indentation to be blamed."""
_MOST_WARNINGS = _MOST_UNKNOWN_NAMES = 20
_Trail = tuple[tuple[str, str], ...]


class Document(dict[str, Any]):
    """An object of a manifest, with the paths of the keys that were written twice."""

    repeated: tuple[str, ...] = ()


def check(given: Json, schema: Schema, document: Message) -> list[Message]:
    """Raises `BadQuestion` for what is surely a mistake, and returns a warning for what may be one."""
    walk, written, kind = _Walk(schema, document), without_nulls(given), given["kind"]
    repeated = given.repeated if isinstance(given, Document) else ()
    walk.warnings += [Message("slip.repeated-key", field=path) for path in repeated]
    version = str(written.get("apiVersion", KINDS[kind].api_version if kind in KINDS else "v1"))
    is_read = kind in KINDS and version == KINDS[kind].api_version
    is_built_in = bool((is_read or kind in CONTROLLERS) and _BUILT_IN.fullmatch(version) and schema(f"V1{kind}"))
    walk.may_extend = not (is_read or kind in CONTROLLERS)
    # A ClusterColocationProfile's patch only looks like a template.
    templates = [] if is_read and kind != "Reservation" else list(_templates(given.get("spec"), "spec"))
    if is_built_in:
        walk.struct({name: value for name, value in given.items() if name != "status"}, f"V1{kind}", "", ())
    elif is_read or templates:
        walk.value(given.get("metadata"), "V1ObjectMeta", "metadata", ())
        for template, path in templates:
            walk.value(template, _TEMPLATE, path, ())
        for path, guess in _near_misses(written, inspect.type_info(KINDS[kind].struct), "") if is_read else ():
            raise BadQuestion(path, Message("slip.misspelt-field", guess=guess), document)
    faults = [*validation.controller_faults(kind, written.get("spec", {}))] if is_built_in else []
    for pod, at in walk.pods:
        spec = pod.get("spec", {})
        for path, cause in validation.quantity_faults(spec, f"{at}spec"):
            raise BadQuestion(path, cause, document)
        own = [*validation.pod_faults(pod, at)]
        # A controller's template is held to this as it is. A pod, and what an operator makes, only once it is admitted.
        own += validation.resource_faults(spec, f"{at}spec") if is_built_in and kind != "Pod" else ()
        faults = own + faults
        walk.warnings += validation.oddities(spec, f"{at}spec")
    if faults and kind != "Reservation":
        raise BadQuestion(*faults[0], document)
    # Nothing validates a Reservation's template, and no pod is made of it.
    walk.warnings += [Message("admission.at", place=path, cause=cause) for path, cause in faults]
    return walk.warnings[:_MOST_WARNINGS]


def _templates(value: Any, path: str) -> Iterator[tuple[Json, str]]:
    """Within a custom resource, whatever has `spec.containers`."""
    if isinstance(value, dict):
        spec = value.get("spec")
        if isinstance(spec, dict) and any(name == "containers" or meant(name, ("containers",)) for name in spec):
            yield value, path
        else:
            yield from (found for name, item in value.items() for found in _templates(item, f"{path}.{name}"))
    elif isinstance(value, list):
        yield from (found for index, item in enumerate(value) for found in _templates(item, f"{path}[{index}]"))


def _near_misses(value: Any, wanted: inspect.Type, at: str) -> Iterator[tuple[str, str]]:
    """Of Koordinator's kinds only the fields that are read are known, so only what resembles one is a slip."""
    if isinstance(wanted, inspect.UnionType):
        yield from (found for option in wanted.types for found in _near_misses(value, option, at))
    elif isinstance(wanted, inspect.ListType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _near_misses(item, wanted.item_type, f"{at[:-1]}[{index}].")
    elif isinstance(wanted, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in wanted.fields}
        yield from ((at + key, guess) for key, guess in misspelt_keys(value, tuple(fields)))
        for name in (name for name in fields if name in value and name not in ("metadata", "template", "status")):
            yield from _near_misses(value[name], fields[name], f"{at}{name}.")


class _Walk:
    """Holds a document against the schema. A `trail` has the path and the type of each struct around a value."""

    def __init__(self, schema: Schema, document: Message) -> None:
        self.schema, self.document = schema, document
        self.warnings: list[Message] = []
        self.pods: list[tuple[Json, str]] = []
        self.unknown_names: set[str] = set()
        self.may_extend = False
        """A kind that koordweb does not know may add fields of its own to a pod's, as Knative's Service does."""

    def value(self, value: Any, wanted: str, path: str, trail: _Trail, *, may_be_number: bool = False) -> None:
        if value is None:
            return
        given, collection = _JSON_TYPES[type(value)], _COLLECTION.fullmatch(wanted)
        if collection:
            expected = "array" if collection[1] == "List" else "object"
        else:
            expected = wanted if wanted in ("str", "int", "bool") else "object" if self.schema(wanted) else given
        if given != expected and not (may_be_number and expected == "str" and given in ("int", "float")):
            code = (
                "slip.needs-quotes" if expected == "str" and not isinstance(value, dict | list) else "slip.wrong-type"
            )
            words = Message(code, expected=TYPE_WORDS[expected], given=TYPE_WORDS.get(given, given))
            raise BadQuestion(path, words, self.document)
        if collection and isinstance(value, list):
            for index, item in enumerate(value):
                self.value(item, collection[2], f"{path}[{index}]", trail)
        elif collection:
            for key, item in value.items():
                self.value(item, collection[2], f"{path}.{key}", trail, may_be_number=may_be_number)
        elif self.schema(wanted):
            self.struct(value, wanted, f"{path}.", trail)

    def struct(self, written: Json, name: str, at: str, trail: _Trail) -> None:
        fields, trail = self.schema(name), (*trail, (at, name))
        if name in ("V1Pod", _TEMPLATE):
            self.pods.append((without_nulls(written), at))
        is_strict = any(around in ("V1Pod", _TEMPLATE, "V1ObjectMeta", "V1LabelSelector") for _, around in trail)
        for field, value in written.items():
            if field in fields:
                self.value(value, fields[field], at + field, trail, may_be_number=field in _QUANTITIES or not is_strict)
            else:
                # Text that follows an empty map was meant to be in it.
                is_stray = isinstance(value, str) and any(
                    own.startswith("Dict") and not written.get(other, True) for other, own in fields.items()
                )
                self._unknown(field, at + field, trail, is_stray)

    def _unknown(self, field: str, path: str, trail: _Trail, is_stray: bool) -> None:
        """A field that resembles none, and belongs nowhere near, may be of a newer Kubernetes. It is not refused."""
        self.unknown_names.add(field)
        if len(self.unknown_names) > _MOST_UNKNOWN_NAMES:
            raise BadQuestion(path, Message("slip.many-unknown", most=_MOST_UNKNOWN_NAMES), self.document)
        known = tuple(self.schema(trail[-1][1]))
        homes = [
            (up + len(steps), at + "".join(f"{step}." for step in steps) + field)
            for up, (at, name) in enumerate(reversed(trail))
            if (steps := _below(self.schema, name).get(field)) is not None
        ]
        levels, home = min(homes, default=(_MOST_LEVELS + 1, ""))
        guess = meant(field, known)
        if guess and levels > 1:
            raise BadQuestion(path, Message("slip.misspelt-field", guess=guess), self.document)
        if levels <= _MOST_LEVELS and not self.may_extend:
            raise BadQuestion(path, Message("slip.misplaced-field", home=home), self.document)
        if trail[-1][1] in _SETTLED or not _FIELD.fullmatch(field) or is_stray:
            raise BadQuestion(path, Message("slip.no-field"), self.document)
        if len(self.warnings) < _MOST_WARNINGS:
            near = get_close_matches(field[:100], known, 1)
            code = "slip.unknown-field-near" if near else "slip.unknown-field"
            self.warnings.append(Message(code, field=path, near=near))


@lru_cache(maxsize=256)
def _below(schema: Schema, name: str) -> dict[str, tuple[str, ...]]:
    """For each field of a type, or of one a few levels within it, the shortest way to the struct that has it."""
    found: dict[str, tuple[str, ...]] = {}
    queue: list[tuple[str, tuple[str, ...]]] = [(name, ())]
    for within, steps in queue:
        for field, inner in schema(within).items():
            found.setdefault(field, steps)
            if len(steps) < _MOST_LEVELS and field != "status" and not inner.startswith("Dict"):
                item = _COLLECTION.fullmatch(inner)
                queue.append((item[2], (*steps, f"{field}[]")) if item else (inner, (*steps, field)))
    return found
