"""What runs on each of the demo's nodes."""

import random
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from koordweb.kube import classes, cpulist, keys
from koordweb.kube.gojson import compact
from koordweb.sources.demo.machines import COMPUTE, GENERAL, LATENCY, Machine, gpu_share
from koordweb.sources.demo.manifests import MIB, Manifest, manifest, pod_spec, resources, template_hash, uid_of

GPU = "nvidia.com/gpu"
PRIORITIES = {classes.PROD: 9000, classes.MID: 7000, classes.BATCH: 5000, classes.FREE: 3000}


@dataclass(frozen=True)
class Workload:
    namespace: str
    app: str
    millicores: int
    mebibytes: int
    priority_class: str = ""
    qos: str = ""
    guaranteed: bool = False
    controller: str = "ReplicaSet"
    gpus: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    spec: dict[str, Any] = field(default_factory=dict)
    gpu_percent: int = 0
    """Of one card, which it shares."""

    @property
    def requests(self) -> dict[str, str]:
        renamed = {classes.BATCH: keys.BATCH, classes.MID: keys.MID}.get(self.priority_class)
        if renamed:
            return {renamed[keys.CPU]: str(self.millicores), renamed[keys.MEMORY]: f"{self.mebibytes}Mi"}
        gpus = {GPU: str(self.gpus)} if self.gpus else {}
        gpus |= dict.fromkeys((keys.GPU_CORE, keys.GPU_MEMORY_RATIO), str(self.gpu_percent)) if self.gpu_percent else {}
        return resources(self.millicores, self.mebibytes) | gpus if self.millicores else {}

    def pod(
        self, suffix: str, created: datetime, node: str = "", annotations: dict[str, str] | None = None
    ) -> Manifest:
        requests = self.requests
        limited = self.guaranteed or self.priority_class in (classes.BATCH, classes.MID)
        spec = pod_spec(requests, requests if limited else None, **self.spec)
        spec |= {"priority": PRIORITIES.get(self.priority_class, 0), "priorityClassName": self.priority_class}
        labels, parent = {"app": self.app} | self.labels, self.app
        if self.controller == "ReplicaSet":
            labels["pod-template-hash"] = template_hash(self.app)
            parent += f"-{template_hash(self.app)}"
        group = "batch" if self.controller == "Job" else "apps"
        owner = {"apiVersion": f"{group}/v1", "kind": self.controller, "name": parent, "controller": True}
        metadata = {
            "namespace": self.namespace,
            "labels": labels | ({keys.QOS_CLASS: self.qos} if self.qos else {}),
            "annotations": self.annotations | (annotations or {}),
            "ownerReferences": [owner | {"uid": uid_of(self.controller, parent)}],
        }
        status: Manifest = {"phase": "Running" if node else "Pending"}
        if node:
            spec["nodeName"] = node
            status["conditions"] = [
                {"type": "PodScheduled", "status": "True", "lastTransitionTime": created.isoformat()}
            ]
        return manifest("Pod", f"{self.app}-{suffix}", created, metadata, spec=spec, status=status)

    def replica_set(self, replicas: int, created: datetime) -> Manifest:
        labels = {"app": self.app, "pod-template-hash": template_hash(self.app)}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}}
        return manifest("ReplicaSet", "-".join(labels.values()), created, {"namespace": self.namespace}, spec=spec)


def must_use(tier: str) -> dict[str, str]:
    return {keys.RESERVATION_AFFINITY: compact({"reservationSelector": {"tier": tier}})}


