"""What a pod's requests mean in devices: how many of each type, and what share of each."""

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.kube.devices import DeviceHint
from koordweb.kube.keys import FPGA, GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED, RDMA
from koordweb.kube.quantity import Amounts, canonical

AMD = "amd.com/gpu"
WHOLE_CARDS = ("nvidia.com/gpu", AMD, "dcu.com/gpu")
NPU_RESOURCES = ("huawei.com/npu-core", "huawei.com/npu-cpu", "huawei.com/npu-dvpp")
_PERCENTAGES = (GPU_CORE, GPU_MEMORY_RATIO)


class Demand(msgspec.Struct, frozen=True):
    type: str
    count: int
    share: Amounts
    hint: DeviceHint = msgspec.field(default_factory=DeviceHint)

    @property
    def is_shared_gpu(self) -> bool:
        return self.type == "gpu" and self.share.get(GPU_MEMORY_RATIO, 0) < 100


class InvalidRequest(ValueError):
    """Carries the scheduler's own words."""


def demands(requests: Amounts, release: Release) -> list[Demand]:
    known = (*WHOLE_CARDS, GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED)
    unknown = () if release.knows_shared_gpus else (AMD, GPU_SHARED)
    gpu = {name: requests[name] for name in known if requests.get(name, 0) > 0 and name not in unknown}
    found = [_gpu_demand(gpu, release)] if gpu else []
    for kind, name in (("rdma", RDMA), ("fpga", FPGA)):
        if (percent := requests.get(name, 0)) > 0:
            _check_unit(name, percent)
            found.append(Demand(kind, max(percent // 100, 1), {name: min(percent, 100)}))
    return found


def _gpu_demand(asked: Amounts, release: Release) -> Demand:
    for name in (GPU,) if release.knows_shared_gpus else (GPU, *_PERCENTAGES):
        _check_unit(name, asked.get(name, 0))
    if len(asked) == 1 and (name := next(iter(asked))) in (GPU, *WHOLE_CARDS):
        asked = dict.fromkeys(_PERCENTAGES, asked[name] * (1 if name == GPU else 100))
    cards, share = asked.get(GPU_SHARED), {name: amount for name, amount in asked.items() if name != GPU_SHARED}
    percents = [share[name] for name in _PERCENTAGES if name in share]
    divisible = all(p % cards == 0 and p // cards <= 100 for p in percents) if cards else all(map(_is_unit, percents))
    if not divisible or share.keys() - {GPU_CORE} not in ({GPU_MEMORY}, {GPU_MEMORY_RATIO}):
        raise InvalidRequest(f"invalid resource device requests: [{' '.join(sorted(asked))}]")
    cards = cards or max(share.get(GPU_MEMORY_RATIO, 0) // 100, 1)
    return Demand("gpu", cards, {name: amount // cards for name, amount in share.items()})


def _is_unit(percent: int) -> bool:
    return percent <= 100 or percent % 100 == 0


def _check_unit(name: str, percent: int) -> None:
    if not _is_unit(percent):
        raise InvalidRequest(f"invalid resource unit {name}: {canonical(name, percent)}")
