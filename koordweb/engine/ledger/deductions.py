"""CPUs that both kubelet and the node reservation take off allocatable."""

from typing import NamedTuple

from koordweb.engine.ledger.cpus import CpuLedger, kubelet_policy
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import cpulist, gojson, keys
from koordweb.kube.annotations import node_reservation
from koordweb.kube.quantity import ResourceList, amounts, exact


class DoubleDeduction(NamedTuple):
    kubelet_millicores: int
    annotation_millicores: int
    cpus: frozenset[int]
    """Those that both name. Empty where equal amounts are the only sign that the same CPUs are meant."""


def node_reserved_cpus(source: NodeObjects, sets: CpuLedger | None) -> frozenset[int]:
    """Given only an amount, koordlet picks the ids."""
    reservation = node_reservation(source.node.metadata.annotations)
    picked = sets.sources.reservation if sets and reservation.amount().get(keys.CPU) else ""
    return cpulist.parse_or_empty(reservation.reserved_cpus or picked)


def double_deduction(source: NodeObjects, sets: CpuLedger | None) -> DoubleDeduction | None:
    node, reservation = source.node, node_reservation(source.node.metadata.annotations)
    raw = gojson.decode_or_none(node.metadata.annotations.get(keys.RAW_ALLOCATABLE), ResourceList) or {}
    sides = (exact(node.status.capacity), exact(node.status.allocatable | raw), reservation.amount())
    capacity, allocatable, by_annotation = (amounts(side).get(keys.CPU, 0) for side in sides)
    if not reservation.trims_allocatable or by_annotation <= 0:
        return None
    kubelets = cpulist.parse_or_empty(kubelet_policy(source.topology).reserved_cpus)
    found = DoubleDeduction(capacity - allocatable, by_annotation, kubelets & node_reserved_cpus(source, sets))
    are_alike = found.kubelet_millicores == by_annotation and not (kubelets and reservation.reserved_cpus)
    return found if found.cpus or are_alike else None
