"""A change to one object, as a JSON Patch."""

from typing import Any

import msgspec

Operation = dict[str, Any]
"""One operation of a JSON Patch (RFC 6902)."""


class Change(msgspec.Struct, omit_defaults=True):
    """A patch to one object, or its deletion."""

    kind: str
    namespace: str
    name: str
    patch: list[Operation] = []
    delete: bool = False
