"""Scheduler profiles: which plugins run, in what order and with what arguments."""

from collections.abc import Iterable

import msgspec

from koordweb.engine.config.releases import Release, Upstream
from koordweb.kube import configs, keys
from koordweb.kube.arguments import (
    Arguments,
    DeviceArguments,
    FitArguments,
    GangArguments,
    GpuModel,
    LoadArguments,
    ScoringStrategy,
    Weighted,
)
from koordweb.kube.components import SCHEDULER
from koordweb.kube.configs import PluginSet, SchedulerConfig, SchedulerProfile, read_yaml
from koordweb.kube.messages import Message
from koordweb.kube.meta import part
from koordweb.kube.pods import Named, Pod

DEFAULT_SCHEDULER = configs.DEFAULT_SCHEDULER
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

_STOCK_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}
CHART_WEIGHTS = {"LoadAwareScheduling": 1, "NodeNUMAResource": 1, "DeviceShare": 1, "Reservation": 5000}
_CHART_SCORED = (keys.CPU, keys.MEMORY, keys.BATCH_CPU, keys.BATCH_MEMORY)

_STOCK_GATEKEEPERS = ("SchedulingGates",)
_STOCK_POST_FILTERS = ("DefaultPreemption",)
_KOORDINATOR_RESERVERS = ("Reservation", "LoadAwareScheduling", "NodeNUMAResource", "DeviceShare")


class Profile(msgspec.Struct, frozen=True):
    name: str
    upstream: Upstream
    is_koordinator: bool
    """Only koord-scheduler trims allocatable, renames resources and sees Reservations."""
    pre_enqueue: tuple[str, ...] = _STOCK_GATEKEEPERS
    prefilters: tuple[str, ...] = _STOCK_PREFILTERS
    filters: tuple[str, ...] = _STOCK_FILTERS
    post_filters: tuple[str, ...] = _STOCK_POST_FILTERS
    late: tuple[str, ...] = ()
    """Plugins that can still refuse a pod after Filter: at Reserve, Permit or PreBind."""
    weights: tuple[tuple[str, int], ...] = tuple(_STOCK_WEIGHTS.items())
    """The plugins that may score, each with its weight."""
    percentage_scored: int = 0
    """`percentageOfNodesToScore`, where it is set."""
    has_scoring_extender: bool = False
    arguments: Arguments = part(Arguments)
    extenders: tuple[tuple[str, ...], ...] = ()
    """For each extender that filters, the resources that it manages. With none it sees every pod."""
    gates: tuple[str, ...] = ()
    """The feature gates that are switched on by flag."""
    assumption: Message | None = None
    version_unknown: bool = False

    def reaches_other_nodes(self, pod: Pod) -> bool:
        """Whether the pods on one node can decide this pod's place on another."""
        by_default = (own.when_unsatisfiable for own in self.arguments.spread.default_constraints)
        return pod.spec.reaches_other_nodes or "DoNotSchedule" in by_default

    @property
    def plugins(self) -> list[str]:
        return list(dict.fromkeys((*self.pre_enqueue, *self.filters, *self.prefilters, *self.late)))


def is_kube_scheduler(name: str) -> bool:
    """GKE's autoscaling profiles are kube-scheduler's own, with other scores."""
    return name.startswith("gke.io/")


def read_profiles(text: str, release: Release) -> dict[str, Profile]:
    """Raises ValueError for a configuration that cannot be read."""
    written = read_yaml(text, SchedulerConfig)
    return {p.scheduler_name: _build(p, written, release) for p in written.profiles or [SchedulerProfile()]}


def chart_profile(release: Release, name: str = SCHEDULER, assumption: Message | None = None) -> Profile:
    """What Koordinator's Helm chart installs, for a cluster whose own configuration is not at hand."""
    grouped = release.schedules_gang_groups
    return Profile(
        name=name,
        upstream=release.upstream,
        is_koordinator=True,
        pre_enqueue=(*_STOCK_GATEKEEPERS, "Coscheduling") if grouped else _STOCK_GATEKEEPERS,
        prefilters=(*_STOCK_PREFILTERS, *release.chart_prefilters),
        filters=(*_STOCK_FILTERS, *release.chart_filters),
        post_filters=release.chart_post_filters,
        late=(*_KOORDINATOR_RESERVERS, "Coscheduling", "ElasticQuota"),
        weights=(
            *(_STOCK_WEIGHTS | CHART_WEIGHTS).items(),
            *([("Coscheduling", 1)] if release.chart_scores_network else []),
        ),
        arguments=Arguments(
            fit=FitArguments(scoring_strategy=ScoringStrategy(resources=list(map(Weighted, _CHART_SCORED)))),
            load=LoadArguments(
                filter_expired_node_metrics=release.chart_expires_metrics, node_metric_expiration_seconds=300
            ),
            gang=GangArguments(enable_preemption=grouped, aware_network_topology=grouped),
            devices=DeviceArguments([GpuModel("huawei", "Ascend-310P3-300I-DUO")]),
        ),
        assumption=assumption,
    )


def _build(written: SchedulerProfile, configuration: SchedulerConfig, release: Release) -> Profile:
    plugins, everywhere = written.plugins, written.plugins.multi_point
    arguments = written.arguments
    if configuration.api_version.endswith("/v1beta3"):
        # That version's conversion switches the check on, whatever was written.
        arguments.load.filter_expired_node_metrics = True
    late = (_order((), everywhere, point) for point in (plugins.reserve, plugins.permit, plugins.pre_bind))
    weights = _STOCK_WEIGHTS | {plugin.name: plugin.weight for plugin in (*everywhere.enabled, *plugins.score.enabled)}
    percentage = written.percentage_of_nodes_to_score
    return Profile(
        name=written.scheduler_name,
        upstream=release.upstream,
        is_koordinator=True,
        pre_enqueue=_order(_STOCK_GATEKEEPERS, everywhere, plugins.pre_enqueue),
        prefilters=_order(_STOCK_PREFILTERS, everywhere, plugins.pre_filter),
        filters=_order(_STOCK_FILTERS, everywhere, plugins.filter),
        post_filters=_order(_STOCK_POST_FILTERS, everywhere, plugins.post_filter),
        late=tuple(dict.fromkeys(name for names in late for name in names)),
        weights=tuple((name, max(1, weights[name])) for name in _order(_STOCK_WEIGHTS, everywhere, plugins.score)),
        percentage_scored=configuration.percentage_of_nodes_to_score if percentage is None else percentage,
        has_scoring_extender=any(extender.prioritize_verb for extender in configuration.extenders),
        arguments=arguments,
        extenders=tuple(tuple(_names(e.managed_resources)) for e in configuration.extenders if e.filter_verb),
    )


def _order(stock: Iterable[str], everywhere: PluginSet, here: PluginSet) -> tuple[str, ...]:
    """Stock plugins that the profile names again, then the other stock ones, then the profile's own."""
    enabled, disabled = _names(here.enabled), _names(here.disabled)
    if "*" in disabled:
        return tuple(enabled)
    off_everywhere = _names(everywhere.disabled)
    inherited = [name for name in stock if not {name, "*"}.intersection(off_everywhere)] + _names(everywhere.enabled)
    inherited = [name for name in inherited if name not in disabled]
    return tuple(dict.fromkeys([*(name for name in enabled if name in inherited), *inherited, *enabled]))


def _names(plugins: Iterable[Named]) -> list[str]:
    return [plugin.name for plugin in plugins]
