"""The demo cluster at any moment: a function of its size, its epoch, the time and the edits made to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from koordweb.engine.config.installation import read_installation
from koordweb.engine.ledger.colocation.decision import Colocation
from koordweb.engine.ledger.colocation.working import Working
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import keys
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Node
from koordweb.kube.objects import Objects
from koordweb.sources.demo import koordlet, waiting, workloads
from koordweb.sources.demo.install import installation_manifests
from koordweb.sources.demo.machines import Machine, gpu_share, machines_of
from koordweb.sources.demo.manifests import Manifest, manifest
from koordweb.sources.demo.workloads import Tenant, Workload

Edits = Mapping[str, Mapping[str, str]]
"""By node: its annotations, where they have been edited."""
_REPORTS_PER_SECOND = 20
_SILENT_FOR = timedelta(minutes=47)


def as_object(written: Manifest) -> KubeObject:
    return KINDS[written["kind"]].read(msgspec.json.encode(written))


def midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


class DemoCluster:
    def __init__(
        self, node_count: int, epoch: datetime, tenants: Callable[[Machine], list[Tenant]] = workloads.tenants
    ) -> None:
        self._tenants = tenants
        self.machines = machines_of(node_count)
        self._epoch = epoch.replace(microsecond=0)
        self._built = self._epoch - timedelta(days=90)
        # A large demo reports less often, so that playing the cluster leaves the CPU to the console.
        self._report_seconds = min(max(60, node_count // _REPORTS_PER_SECOND), 600)
        self._installed = list(installation_manifests(self.machines, self._built))
        self._replicas: dict[str, tuple[Workload, KubeObject]] = {}
        self._installation = read_installation(Objects(map(as_object, self._installed)))

    def manifests(self, kind: str, now: datetime, edits: Edits) -> Iterator[Manifest]:
        yield from (written for written in self._installed if written["kind"] == kind)
        for machine in self.machines:
            yield from self.manifests_on(machine, kind, now, edits)
        if kind == "Pod":
            yield from waiting.pending_pods(self.machines, self._epoch)
        if kind == "Reservation":
            yield waiting.pending_reservation(midnight(now) - timedelta(days=1))

    def manifests_on(self, machine: Machine, kind: str, now: datetime, edits: Edits) -> list[Manifest]:
        match kind:
            case "Node":
                return [self._node(machine, now, edits)]
            case "Pod":
                return [tenant.pod(machine.name, self._epoch) for tenant in self._tenants(machine)]
            case "NodeMetric":
                at = self.last_report(machine, now)
                load = koordlet.load_at(machine, at)
                return [koordlet.metric(machine, self._tenants(machine), load, at, self._built)]
            case "NodeResourceTopology":
                return [self._topology(machine, now, edits)] if machine.has_topology else []
            case "Device":
                return koordlet.devices(machine, self._built)
            case "Reservation":
                return workloads.reservations_on(machine, midnight(now))
        return []

    def last_report(self, machine: Machine, now: datetime) -> datetime:
        if machine.koordlet_is_silent:
            return self._epoch - _SILENT_FOR
        seconds = int(now.timestamp())
        return datetime.fromtimestamp(seconds - (seconds + 7 * machine.index) % self._report_seconds, UTC)

    def _topology(self, machine: Machine, now: datetime, edits: Edits) -> Manifest:
        """koord-manager rewrites a zone's batch figures only when they move by a tenth, so typical load fixes them."""
        heard = {} if machine.koordlet_is_silent else edits.get(machine.name, machine.annotations)
        topology, tenants = koordlet.topology(machine, heard, self._built), self._tenants(machine)
        typical = koordlet.metric(machine, tenants, 1, now, self._built)
        figures = self._colocation(self._bare_node(machine, edits), tenants, (typical, topology), now).zones
        for resource, by_zone in figures.items():
            for zone, figure in zip(topology["zones"], by_zone, strict=True):
                zone["resources"].append(koordlet.zone_resource(resource, f"{round(figure.computed * 1000)}m"))
        return topology

    def _node(self, machine: Machine, now: datetime, edits: Edits) -> Manifest:
        node = self._bare_node(machine, edits)
        metrics = self.manifests_on(machine, "NodeMetric", now, edits)
        outcomes = self._colocation(node, self._tenants(machine), metrics, now).outcomes
        published = {name: str(outcome.result) for name, outcome in outcomes.items() if isinstance(outcome, Working)}
        node["status"]["capacity"].update(published)
        node["status"]["allocatable"].update(published)
        return node

    def _bare_node(self, machine: Machine, edits: Edits) -> Manifest:
        """As kubelet reports it."""
        pool = machine.pool
        capacity = {keys.CPU: str(pool.cpus), keys.MEMORY: f"{pool.memory_gib}Gi", keys.PODS: "110"}
        capacity |= {workloads.GPU: str(machine.gpus), **gpu_share(100 * machine.gpus)} if machine.gpus else {}
        allocatable = capacity | {
            keys.CPU: f"{pool.cpus * 1000 - pool.kubelet_millicores}m",
            keys.MEMORY: f"{pool.memory_gib - 4}Gi",
        }
        return manifest(
            "Node",
            machine.name,
            self._built,
            {"labels": machine.labels, "annotations": dict(edits.get(machine.name, machine.annotations))},
            spec={"unschedulable": machine.cordoned},
            status={
                "capacity": capacity,
                "allocatable": allocatable,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        )

    def _colocation(
        self, node: Manifest, tenants: list[Tenant], others: Iterable[Manifest], now: datetime
    ) -> Colocation:
        """The demo's koord-manager."""
        objects = Objects((*map(self._likeness, tenants), *map(as_object, others)))
        return Colocation(NodeObjects(msgspec.convert(node, Node), objects, {}, self._installation), now)

    def _likeness(self, tenant: Tenant) -> KubeObject:
        """As much of a pod as koord-manager reads. Building each from its manifest would take most of the time."""
        workload = tenant.workload
        if (known := self._replicas.get(workload.app)) is None or known[0] != workload:
            known = self._replicas[workload.app] = workload, as_object(workload.pod("", self._epoch, "any"))
        metadata = replace(known[1].metadata, name=tenant.name, annotations=workload.annotations | tenant.annotations)
        return replace(known[1], metadata=metadata)