_AGENTS = (
    Workload("koordinator-system", "koordlet", 200, 256, controller="DaemonSet"),
    Workload("kube-system", "kube-proxy", 100, 128, controller="DaemonSet"),
    Workload("monitoring", "node-exporter", 0, 0, controller="DaemonSet"),
)
_SERVICES = (
    Workload("shop", "storefront", 1000, 2048, classes.PROD, "LS"),
    Workload("shop", "catalog", 500, 2048, classes.PROD, "LS"),
    Workload("shop", "cart", 500, 1024),
    Workload("shop", "session-cache", 500, 4096, guaranteed=True),
    Workload("search", "query", 1000, 4096, classes.PROD),
    Workload("search", "suggest", 250, 1024, qos="LS"),
    Workload("platform", "image-resizer", 250, 512),
    Workload("platform", "notifier", 100, 256),
)
_FEED_HANDLERS = (
    Workload("trading", "feed-handler", 100, 1024, classes.PROD, "LS"),
    Workload("trading", "quote-cache", 150, 2048),
)
INDEXER = Workload("search", "indexer", 500, 2048, classes.MID, "LS")
EXECUTOR = Workload("analytics", "spark-executor", 1000, 4096, classes.BATCH, "BE", controller="Job")
MATCHER = Workload("trading", "order-matcher", 8000, 16384, classes.PROD, "LSE", True, "StatefulSet")
GATEWAY = Workload("trading", "market-gateway", 4000, 8192, classes.PROD, "LSR", True)
CHECKOUT = Workload("shop", "checkout", 1000, 2048, classes.PROD, "LS")
PAYMENTS = Workload("payments", "payments-api", 3000, 4096, classes.PROD, "LS", annotations=must_use("payments"))
TRAINER = Workload("ml", "trainer", 4000, 16384, classes.PROD, "LS", True, "Job", 2, {keys.QUOTA_NAME: "ml-research"})
MODEL_SERVER = Workload(
    "ml", "model-server", 2000, 8192, classes.PROD, "LS", True, gpus=1, labels={keys.QUOTA_NAME: "ml-serving"}
)
EMBEDDER = Workload("search", "embedder", 1000, 4096, classes.PROD, "LS", True, gpus=1)
TRANSCRIBER = Workload("platform", "transcriber", 500, 2048, classes.PROD, "LS", True, gpu_percent=50)
_MISTAKEN_PODS_BY_INDEX = {
    6: (Workload("analytics", "report-builder", 500, 1024, qos="BE"),) * 2,
    7: (Workload("ml", "notebook", 1000, 4096, controller="StatefulSet", labels={keys.QUOTA_NAME: "ml-reserch"}),),
    14: (
        Workload("search", "ranker", 1000, 2048, classes.PROD, "lsr", True),
        replace(
            GATEWAY,
            app="fix-adapter",
            millicores=2000,
            mebibytes=2048,
            annotations={keys.RESOURCE_SPEC: compact({"preferredCPUBindPolicy": "FullPCPUs"})},
            spec={"schedulerName": "default-scheduler"},
        ),
    ),
}
NAMESPACES = (
    "default",
    "kube-system",
    "koordinator-system",
    "monitoring",
    "shop",
    "search",
    "platform",
    "analytics",
    "trading",
    "payments",
    "ml",
)


@dataclass(frozen=True)
class Booking:
    """A Reservation for one workload, and how many of its pods are inside."""

    tier: str
    workload: Workload
    policy: str
    millicores: int
    mebibytes: int
    pods: int
    expires_in_days: int = 0

    def reservation(self, name: str, created: datetime, node: str = "") -> Manifest:
        held = resources(self.millicores, self.mebibytes)
        spec = {
            "template": {"metadata": {"namespace": self.workload.namespace}, "spec": pod_spec(held)},
            "owners": [{"labelSelector": {"matchLabels": {"app": self.workload.app}}}],
            "allocateOnce": False,
            "allocatePolicy": self.policy,
            "ttl": "168h" if self.policy == "Aligned" else "0s",
        }
        if self.expires_in_days:
            spec["expires"] = (created + timedelta(days=self.expires_in_days)).isoformat()
        status = {"phase": "Available", "nodeName": node, "allocatable": held} if node else {"phase": "Pending"}
        return manifest("Reservation", name, created, {"labels": {"tier": self.tier}}, spec=spec, status=status)


