"""From the JSON that an operator asks for to the text that is written. Kubernetes validates neither annotation."""

import json
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

from koordweb.edits import values
from koordweb.edits.errors import Refused
from koordweb.edits.texts import Texts, written_object
from koordweb.edits.values import Limits
from koordweb.kube import annotations, cpulist, gojson, keys, quantity
from koordweb.language import gettext as _

Wanted = Mapping[str, Mapping[str, Any] | str | None]
"""By annotation: its JSON, which is checked; a text that is restored exactly; or None to remove it."""

_FIELDS: dict[str, dict[str, Callable[[Any, Limits], Any]]] = {
    keys.NODE_RESERVATION: {"reservedCPUs": values.clean_cpu_list, "applyPolicy": values.clean_policy},
    keys.SYSTEM_QOS: {"cpuset": values.clean_cpu_list, "cpusetExclusive": values.clean_flag},
}
_NAMES = {key: ["resources"] * (key == keys.NODE_RESERVATION) + list(fields) for key, fields in _FIELDS.items()}
_EASILY_MEANT = ["cpu", "cpus", "memory", "policy", "exclusive", *(n.lower() for ns in _NAMES.values() for n in ns)]
_LONGEST_BODY = 16_384


def resolve(wanted: Wanted, current: Texts, limits: Limits, *, merge: bool = False) -> dict[str, str | None]:
    """A body replaces the fields that Koordinator reads or, with `merge`, only those that it names.

    Raises `Refused` with every problem at once, by field.
    """
    problems: dict[str, str] = {}
    texts = {
        key: _text(key, body, current.get(key), limits, merge, problems) if isinstance(body, Mapping) else body
        for key, body in wanted.items()
    }
    if problems:
        raise Refused(problems)
    return texts


def _text(
    key: str, body: Mapping[str, Any], current: str | None, limits: Limits, merge: bool, problems: dict[str, str]
) -> str | None:
    if not _is_writable(body):
        problems["body"] = _("It must be plain JSON of at most {longest_body:,} characters.").format(
            longest_body=_LONGEST_BODY
        )
        return None
    existing = written_object(current or None)
    if merge and existing is None:
        problems[key] = _("The node's own text is no JSON object, so its fields cannot be kept. Repair or remove it.")
        return None
    (given, given_others), (own, own_others) = split_fields(key, body), split_fields(key, existing or {})
    given, refused = _cleaned(key, given, limits)
    fields = _merged(own if merge else {}, given)
    problems |= refused or _contradictions(fields, given) or _unreadable(key, fields)
    for name, value in given_others.items():
        is_new = value is not None and name not in own_others
        if is_new and get_close_matches(name.lower()[:100], _EASILY_MEANT, cutoff=0.8):
            problems[name] = _("Koordinator would ignore this key. It reads {names}.").format(
                names=", ".join(_NAMES[key])
            )
    # Keys that koordweb does not know survive, unless the body sets them to null.
    others = {n: v for n, v in (own_others | given_others).items() if v is not None or n not in given_others}
    written = {name: fields[name] for name in _NAMES[key] if name in fields} | others
    # Layout and order alone are no reason to write.
    if json.dumps(written, sort_keys=True) == json.dumps(own | own_others if merge else existing, sort_keys=True):
        return current if written or merge else None
    return json.dumps(written, separators=(",", ":")) if written else None


def _is_writable(body: Mapping[str, Any]) -> bool:
    try:
        text = json.dumps(body)
    except RecursionError:
        return False
    return len(text) <= _LONGEST_BODY and written_object(text) is not None


def split_fields(key: str, written: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that Koordinator reads, which it matches whatever their case, and the other keys."""
    names = {name.lower(): name for name in _NAMES[key]}
    fields = {names[name.lower()]: value for name, value in written.items() if name.lower() in names}
    return fields, {name: value for name, value in written.items() if name.lower() not in names}


def _cleaned(key: str, given: dict[str, Any], limits: Limits) -> tuple[dict[str, Any], dict[str, str]]:
    """The given fields, with None for one to remove, and the problems."""
    refused: dict[str, str] = {}

    def checked(field: str, clean: Callable[[Any, Limits], Any], typed: Any) -> Any:
        try:
            return None if typed is None or (value := clean(typed, limits)) == "" else value
        except ValueError as error:
            refused[field] = str(error)
            return None

    fields = given | {name: checked(name, clean, given[name]) for name, clean in _FIELDS[key].items() if name in given}
    if isinstance(resources := given.get("resources"), dict):
        amounts = {r: checked(f"resources.{r}", partial(values.clean_amount, r), v) for r, v in resources.items()}
        fields["resources"] = amounts
    elif resources is not None:
        refused["resources"] = _('Write an object such as {"cpu": "2", "memory": "4Gi"}.')
    return fields, refused


def _merged(own: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """As a JSON merge patch, except that an object which it leaves empty is removed too."""
    merged = dict(own) if isinstance(own, dict) else {}
    for name, value in given.items():
        merged[name] = (_merged(merged.get(name), value) or None) if isinstance(value, dict) else value
        if merged[name] is None:
            del merged[name]
    return merged


def _contradictions(fields: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, str]:
    """Only those that a given field has a part in."""
    if list(fields) == ["applyPolicy"] and given.get("applyPolicy"):
        return {"applyPolicy": _("A policy needs something to apply to. Give CPUs or an amount as well.")}
    if list(fields) == ["cpusetExclusive"] and "cpusetExclusive" in given:
        return {"cpusetExclusive": _("Exclusivity needs something to apply to. Give the CPUs as well.")}
    if given.get("reservedCPUs") or (given.get("resources") or {}).get(keys.CPU):
        reservation = annotations.node_reservation({keys.NODE_RESERVATION: json.dumps(fields)})
        cpu, listed = reservation.resources.get(keys.CPU), cpulist.parse_or_empty(reservation.reserved_cpus)
        if cpu is not None and listed and quantity.exact(reservation.resources) != reservation.amount():
            cause = _("Koordinator would ignore this amount, {cpu}, and reserve CPUs {listed}.").format(
                cpu=cpu, listed=cpulist.render(listed)
            )
            return {
                "resources.cpu": _("{cause} Remove the amount or the list, or make them agree.").format(cause=cause)
            }
    return {}


def _unreadable(key: str, fields: Mapping[str, Any]) -> dict[str, str]:
    """A field that is kept as the node has it can void those that were given."""
    try:
        if key == keys.NODE_RESERVATION:
            cpulist.parse(gojson.decode(json.dumps(fields), annotations.NodeReservation).reserved_cpus)
        else:
            cpulist.parse(gojson.decode(json.dumps(fields), annotations.SystemQos).cpuset)
    except ValueError as error:
        return {
            key: _(
                "Koordinator cannot read a field that the node would keep: {error}. Give or remove it as well."
            ).format(error=error)
        }
    return {}
