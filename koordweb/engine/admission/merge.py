"""A strategic merge patch, for the parts of a pod."""

from typing import Any

_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "schedulingGates", "resourceClaims"), "name"),
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
    "volumeMounts": "mountPath",
    "ownerReferences": "uid",
}


class NoMergeKey(ValueError):
    """The key that an item of a patch's list lacks."""


def merged(base: Any, patch: Any, field: str = "") -> Any:
    """Maps merge and null deletes. Lists are replaced whole, save those whose items have a key."""
    if isinstance(patch, dict):
        result = dict(base) if isinstance(base, dict) and patch.get("$patch") != "replace" else {}
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            elif not key.startswith("$"):
                result[key] = merged(result.get(key), value, key)
        return result
    if isinstance(patch, list) and isinstance(base, list) and (key := _MERGE_KEYS.get(field)):
        items = {_identity(item, key): item for item in base}
        for item in patch:
            identity = _identity(item, key)
            if item.get("$patch") == "delete":
                items.pop(identity, None)
            else:
                items[identity] = merged(items.get(identity), item)
        return list(items.values())
    return patch


def _identity(item: Any, key: str) -> str:
    if not isinstance(item, dict) or key not in item:
        raise NoMergeKey(key)
    return str(item[key])
