"""A place in a manifest's document, read with its path in hand, so that a fault can name its field."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from koordweb.kube import quantity
from koordweb.kube.errors import in_plain_words
from koordweb.kube.messages import Message

T = TypeVar("T")
Json = dict[str, Any]


class BadField(ValueError):
    """Its arguments are the field's path and a `Message`."""


class Part(NamedTuple):
    value: Any
    """None where the document has nothing."""
    steps: tuple[str | int, ...] = ()

    @property
    def path(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps).removeprefix(".")

    @property
    def pointer(self) -> str:
        """The path as a JSON Patch writes it."""
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.steps)

    def at(self, path: str) -> "Part":
        found = self
        for step in filter(None, path.split(".")):
            fields = found.value if isinstance(found.value, dict) else found.read("", Json())
            found = Part(fields.get(step), (*found.steps, step))
        return found

    def items(self) -> Iterator["Part"]:
        """Those of a list or a map."""
        pairs = enumerate(self.value) if isinstance(self.value, list) else self.read("", Json()).items()
        return (Part(item, (*self.steps, key)) for key, item in pairs)

    def read(self, path: str, default: T) -> T:
        """A value of the default's type. A number is a count, and so not negative."""
        found = self.at(path)
        value = default if found.value is None else found.checked(type(default))
        if isinstance(value, int) and value < 0:
            raise BadField(found.path, Message("workload.negative"))
        return value

    def checked(self, struct: type[T]) -> T:
        try:
            return msgspec.convert(self.value, struct)
        except msgspec.ValidationError as error:
            cause, _, place = in_plain_words(error).partition(" at `")
            within = _with_key(self.value, place.rstrip("`"))
            path = ("" if within.startswith("[") else ".").join(filter(None, (self.path, within)))
            raise BadField(path, Message("workload.unreadable", cause=cause.rstrip("."))) from error


def _with_key(written: Any, place: str) -> str:
    """msgspec writes `[...]` for a map's key. Maps hold quantities or text, so the odd one out can be found."""
    path, ellipsis, _ = place.partition("[...]")
    for step in re.findall(r"[^.\[\]]+", path) if ellipsis else ():
        written = written[int(step)] if isinstance(written, list) else written.get(step, {})
    for key, value in written.items() if ellipsis else ():
        if path.endswith(("requests", "limits", "overhead")):
            if isinstance(value, bool) or not re.match(quantity.PATTERN, str(value)):
                return f"{path}.{key}"
        elif not isinstance(value, str):
            return f"{path}.{key}".removeprefix(".")
    return place
