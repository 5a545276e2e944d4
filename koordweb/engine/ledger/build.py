"""From a node's objects to its ledger."""

from koordweb.engine.ledger import cpus, zones
from koordweb.engine.ledger.allocatable import trimmed_allocatable
from koordweb.engine.ledger.bound_pods import NAME_OF
from koordweb.engine.ledger.colocation.budgets import ManagerInputs
from koordweb.engine.ledger.colocation.decision import manager_inputs
from koordweb.engine.ledger.devices import device_ledger
from koordweb.engine.ledger.load.meter import Meter
from koordweb.engine.ledger.load.thresholds import NodeThresholds, node_load
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.occupancy import settled
from koordweb.engine.ledger.pod_info import reserve_pod, reserve_pod_info
from koordweb.engine.ledger.reporting import reporting
from koordweb.engine.ledger.reservations import reservation_info
from koordweb.kube import keys
from koordweb.kube.annotations import node_reservation
from koordweb.kube.nodes import Device
from koordweb.kube.quantity import amounts_of
from koordweb.kube.reservations import Reservation
from koordweb.kube.storage import CSINode, VolumeAttachment


def build_ledger(source: NodeObjects, manager: ManagerInputs | None = None) -> Ledger:
    """Give `manager` if it has been worked out already."""
    installation = source.installation
    node, topology, release = source.node, source.topology, installation.scheduler.release
    bound_pods, metric, allocatable = source.bound_pods, source.metric, trimmed_allocatable(node)
    placed = source.objects.of(Reservation)
    available = [reservation for reservation in placed if reservation.phase == "Available"]
    reserve_pods = [reserve_pod_info(reservation, release.upstream) for reservation in available]

    held = [reservation_info(r, record, release) for r, record in zip(available, reserve_pods, strict=True)]
    held += [bound.reservation for bound in bound_pods if bound.reservation]

    sets = cpus.cpu_ledger(topology)
    totals, zone_ratio = zones.zone_totals(node, topology, sets, release)
    waiting = (cpus.pin_of(reserve_pod(r).metadata) for r in placed if r.phase == "Waiting")
    csi_node = source.objects.get(CSINode, node.name)
    drivers = csi_node.spec.drivers if csi_node else []
    attachments = (attachment.spec for attachment in source.objects.of(VolumeAttachment))
    unsettled = Ledger(
        name=node.name,
        labels=node.metadata.labels,
        published=amounts_of(node.status.allocatable),
        allocatable=allocatable,
        pod_requests={},
        requested={},
        pods=[bound.pod_info for bound in bound_pods] + reserve_pods,
        reservations=held,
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
        devices=device_ledger(source.objects.get(Device, node.name), node, release),
        load={
            name: node_load(node, allocatable, Meter(metric, bound_pods, source.pod, profile.arguments.load, release))
            for name, profile in installation.profiles.items()
            if metric and "LoadAwareScheduling" in (*profile.filters, *dict(profile.weights))
        },
        csi_drivers=[driver.name for driver in drivers] if csi_node else None,
        volume_limits={
            d.name: d.allocatable.count for d in drivers if d.allocatable and d.allocatable.count is not None
        },
        attached_volumes=[name for spec in attachments if (name := spec.source.persistent_volume_name)],
        images="".join(f"{name}={image.size_bytes} " for image in node.status.images for name in image.names),
        kubelet_version=node.status.node_info.kubelet_version,
        reporting=reporting(node, metric),
        manager=manager or manager_inputs(source)[1],
        takes_figures_as_they_are=_takes_figures_as_they_are(source),
        departed=sorted(source.usage.keys() - map(NAME_OF, bound_pods)),
    )
    return settled(unsettled, release)


def _takes_figures_as_they_are(source: NodeObjects) -> bool:
    node, offered = source.node, dict.fromkeys(source.node.status.allocatable, 0)
    named = [*node_reservation(node.metadata.annotations).resources, *NodeThresholds.of(node).resources]
    named += [name for profile in source.installation.profiles.values() for name in profile.arguments.load.resources]
    return keys.with_current_names(offered) == offered and not keys.any_reclaimed(named)
