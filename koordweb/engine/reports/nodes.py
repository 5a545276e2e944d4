"""A node's figures, and the working behind them."""

from collections import defaultdict
from datetime import datetime

import msgspec

from koordweb.engine.explain.largest_pod import LargestPod, largest_pod
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.colocation.decision import Absence, Colocation
from koordweb.engine.ledger.colocation.strategy import Setting
from koordweb.engine.ledger.colocation.working import Term, Working
from koordweb.engine.ledger.colocation.zone_batch import ZoneBatch, is_normal_gap
from koordweb.engine.ledger.cpus import ReservedCpus
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.reporting import Reporting
from koordweb.engine.reports import annotations
from koordweb.engine.reports.annotations import ReservationAnnotation, SystemQosAnnotation
from koordweb.engine.reports.cpu_map import CpuMap, cpu_map
from koordweb.engine.reports.devices import DeviceReport, GpuPartitions, device_reports, gpu_partitions
from koordweb.engine.reports.gpus import NodeGpus, gpu_cards, node_gpus
from koordweb.engine.reports.pods import PodReport, pod_report
from koordweb.engine.reports.reservations import ReservationReport, reservation_report
from koordweb.engine.reports.resources import Charge, ResourceLine, charges, resource_lines
from koordweb.engine.reports.usage import NodeTallies, node_tallies, pod_usage
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.nodes import NodeMetricStatus
from koordweb.kube.quantity import Amounts, round_up, total
from koordweb.kube.reservations import Reservation

_MAIN = (keys.CPU, keys.MEMORY)


class CpuSets(msgspec.Struct):
    reserved: str
    free: str | None


class CpuDetail(msgspec.Struct):
    all: str
    reserved_by: ReservedCpus
    pinned: str | None
    threads_per_core: int


class Reclaimed(msgspec.Struct):
    """A batch or mid resource."""

    state: str
    """`computed`, or why there is no figure."""
    detail: Message | None
    published: int | None
    computed: int | None
    policy: str | None
    terms: list[Term]
    gap_is_normal: bool | None = None
    """Whether the two are as close as koord-manager's update threshold keeps them. Null where that cannot be said."""
    zones: list[ZoneBatch] = []


class NodeReport(msgspec.Struct):
    name: str
    ready: bool
    unschedulable: bool
    labels: dict[str, str]
    allocatable: Amounts
    resources: dict[str, ResourceLine]
    requested_by_class: dict[str, Amounts] | None
    """Pods' requests by priority class. Null when pods could not be read."""
    starting: list[str]
    """`namespace/name` of each pod that is scheduled here and still Pending."""
    reservation: ReservationAnnotation | None
    system_qos: SystemQosAnnotation | None
    cpus: CpuSets | None
    cpu_detail: CpuDetail | None
    computed: dict[str, int | None]
    reclaimed: dict[str, Reclaimed]
    gpus: NodeGpus | None
    unknown: dict[str, str]
    """By kind: why some of this node's objects could not be read."""
    assumptions: list[Message]
    """Set where a component's release was not read as it stands."""


class BatchCharge(msgspec.Struct):
    """What one pod takes off the node's batch resources."""

    namespace: str
    name: str
    basis: str
    """`metric`, `no-metric`, or `lingering` for a metric whose pod is gone."""
    charged: Amounts


class NodeDetail(NodeReport):
    charges: list[Charge]
    largest_pods: dict[str, LargestPod]
    """For cpu and memory, where a single pod cannot have all that is free."""
    settings: dict[str, Setting]
    batch_charges: list[BatchCharge]
    pods: list[PodReport]
    measured_at: datetime | None
    """When koordlet measured the pods' usage."""
    reservations: list[ReservationReport]
    cpu_map: CpuMap | None
    devices: list[DeviceReport]
    gpu_partitions: GpuPartitions | None


