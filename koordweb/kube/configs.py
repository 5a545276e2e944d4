"""The documents in Koordinator's ConfigMaps, with the fields that koordweb reads."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

import msgspec
import yaml

from koordweb.kube.annotations import CpuBasicInfo
from koordweb.kube.arguments import Arguments, Weighted
from koordweb.kube.errors import in_plain_words
from koordweb.kube.gojson import UNPARSED, Malformed
from koordweb.kube.meta import Int64, Slim, part, without_nulls
from koordweb.kube.pods import Named
from koordweb.kube.reservations import parse_duration
from koordweb.kube.selectors import LabelSelector

T = TypeVar("T")

DEFAULT_SCHEDULER = "default-scheduler"
LOW_NODE_LOAD = "LowNodeLoad"
THRESHOLDS_CONFIG = "resource-threshold-config"
_MOST_YAML_VALUES = 200_000


class _AggregatePolicy(Slim):
    durations: list[str] = []

    def __post_init__(self) -> None:
        for duration in self.durations:
            parse_duration(duration)


_STRATEGY_FIELDS: dict[str, Any] = {
    "enable": bool,
    "cpuReclaimThresholdPercent": Int64,
    "memoryReclaimThresholdPercent": Int64,
    "cpuCalculatePolicy": str,
    "memoryCalculatePolicy": str,
    "midCPUThresholdPercent": Int64,
    "midMemoryThresholdPercent": Int64,
    "degradeTimeMinutes": Int64,
    "updateTimeThresholdSeconds": Int64,
    "resourceDiffThreshold": float,
    "metricAggregateDurationSeconds": Int64,
    "metricReportIntervalSeconds": Int64,
    "metricMemoryCollectPolicy": str,
    "metricAggregatePolicy": _AggregatePolicy,
    "extensions": dict[str, Any],
    "midUnallocatedPercent": Int64,
    "batchCPUThresholdPercent": Int64,
    "batchMemoryThresholdPercent": Int64,
    "midReclaimMode": str,
    "midStaticCPUReservedPercent": Int64,
    "midStaticMemoryReservedPercent": Int64,
}


def colocation_structs(fields: Iterable[str] = _STRATEGY_FIELDS) -> tuple[Any, Any, Any]:
    """A strategy, a `nodeConfigs` entry and the whole colocation-config, with these fields or every release's."""
    strategy = msgspec.defstruct("Strategy", [(name, _STRATEGY_FIELDS[name] | None, None) for name in fields])
    selecting: Any = [("name", str, ""), ("nodeSelector", LabelSelector | None, None)]
    entry: Any = msgspec.defstruct("Entry", selecting, bases=(strategy,))
    return strategy, entry, msgspec.defstruct("Document", [("nodeConfigs", list[entry], [])], bases=(strategy,))


class ModelRatios(Slim):
    base_ratio: float | None = None
    turbo_enabled_ratio: float | None = None
    hyper_thread_enabled_ratio: float | None = None
    hyper_thread_turbo_enabled_ratio: float | None = None

    def pick(self, cpu: CpuBasicInfo) -> float | None:
        if cpu.hyper_thread_enabled:
            return self.hyper_thread_turbo_enabled_ratio if cpu.turbo_enabled else self.hyper_thread_enabled_ratio
        return self.turbo_enabled_ratio if cpu.turbo_enabled else self.base_ratio


class NormalizationLayer(Slim):
    enable: bool | None = None
    default_ratio: float | None = None
    ratio_model: dict[str, ModelRatios] = {}
    node_selector: LabelSelector | None = None

    def selects(self, labels: dict[str, str]) -> bool:
        return self.node_selector is not None and self.node_selector.matches(labels) and self.node_selector.valid


class NormalizationConfig(NormalizationLayer):
    node_configs: list[NormalizationLayer] = []


class Eviction(Slim):
    """One layer of koordlet's settings for throttling and evicting best-effort pods."""

    enable: bool | None = None
    memory_evict_threshold_percent: Int64 | None = None
    memory_evict_lower_percent: Int64 | None = None
    cpu_suppress_threshold_percent: Int64 | None = None
    cpu_suppress_min_percent: Int64 | None = None
    cpu_evict_policy: str | None = None
    satisfaction_lower: Int64 | None = msgspec.field(default=None, name="cpuEvictBESatisfactionLowerPercent")
    satisfaction_upper: Int64 | None = msgspec.field(default=None, name="cpuEvictBESatisfactionUpperPercent")
    usage_threshold: Int64 | None = msgspec.field(default=None, name="cpuEvictBEUsageThresholdPercent")

    def under(self, layer: "Eviction") -> "Eviction":
        given = {name: value for name in self.__struct_fields__ if (value := getattr(layer, name)) is not None}
        return msgspec.structs.replace(self, **given)


class _NodeEviction(Eviction):
    node_selector: LabelSelector | None = None