_BOOKINGS_BY_SLOT = {
    0: Booking("payments", PAYMENTS, "Restricted", 4000, 8192, pods=1),
    2: Booking("checkout", CHECKOUT, "Aligned", 2000, 4096, pods=1),
    7: Booking("flash-sale", CHECKOUT, "Aligned", 12000, 24576, pods=6),
    8: Booking("payments", PAYMENTS, "Restricted", 8000, 12288, pods=2),
    12: Booking("checkout", CHECKOUT, "Aligned", 4000, 8192, pods=3),
}
# Nothing has come to use it, and its ttl ends it a week before it is meant to.
_MISTAKEN_BOOKINGS_BY_INDEX = {7: replace(_BOOKINGS_BY_SLOT[7], pods=0, expires_in_days=14)}
_SERVICE_COUNTS = {GENERAL: 22, LATENCY: 18, COMPUTE: 22}
_EXECUTOR_COUNTS = {GENERAL: 3, LATENCY: 0, COMPUTE: 10}


@dataclass(frozen=True)
class Tenant:
    """A pod on a node, and the share of its request that it typically uses."""

    workload: Workload
    suffix: str
    age_hours: int
    busy: float
    annotations: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.workload.app}-{self.suffix}"

    def pod(self, node: str, epoch: datetime) -> Manifest:
        return self.workload.pod(self.suffix, epoch - timedelta(hours=self.age_hours), node, self.annotations)

    def usage(self, load: float) -> tuple[int, int]:
        """Millicores and bytes."""
        millicores, mebibytes = self.workload.millicores or 40, self.workload.mebibytes or 48
        return int(millicores * self.busy * load), int(mebibytes * (0.45 + self.busy / 2)) * MIB


def tenants(machine: Machine) -> list[Tenant]:
    chance, pool = random.Random(machine.index), machine.pool
    placed: list[tuple[Workload, dict[str, str]]] = [(agent, {}) for agent in _AGENTS]
    services = _FEED_HANDLERS if pool is LATENCY else _SERVICES
    placed += [(service, {}) for service in chance.choices(services, k=_SERVICE_COUNTS[pool])]
    if not machine.koordlet_is_silent:
        placed += [(INDEXER, {})] + [(EXECUTOR, {})] * _EXECUTOR_COUNTS[pool]
    if pool is LATENCY:
        placed += [(MATCHER, _pinned(machine, range(12, 16)))]
        placed += [(GATEWAY, _pinned(machine, range(core, core + 2))) for core in (6, 8, 10, 16, 18)]
    if machine.gpus:
        placed += [(TRAINER, _given_gpus(0, 1)), (MODEL_SERVER, _given_gpus(2))]
    if booking := _booking(machine):
        name = _booking_name(booking, machine)
        allocated = {keys.RESERVATION_ALLOCATED: compact({"name": name, "uid": uid_of("Reservation", name)})}
        placed += [(booking.workload, allocated)] * booking.pods
    placed += [(workload, {}) for workload in _MISTAKEN_PODS_BY_INDEX.get(machine.index, ())]
    if machine.gpus and not machine.has_spare_gpus:
        placed += [(EMBEDDER, _given_gpus(4)), (TRANSCRIBER, _given_gpus(6, percent=50))]
    return [
        Tenant(workload, f"{machine.index + 1:04}{place:02}", chance.randint(3, 400), chance.uniform(0.2, 0.6), notes)
        for place, (workload, notes) in enumerate(placed)
    ]


def reservations_on(machine: Machine, today: datetime) -> list[Manifest]:
    booking = _booking(machine)
    created = today - timedelta(days=2)
    return [booking.reservation(_booking_name(booking, machine), created, machine.name)] if booking else []


def _booking(machine: Machine) -> Booking | None:
    return _MISTAKEN_BOOKINGS_BY_INDEX.get(machine.index) or _BOOKINGS_BY_SLOT.get(machine.slot)


def _booking_name(booking: Booking, machine: Machine) -> str:
    return f"{booking.tier}-{machine.index + 1:04}"


def _pinned(machine: Machine, cores: range) -> dict[str, str]:
    cpus = cpulist.render(cpu for core in cores for cpu in machine.pool.threads(core))
    return {keys.RESOURCE_STATUS: compact({"cpuset": cpus})}


def _given_gpus(*minors: int, percent: int = 100) -> dict[str, str]:
    shares = [{"minor": minor, "resources": gpu_share(percent)} for minor in minors]
    return {keys.DEVICE_ALLOCATED: compact({"gpu": shares})}
