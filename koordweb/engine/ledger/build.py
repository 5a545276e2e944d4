"""From a node's objects to its ledger."""

from koordweb.engine.installation import Installation
from koordweb.engine.ledger import cpus, holds, zones
from koordweb.engine.ledger.allocatable import trimmed_allocatable
from koordweb.engine.ledger.devices import device_ledger
from koordweb.engine.ledger.load import node_load
from koordweb.engine.ledger.meter import Meter
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.occupancy import settled
from koordweb.engine.ledger.reporting import reporting
from koordweb.engine.ledger.residents import reserve_pod, stand_in
from koordweb.kube.nodes import Device
from koordweb.kube.quantity import amounts_of
from koordweb.kube.reservations import Reservation
from koordweb.kube.storage import CSINode, VolumeAttachment


def build_ledger(source: NodeObjects, installation: Installation) -> Ledger:
    node, topology, release = source.node, source.topology, installation.scheduler.release
    tenants, metric, allocatable = source.tenants(installation), source.metric, trimmed_allocatable(node)
    reservations = source.objects.of(Reservation)
    available = [reservation for reservation in reservations if reservation.phase == "Available"]
    stand_ins = [stand_in(reservation, release.upstream) for reservation in available]

    held = [holds.hold_of(r, record, release) for r, record in zip(available, stand_ins, strict=True)]
    held += [tenant.hold for tenant in tenants if tenant.hold]

    sets = cpus.cpu_ledger(topology)
    totals, zone_ratio = zones.zone_totals(node, topology, sets, release)
    waiting = (cpus.pin_of(reserve_pod(r).metadata) for r in reservations if r.phase == "Waiting")
    drivers = (source.objects.get(CSINode, node.name) or CSINode()).spec.drivers
    attachments = (attachment.spec for attachment in source.objects.of(VolumeAttachment))
    unsettled = Ledger(
        name=node.name,
        labels=node.metadata.labels,
        published=amounts_of(node.status.allocatable),
        allocatable=allocatable,
        pod_requests={},
        requested={},
        residents=[tenant.resident for tenant in tenants] + stand_ins,
        holds=held,
        taints=node.spec.taints,
        unschedulable=node.spec.unschedulable,
        terminating=node.metadata.deletion_timestamp is not None,
        cpus=sets,
        other_pins=[pin for pin in waiting if pin],
        has_topology=topology is not None,
        bind_policy=zones.bind_policy(node, topology),
        numa_policy=zones.numa_policy(node, topology),
        cpu_ratio=zones.cpu_ratio(node.metadata.annotations),
        zones=totals,
        zone_ratio=zone_ratio,
        devices=device_ledger(source.objects.get(Device, node.name), node),
        load={
            name: node_load(node, allocatable, Meter(metric, tenants, source.pod, profile.arguments.load, release))
            for name, profile in installation.profiles.items()
            if metric and "LoadAwareScheduling" in profile.filters
        },
        volume_limits={
            d.name: d.allocatable.count for d in drivers if d.allocatable and d.allocatable.count is not None
        },
        attached_volumes=[name for spec in attachments if (name := spec.source.persistent_volume_name)],
        kubelet_version=node.status.node_info.kubelet_version,
        reporting=reporting(node, metric, installation),
    )
    return settled(unsettled, release)
