"""The ledger: all that the scheduler's plugins need of one node."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.bound_pods import BoundPod, bound_pod
from koordweb.engine.ledger.colocation.budgets import ManagerInputs
from koordweb.engine.ledger.cpus import CpuLedger, Pin
from koordweb.engine.ledger.devices import DeviceLedger
from koordweb.engine.ledger.load.thresholds import NodeLoad
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.reporting import Reporting
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.ledger.zones import Zones
from koordweb.kube.meta import Unreadable
from koordweb.kube.nodes import Node, NodeMetric, NodeResourceTopology
from koordweb.kube.objects import Name, Objects
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, Exact, exact
from koordweb.kube.selectors import Taint


@dataclass
class NodeObjects:
    """A node and the objects that belong to it."""

    node: Node
    objects: Objects
    gaps: dict[str, str]
    """By kind: why some of this node's objects may be missing."""
    installation: Installation

    @classmethod
    def gather(cls, name: str, objects: Objects, installation: Installation) -> Self | None:
        node = objects.get(Node, name)
        if node is None:
            return None
        gaps = {bad.kind: str(bad) for bad in objects.of(Unreadable)} | installation.unread
        return cls(node, objects, gaps, installation)

    @cached_property
    def pods(self) -> list[Pod]:
        """Those that have not finished."""
        return [pod for pod in self.objects.of(Pod) if not pod.finished]

    @cached_property
    def bound_pods(self) -> list[BoundPod]:
        """One for each of `pods`."""
        return [bound_pod(pod, self.installation) for pod in self.pods]

    def pod(self, bound: BoundPod) -> Pod:
        found = self.objects.get(Pod, bound.pod_info.name, bound.pod_info.namespace)
        assert found is not None, "a tenant is asked of the node that gave it"
        return found

    @property
    def metric(self) -> NodeMetric | None:
        return self.objects.get(NodeMetric, self.node.name)

    @cached_property
    def usage(self) -> dict[Name, Exact]:
        """What koordlet measured of each pod."""
        entries = self.metric.status.pods_metric if self.metric else ()
        return {(entry.namespace, entry.name): exact(entry.pod_usage.resources) for entry in entries}

    @property
    def topology(self) -> NodeResourceTopology | None:
        return self.objects.get(NodeResourceTopology, self.node.name)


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
    pods: list[PodInfo]
    reservations: list[ReservationInfo] = []
    taints: list[Taint] = []
    unschedulable: bool = False
    terminating: bool = False
    cpus: CpuLedger | None = None
    has_topology: bool = False
    load: dict[str, NodeLoad] = {}
    """By profile, for a node that has a NodeMetric."""
    kubelet_version: str = ""
    bind_policy: str = ""
    numa_policy: str = ""
    cpu_ratio: float | None = 1.0
    """By which cpu is amplified. None where the annotation is malformed."""
    zones: Zones = {}
    zone_ratio: float = 1.0
    other_pins: list[Pin] = []
    """Held by something that is no resident."""
    devices: DeviceLedger | None = None
    csi_drivers: list[str] | None = None
    """None for a node without a CSINode."""
    volume_limits: dict[str, int] = {}
    attached_volumes: list[str] = []
    images: str = ""
    """`digest=size ` for each name of an image that the node has. As one string they take a fifth of the memory."""
    has_variants: bool = False
    """Whether some pod's requests depend on which scheduler counts them."""
    quota_labels: list[str] = []
    """The quotas that its pods name, so that a mistyped one is found without looking at every pod."""
    reporting: Reporting | None = None
    """None where no koordlet can be expected to report."""
    manager: ManagerInputs | None = None
    """None once a pod has been assumed here. They are then worked out again from the objects."""
    takes_figures_as_they_are: bool = False
    """Whether nothing else here follows from the batch and mid resources that the node offers."""
    departed: list[tuple[str, str]] = []
    """Pods that the NodeMetric lists and the node no longer has."""
    victims: list[PodInfo] = []
    """Those that preemption's view has taken off the node."""

    @property
    def pins(self) -> list[Pin]:
        return [pod.pin for pod in self.pods if pod.pin] + self.other_pins

    def free(self, resource: str) -> int:
        return self.allocatable.get(resource, 0) - self.requested.get(resource, 0)
