"""JSON Patches that are written from slim objects, and hold for the full ones.

Whatever a slim object has, the full one has at the same path, volumes and ports apart. The reverse is not so, and
values are therefore set with `add`, which does not mind whether the field was there.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from koordweb.kube.changes import Change, Operation
from koordweb.kube.meta import KubeObject

K = TypeVar("K", bound=KubeObject)
Key = tuple[str, str, str]
"""Kind, namespace and name."""


def key_of(found: KubeObject | Change) -> Key:
    return found.kind if isinstance(found, Change) else type(found).__name__, found.namespace, found.name


def pointer(*parts: str | int) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in parts)


def parts_of(path: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in path.split("/")[1:]]


def put(value: Any, *parts: str | int) -> Operation:
    return {"op": "add", "path": pointer(*parts), "value": msgspec.to_builtins(value)}


def drop(*parts: str | int) -> Operation:
    return {"op": "remove", "path": pointer(*parts)}


def patch_of(found: KubeObject, operations: Iterable[Operation]) -> Change:
    return Change(*key_of(found), patch=list(operations))


def patched(found: K, operations: Iterable[Operation]) -> K:
    document = msgspec.to_builtins(found)
    for operation in operations:
        *parents, last = parts_of(operation["path"])
        parent = document
        for part in parents:
            # Slimming may have emptied a map that the full object has.
            parent = parent[int(part)] if isinstance(parent, list) else parent.setdefault(part, {})
        if operation["op"] == "remove":
            del parent[int(last) if isinstance(parent, list) else last]
        elif isinstance(parent, list):
            parent.insert(len(parent) if last == "-" else int(last), operation["value"])
        else:
            parent[last] = msgspec.to_builtins(operation["value"])
    try:
        return msgspec.convert(document, type(found))
    except msgspec.ValidationError:
        # An absurd request can call for an amount that no object may hold. Such a patch changes nothing.
        return found


def merged(changes: Iterable[Change]) -> list[Change]:
    """One change for each object, with its operations in their order."""
    by_object: dict[Key, Change] = {}
    for change in changes:
        key = key_of(change)
        earlier = by_object[key].patch if key in by_object else []
        by_object[key] = change if change.delete else Change(*key, patch=earlier + change.patch)
    return list(by_object.values())
