"""The ledger: all that the scheduler's plugins need of one node."""

from dataclasses import dataclass

import msgspec

from koordweb.engine.installation import Installation
from koordweb.engine.ledger import cpus, holds
from koordweb.engine.ledger.allocatable import trimmed_allocatable
from koordweb.engine.ledger.cpus import CpuLedger
from koordweb.engine.ledger.holds import Hold
from koordweb.engine.ledger.load import NodeLoad, node_load
from koordweb.engine.ledger.residents import Resident, reserve_pod, resident, stand_in
from koordweb.engine.objects import Objects
from koordweb.kube import keys
from koordweb.kube.meta import Unreadable
from koordweb.kube.nodes import Node, NodeMetric, NodeResourceTopology
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, add_into, amounts, exact, total
from koordweb.kube.reservations import Reservation
from koordweb.kube.selectors import Taint

_TOPOLOGY_POLICIES = {
    "BestEffort": "BestEffort",
    "Restricted": "Restricted",
    "SingleNUMANodePodLevel": "SingleNUMANode",
}


@dataclass(frozen=True)
class NodeObjects:
    """A node and the objects that belong to it."""

    node: Node
    objects: Objects
    gaps: dict[str, str]
    """By kind: why some of this node's objects may be missing."""

    @classmethod
    def gather(cls, name: str, objects: Objects, installation: Installation) -> "NodeObjects | None":
        node = objects.get(Node, name)
        if node is None:
            return None
        return cls(node, objects, {bad.kind: str(bad) for bad in objects.of(Unreadable)} | installation.unread)

    @property
    def metric(self) -> NodeMetric | None:
        return self.objects.get(NodeMetric, self.node.name)

    @property
    def topology(self) -> NodeResourceTopology | None:
        return self.objects.get(NodeResourceTopology, self.node.name)

    @property
    def pods(self) -> list[Pod]:
        return [pod for pod in self.objects.of(Pod) if not pod.finished]


class Ledger(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    labels: dict[str, str]
    published: Amounts
    """`status.allocatable` as it stands, which is what kube-scheduler sees."""
    allocatable: Amounts
    """What koord-scheduler sees."""
    pod_requests: Amounts
    """Real pods only. Under `pods`, here and in `requested`, is their number."""
    requested: Amounts
    """Pods and Reservations, as seen by a pod that owns no Reservation."""
    residents: list[Resident]
    holds: list[Hold] = []
    taints: list[Taint] = []
    unschedulable: bool = False
    cpus: CpuLedger | None = None
    has_topology: bool = False
    load: dict[str, NodeLoad] = {}
    """By profile, for a node that has a NodeMetric."""
    kubelet_version: str = ""
    bind_policy: str = ""
    numa_policy: str = ""
    amplification_json: str | None = None

    def free(self, resource: str) -> int:
        return self.allocatable.get(resource, 0) - self.requested.get(resource, 0)


def build_ledger(source: NodeObjects, installation: Installation) -> Ledger:
    node, topology, release = source.node, source.topology, installation.scheduler.release
    pods, metric, allocatable = source.pods, source.metric, trimmed_allocatable(node)
    reservations = source.objects.of(Reservation)
    available = [reservation for reservation in reservations if reservation.phase == "Available"]
    records = [resident(pod, release.upstream) for pod in pods]
    stand_ins = [stand_in(reservation, release.upstream) for reservation in available]

    held = [holds.hold_of(r, record, records, release) for r, record in zip(available, stand_ins, strict=True)]
    for pod, record in zip(pods, records, strict=True):
        if holds.operates_as_reservation(pod) and (hold := holds.operating_hold(pod, record, records)):
            record.stands_for = hold.uid
            held.append(hold)

    pod_requests = total(record.requests for record in records) | {keys.PODS: len(records)}
    requested = total((pod_requests, *(record.requests for record in stand_ins)))
    for hold in held:
        add_into(requested, hold.counted_once(release), -1)
    requested[keys.PODS] = len(records) + len(stand_ins)

    pinning = [*pods, *(reserve_pod(r) for r in reservations if r.phase in ("Available", "Waiting"))]
    return Ledger(
        name=node.name,
        labels=node.metadata.labels,
        published=amounts(exact(node.status.allocatable)),
        allocatable=allocatable,
        pod_requests=pod_requests,
        requested=requested,
        residents=records + stand_ins,
        holds=held,
        taints=node.spec.taints,
        unschedulable=node.spec.unschedulable,
        cpus=cpus.cpu_ledger(topology, (pod.metadata for pod in pinning)),
        has_topology=topology is not None,
        load={
            name: node_load(node, allocatable, metric, pods, profile.arguments.load, release)
            for name, profile in installation.profiles.items()
            if metric and "LoadAwareScheduling" in profile.filters
        },
        kubelet_version=node.status.node_info.kubelet_version,
        bind_policy=_bind_policy(node, topology),
        numa_policy=_numa_policy(node, topology),
        amplification_json=node.metadata.annotations.get(keys.AMPLIFICATION_RATIO),
    )


def _bind_policy(node: Node, topology: NodeResourceTopology | None) -> str:
    label, kubelet = node.metadata.labels.get(keys.CPU_BIND_POLICY), cpus.kubelet_policy(topology)
    if label == "FullPCPUsOnly" or (kubelet.policy == "static" and kubelet.options.get("full-pcpus-only") == "true"):
        return cpus.FULL_CORES
    return cpus.SPREAD if label == cpus.SPREAD else ""


def _numa_policy(node: Node, topology: NodeResourceTopology | None) -> str:
    reported = (_TOPOLOGY_POLICIES.get(name) for name in (topology.topology_policies if topology else ()))
    return node.metadata.labels.get(keys.NUMA_TOPOLOGY_POLICY) or next(filter(None, reported), "")
