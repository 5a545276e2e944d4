"""A node's NUMA zones, its policies, and the ratios by which its resources are amplified."""

import math
import re
from typing import Annotated

from msgspec import Meta

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger import cpus
from koordweb.engine.ledger.cpus import CpuLedger
from koordweb.kube import cpulist, gojson, keys
from koordweb.kube.nodes import Node, NodeResourceTopology
from koordweb.kube.quantity import Amounts, amounts_of

Zones = dict[int, Amounts]
ZoneSet = tuple[int, ...]
BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE = "BestEffort", "Restricted", "SingleNUMANode"
_REPORTED_POLICIES = {
    BEST_EFFORT: BEST_EFFORT,
    RESTRICTED_ZONES: RESTRICTED_ZONES,
    "SingleNUMANodePodLevel": SINGLE_ZONE,
}
_Ratios = dict[str, Annotated[float, Meta(ge=-1e18, le=1e18)]]


def amplify(amount: int, ratio: float) -> int:
    return math.ceil(amount * ratio) if ratio > 1 else amount


def cpu_ratio(annotations: dict[str, str]) -> float | None:
    """None where the annotation is malformed."""
    try:
        return gojson.decode(annotations.get(keys.AMPLIFICATION_RATIO, "{}"), _Ratios).get(keys.CPU, 1.0)
    except gojson.Malformed:
        return None


def zone_totals(
    node: Node, topology: NodeResourceTopology | None, sets: CpuLedger | None, release: Release
) -> tuple[Zones, float]:
    """What each zone offers, and the ratio by which pinned CPUs count against it."""
    if topology is None:
        return {}, 1.0
    own = gojson.decode_or_none(topology.metadata.annotations.get(keys.AMPLIFICATION_RATIO), _Ratios)
    ratios = gojson.decode_or_none(node.metadata.annotations.get(keys.AMPLIFICATION_RATIO), _Ratios) or {}
    totals: Zones = {}
    for zone in topology.zones:
        if zone.type != "Node" or not (found := re.fullmatch(r"node-([0-9]{1,2})", zone.name)):
            continue
        offered = amounts_of({resource.name: resource.allocatable for resource in zone.resources})
        if sets and offered.get(keys.CPU) and release.deducts_reserved_cpus_from_zones:
            offered[keys.CPU] -= 1000 * len(cpulist.parse_or_empty(sets.reserved) & sets.machine.in_zone(int(found[1])))
        # A topology with ratios of its own reports totals that are already multiplied.
        totals[int(found[1])] = offered if own else {r: amplify(v, ratios.get(r, 1)) for r, v in offered.items()}
    return dict(sorted(totals.items())), (own or ratios).get(keys.CPU, 1.0)


def bind_policy(node: Node, topology: NodeResourceTopology | None) -> str:
    label, kubelet = node.metadata.labels.get(keys.CPU_BIND_POLICY), cpus.kubelet_policy(topology)
    if label == "FullPCPUsOnly" or (kubelet.policy == "static" and kubelet.options.get("full-pcpus-only") == "true"):
        return cpus.FULL_CORES
    return cpus.SPREAD if label == cpus.SPREAD else ""


def numa_policy(node: Node, topology: NodeResourceTopology | None) -> str:
    reported = (_REPORTED_POLICIES.get(name) for name in (topology.topology_policies if topology else ()))
    return node.metadata.labels.get(keys.NUMA_TOPOLOGY_POLICY) or next(filter(None, reported), "")
