"""The generated cluster: the demo's node pools, with thousands of distinct workloads and many kinds of pending pod."""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import msgspec

from benchmarks.bulk import filled_node, filled_pod
from benchmarks.koordlet import Koordlet
from koordweb.kube import classes, keys
from koordweb.kube.gojson import compact
from koordweb.kube.kinds import KINDS
from koordweb.sources.demo import workloads
from koordweb.sources.demo.cluster import DemoCluster
from koordweb.sources.demo.machines import GENERAL, LATENCY, POOL_LABEL, Machine
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.demo.workloads import EXECUTOR, MATCHER, PAYMENTS, TRAINER, Tenant, Workload

LARGE = 5000
"""Nodes. Some targets are stricter from this size on."""
PODS_PER_NODE = 30
REPLICAS_PER_SHAPE = 10
_NODES_PER_SHAPE = 25
_NODES_PER_VARIANT = 10
"""Each of the demo's services comes in so many variants that a workload has about 25 replicas."""
_HOSTNAME, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_GANG = "gang.scheduling.koordinator.sh/"


class Cluster:
    def __init__(self, nodes: int, now: datetime) -> None:
        self.nodes, self.now = nodes, now.replace(microsecond=0)
        self.tenants, self.node = cache(self._tenants), cache(self._node)
        self.demo = DemoCluster(nodes, self.now, self.tenants)
        self.shapes = [_waiting(number) for number in range(nodes // _NODES_PER_SHAPE)]

    def _tenants(self, machine: Machine) -> list[Tenant]:
        chance, tenants = random.Random(machine.index), workloads.tenants(machine)
        services = [tenant for tenant in tenants if _is_service(tenant)]
        dropped = {tenant.suffix for tenant in services[: max(0, len(tenants) - PODS_PER_NODE)]}
        extra = [replace(services[0], suffix=f"{services[0].suffix}x{n}") for n in range(PODS_PER_NODE - len(tenants))]
        kept = [replace(tenant, age_hours=48) for tenant in (*tenants, *extra) if tenant.suffix not in dropped]
        variants = self.nodes // _NODES_PER_VARIANT
        return [
            replace(t, workload=_variant(t.workload, chance.randrange(variants))) if _is_service(t) else t for t in kept
        ]

    def _node(self, machine: Machine) -> Manifest:
        return self.demo.manifests_on(machine, "Node", self.now, {})[0]

    def koordlet(self, machine: Machine) -> Koordlet:
        created = datetime.fromisoformat(self.node(machine)["metadata"]["creationTimestamp"])
        return Koordlet(machine, self.tenants(machine), self.demo.last_report(machine, self.now), created)

    def manifests(self, kind: str) -> Iterator[Manifest]:
        machines, now = self.demo.machines, self.now
        if kind == "Node":
            yield from (filled_node(self.node(machine), now) for machine in machines)
        elif kind == "NodeMetric":
            yield from (msgspec.json.decode(self.koordlet(m).report(self.demo.last_report(m, now))) for m in machines)
        elif kind == "Pod":
            yield from (filled_pod(pod) for pod in self.demo.manifests(kind, now, {}) if pod["spec"].get("nodeName"))
            yield from self.pending_pods()
        else:
            yield from self.demo.manifests(kind, now, {})

    def pending_pods(self) -> Iterator[Manifest]:
        for shape in self.shapes:
            for replica in range(REPLICAS_PER_SHAPE):
                yield filled_pod(shape.pod(f"p{replica}", self.now - timedelta(minutes=20)))

    def __iter__(self) -> Iterator[Manifest]:
        return (manifest for kind in KINDS for manifest in self.manifests(kind))


def _is_service(tenant: Tenant) -> bool:
    workload = tenant.workload
    return workload.controller == "ReplicaSet" and not (tenant.annotations or workload.gpus or workload.spec)


def _variant(workload: Workload, number: int) -> Workload:
    """Of another size, so that no cache can take them for one. One in fifty keeps its replicas apart."""
    app = f"{workload.app}-{number}"
    return replace(
        workload,
        app=app,
        millicores=workload.millicores - number % 50,
        mebibytes=workload.mebibytes - number // 50,
        labels={"tier": workload.app},
        spec=_avoiding({"app": app}) if number % 50 == 7 else {},
    )


def _avoiding(labels: dict[str, str]) -> Manifest:
    term = {"topologyKey": _HOSTNAME, "labelSelector": {"matchLabels": labels}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _spreading(labels: dict[str, str], key: str) -> Manifest:
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": labels}}]}


def _waiting(number: int) -> Workload:
    """Ten kinds of pending pod, in turn. No two shapes ask for the same amounts."""
    app, running = f"waiting-{number}", {"app": f"storefront-{number % 50}"}
    general, latency = ({"nodeSelector": {POOL_LABEL: pool.name}} for pool in (GENERAL, LATENCY))
    large = Workload("shop", app, 28_000 + number, 32_768, classes.PROD, "LS", spec=general)
    whole_cores = {keys.RESOURCE_SPEC: compact({"requiredCPUBindPolicy": "FullPCPUs"})}
    gang = {_GANG + "name": app, _GANG + "min-available": str(REPLICAS_PER_SHAPE)}
    kinds = (
        large,
        replace(large, spec=general | _spreading(running, _ZONE)),
        replace(large, spec=general | _avoiding(running)),
        replace(large, millicores=70_000 + number, spec=_spreading({"app": app}, _HOSTNAME)),
        replace(large, millicores=500 + number, mebibytes=1024, spec={"nodeSelector": {POOL_LABEL: "retired"}}),
        replace(EXECUTOR, millicores=40_000 + number, mebibytes=65_536),
        replace(MATCHER, millicores=14_000, mebibytes=8192 + number, annotations=whole_cores, spec=latency),
        replace(PAYMENTS, millicores=5000 + number),
        replace(TRAINER, gpus=1, millicores=4000 + number),
        replace(large, controller="Job", annotations=gang),
    )
    kind = kinds[number % len(kinds)]
    # Reservations know their owners by this label.
    return replace(kind, app=app, labels=kind.labels | ({"app": kind.app} if kind.namespace == "payments" else {}))
