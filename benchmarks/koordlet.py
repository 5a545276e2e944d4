"""A koordlet's reports, in full and with usage that drifts. Each is a filled template, since they have to be cheap."""

import random
from datetime import datetime

import msgspec

from koordweb.kube import classes
from koordweb.sources.demo import koordlet
from koordweb.sources.demo.machines import Machine
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.demo.workloads import Tenant

REPORT_SECONDS = 60
_DURATIONS = ("5m0s", "10m0s", "30m0s")
_PERCENTILES = {"p50": 0, "p90": 0.08, "p95": 0.11, "p99": 0.2}
"""How far each lies above the mean CPU usage. Memory has a tenth of that spread."""
_NODE_STEP, _POD_STEP, _MEMORY_STEP = 0.03, 0.1, 0.01
"""The most that one report moves, as a share of the typical usage: all pods' CPU together, a pod's own, its memory."""
_KEPT = 0.9
"""Of a walk's distance from the typical usage, so that the cluster stays the same one for hours."""
_RECLAIMABLE_SHARE = 0.2
_USAGE = {"resources": {"cpu": "%s", "memory": "%s"}}
_POLICY = {
    "aggregateDurationSeconds": 300,
    "nodeAggregatePolicy": {"durations": _DURATIONS},
    "nodeMemoryCollectPolicy": "usageWithoutPageCache",
    "reportIntervalSeconds": REPORT_SECONDS,
}


class Koordlet:
    def __init__(self, machine: Machine, tenants: list[Tenant], first_at: datetime, created: datetime) -> None:
        """It walks away from the demo's report at `first_at`, on which the Node's first figures rest."""
        load = koordlet.load_at(machine, first_at)
        metric = koordlet.metric(machine, tenants, load, first_at, created)
        system = metric["status"]["nodeMetric"]["systemUsage"]["resources"]
        priorities = [entry["priority"] for entry in metric["status"]["podsMetric"]]
        self._typical = [(int(system["cpu"][:-1]), int(system["memory"])), *(t.usage(load) for t in tenants)]
        self._prod = [at for at, priority in enumerate(priorities, 1) if priority == classes.PROD]
        self._high = [0, *(at for at, priority in enumerate(priorities, 1) if priority != classes.BATCH)]
        self._template = msgspec.json.encode(_template(metric, tenants)).decode()
        self._chance, self._shared = random.Random(machine.index).random, 0.0
        self._walks = [(0.0, 0.0)] * len(self._typical)
        self._usages = self._typical

    @property
    def high_usage(self) -> tuple[int, int]:
        """Millicores and bytes, of the system and the pods that batch resources make room for."""
        return _summed([self._usages[at] for at in self._high])

    @property
    def reclaimable(self) -> tuple[int, int]:
        cpu, memory = _summed([self._usages[at] for at in self._prod])
        return int(cpu * _RECLAIMABLE_SHARE), int(memory * _RECLAIMABLE_SHARE)

    def report(self, at: datetime) -> bytes:
        """The next NodeMetric, as JSON."""
        chance = self._chance
        shared = self._shared = _KEPT * self._shared + _NODE_STEP * (2 * chance() - 1)
        self._walks = [
            (_KEPT * cpu + _POD_STEP * (2 * chance() - 1), _KEPT * memory + _MEMORY_STEP * (2 * chance() - 1))
            for cpu, memory in self._walks
        ]
        self._usages = [
            (max(0, int(cpu * (1 + shared + cpu_walk))), int(memory * (1 + memory_walk)))
            for (cpu, memory), (cpu_walk, memory_walk) in zip(self._typical, self._walks, strict=True)
        ]
        (system, *pods), node = self._usages, _summed(self._usages)
        aggregated = [
            (int(cpu * (1 + above)), int(memory * (1 + above / 10)))
            for cpu, memory in (node, system)
            for _ in _DURATIONS
            for spread in _PERCENTILES.values()
            for above in (spread + chance() / 50,)
        ]
        stamp = rfc3339(at)
        spelled = [stamp, stamp]
        for cpu, memory in (node, system, *aggregated, *pods, self.reclaimable):
            spelled += f"{cpu}m" if cpu % 1000 else cpu // 1000, memory if memory % 1024 else in_binary(memory)
        return (self._template % tuple(spelled)).encode()


def _template(metric: Manifest, tenants: list[Tenant]) -> Manifest:
    """Its blanks come in the order in which `report` fills them."""
    aggregated = [{"duration": duration, "usage": dict.fromkeys(_PERCENTILES, _USAGE)} for duration in _DURATIONS]
    status = {
        "updateTime": "%s",
        "nodeMetric": {
            "nodeUsage": _USAGE,
            "systemUsage": _USAGE,
            "aggregatedNodeUsages": aggregated,
            "aggregatedSystemUsages": aggregated,
        },
        "podsMetric": [
            entry | {"podUsage": _USAGE, "qos": tenant.workload.qos or "LS"}
            for entry, tenant in zip(metric["status"]["podsMetric"], tenants, strict=True)
        ],
        "prodReclaimableMetric": {"resource": _USAGE},
    }
    managed = {"manager": "koordlet", "operation": "Update", "apiVersion": metric["apiVersion"], "time": "%s"}
    managed |= {"fieldsType": "FieldsV1", "fieldsV1": {"f:status": {f"f:{key}": {} for key in status}}}
    metadata = metric["metadata"] | {"generation": 1, "managedFields": [managed | {"subresource": "status"}]}
    identity = {"apiVersion": metric["apiVersion"], "kind": metric["kind"], "metadata": metadata}
    return identity | {"spec": {"metricCollectPolicy": _POLICY}, "status": status}


def _summed(usages: list[tuple[int, int]]) -> tuple[int, int]:
    return sum(cpu for cpu, _ in usages), sum(memory for _, memory in usages)


def rfc3339(at: datetime) -> str:
    return at.isoformat(timespec="seconds").replace("+00:00", "Z")


def in_binary(amount: int) -> str:
    """As Kubernetes spells a quantity of bytes."""
    for power, suffix in ((30, "Gi"), (20, "Mi"), (10, "Ki")):
        if amount and not amount % 2**power:
            return f"{amount >> power}{suffix}"
    return str(amount)
