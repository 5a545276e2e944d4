"""JSON inside annotations and ConfigMaps, read with the leniency and strictness of Go's decoder.

Field names match whatever their case, unknown fields are dropped, repeated maps merge, `null` leaves a plain field
alone, and one value of the wrong type spoils the whole document.
"""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from koordweb.kube.errors import in_plain_words

T = TypeVar("T")

NOT_KEPT = "(not kept)"
UNPARSED = f"{NOT_KEPT} "
"""Begins what is stored in place of a text that cannot be parsed. The rest says what is wrong with it."""


class Malformed(ValueError):
    """Koordinator would fail to decode this text."""


class _Object(list[tuple[str, Any]]):
    """A JSON object as written, duplicates included."""


def decode(text: str, struct: type[T]) -> T:
    """Results are cached and shared, so callers must not change them."""
    result = _decode(text, cast(Any, struct))
    if isinstance(result, Malformed):
        raise Malformed(*result.args)
    return cast(T, result)


def decode_or_none(text: str | None, struct: type[T]) -> T | None:
    """For the many places where Koordinator treats malformed JSON as absent."""
    try:
        return decode(text, struct) if text else None
    except Malformed:
        return None


def as_written(text: str | None) -> dict[str, Any]:
    """A JSON object with all its keys. Empty for anything else."""
    try:
        document = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def with_fields(text: str | None, fields: Mapping[str, Any]) -> str:
    """A JSON object with these fields set, whatever their case was, or removed where None."""
    replaced = {name.lower() for name in fields}
    kept = {name: value for name, value in as_written(text).items() if name.lower() not in replaced}
    return compact(kept | {name: value for name, value in fields.items() if value is not None})


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


@lru_cache(maxsize=4096)
def cut_down(text: str, struct: Any) -> str:
    """A text that decodes, or fails to, as this one does, and has none of the values that decoding passes over."""
    if text == NOT_KEPT:
        # An earlier release dropped it, which does not make it malformed.
        return text
    try:
        return text and compact(pruned(_parse(text, struct), _describe(struct)))
    except Malformed as error:
        return f"{UNPARSED}{error}"


def pruned(value: Any, wanted: inspect.Type) -> Any:
    """Decoded JSON without the fields that the type lacks. A value of the wrong type is emptied, and stays wrong.

    A null stays wherever it stands, as does `$patch`, since they tell a patch what to remove.
    """
    options = _options(wanted)
    if isinstance(wanted, inspect.AnyType):
        return None
    if isinstance(value, str):
        return value if any(isinstance(option, inspect.StrType) for option in options) else ""
    if isinstance(value, list):
        item_type = next((o.item_type for o in options if isinstance(o, inspect.CollectionType)), None)
        return [pruned(item, item_type) for item in value] if item_type else []
    if not isinstance(value, dict):
        return value
    types: dict[str, inspect.Type] = {}
    for option in options:
        if isinstance(option, inspect.StructType):
            types = {field.encode_name: field.type for field in option.fields}
        elif isinstance(option, inspect.DictType):
            types = dict.fromkeys(value, option.value_type)
    return {
        key: pruned(item, types[key]) if key in types else item
        for key, item in value.items()
        if key in types or item is None or (key == "$patch" and item in ("replace", "delete"))
    }


@lru_cache(maxsize=4096)
def _decode(text: str, struct: Any) -> Any:
    try:
        return msgspec.convert(_parse(text, struct), struct)
    except (msgspec.ValidationError, Malformed) as error:
        return Malformed(in_plain_words(error))


def _parse(text: str, struct: Any) -> Any:
    if text.startswith(UNPARSED):
        raise Malformed(text.removeprefix(UNPARSED))
    try:
        return _fold(json.loads(text, object_pairs_hook=_Object, parse_constant=_refuse_constant), _describe(struct))
    except (ValueError, RecursionError) as error:
        raise Malformed(f"not valid JSON: {error}") from error


def _options(wanted: inspect.Type) -> tuple[inspect.Type, ...]:
    return wanted.types if isinstance(wanted, inspect.UnionType) else (wanted,)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


@cache
def _describe(struct: Any) -> inspect.Type:
    return inspect.type_info(struct)


def _fold(value: Any, wanted: inspect.Type) -> Any:
    options = _options(wanted)
    if value is None:
        return _zero(options)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, _Object):
        for option in options:
            if isinstance(option, inspect.StructType):
                return _fold_struct(value, option)
            if isinstance(option, inspect.DictType):
                return {_text(key): _fold(item, option.value_type) for key, item in value}
        return {_text(key): _fold(item, inspect.AnyType()) for key, item in value}
    if isinstance(value, list):
        item_type = next((o.item_type for o in options if isinstance(o, inspect.CollectionType)), inspect.AnyType())
        return [_fold(item, item_type) for item in value]
    return value


def _text(value: str) -> str:
    """Go reads an escape for half a surrogate pair as the replacement character."""
    return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _fold_struct(written: _Object, struct: inspect.StructType) -> dict[str, Any]:
    fields = {field.encode_name.lower(): field for field in struct.fields}
    result: dict[str, Any] = {}
    for key, value in written:
        if (field := fields.get(key.lower())) is None:
            # Findings name the fields that Koordinator does not know.
            result[_text(key)] = None
            continue
        if value is None and isinstance(field.type, inspect.StrType | inspect.IntType | inspect.BoolType):
            continue
        folded, earlier = _fold(value, field.type), result.get(field.encode_name)
        merges = isinstance(value, _Object) and isinstance(earlier, dict)
        result[field.encode_name] = {**cast(dict[str, Any], earlier), **folded} if merges else folded
    return result


def _zero(options: tuple[inspect.Type, ...]) -> Any:
    zeros: tuple[tuple[Any, Any], ...] = (
        (inspect.NoneType | inspect.AnyType, None),
        (inspect.StructType | inspect.DictType, {}),
        (inspect.CollectionType, []),
        (inspect.IntType | inspect.FloatType, 0),
        (inspect.BoolType, False),
    )
    return next((zero for kind, zero in zeros if any(isinstance(option, kind) for option in options)), "")
