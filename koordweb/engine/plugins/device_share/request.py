"""All that a pod asks of a node's devices: its demands, and what its annotations add to them."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from koordweb.engine.config.releases import Release
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import allocation_score
from koordweb.engine.plugins.device_share.demands import NPU_RESOURCES, Demand, InvalidRequest, demands
from koordweb.engine.state.keyed import Keyed
from koordweb.kube import gojson, keys
from koordweb.kube.arguments import ScoringStrategy
from koordweb.kube.devices import (
    ALLOCATE_HINT,
    JOINT_ALLOCATE,
    PARTITION_SPEC,
    DeviceAllocation,
    DeviceHint,
    DeviceHints,
    JointAllocate,
    PartitionSpec,
)
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts

T = TypeVar("T")
_ANNOTATIONS = {
    ALLOCATE_HINT: "DeviceAllocateHint",
    JOINT_ALLOCATE: "DeviceJointAllocate",
    keys.DEVICE_ALLOCATED: "device-allocated",
    PARTITION_SPEC: "GPUPartitionSpec",
}


class Request(msgspec.Struct, frozen=True):
    demands: list[Demand]
    """With the joint types first."""
    joint: list[str]
    """The types that are to share PCIe switches. The first leads."""
    same_switches: bool
    partition: PartitionSpec | None
    release: Release
    scoring: ScoringStrategy

    @property
    def gpus(self) -> Demand | None:
        return next((demand for demand in self.demands if demand.type == "gpu"), None)

    @property
    def is_plain(self) -> bool:
        """Whether any devices will do."""
        return not self.joint and self.partition is None and all(d.hint == DeviceHint() for d in self.demands)

    def score(self, share: Amounts, capacity: Amounts, free: Amounts) -> int:
        """Of one device or of several together, once the pod has taken its share."""
        by_default = (keys.GPU_MEMORY_RATIO, keys.RDMA, keys.FPGA, *[keys.GPU_MEMORY] * self.release.scores_shared_gpus)
        figures = []
        for name, weight in self.scoring.weights(*by_default).items():
            size, left = capacity.get(name, 0), free.get(name, 0)
            figures.append((weight, size, size - left + share.get(name, 0) if left <= size else size))
        return allocation_score(self.scoring, figures)


class NotModelled(Exception):
    """There is no telling which devices the pod asks for."""

    def __init__(self, message: Message) -> None:
        self.message = message


def read_request(state: CycleState) -> Request | None:
    """None for a pod that asks for no device. Raises InvalidRequest or NotModelled."""
    annotations, release = state.pod.metadata.annotations, state.release
    if release.knows_shared_gpus and any(state.requests.get(name) for name in NPU_RESOURCES):
        raise NotModelled(Message("devices.npus"))
    wanted = demands(state.requests, release)
    if release.decodes_own_devices:
        _decoded(annotations, keys.DEVICE_ALLOCATED, dict[str, list[DeviceAllocation]])
    if not wanted:
        return None
    hints = _decoded(annotations, ALLOCATE_HINT, DeviceHints) or {}
    for kind, hint in sorted(hints.items()):
        for name, selector in (("Selector", hint.selector), ("VFSelector", hint.vf_selector)):
            # Upstream does not validate a selector that has only matchLabels.
            if selector and selector.match_expressions and not selector.valid:
                raise InvalidRequest(f"invalid {name} of DeviceHint, deviceType: {kind}, err: invalid label selector")
    by_type = {demand.type: _hinted(demand, hints.get(demand.type, demand.hint)) for demand in wanted}
    together = _decoded(annotations, JOINT_ALLOCATE, JointAllocate) or JointAllocate()
    joint = [
        kind
        for kind in dict.fromkeys(together.device_types)
        if kind in by_type and hints.get(kind, DeviceHint()).allocate_strategy != "ApplyForAll"
    ]
    has_partitions = "gpu" in by_type and release.knows_gpu_topology
    return Request(
        [by_type[kind] for kind in dict.fromkeys((*joint, *by_type))],
        joint,
        together.required_scope == "SamePCIe",
        _decoded(annotations, PARTITION_SPEC, PartitionSpec) if has_partitions else None,
        release,
        state.profile.arguments.devices.scoring_strategy,
    )


def request_of(state: CycleState) -> Keyed[Request] | None:
    """For the steps after DeviceShare's PreFilter, which has said so if the request is invalid or not modelled."""
    try:
        request = read_request(state) if "DeviceShare" in state.profile.filters else None
    except (InvalidRequest, NotModelled):
        return None
    return Keyed(request) if request else None


def _decoded(annotations: Mapping[str, str], key: str, struct: type[T]) -> T | None:
    if annotations.get(key) == gojson.NOT_KEPT:
        raise NotModelled(Message("devices.annotation-not-kept", key=key))
    try:
        return gojson.decode(annotations[key], struct) if key in annotations else None
    except gojson.Malformed as error:
        raise InvalidRequest(f"invalid {_ANNOTATIONS[key]} annotation, err: {error}") from error


def _hinted(demand: Demand, hint: DeviceHint) -> Demand:
    if demand.type == "gpu" or demand.count > 1:
        return replace(demand, hint=replace(hint, allocate_strategy=""))
    if hint.allocate_strategy == "RequestsAsCount":
        ((name, count),) = demand.share.items()
        return Demand(demand.type, count, {name: 100 if hint.exclusive_policy == "DeviceLevel" else 1}, hint)
    return replace(demand, hint=hint)