class NodeAccount:
    """Everything that follows from one node's objects."""

    def __init__(self, source: NodeObjects, now: datetime) -> None:
        self.source, self.installation, self.bound_pods = source, source.installation, source.bound_pods
        self.now, self.colocation = now, Colocation(source, now)
        self.ledger = build_ledger(source, self.colocation.inputs)

    def report(self) -> NodeReport:
        source, ledger, cpus = self.source, self.ledger, self.ledger.cpus
        pods_known = "Pod" not in source.gaps
        all_known = pods_known and "Reservation" not in source.gaps
        reclaimed = {name: self._reclaimed(name, outcome) for name, outcome in self.colocation.outcomes.items()}
        pinned = cpus.pinned if cpus and all_known else None
        cpu_detail = (
            CpuDetail(cpus.machine.cpu_list, cpus.sources, pinned, cpus.machine.threads_per_core) if cpus else None
        )
        gpus = node_gpus(ledger, gpu_cards(ledger, self.installation.scheduler.release))
        return NodeReport(
            name=ledger.name,
            ready=source.node.ready,
            unschedulable=ledger.unschedulable,
            labels=ledger.labels,
            allocatable={name: ledger.allocatable.get(name, 0) for name in _MAIN},
            resources=resource_lines(source, ledger, self.installation.scheduler.release),
            requested_by_class=self._by_class() if pods_known else None,
            starting=[f"{t.pod_info.namespace}/{t.pod_info.name}" for t in self.bound_pods if t.is_starting],
            reservation=annotations.reservation_annotation(source),
            system_qos=annotations.system_qos_annotation(source),
            cpus=CpuSets(cpus.reserved, cpus.free if all_known else None) if cpus else None,
            cpu_detail=cpu_detail,
            computed={name: resource.computed for name, resource in reclaimed.items()},
            reclaimed=reclaimed,
            gpus=gpus.unknown() if gpus and not all_known else gpus,
            unknown=source.gaps,
            assumptions=self.installation.release_assumptions,
        )

    def detail(self) -> NodeDetail:
        strategy, report = self.colocation.strategy, self.report()
        free = {name: amount for name in _MAIN if (amount := report.resources[name].free) is not None}
        largest = {name: largest_pod(self.ledger, name, n, self.installation, self.now) for name, n in free.items()}
        holders_known = self.source.gaps.keys().isdisjoint(("Pod", "Reservation"))
        metric = self.source.metric.status if self.source.metric else NodeMetricStatus()
        usage = pod_usage(self.source)
        return NodeDetail(
            **msgspec.structs.asdict(report),
            charges=charges(self.ledger, self.installation.scheduler.release) if free else [],
            largest_pods={name: found for name, found in largest.items() if found},
            settings=strategy.settings if strategy else {},
            batch_charges=self._batch_charges(),
            pods=[pod_report(pod, self.installation, usage.get((pod.namespace, pod.name))) for pod in self.source.pods],
            measured_at=metric.update_time,
            reservations=self.reservations(),
            cpu_map=cpu_map(self.source),
            devices=device_reports(self.ledger, "Device" not in self.source.gaps, holders_known),
            gpu_partitions=gpu_partitions(self.ledger, holders_known),
        )

    @property
    def degrade_minutes(self) -> int:
        """For how long the node's NodeMetric is believed."""
        own = self.source.node.metadata.annotations.get(keys.COLOCATION_STRATEGY)
        return Reporting(None, True, None, own).degrade_minutes(self.ledger.labels, self.installation)

    def tallies(self) -> NodeTallies:
        return node_tallies(self.source, self.degrade_minutes)

    def reservations(self) -> list[ReservationReport]:
        reservation_infos = {info.name: info for info in self.ledger.reservations if not info.namespace}
        counted, found = None if "Pod" in self.source.gaps else self.ledger, self.source.objects.of(Reservation)
        return [
            reservation_report(each, self.installation, reservation_infos.get(each.name), counted) for each in found
        ]

    def _by_class(self) -> dict[str, Amounts]:
        members: dict[str, list[Amounts]] = defaultdict(list)
        for bound in self.bound_pods:
            members[bound.classes.priority_class].append(bound.pod_info.requests)
        return {name: total(requests) | {keys.PODS: len(requests)} for name, requests in members.items()}

    def _reclaimed(self, name: str, outcome: Working | Absence) -> Reclaimed:
        published = self.ledger.published.get(name)
        if isinstance(outcome, Absence):
            is_normal = None if outcome.state in ("unknown", "plugin-off") else published is None
            return Reclaimed(outcome.state, outcome.detail, published, None, None, [], is_normal)
        strategy, zones = self.colocation.strategy, self.colocation.zones.get(name, [])
        is_normal = strategy is not None and is_normal_gap(published, outcome.result, strategy)
        return Reclaimed("computed", None, published, outcome.result, outcome.policy, outcome.terms, is_normal, zones)

    def _batch_charges(self) -> list[BatchCharge]:
        outcomes = self.colocation.outcomes
        policies = {r: found.policy for r, name in keys.BATCH.items() if isinstance(found := outcomes[name], Working)}
        return [
            BatchCharge(
                pod.namespace,
                pod.name,
                "lingering" if not pod.live else "no-metric" if pod.usage is None else "metric",
                {resource: round_up(resource, pod.charge(resource, policy)) for resource, policy in policies.items()},
            )
            for pod in (self.colocation.contributors if policies else ())
        ]
