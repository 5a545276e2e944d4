"""From what an operator types to what Koordinator parses. Kubernetes validates neither annotation."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from koordweb.engine.reports.nodes import NodeReport
from koordweb.kube import cpulist, keys, quantity
from koordweb.kube.units import humanize

_RESOURCE_NAME = re.compile(r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class Refused(ValueError):
    """Koordinator would ignore or misread this value."""


@dataclass(frozen=True)
class Limits:
    """What a node has. `cpus` is None when koordlet has reported no topology."""

    node: str
    capacity: Mapping[str, int]
    cpus: frozenset[int] | None

    @classmethod
    def of(cls, report: NodeReport) -> "Limits":
        cpus = cpulist.parse(report.cpu_detail.all) if report.cpu_detail else None
        return cls(report.name, {name: line.capacity for name, line in report.resources.items()}, cpus)


def clean_cpu_list(typed: str, limits: Limits) -> str:
    """Spaces around commas and dashes are harmless typing, although Koordinator would reject them."""
    text = re.sub(r"\s*([,-])\s*", r"\1", typed.strip()).removesuffix(",")
    try:
        cpus = cpulist.parse(text)
    except ValueError as error:
        raise Refused(f"{error}. Write a list such as 0-3,8.") from error
    if reversed_range := next((item for item in text.split(",") if item and not cpulist.parse(item)), None):
        raise Refused(f"The range {reversed_range} runs backwards, so it would name no CPU. Put the lower id first.")
    if limits.cpus is not None and (missing := cpus - limits.cpus):
        raise Refused(
            f"{limits.node} has no CPU {cpulist.render(missing)}. Its CPUs are {cpulist.render(limits.cpus)}."
        )
    if limits.cpus is None and len(cpus) * 1000 > (capacity := limits.capacity.get(keys.CPU, 0)):
        raise Refused(f"That is {len(cpus)} CPUs, and {limits.node} has {humanize(keys.CPU, capacity)}.")
    return cpulist.render(cpus)


def clean_amount(resource: str, typed: str, limits: Limits) -> str:
    text = typed.strip()
    if not _RESOURCE_NAME.fullmatch(resource):
        raise Refused(f"{resource!r} is not a resource name.")
    try:
        value = quantity.nanos(text)
    except ValueError as error:
        raise Refused(f"{error}, so Koordinator would ignore the whole annotation.") from error
    if value < 0:
        raise Refused(f"{text} is negative, which would add to the node's {resource} instead of reserving it.")
    if resource == keys.MEMORY and value % quantity.NANO and text.endswith("m"):
        raise Refused(f"{text} is a fraction of a byte: a small m means a thousandth. Write Mi for mebibytes.")
    if quantity.round_up(resource, value) > (capacity := limits.capacity.get(resource, 0)):
        raise Refused(f"{text} is more {resource} than {limits.node} has ({humanize(resource, capacity)}).")
    return text


def written_object(text: str | None) -> dict[str, Any]:
    """The annotation's JSON object. Empty when it is absent, or beyond repair."""
    try:
        written = json.loads(text or "{}")
        json.dumps(written, allow_nan=False)
    except (ValueError, RecursionError):
        return {}
    return written if isinstance(written, dict) else {}


def written_field(written: Mapping[str, Any], name: str) -> Any:
    """Koordinator matches field names whatever their case, and the last one wins."""
    return next((value for key, value in reversed(list(written.items())) if key.lower() == name.lower()), None)


def rewritten(text: str | None, fields: Mapping[str, Any]) -> str:
    """The annotation with these fields set, or removed where None. Keys that koordweb does not know survive."""
    replaced = {name.lower() for name in fields}
    kept = {key: value for key, value in written_object(text).items() if key.lower() not in replaced}
    return json.dumps(
        {name: value for name, value in fields.items() if value is not None} | kept, separators=(",", ":")
    )
