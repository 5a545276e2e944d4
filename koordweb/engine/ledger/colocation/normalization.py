"""The ratio by which koord-manager multiplies batch CPU on faster processors."""

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import CpuBasicInfo
from koordweb.kube.configs import ModelRatios, NormalizationConfig, NormalizationLayer

GO_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def normalization_ratio(source: NodeObjects, installation: Installation) -> float:
    """1 where normalization is off, and after any of its failures."""
    config = (
        gojson.decode_or_none(installation.manager_config.get("cpu-normalization-config"), NormalizationConfig)
        or NormalizationConfig()
    )
    selecting = (layer for layer in config.node_configs if layer.selects(source.node.metadata.labels))
    entry = next(selecting, NormalizationLayer())
    label = source.node.metadata.labels.get(keys.NORMALIZATION_ENABLED)
    configured = config.enable if entry.enable is None else entry.enable
    enabled = configured if label is None else GO_BOOLEANS.get(label)
    if not enabled or source.topology is None or not installation.manager_runs("CPUNormalization"):
        return 1.0
    cpu = gojson.decode_or_none(source.topology.metadata.annotations.get(keys.CPU_BASIC_INFO), CpuBasicInfo)
    if cpu is None:
        return 1.0
    ratio = (config.ratio_model | entry.ratio_model).get(cpu.cpu_model, ModelRatios()).pick(cpu)
    if ratio is None and installation.manager.release.knows_default_ratio:
        ratio = config.default_ratio if entry.default_ratio is None else entry.default_ratio
    return float(f"{ratio:.2f}") if ratio is not None and 1 <= ratio <= 5 else 1.0
