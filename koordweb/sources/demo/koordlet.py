"""The demo's koordlet: it reports usage, and copies the node's annotations to the topology."""

import math
from collections.abc import Mapping
from datetime import datetime

from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.kube import classes, keys
from koordweb.kube.gojson import compact
from koordweb.sources.demo.machines import LATENCY, Machine, gpu_share, topology_json
from koordweb.sources.demo.manifests import GIB, Manifest, manifest
from koordweb.sources.demo.workloads import Tenant

_SYSTEM_MILLICORES, _SYSTEM_BYTES = 700, 3 * GIB
_RECLAIMABLE_SHARE = 0.2


def topology(machine: Machine, node_annotations: Mapping[str, str], created: datetime) -> Manifest:
    pool = machine.pool
    reported = {
        keys.CPU_TOPOLOGY: topology_json(pool),
        keys.KUBELET_CPU_POLICY: compact(
            {"policy": "static", "reservedCPUs": pool.kubelet_cpus} if pool.kubelet_cpus else {"policy": "none"}
        ),
    }
    reported = reported_annotations(node_annotations, reported)
    halves = {keys.CPU: str(pool.cpus // 2), keys.MEMORY: f"{pool.memory_gib // 2}Gi"}
    zones = [
        {"name": f"node-{zone}", "type": "Node", "resources": [zone_resource(*half) for half in halves.items()]}
        for zone in (0, 1)
    ]
    return manifest(
        "NodeResourceTopology", machine.name, created, {"annotations": reported}, topologyPolicies=["None"], zones=zones
    )


def zone_resource(name: str, quantity: str) -> Manifest:
    return {"name": name, "capacity": quantity, "allocatable": quantity, "available": quantity}


def devices(machine: Machine, created: datetime) -> list[Manifest]:
    cards = [
        {"type": "gpu", "minor": minor, "health": True, "resources": gpu_share(100)}
        | {"topology": {"socketID": minor // 4, "nodeID": minor // 4, "pcieID": str(minor // 2)}}
        for minor in range(machine.gpus)
    ]
    return [manifest("Device", machine.name, created, spec={"devices": cards})] if cards else []


def load_at(machine: Machine, time: datetime) -> float:
    """As a share of the typical load. Pinned services are steadier than the rest."""
    swing = 0.01 if machine.pool is LATENCY else 0.06
    return 1 + swing * math.sin(time.timestamp() / 600 + machine.index)


def metric(machine: Machine, tenants: list[Tenant], load: float, reported_at: datetime, created: datetime) -> Manifest:
    entries, used, spare = [], [_SYSTEM_MILLICORES, _SYSTEM_BYTES], [0.0, 0.0]
    for tenant in tenants:
        workload, usage = tenant.workload, tenant.usage(load)
        priority = workload.priority_class or (classes.PROD if workload.millicores else classes.BATCH)
        entries.append(
            {"namespace": workload.namespace, "name": tenant.name, "priority": priority, "podUsage": _usage(*usage)}
        )
        for part in (0, 1):
            used[part] += usage[part]
            spare[part] += usage[part] * _RECLAIMABLE_SHARE * (priority == classes.PROD)
    status = {
        "updateTime": reported_at.isoformat(),
        "nodeMetric": {"nodeUsage": _usage(*used), "systemUsage": _usage(_SYSTEM_MILLICORES, _SYSTEM_BYTES)},
        "podsMetric": entries,
        "prodReclaimableMetric": {"resource": _usage(*map(int, spare))},
    }
    return manifest("NodeMetric", machine.name, created, status=status)


def _usage(millicores: int, memory_bytes: int) -> Manifest:
    return {"resources": {keys.CPU: f"{millicores}m", keys.MEMORY: str(memory_bytes)}}
