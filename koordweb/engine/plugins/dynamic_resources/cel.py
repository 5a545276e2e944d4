"""The part of CEL that device selectors usually use. Python's parser reads it, and none of it is executed."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from koordweb.kube.dra import SliceDevice
from koordweb.kube.quantity import nanos

_LONGEST_EXPRESSION, _LONGEST_ATTRIBUTE = 10 * 1024, 64
"""As the API server limits them."""
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)|r?(?P<quote>['"])(?:(?!(?P=quote))[^\\\n]|\\[\\'"nt])*(?P=quote)"""
    r"""|r'[^'\n]*'|r"[^"\n]*"|[A-Za-z_]\w*|\d+(?:\.\d+)?|&&|\|\||[=!<>]=|[-!<>()\[\].,]|(?P<other>.)""",
    re.ASCII,
)
_RESPELT = {"&&": "and", "||": "or", "!": "~", "true": "True", "false": "False"}
"""`~` binds as tightly as CEL's `!`, and `not` does not."""
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
_Scope = dict[str, Any]
_Term = Callable[[_Scope], Any]


class Unsupported(Exception):
    """The expression may be sound, and is beyond this module."""


class Failed(Exception):
    """CEL itself would fail on this device, as it does for an attribute that is missing."""


@dataclass(frozen=True, order=True)
class _Quantity:
    nanos: int


@dataclass(frozen=True, order=True)
class _Version:
    numbers: tuple[int, ...]
    is_release: bool
    pre_release: tuple[tuple[int, str], ...]


class _Domains(dict[str, dict[str, Any]]):
    def __missing__(self, domain: str) -> dict[str, Any]:
        return {}


def variables(driver: str, device: SliceDevice) -> _Scope:
    """What a selector sees. A name without a domain is in its driver's."""
    attributes, capacity = _Domains(), _Domains()
    for name, written in device.attributes.items():
        domain, _, name = name.rpartition("/")
        value: Any = written.string if written.string is not None else written.integer
        if value is None:
            value = written.boolean if written.version is None else _version(written.version)
        attributes.setdefault(domain or driver, {})[name] = value
    for name, amount in device.capacity.items():
        domain, _, name = name.rpartition("/")
        capacity.setdefault(domain or driver, {})[name] = _Quantity(nanos(amount.value))
    return {"device": {"driver": driver, "attributes": attributes, "capacity": capacity}}


def selects(expression: str, scope: _Scope) -> bool:
    try:
        return _boolean(_compiled(expression)(scope))
    except (SyntaxError, RecursionError, MemoryError, ValueError, re.error) as error:
        raise Unsupported from error


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> _Term:
    tokens = list(_TOKEN.finditer(expression[:_LONGEST_EXPRESSION]))
    if len(expression) > _LONGEST_EXPRESSION or any(token["other"] for token in tokens):
        raise Unsupported
    source = " ".join(_RESPELT.get(token[0], token[0]) for token in tokens if not token["space"])
    return _term(ast.parse(source, mode="eval").body, frozenset({"device"}))


def _term(node: ast.expr, names: frozenset[str]) -> _Term:
    def terms(*nodes: ast.expr) -> list[_Term]:
        return [_term(each, names) for each in nodes]

    def applied(function: Callable[..., Any], *nodes: ast.expr) -> _Term:
        operands = terms(*nodes)
        return lambda scope: function(*[operand(scope) for operand in operands])

    match node:
        case ast.Constant(str() | int() | float() as value):
            return lambda _: value
        case ast.Name(name) if name in names:
            return operator.itemgetter(name)
        case ast.List(items):
            return applied(lambda *values: values, *items)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return lambda _: -number
        case ast.UnaryOp(ast.Invert(), operand):
            return applied(lambda value: not _boolean(value), operand)
        case ast.BoolOp(op, operands):
            return _joined(isinstance(op, ast.Or), terms(*operands))
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            return applied(_COMPARISONS[type(op)], left, right)
        case ast.Attribute(target, name):
            return applied(_member, target, ast.Constant(name))
        case ast.Subscript(target, key):
            return applied(_member, target, key)
        case ast.Call(ast.Name("has"), [ast.Attribute(target, name)]):
            return applied(_contains, ast.Constant(name), target)
        case ast.Call(ast.Attribute(ast.Name("cel"), "bind"), [ast.Name(name), bound, body]):
            given, rest = _term(bound, names), _term(body, names | {name})
            return lambda scope: rest(scope | {name: given(scope)})
        case ast.Call(ast.Name("quantity" | "semver" as name), [ast.Constant(str(text))]):
            constant = _Quantity(nanos(text)) if name == "quantity" else _version(text)
            return lambda _: constant
        case ast.Call(ast.Attribute(target, name), arguments) if name in _METHODS:
            return applied(lambda *values: _call(name, *values), target, *arguments)
    raise Unsupported


