"""The ratio by which koord-manager multiplies batch CPU on faster processors."""

from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import CpuBasicInfo
from koordweb.kube.meta import Slim
from koordweb.kube.selectors import LabelSelector

GO_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


class _Ratios(Slim):
    base_ratio: float | None = None
    turbo_enabled_ratio: float | None = None
    hyper_thread_enabled_ratio: float | None = None
    hyper_thread_turbo_enabled_ratio: float | None = None

    def pick(self, cpu: CpuBasicInfo) -> float | None:
        if cpu.hyper_thread_enabled:
            return self.hyper_thread_turbo_enabled_ratio if cpu.turbo_enabled else self.hyper_thread_enabled_ratio
        return self.turbo_enabled_ratio if cpu.turbo_enabled else self.base_ratio


class _Layer(Slim):
    enable: bool | None = None
    default_ratio: float | None = None
    ratio_model: dict[str, _Ratios] = {}
    node_selector: LabelSelector | None = None

    def selects(self, labels: dict[str, str]) -> bool:
        return self.node_selector is not None and self.node_selector.matches(labels) and self.node_selector.valid


class NormalizationConfig(_Layer):
    node_configs: list[_Layer] = []


def normalization_ratio(source: NodeObjects, installation: Installation) -> float:
    """1 where normalization is off, and after any of its failures."""
    config = (
        gojson.decode_or_none(installation.manager_config.get("cpu-normalization-config"), NormalizationConfig)
        or NormalizationConfig()
    )
    entry = next((layer for layer in config.node_configs if layer.selects(source.node.metadata.labels)), _Layer())
    label = source.node.metadata.labels.get(keys.NORMALIZATION_ENABLED)
    configured = config.enable if entry.enable is None else entry.enable
    enabled = configured if label is None else GO_BOOLEANS.get(label)
    if not enabled or source.topology is None or not installation.manager_runs("CPUNormalization"):
        return 1.0
    cpu = gojson.decode_or_none(source.topology.metadata.annotations.get(keys.CPU_BASIC_INFO), CpuBasicInfo)
    if cpu is None:
        return 1.0
    ratio = (config.ratio_model | entry.ratio_model).get(cpu.cpu_model, _Ratios()).pick(cpu)
    if ratio is None and installation.manager.release.knows_default_ratio:
        ratio = config.default_ratio if entry.default_ratio is None else entry.default_ratio
    return float(f"{ratio:.2f}") if ratio is not None and 1 <= ratio <= 5 else 1.0
