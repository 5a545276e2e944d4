"""The demo's node pools, and the annotations that their operators have set."""

from dataclasses import dataclass
from functools import cache

from koordweb.kube import keys
from koordweb.kube.gojson import compact

POOL_LABEL = "example.com/pool"
MODEL_LABEL = keys.NODE + "gpu-model"
TRAINING_MODEL = "A100"
RACK = 24
"""Nodes come in racks that repeat the same pools and situations. Only the first rack has mistakes."""


@dataclass(frozen=True)
class Pool:
    name: str
    cpus: int
    memory_gib: int
    kubelet_cpus: str = ""
    """Under kubelet's static policy."""

    @property
    def cores(self) -> int:
        return self.cpus // 2

    @property
    def kubelet_millicores(self) -> int:
        return 2000 if self.kubelet_cpus else 500

    def threads(self, core: int) -> tuple[int, int]:
        return core, core + self.cores


GENERAL = Pool("general", 32, 128)
LATENCY = Pool("latency", 48, 192, kubelet_cpus="0,24")
COMPUTE = Pool("compute", 64, 256)
_POOL_BY_SLOT = (GENERAL, LATENCY, GENERAL, COMPUTE, GENERAL, LATENCY, GENERAL, COMPUTE)

_SYSTEM_QOS = {keys.SYSTEM_QOS: compact({"cpuset": "1-4,25-28"})}
_ANNOTATIONS_BY_SLOT = {
    1: _SYSTEM_QOS | {keys.NODE_RESERVATION: compact({"reservedCPUs": "0,24", "applyPolicy": "ReservedCPUsOnly"})},
    2: {keys.NODE_RESERVATION: compact({"resources": {"memory": "8Gi"}, "reservedCPUs": "0-1,16-17"})},
    3: {keys.NODE_RESERVATION: compact({"resources": {"cpu": "4", "memory": "16Gi"}, "applyPolicy": "Default"})},
    4: {keys.NODE_RESERVATION: compact({"reservedCPUs": "0-1,16-17", "applyPolicy": "ReservedCPUsOnly"})},
    **dict.fromkeys((5, 9, 13, 21), _SYSTEM_QOS),
    10: {keys.SYSTEM_QOS: compact({"cpuset": "0,16", "cpusetExclusive": False})},
    17: _SYSTEM_QOS | {keys.NODE_RESERVATION: compact({"reservedCPUs": "5,29", "applyPolicy": "Default"})},
}
_CORDONED_SLOT = 22
_OTHER_MODEL_SLOT = 23
_CARDS = 8
_SILENT_INDEX = 18
_UNMAPPED_INDEX = 22
_MISTAKEN_RESERVATIONS_BY_INDEX = {
    # One space voids the whole annotation.
    6: {"resources": {"memory": "8Gi"}, "reservedCPUs": "0-1, 16-17"},
    # kubelet has deducted these already.
    13: {"reservedCPUs": "0,24"},
    # Copied from a larger machine.
    14: {"reservedCPUs": "0-1,32-33", "applyPolicy": "ReservedCPUsOnly"},
    # Set aside for a storage daemon, after the pods had come.
    16: {"resources": {"memory": "88Gi"}},
    # Added after its koordlet fell silent.
    _SILENT_INDEX: {"reservedCPUs": "0,16"},
    # A gateway is pinned to these.
    21: {"reservedCPUs": "6,30", "applyPolicy": "ReservedCPUsOnly"},
}


@dataclass(frozen=True)
class Machine:
    index: int
    gpus: int = 0
    has_spare_gpus: bool = False
    """Whether it is the one node that could take a member of the waiting gang."""

    @property
    def slot(self) -> int:
        return self.index % RACK

    @property
    def pool(self) -> Pool:
        return _POOL_BY_SLOT[self.slot % len(_POOL_BY_SLOT)]

    @property
    def name(self) -> str:
        return f"{self.pool.name}-{self.index + 1:04}"

    @property
    def gpu_model(self) -> str:
        return "" if not self.gpus else "A800" if self.slot == _OTHER_MODEL_SLOT else TRAINING_MODEL

    @property
    def cordoned(self) -> bool:
        return self.slot == _CORDONED_SLOT

    @property
    def koordlet_is_silent(self) -> bool:
        """Its metrics stopped a while ago."""
        return self.index == _SILENT_INDEX

    @property
    def has_topology(self) -> bool:
        return self.index != _UNMAPPED_INDEX

    @property
    def labels(self) -> dict[str, str]:
        return {
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/zone": f"zone-{'abc'[self.index % 3]}",
            POOL_LABEL: self.pool.name,
        } | ({MODEL_LABEL: self.gpu_model} if self.gpu_model else {})

    @property
    def annotations(self) -> dict[str, str]:
        mistake = _MISTAKEN_RESERVATIONS_BY_INDEX.get(self.index)
        return _ANNOTATIONS_BY_SLOT.get(self.slot, {}) | ({keys.NODE_RESERVATION: compact(mistake)} if mistake else {})


def machines_of(count: int) -> list[Machine]:
    """It takes two nodes with GPUs to move a pod, so a demo too small to have them gets cards in its first nodes."""
    fitted = [index for index in range(count) if Machine(index).pool is COMPUTE]
    fitted += [index for index in range(count) if index not in fitted[:2]][: max(0, 2 - len(fitted))]
    cards = dict.fromkeys(fitted if count > 1 else (), _CARDS)
    return [Machine(index, cards.get(index, 0), index == fitted[0]) for index in range(count)]


def gpu_share(percent: int) -> dict[str, str]:
    """Of cards with 80 GiB each."""
    memory = f"{80 * percent // 100}Gi"
    return {keys.GPU_CORE: str(percent), keys.GPU_MEMORY_RATIO: str(percent), keys.GPU_MEMORY: memory}


@cache
def topology_json(pool: Pool) -> str:
    """Two sockets, each one NUMA node."""
    sockets = ((cpu, 2 * (cpu % pool.cores) // pool.cores) for cpu in range(pool.cpus))
    return compact({"detail": [{"id": cpu, "core": cpu % pool.cores, "socket": s, "node": s} for cpu, s in sockets]})