def _joined(decisive: bool, operands: list[_Term]) -> _Term:
    """In CEL an operand that decides the result outweighs another's failure, whichever comes first."""

    def joined(scope: _Scope) -> bool:
        failure = None
        for operand in operands:
            try:
                if _boolean(operand(scope)) == decisive:
                    return decisive
            except Failed as error:
                failure = error
        if failure:
            raise failure
        return not decisive

    return joined


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Failed
    return value


def _member(target: Any, key: Any) -> Any:
    if not isinstance(target, dict) or not isinstance(key, str):
        raise Unsupported
    try:
        return target[key]
    except KeyError:
        raise Failed from None


def _are_alike(left: Any, right: Any) -> bool:
    return type(left) is type(right) or {type(left), type(right)} == {int, float}


def _equal(left: Any, right: Any) -> bool:
    if not _are_alike(left, right) and isinstance(left, _Quantity | _Version):
        raise Failed
    return _are_alike(left, right) and left == right


def _contains(item: Any, items: Any) -> bool:
    if not isinstance(items, tuple | dict):
        raise Failed
    return any(_equal(item, other) for other in items)


def _ordering(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: Any, right: Any) -> bool:
        if not _are_alike(left, right) or not isinstance(left, str | int | float):
            raise Failed
        return test(left, right)

    return ordered


def _call(name: str, target: Any, *arguments: Any) -> Any:
    receivers, count, method = _METHODS[name]
    if not isinstance(target, receivers) or list(map(type, arguments)) != [type(target)] * count:
        raise Failed
    return method(target, *arguments)


def _version(text: str) -> _Version | None:
    if not (found := _VERSION.fullmatch(text[:_LONGEST_ATTRIBUTE])):
        return None
    parts = found[4].split(".") if found[4] else []
    # A number comes before any word.
    pre_release = tuple((int(part), "") if part.isdigit() else (10**_LONGEST_ATTRIBUTE, part) for part in parts)
    return _Version(tuple(map(int, found.groups()[:3])), not parts, pre_release)


def _matches(text: str, pattern: str) -> bool:
    """Only a pattern that means the same to RE2, and on which backtracking stays quick."""
    is_simple = len(re.findall(r"[*+?{]", pattern.removeprefix("(?i)"))) <= 3 and pattern.count("|") <= 8
    if not is_simple or len(text) > _LONGEST_ATTRIBUTE or re.search(r"\)[*+{]|\[\[|\\\d|\(\?[=!<]", pattern):
        raise Unsupported
    return re.search(pattern, text, re.ASCII) is not None


_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: not _equal(left, right),
    ast.In: _contains,
    ast.Lt: _ordering(operator.lt),
    ast.LtE: _ordering(operator.le),
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
}
_METHODS: dict[str, tuple[Any, int, Callable[..., Any]]] = {
    "startsWith": (str, 1, str.startswith),
    "endsWith": (str, 1, str.endswith),
    "contains": (str, 1, operator.contains),
    "matches": (str, 1, _matches),
    "lowerAscii": (str, 0, lambda text: text.encode().lower().decode()),
    "upperAscii": (str, 0, lambda text: text.encode().upper().decode()),
    "compareTo": (_Quantity | _Version, 1, lambda left, right: (left > right) - (left < right)),
    "isGreaterThan": (_Quantity | _Version, 1, operator.gt),
    "isLessThan": (_Quantity | _Version, 1, operator.lt),
    "major": (_Version, 0, lambda version: version.numbers[0]),
    "minor": (_Version, 0, lambda version: version.numbers[1]),
    "patch": (_Version, 0, lambda version: version.numbers[2]),
}
"""By name: the type that it is called on, how many arguments of that type it takes, and what it does."""
