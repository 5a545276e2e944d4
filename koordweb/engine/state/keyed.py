"""Lets a selector, or any other struct, be the argument of an index."""

from typing import Generic, TypeVar

from koordweb.kube.messages import stored

T = TypeVar("T")


class Keyed(Generic[T]):
    """Equal to another whose value has the same JSON."""

    __slots__ = ("_json", "value")

    def __init__(self, value: T) -> None:
        self.value = value
        self._json = stored(value)

    def __bytes__(self) -> bytes:
        return self._json

    def __hash__(self) -> int:
        return hash(self._json)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Keyed) and self._json == other._json

    def __lt__(self, other: "Keyed[T]") -> bool:
        return self._json < other._json
