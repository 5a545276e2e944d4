"""What koordweb has to say, as data: a code and typed values. `koordweb.wording` makes sentences of it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec

T = TypeVar("T")


class Reference(msgspec.Struct, frozen=True, gc=False):
    """An object of the cluster."""

    kind: str
    name: str
    namespace: str = ""


class Amount(NamedTuple):
    """So much of a resource: millicores of cpu, bytes of memory, or a count."""

    resource: str
    value: int


Value: TypeAlias = "str | float | Amount | Reference | Message | datetime | timedelta | Sequence[Value]"


class Message:
    """One sentence. Its code is `area.name`, which stands for the entry `name` in `wording/en/area.toml`."""

    __slots__ = ("code", "values")

    def __init__(self, code: str, /, **values: Value) -> None:
        self.code, self.values = code, values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and _packed(self) == _packed(other)

    def __hash__(self) -> int:
        return hash((self.code, frozenset(v for v in self.values.values() if isinstance(v, str | Reference))))

    def __repr__(self) -> str:
        return f"Message({self.code!r}, {self.values})"


def verbatim(text: str) -> Message:
    """Words that are not koordweb's to choose, such as the scheduler's, the API server's or a parser's."""
    return Message("common.verbatim", text=text)


def stored(value: Any, order: Literal["deterministic"] | None = None) -> bytes:
    """JSON in which messages stay data."""
    return msgspec.json.encode(value, enc_hook=_packed, order=order)


def restored(body: bytes | memoryview, struct: type[T] | Any) -> T:
    result: T = msgspec.json.decode(body, type=struct, dec_hook=lambda _, packed: _unpacked(packed))
    return result


def _packed(value: Any) -> Any:
    match value:
        case str():
            # JSON in an annotation can spell half a surrogate pair, which has no UTF-8.
            return value if value.isascii() else value.encode(errors="backslashreplace").decode()
        case int() | float():
            return value
        case Message():
            return {"code": value.code, "values": {name: _packed(own) for name, own in value.values.items()}}
        case Amount():
            return {"amount": list(value)}
        case Reference():
            return {"object": [value.kind, value.name, value.namespace]}
        case datetime():
            return {"time": value.isoformat()}
        case timedelta():
            return {"seconds": value.total_seconds()}
        case list() | tuple():
            return list(map(_packed, value))
    raise TypeError(f"{value!r} is no value of a message")


def _unpacked(packed: Any) -> Any:
    match packed:
        case {"code": code, "values": values}:
            return Message(code, **{name: _unpacked(own) for name, own in values.items()})
        case {"amount": parts}:
            return Amount(*parts)
        case {"object": parts}:
            return Reference(*parts)
        case {"time": text}:
            return datetime.fromisoformat(text)
        case {"seconds": seconds}:
            return timedelta(seconds=seconds)
        case list():
            return list(map(_unpacked, packed))
    return packed
