"""Scheduler profiles: which plugins run, in what order and with what arguments."""

from typing import Any

import msgspec
import yaml

from koordweb.engine.releases import Release, Upstream
from koordweb.kube.components import SCHEDULER
from koordweb.kube.errors import in_plain_words
from koordweb.kube.meta import Slim, part

DEFAULT_SCHEDULER = "default-scheduler"
_VOLUME_PLUGINS = ("VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "VolumeZone")
_STOCK_PREFILTERS = (
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    *_VOLUME_PLUGINS,
    "PodTopologySpread",
    "InterPodAffinity",
    "DynamicResources",
)
_STOCK_FILTERS = ("NodeUnschedulable", "NodeName", "TaintToleration", *_STOCK_PREFILTERS)


class Profile(msgspec.Struct, frozen=True):
    name: str
    upstream: Upstream
    is_koordinator: bool
    """Only koord-scheduler trims allocatable, renames resources and sees Reservations."""
    pre_enqueue: tuple[str, ...] = ("SchedulingGates",)
    prefilters: tuple[str, ...] = _STOCK_PREFILTERS
    filters: tuple[str, ...] = _STOCK_FILTERS
    arguments: dict[str, dict[str, Any]] = {}

    @property
    def plugins(self) -> list[str]:
        return list(dict.fromkeys((*self.pre_enqueue, *self.filters, *self.prefilters)))


class _Plugin(Slim):
    name: str = ""
    args: dict[str, Any] | None = None


class _PluginSet(Slim):
    enabled: list[_Plugin] | None = None
    disabled: list[_Plugin] | None = None


class _Plugins(Slim):
    multi_point: _PluginSet = part(_PluginSet)
    pre_enqueue: _PluginSet = part(_PluginSet)
    pre_filter: _PluginSet = part(_PluginSet)
    filter: _PluginSet = part(_PluginSet)


class _Profile(Slim):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: _Plugins = part(_Plugins)
    plugin_config: list[_Plugin] = []


class _Configuration(Slim):
    profiles: list[_Profile] = []


def read_profiles(text: str, release: Release) -> dict[str, Profile]:
    """Raises ValueError for a configuration that cannot be read."""
    try:
        written = msgspec.convert(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), _Configuration)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise ValueError(in_plain_words(error)) from error
    return {profile.scheduler_name: _build(profile, release) for profile in written.profiles}


def chart_profiles(release: Release) -> dict[str, Profile]:
    """What Koordinator's Helm chart installs, for a cluster whose own configuration is not at hand."""
    prefilters, filters = (*_STOCK_PREFILTERS, *release.chart_prefilters), (*_STOCK_FILTERS, *release.chart_filters)
    return {SCHEDULER: Profile(SCHEDULER, release.upstream, True, prefilters=prefilters, filters=filters)}


def _build(written: _Profile, release: Release) -> Profile:
    plugins = written.plugins
    return Profile(
        name=written.scheduler_name,
        upstream=release.upstream,
        is_koordinator=True,
        pre_enqueue=_order(("SchedulingGates",), plugins.multi_point, plugins.pre_enqueue),
        prefilters=_order(_STOCK_PREFILTERS, plugins.multi_point, plugins.pre_filter),
        filters=_order(_STOCK_FILTERS, plugins.multi_point, plugins.filter),
        arguments={plugin.name: plugin.args or {} for plugin in written.plugin_config},
    )


def _order(stock: tuple[str, ...], everywhere: _PluginSet, here: _PluginSet) -> tuple[str, ...]:
    """Stock plugins that the profile names again, then the other stock ones, then the profile's own."""
    enabled, disabled = _names(here.enabled), _names(here.disabled)
    if "*" in disabled:
        return tuple(enabled)
    off_everywhere = _names(everywhere.disabled)
    inherited = [name for name in stock if not {name, "*"}.intersection(off_everywhere)] + _names(everywhere.enabled)
    inherited = [name for name in inherited if name not in disabled]
    return tuple(dict.fromkeys([*(name for name in enabled if name in inherited), *inherited, *enabled]))


def _names(plugins: list[_Plugin] | None) -> list[str]:
    return [plugin.name for plugin in plugins or ()]
