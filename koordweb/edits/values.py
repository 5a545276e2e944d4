"""From one typed value to what Koordinator parses. Each function raises `ValueError` with the cause."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from koordweb.engine.ledger.cpus import Machine, machine
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import annotations, cpulist, keys, quantity
from koordweb.kube.units import counts_bytes, humanize
from koordweb.language import gettext

POLICIES = (annotations.DEFAULT_POLICY, annotations.RESERVED_CPUS_ONLY)
_RESOURCE_NAME = re.compile(r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_LONGEST_TEXT = 4000
_MEBIBYTE = 2**20 * quantity.NANO


@dataclass(frozen=True)
class Limits:
    """What a node has. `machine` is None when koordlet has reported no topology."""

    node: str
    capacity: Mapping[str, int]
    machine: Machine | None

    @classmethod
    def of(cls, source: NodeObjects) -> "Limits":
        status, reported = source.node.status, source.topology.metadata.annotations if source.topology else {}
        capacity = quantity.amounts(quantity.exact(status.allocatable | status.capacity))
        return cls(source.node.name, capacity, machine(reported.get(keys.CPU_TOPOLOGY, "")))


def clean_cpu_list(typed: Any, limits: Limits) -> str:
    """Spaces around commas and dashes are harmless typing, although Koordinator would reject them."""
    if not isinstance(typed, str) or len(typed) > _LONGEST_TEXT:
        raise ValueError(
            gettext('Write the CPU ids as one string of at most {longest_text} characters, such as "0-3,8".').format(
                longest_text=_LONGEST_TEXT
            )
        )
    text = re.sub(r" ?([,-]) ?", r"\1", " ".join(typed.split())).removesuffix(",")
    try:
        cpus = cpulist.parse(text)
    except ValueError as error:
        raise ValueError(gettext("{error}. Write a list such as 0-3,8.").format(error=error)) from error
    if reversed_range := next((item for item in text.split(",") if item and not cpulist.parse(item)), None):
        raise ValueError(
            gettext(
                "The range {reversed_range} runs backwards, so it would name no CPU. Put the lower id first."
            ).format(reversed_range=reversed_range)
        )
    if limits.machine and (missing := cpus - limits.machine.cpus):
        present = cpulist.render(limits.machine.cpus)
        raise ValueError(
            gettext("{node} has no CPU {missing}. Its CPUs are {present}.").format(
                node=limits.node, missing=cpulist.render(missing), present=present
            )
        )
    if not limits.machine and len(cpus) * 1000 > (capacity := limits.capacity.get(keys.CPU, 0)):
        raise ValueError(
            gettext("That is {count} CPUs, and {node} has {capacity}.").format(
                count=len(cpus), node=limits.node, capacity=humanize(keys.CPU, capacity)
            )
        )
    return cpulist.render(cpus)


def clean_amount(resource: str, typed: Any, limits: Limits) -> str:
    if len(resource) > _LONGEST_TEXT or not _RESOURCE_NAME.fullmatch(resource):
        raise ValueError(gettext("{resource!r} is not a resource name.").format(resource=resource[:100]))
    if resource in keys.BATCH.values():
        raise ValueError(
            gettext("Koordinator ignores {resource} here. Reserve cpu or memory, and batch falls with it.").format(
                resource=resource
            )
        )
    text = re.sub(r"(?<=[0-9]) (?=[A-Za-z])", "", " ".join(str(typed)[:100].split()))
    try:
        value = quantity.nanos(text)
    except ValueError as error:
        raise ValueError(
            gettext("{error}, so Koordinator would ignore the whole annotation.").format(error=error)
        ) from error
    if value < 0:
        raise ValueError(
            gettext("{text} is negative, which would add to the node's {resource} instead of reserving it.").format(
                text=text, resource=resource
            )
        )
    if counts_bytes(resource) and 0 < value < _MEBIBYTE and text[-1] in "num.0123456789":
        if text.endswith("m"):
            raise ValueError(
                gettext(
                    "In {text}, the small m means thousandths of a byte. Write Mi for mebibytes, or Gi for gibibytes."
                ).format(text=text)
            )
        raise ValueError(
            gettext("In {text}, the number counts bytes. Write Mi for mebibytes, or Gi for gibibytes.").format(
                text=text
            )
        )
    if resource == keys.MID_CPU and 0 < value < 100 * quantity.NANO:
        raise ValueError(
            gettext("{resource} counts millicores, so {text} is next to nothing. Write 2000 for two cores.").format(
                resource=resource, text=text
            )
        )
    if resource not in limits.capacity:
        raise ValueError(
            gettext("{node} has no resource named {resource}. It has {capacity}.").format(
                node=limits.node, resource=resource, capacity=", ".join(limits.capacity)
            )
        )
    if quantity.round_up(resource, value) > (capacity := limits.capacity[resource]):
        raise ValueError(
            gettext("{text} is more {resource} than {node} has ({capacity}).").format(
                text=text, resource=resource, node=limits.node, capacity=humanize(resource, capacity)
            )
        )
    return text


def clean_policy(typed: Any, _: Limits) -> str:
    if not isinstance(typed, str) or typed.strip() not in ("", *POLICIES):
        raise ValueError(
            gettext(
                "{typed!r:.100} is no policy. Write Default or ReservedCPUsOnly: Koordinator takes any other "
                "word, even `default`, for ReservedCPUsOnly."
            ).format(typed=typed)
        )
    return typed.strip()


def clean_flag(typed: Any, _: Limits) -> bool:
    if not isinstance(typed, bool):
        raise ValueError(
            gettext("Write true or false, without quotes. Anything else stops koordlet's reports for the node.")
        )
    return typed
