"""Sums by key, which follow the coming and going of what they sum."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

H = TypeVar("H", bound=Hashable)
T = TypeVar("T")


class Sums(dict[H, int]):
    """A key is there for as long as something has a term for it, even of zero."""

    def __init__(self) -> None:
        super().__init__()
        self._terms: dict[H, int] = {}

    def updated(
        self, gone: Iterable[T], come: Iterable[T], terms_of: Callable[[T], Iterable[tuple[H, int]]]
    ) -> "Sums[H]":
        result = Sums[H]()
        result.update(self)
        counts = result._terms = dict(self._terms)
        for items, sign in ((come, 1), (gone, -1)):
            for item in items:
                for key, amount in terms_of(item):
                    result[key], counts[key] = result.get(key, 0) + sign * amount, counts.get(key, 0) + sign
                    if not counts[key]:
                        del result[key], counts[key]
        return result