class ResourceThresholds(Slim):
    cluster_strategy: Eviction = part(Eviction)
    node_strategies: list[_NodeEviction] = []

    @property
    def cluster_wide(self) -> Eviction:
        defaults = Eviction(memory_evict_threshold_percent=70, cpu_suppress_threshold_percent=65, usage_threshold=90)
        return defaults.under(self.cluster_strategy)

    def for_node(self, labels: dict[str, str]) -> Eviction:
        """The first entry that selects the node is laid over the cluster's settings."""
        own = (e for e in self.node_strategies if (s := e.node_selector) is not None and s.valid and s.matches(labels))
        return self.cluster_wide.under(next(own, Eviction()))


class _PluginConfig(Named):
    args: dict[str, Any] = {}


class PluginSet(Slim):
    enabled: list[Weighted] = []
    disabled: list[Named] = []


class _Plugins(Slim):
    multi_point: PluginSet = part(PluginSet)
    pre_enqueue: PluginSet = part(PluginSet)
    pre_filter: PluginSet = part(PluginSet)
    filter: PluginSet = part(PluginSet)
    post_filter: PluginSet = part(PluginSet)
    score: PluginSet = part(PluginSet)
    reserve: PluginSet = part(PluginSet)
    permit: PluginSet = part(PluginSet)
    pre_bind: PluginSet = part(PluginSet)


class SchedulerProfile(Slim):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: _Plugins = part(_Plugins)
    plugin_config: list[_PluginConfig] = []
    percentage_of_nodes_to_score: Int64 | None = None

    @property
    def arguments(self) -> Arguments:
        return _converted({plugin.name: plugin.args for plugin in self.plugin_config}, Arguments)


class _Extender(Slim):
    filter_verb: str = ""
    prioritize_verb: str = ""
    managed_resources: list[Named] = []


class SchedulerConfig(Slim):
    api_version: str = ""
    profiles: list[SchedulerProfile] = []
    extenders: list[_Extender] = []
    percentage_of_nodes_to_score: Int64 = 0

    def slim(self) -> None:
        self.extenders = [
            _Extender(found.filter_verb and "filter", found.prioritize_verb and "prioritize", found.managed_resources)
            for found in self.extenders
            if found.filter_verb or found.prioritize_verb
        ]
        for profile in self.profiles:
            read, named = msgspec.to_builtins(profile.arguments), {plugin.name for plugin in profile.plugin_config}
            profile.plugin_config = [_PluginConfig(name, args) for name, args in read.items() if name in named]


class NodePool(Slim):
    name: str = ""
    use_deviation_thresholds: bool = False
    high_thresholds: dict[str, float] = {}


class _LowNodeLoad(NodePool):
    paused: bool = False
    dry_run: bool = False
    node_pools: list[NodePool] = []


class _Balancing(Slim):
    balance: PluginSet = part(PluginSet)


class _DeschedulerProfile(Slim):
    plugins: _Balancing = part(_Balancing)
    plugin_config: list[_PluginConfig] = []

    @property
    def rebalancers(self) -> list[_LowNodeLoad]:
        """The chart configures the plugin, but leaves it disabled."""
        configured = self.plugin_config if LOW_NODE_LOAD in (p.name for p in self.plugins.balance.enabled) else ()
        return [_converted(plugin.args, _LowNodeLoad) for plugin in configured if plugin.name == LOW_NODE_LOAD]


class DeschedulerConfig(Slim):
    dry_run: bool = False
    profiles: list[_DeschedulerProfile] = []

    def slim(self) -> None:
        for profile in self.profiles:
            profile.plugin_config = [_PluginConfig(LOW_NODE_LOAD, msgspec.to_builtins(a)) for a in profile.rebalancers]


def read_yaml(text: str, struct: type[T]) -> T:
    """Raises `Malformed`, which gives the place of a fault but not the text that stands there."""
    if text.startswith(UNPARSED):
        raise Malformed(text.removeprefix(UNPARSED))
    try:
        is_bounded, shared = _parsed(text)
        document = without_nulls(shared)
    except yaml.MarkedYAMLError as error:
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if (mark := error.problem_mark) else ""
        cause = re.sub(r"(?s)['\"].*", "…", error.problem or "")
        raise Malformed(f"not valid YAML{place}: {cause}") from error
    # A tag that does not suit its value, as in `!!bool maybe`, raises whatever its constructor does.
    except Exception as error:
        raise Malformed("not valid YAML") from error
    if not is_bounded:
        raise Malformed(f"it has more than {_MOST_YAML_VALUES:,} values, with its aliases written out")
    return _converted(document, struct)


@lru_cache(maxsize=8)
def _parsed(text: str) -> tuple[bool, Any]:
    """Whether it is of bounded size, and if so its values, which the caller must copy. The same few texts recur."""
    is_bounded = _is_bounded(yaml.compose(text, yaml.SafeLoader))
    return is_bounded, yaml.load(text, yaml.SafeLoader) if is_bounded else None


def _is_bounded(root: yaml.Node | None) -> bool:
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.CollectionNode):
            nodes += chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        if len(nodes) > _MOST_YAML_VALUES:
            return False
    return True


def _converted(document: Any, struct: type[T]) -> T:
    try:
        return msgspec.convert(document, struct)
    except msgspec.ValidationError as error:
        raise Malformed(" ".join(in_plain_words(error).split())) from error
