"""From the JSON that an operator asks for to the text that is written. Kubernetes validates neither annotation."""

import json
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

from koordweb.edits import values
from koordweb.edits.errors import Refused
from koordweb.edits.texts import Texts, written_field, written_object
from koordweb.edits.values import Limits
from koordweb.kube import cpulist, keys, quantity

Wanted = Mapping[str, Mapping[str, Any] | str | None]
"""By annotation: its JSON, which is checked; a text that is restored exactly; or None to remove it."""

_FIELDS: dict[str, dict[str, Callable[[Any, Limits], Any]]] = {
    keys.NODE_RESERVATION: {"reservedCPUs": values.clean_cpu_list, "applyPolicy": values.clean_policy},
    keys.SYSTEM_QOS: {"cpuset": values.clean_cpu_list, "cpusetExclusive": values.clean_flag},
}
_NAMES = {key: ["resources"] * (key == keys.NODE_RESERVATION) + list(fields) for key, fields in _FIELDS.items()}
_EASILY_MEANT = ["cpu", "cpus", "memory", "policy", "exclusive", *(n.lower() for ns in _NAMES.values() for n in ns)]
_LONGEST_BODY = 16_384


def resolve(wanted: Wanted, current: Texts, limits: Limits) -> dict[str, str | None]:
    """Raises `Refused` with every problem at once, by field."""
    problems: dict[str, str] = {}
    texts = {
        key: _text(key, body, current.get(key), limits, problems) if isinstance(body, Mapping) else body
        for key, body in wanted.items()
    }
    if problems:
        raise Refused(problems)
    return texts


def _text(
    key: str, body: Mapping[str, Any], current: str | None, limits: Limits, problems: dict[str, str]
) -> str | None:
    if not _is_writable(body):
        problems["body"] = f"It must be plain JSON of at most {_LONGEST_BODY:,} characters."
        return None
    existing = written_object(current)
    written = _known(key, body, limits, problems) | _unknown(key, body, existing or {}, problems)
    if not written:
        return None
    # Layout and order alone are no reason to write.
    is_same = json.dumps(written, sort_keys=True) == json.dumps(existing, sort_keys=True)
    return current if is_same else json.dumps(written, separators=(",", ":"))


def _is_writable(body: Mapping[str, Any]) -> bool:
    try:
        text = json.dumps(body)
    except RecursionError:
        return False
    return len(text) <= _LONGEST_BODY and written_object(text) is not None


def _known(key: str, body: Mapping[str, Any], limits: Limits, problems: dict[str, str]) -> dict[str, Any]:
    refused: dict[str, str] = {}

    def checked(field: str, clean: Callable[[Any, Limits], Any], typed: Any) -> Any:
        try:
            return None if typed is None else clean(typed, limits)
        except ValueError as error:
            refused[field] = str(error)
            return None

    fields: dict[str, Any] = {}
    if key == keys.NODE_RESERVATION and (resources := written_field(body, "resources")) is not None:
        if not isinstance(resources, dict):
            refused["resources"], resources = 'Write an object such as {"cpu": "2", "memory": "4Gi"}.', {}
        amounts = {r: checked(f"resources.{r}", partial(values.clean_amount, r), v) for r, v in resources.items()}
        fields["resources"] = {name: amount for name, amount in amounts.items() if amount}
    fields |= {name: checked(name, clean, written_field(body, name)) for name, clean in _FIELDS[key].items()}
    fields = {name: value for name, value in fields.items() if value or value is False}
    problems |= refused or _contradictions(fields)
    return fields


def _contradictions(fields: Mapping[str, Any]) -> dict[str, str]:
    cpu, count = fields.get("resources", {}).get(keys.CPU), len(cpulist.parse(fields.get("reservedCPUs", "")))
    if cpu and count and quantity.nanos(cpu) != count * quantity.NANO:
        return {"resources.cpu": f"Koordinator would ignore this, and reserve the {count} listed CPUs. Clear one."}
    if list(fields) == ["applyPolicy"]:
        return {"applyPolicy": "A policy needs something to apply to. Give CPUs or an amount as well."}
    if list(fields) == ["cpusetExclusive"]:
        return {"cpusetExclusive": "Exclusivity needs something to apply to. Give the CPUs as well."}
    return {}


def _unknown(key: str, body: Mapping[str, Any], existing: dict[str, Any], problems: dict[str, str]) -> dict[str, Any]:
    """Keys that koordweb does not know survive, unless the body sets them to null."""
    known = [name.lower() for name in _NAMES[key]]
    for name, value in body.items():
        is_new = value is not None and name.lower() not in known and name not in existing
        if is_new and get_close_matches(name.lower()[:100], _EASILY_MEANT, cutoff=0.8):
            problems[name] = f"Koordinator would ignore this key. It reads {', '.join(_NAMES[key])}."
    return {
        name: value
        for name, value in {**existing, **body}.items()
        if name.lower() not in known and (value is not None or name not in body)
    }
