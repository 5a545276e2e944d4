"""Schemas of Structs. msgspec names them all in one go, so operations hold placeholders until the end."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from types import UnionType
from typing import Any, get_args

import msgspec

_PLACEHOLDER = "x-python-type"


def typed(hint: Any) -> dict[str, Any]:
    """Stands for the schema of any type that msgspec can encode."""
    if isinstance(hint, UnionType):
        # msgspec describes a union of Structs only if they are tagged.
        return {"anyOf": [typed(member) for member in get_args(hint)]}
    return {_PLACEHOLDER: hint}


def add_components(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A post-processing hook of drf-spectacular."""
    holders = list(_holders(result))
    hints = [holder[_PLACEHOLDER] for holder in holders]
    schemas, components = msgspec.json.schema_components(
        hints, schema_hook=_sentence, ref_template="#/components/schemas/{name}"
    )
    for holder, schema in zip(holders, schemas, strict=True):
        holder.pop(_PLACEHOLDER, None)
        holder.update(schema)
    structs = {(cls.__name__, cls.__struct_encode_fields__): cls for cls in _subclasses(msgspec.Struct)}
    for component in components.values():
        if struct := structs.get((component.get("title", ""), tuple(component.get("properties", ())))):
            _describe_fields(component, struct)
    result["components"]["schemas"] = dict(sorted(components.items()))
    return result


def _sentence(_: type) -> dict[str, Any]:
    """The one custom type is `Message`."""
    return {"type": "string"}


def _holders(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and _PLACEHOLDER in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _holders(child)


def _subclasses(base: type[msgspec.Struct]) -> Iterator[type[msgspec.Struct]]:
    for cls in base.__subclasses__():
        if cls.__module__.startswith("koordweb."):
            yield cls
            yield from _subclasses(cls)


def _describe_fields(component: dict[str, Any], struct: type[msgspec.Struct]) -> None:
    """Python discards the string under a field, so it is read from the source."""
    public = dict(zip(struct.__struct_fields__, struct.__struct_encode_fields__, strict=True))
    for cls in reversed(struct.__mro__):
        if not cls.__module__.startswith("koordweb."):
            continue
        definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    if name in public:
                        component["properties"][public[name]]["description"] = inspect.cleandoc(text)
