"""A node's colocation strategy: koord-manager's settings, layer over layer, with the origin of each."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from koordweb.engine.config.installation import COLOCATION_CONFIG, Installation
from koordweb.engine.config.releases import Release
from koordweb.kube import gojson, keys
from koordweb.kube.components import ALIBABA_CONFIG
from koordweb.kube.configs import colocation_structs
from koordweb.kube.messages import Message
from koordweb.kube.nodes import Node
from koordweb.kube.selectors import LabelSelector

_UNBOUNDED = math.inf
RATIO = re.compile(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
RATIO_LABELS = {
    "cpu-reclaim-ratio": "cpuReclaimThresholdPercent",
    "memory-reclaim-ratio": "memoryReclaimThresholdPercent",
    "mid-static-cpu-reserved-ratio": "midStaticCPUReservedPercent",
    "mid-static-memory-reserved-ratio": "midStaticMemoryReservedPercent",
}
BY_DEFAULT = Message("ledger.by-default")
_RATIO_KEYS = tuple(keys.NODE + label for label in RATIO_LABELS)


@dataclass(frozen=True)
class _Field:
    default: Any = None
    lowest: float = -_UNBOUNDED
    highest: float = _UNBOUNDED
    in_formula: bool = True


def _fields(release: Release) -> dict[str, _Field]:
    """A field that a release lacks is an unknown key there, so it is dropped whatever it holds."""
    lowest_reclaim = 0 if release.accepts_zero_reclaim else 1
    mid_range = (0, 100) if release.mid_follows_usage else (-_UNBOUNDED, _UNBOUNDED)
    fields = {
        "enable": _Field(False),
        "cpuReclaimThresholdPercent": _Field(60, lowest_reclaim),
        "memoryReclaimThresholdPercent": _Field(65, lowest_reclaim),
        "cpuCalculatePolicy": _Field("usage"),
        "memoryCalculatePolicy": _Field("usage"),
        "midCPUThresholdPercent": _Field(100, *mid_range),
        "midMemoryThresholdPercent": _Field(100, *mid_range),
        "degradeTimeMinutes": _Field(15, 1),
        "updateTimeThresholdSeconds": _Field(300, 1),
        "resourceDiffThreshold": _Field(0.1, math.ulp(0)),
        "metricAggregateDurationSeconds": _Field(lowest=1, in_formula=False),
        "metricReportIntervalSeconds": _Field(lowest=1, in_formula=False),
        "metricMemoryCollectPolicy": _Field(in_formula=False),
        "metricAggregatePolicy": _Field(in_formula=False),
        "extensions": _Field(in_formula=False),
    }
    if release.mid_follows_usage:
        fields["midUnallocatedPercent"] = _Field(0, 0, 100)
    if release.knows_batch_thresholds:
        fields["batchCPUThresholdPercent"] = fields["batchMemoryThresholdPercent"] = _Field(lowest=0)
    if release.knows_static_mid:
        fields["midReclaimMode"] = _Field()
        fields["midStaticCPUReservedPercent"] = fields["midStaticMemoryReservedPercent"] = _Field(0, 0)
    return fields


class Schema:
    """The structs of the strategy, of a `nodeConfigs` entry and of the whole document, in one release."""

    _known: dict[str, "Schema"] = {}

    def __init__(self, release: Release) -> None:
        self.fields = _fields(release)
        self.strategy, self.entry, self.document = colocation_structs(self.fields)

    @classmethod
    def of(cls, release: Release) -> "Schema":
        if release.name not in cls._known:
            cls._known[release.name] = cls(release)
        return cls._known[release.name]

    def values(self, layer: Any) -> dict[str, Any]:
        return {name: value for name in self.fields if (value := getattr(layer, name)) is not None}

    def fault(self, layer: Any) -> Message | None:
        for name, value in self.values(layer).items():
            field = self.fields[name]
            out_of_range = isinstance(value, int | float) and not field.lowest <= value <= field.highest
            if out_of_range or (name == "metricMemoryCollectPolicy" and not value):
                return Message("ledger.bad-setting", name=name, value=repr(value))
        return None


class Setting(msgspec.Struct, frozen=True, gc=False):
    value: bool | int | float | str | None
    origin: Message


class Strategy(msgspec.Struct, frozen=True):
    settings: dict[str, Setting]
    enabled: bool

    def __getitem__(self, name: str) -> Any:
        """None for a setting that is unset, or that the release lacks."""
        return self.settings[name].value if name in self.settings else None


class InvalidConfig(ValueError):
    """koord-manager goes on with its last good configuration, which only its memory holds."""

    def __init__(self, problem: Message | str) -> None:
        self.problem = problem


def colocation_document(installation: Installation) -> Any:
    """Raises InvalidConfig."""
    return _document(
        Schema.of(installation.manager.release), installation.manager_config.get(COLOCATION_CONFIG) or "{}"
    )


@lru_cache(maxsize=16)
def _document(schema: Schema, text: str) -> Any:
    try:
        document = gojson.decode(text, schema.document)
    except gojson.Malformed as error:
        raise InvalidConfig(str(error)) from error
    if fault := schema.fault(document):
        raise InvalidConfig(fault)
    return document


def node_strategy(node: Node, installation: Installation) -> Strategy:
    return strategy_for(node.metadata.labels, node.metadata.annotations.get(keys.COLOCATION_STRATEGY), installation)


def strategy_for(labels: dict[str, str], override: str | None, installation: Installation) -> Strategy:
    """Nodes with the same layers share one, so callers must not change it. Raises InvalidConfig."""
    schema, text = Schema.of(installation.manager.release), installation.manager_config.get(COLOCATION_CONFIG) or "{}"
    position = next((at for at, selector in _selectors(schema, text) if selector.matches(labels)), None)
    ratios = tuple(map(labels.get, _RATIO_KEYS))
    return _layered(schema, text, installation.manager_config_name, position, override, ratios)


@lru_cache(maxsize=16)
def _selectors(schema: Schema, text: str) -> list[tuple[int, LabelSelector]]:
    """By position. An entry without a selector matches nothing, and one with a malformed selector is passed over."""
    selectors = enumerate(entry.nodeSelector for entry in _document(schema, text).nodeConfigs)
    return [(at, selector) for at, selector in selectors if selector is not None and selector.valid]


@lru_cache(maxsize=256)
def _layered(
    schema: Schema, text: str, config_name: str, entry: int | None, override: str | None, ratios: tuple[str | None, ...]
) -> Strategy:
    document = _document(schema, text)
    layers = [(Message("ledger.from-config-map", name=config_name), schema.values(document))]
    if config_name == "/".join(reversed(ALIBABA_CONFIG)):
        layers.insert(0, (Message("ledger.alibaba-default"), {"cpuReclaimThresholdPercent": 65}))
    # An invalid entry loses its values, yet still hides the entries after it.
    if entry is not None and not schema.fault(matched := document.nodeConfigs[entry]):
        layers.append((Message("ledger.from-entry", name=matched.name), schema.values(matched)))
    if own := gojson.decode_or_none(override, schema.strategy):
        layers.append((Message("ledger.from-annotation", key=keys.COLOCATION_STRATEGY), schema.values(own)))
    for label, name, ratio in zip(_RATIO_KEYS, RATIO_LABELS.values(), ratios, strict=True):
        if ratio and RATIO.fullmatch(ratio):
            layers.append((Message("ledger.from-label", key=label), {name: min(int(float(ratio) * 100), 2**63 - 1)}))
    settings = {name: Setting(field.default, BY_DEFAULT) for name, field in schema.fields.items() if field.in_formula}
    for origin, values in layers:
        settings |= {name: Setting(value, origin) for name, value in values.items() if name in settings}
    return Strategy(settings, enabled=bool(document.enable and settings["enable"].value))
