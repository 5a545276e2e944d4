"""What a node's pods request and what koordlet measured of them, summed by workload."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import add

import msgspec

from koordweb.engine.ledger.bound_pods import Workload
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts, Exact, amounts, round_up

_CORE_BYTES = 4 * 1024**3
_LONGEST_MINUTES = 10**6

Tally = Sequence[int]
"""Pods; those with a metric; requests of cpu and of memory; then for those with a metric, the requests, the use and
the idle part, each of cpu and of memory. Tallies add up place by place."""
NOTHING: Tally = (0,) * 10


class NodeTallies(msgspec.Struct, array_like=True, gc=False):
    node: str
    expires_at: datetime | None
    """When the NodeMetric gets too old to believe."""
    total: Tally
    workloads: msgspec.Raw
    """A list of each `Workload` with its tally, left encoded since it is read only when the node changes."""


class Use(msgspec.Struct, gc=False):
    """Of cpu in millicores, or of memory in bytes. Batch and mid count as what they are made from."""

    requested: int
    measured: int
    """The part of `requested` that belongs to pods with a metric. The next two are of those pods alone."""
    used: int | None
    """Null where there are pods, and none has a metric."""
    idle: int | None
    """The sum of what each pod requests beyond its use."""


class Usage(msgspec.Struct, gc=False):
    pods: int
    """Those that have a node, and have not finished."""
    unmeasured: int
    """Those without a fresh metric."""
    cpu: Use
    memory: Use
    waste: float | None
    """For ranking: idle cores, plus one for each 4 GiB of idle memory."""


def node_tallies(source: NodeObjects, degrade_minutes: int) -> NodeTallies:
    usage, tallies = source.usage, dict[Workload, Tally]()
    for bound in source.bound_pods:
        workload, cpu, memory = bound.tallied
        tally = _tally(cpu, memory, usage.get((workload.namespace, bound.pod_info.name)))
        tallies[workload] = tuple(map(add, known, tally)) if (known := tallies.get(workload)) else tally
    encoded = msgspec.Raw(msgspec.json.encode(list(tallies.items())))
    return NodeTallies(source.node.name, expiry(source, degrade_minutes), summed(tallies.values()), encoded)


def pod_usage(source: NodeObjects) -> dict[tuple[str, str], Amounts]:
    """By namespace and name."""
    return {name: amounts(usage) for name, usage in source.usage.items()}


def expiry(source: NodeObjects, degrade_minutes: int) -> datetime | None:
    """None for a node without a report, or with one whose time is at the calendar's edge."""
    at = source.metric.status.update_time if source.metric else None
    span = timedelta(minutes=max(0, min(degrade_minutes, _LONGEST_MINUTES)))
    return at + span if at and 1 < at.year < 9990 else None


def _tally(cpu: int, memory: int, usage: Exact | None) -> Tally:
    if usage is None or keys.CPU not in usage or keys.MEMORY not in usage:
        return unmeasured((1, 0, cpu, memory))
    cpu_used, memory_used = round_up(keys.CPU, usage[keys.CPU]), round_up(keys.MEMORY, usage[keys.MEMORY])
    return 1, 1, cpu, memory, cpu, memory, cpu_used, memory_used, max(0, cpu - cpu_used), max(0, memory - memory_used)


def unmeasured(tally: Tally) -> Tally:
    """The same pods, without their metrics."""
    return tally[0], 0, tally[2], tally[3], 0, 0, 0, 0, 0, 0


def summed(tallies: Iterable[Tally]) -> Tally:
    return tuple(map(sum, zip(*tallies, strict=True))) or NOTHING


def usage_of(tally: Tally) -> tuple[int, int, Use, Use, float | None]:
    """The fields of a `Usage`."""
    pods, measured = tally[:2]
    if pods and not measured:
        return pods, pods, Use(tally[2], 0, None, None), Use(tally[3], 0, None, None), None
    return pods, pods - measured, Use(*tally[2::2]), Use(*tally[3::2]), tally[8] / 1000 + tally[9] / _CORE_BYTES
