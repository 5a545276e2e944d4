"""A ledger under another release or other settings, as far as that can be told without its node's objects.

Only what is named here is known to be harmless. Any other difference has every ledger rebuilt.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from koordweb.engine.config.installation import COLOCATION_CONFIG, Installation
from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.load.meter import ESTIMATES, ODD, USAGE
from koordweb.engine.ledger.load.thresholds import Gauge, Limits, NodeLoad
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.zones import Zones
from koordweb.kube import cpulist, keys
from koordweb.kube.annotations import Percents
from koordweb.kube.arguments import LoadArguments

IN_NO_LEDGER = frozenset(
    """
    name accepts_sidecars counts_narrowed_nodes counts_sidecar_ports oversized_request_is_unresolvable names_the_taint
    prefilter_continues_after_refusal drops_unknown_node_names narrows_to_local_volumes names_the_volume_affinity
    rewords_claim_in_use counts_volume_attachments allocates_resource_claims scores_init_images balances_only_requests
    resorts_victims chart_prefilters chart_filters chart_post_filters chart_expires_metrics chart_scores_network
    reads_scheduler_name_label reads_internal_hint masks_quota_requests knows_quota_switches gang_satisfies_group
    schedules_gang_groups refines_network_plans knows_shared_gpus knows_unshareable_gpus decodes_own_devices
    scores_shared_gpus deals_joint_devices tolerates_unschedulable_reservations filters_optional_reservations
    tries_unrelated_reservations policy_conflict_needs_matchable knows_pre_allocation knows_pre_allocation_policy
    adopts_cpus_and_devices may_match_used_reservations frees_used_reserved_ports counts_reserve_pods_as_owners
    defers_best_effort_numa tries_zones_for_hints returns_held_cpus knows_static_mid caps_mid_last
    knows_batch_thresholds accepts_zero_reclaim mid_follows_usage orders_profiles enforces_qos_rules
    always_validates_gpus checks_quota_keys checks_quota_use
    """.split()  # noqa: SIM905
)
"""The fields of `Release` and `Upstream` that building a ledger never reads."""
_CONVERTED = frozenset(
    {"estimates_load", "tunes_load_estimates", "deducts_reserved_cpus_from_zones", "knows_gpu_topology"}
)


def _has_composite_pods(ledger: Ledger, _: Installation) -> bool:
    return any(pod.is_composite for pod in ledger.pods)


_BEARS_ON: dict[str, Callable[[Ledger, Installation], object]] = {
    "counts_pod_level_resources": _has_composite_pods,
    "counts_sidecars": _has_composite_pods,
    "counts_resized_requests": lambda ledger, _: ledger.has_variants,
    "checks_gpu_vendor": lambda ledger, _: ledger.labels.get(keys.NODE + "gpu-vendor", "") not in ("", "nvidia"),
    "knows_reservation_options": lambda ledger, _: any(held.has_options for held in ledger.reservations),
    "hides_reservation_overflow": lambda ledger, _: any(
        used > held.allocatable[name] for held in ledger.reservations for name, used in held.allocated.items()
    ),
    "knows_default_ratio": lambda _, installation: "cpu-normalization-config" in installation.manager_config,
    "counts_unclassed_host_applications": lambda ledger, _: (
        ledger.manager and ledger.manager.has_unclassed_applications
    ),
}
"""For each other field, whether it can change a ledger."""


class Conversion:
    def __init__(self, old: Installation, new: Installation) -> None:
        self._new, self._was, self._release = new, old.scheduler.release, new.scheduler.release
        flags = {*_differences(self._was, self._release), *_differences(old.manager.release, new.manager.release)}
        flags -= IN_NO_LEDGER | _CONVERTED
        self._is_known = flags <= _BEARS_ON.keys() and _rest_of(old) == _rest_of(new)
        self._tests = {_BEARS_ON[flag] for flag in flags & _BEARS_ON.keys()}
        before, self._arguments = _load_arguments(old), _load_arguments(new)
        self._is_known &= self._arguments.keys() <= before.keys()
        self._bases = {
            name: self._bases_kept(before[name], own) for name, own in self._arguments.items() if name in before
        }
        self._moves_gauges = self._was.estimates_load != self._release.estimates_load or before != self._arguments

    def of(self, ledger: Ledger) -> Ledger | None:
        """The very same one where nothing changes. None where only building it again can tell."""
        if not self._is_known:
            return None
        for test in self._tests:
            if test(ledger, self._new):
                return None
        if (zones := self._zones(ledger)) is None or (load := self._load(ledger)) is None:
            return None
        devices = ledger.devices and ledger.devices.under(self._release)
        if (zones, load, devices) == (ledger.zones, ledger.load, ledger.devices):
            return ledger
        return replace(ledger, zones=zones, load=load, devices=devices)

    def _zones(self, ledger: Ledger) -> Zones | None:
        sign = self._was.deducts_reserved_cpus_from_zones - self._release.deducts_reserved_cpus_from_zones
        if not (sign and ledger.cpus and ledger.cpus.reserved):
            return ledger.zones
        if ledger.zone_ratio > 1 or not all(offered.get(keys.CPU) for offered in ledger.zones.values()):
            return None
        reserved, machine = cpulist.parse_or_empty(ledger.cpus.reserved), ledger.cpus.machine
        return {
            zone: offered | {keys.CPU: offered[keys.CPU] + sign * 1000 * len(reserved & machine.in_zone(zone))}
            for zone, offered in ledger.zones.items()
        }

    def _load(self, ledger: Ledger) -> dict[str, NodeLoad] | None:
        for name, bases in self._bases.items():
            if name in ledger.load and ledger.load[name].basis not in bases:
                return None
        if not self._moves_gauges:
            return ledger.load
        return {name: self._regauged(ledger.load[name], own) for name, own in self._arguments.items() if ledger.load}

    def _regauged(self, load: NodeLoad, arguments: LoadArguments) -> NodeLoad:
        def limits(old: Limits | None) -> Limits | None:
            if old is None:
                return None
            percents = {} if old.is_annotated else _thresholds(arguments)[old.mode]
            gauges = {
                r: Gauge.of(percents.get(r, g.threshold), g.total, g.load, self._release) for r, g in old.gauges.items()
            }
            return Limits(old.mode, old.is_annotated, gauges)

        return replace(load, ordinary=limits(load.ordinary), prod=limits(load.prod))

    def _bases_kept(self, old: LoadArguments, new: LoadArguments) -> tuple[str, ...]:
        """A load that rests on one of these has the same figures as before."""
        if _metering(old) != _metering(new):
            return ()
        estimates = self._was.estimates_load != self._release.estimates_load
        tunes = self._was.tunes_load_estimates != self._release.tunes_load_estimates
        warms_up = new.estimated_seconds_after_pod_scheduled or new.estimated_seconds_after_initialized
        has_zeros = not all(percent for percents in _thresholds(new).values() for percent in percents.values())
        if tunes and (warms_up or has_zeros or new.allow_customize_estimation or new.prod_usage_include_sys):
            return ()
        factors = new.estimated_scaling_factors
        if estimates or factors != old.estimated_scaling_factors:
            return (USAGE,)
        if tunes:
            return (USAGE, ESTIMATES) if factors.keys() == new.resource_weights.keys() else (USAGE,)
        return USAGE, ESTIMATES, ODD


def _differences(old: Release, new: Release) -> set[str]:
    was, now = (msgspec.structs.asdict(each) | msgspec.structs.asdict(each.upstream) for each in (old, new))
    return {name for name in was if was[name] != now[name]} - {"upstream"}


def _rest_of(installation: Installation) -> object:
    """Less the releases and profiles, and what enters no ledger. Batch and mid figures are worked out from ledgers."""
    known = {"scheduler", "manager", "profiles", "profiles_assumption", "profiles_problem", "override"}
    rest = {name: value for name, value in msgspec.structs.asdict(installation).items() if name not in known}
    rest["manager_config"] = installation.manager_config | {COLOCATION_CONFIG: "", "resource-threshold-config": ""}
    named = {name for profile in installation.profiles.values() for name in profile.arguments.load.resources}
    return rest, keys.any_reclaimed(named)


def _load_arguments(installation: Installation) -> dict[str, LoadArguments]:
    return {
        name: profile.arguments.load
        for name, profile in installation.profiles.items()
        if "LoadAwareScheduling" in (*profile.filters, *dict(profile.weights))
    }


def _thresholds(arguments: LoadArguments) -> dict[str, Percents]:
    """By mode."""
    aggregated = arguments.aggregated.usage_thresholds
    return {"plain": arguments.usage_thresholds, "prod": arguments.prod_usage_thresholds, "aggregated": aggregated}


def _metering(arguments: LoadArguments) -> object:
    """All that decides which usage is read. Of thresholds, factors and weights, only their resources do."""
    rest = msgspec.structs.asdict(arguments)
    rest["aggregated"] = replace(arguments.aggregated, usage_thresholds={})
    for name in ("estimated_scaling_factors", "resource_weights"):
        rest[name] = set(rest[name])
    for name in (
        "usage_thresholds",
        "prod_usage_thresholds",
        "filter_expired_node_metrics",
        "node_metric_expiration_seconds",
        "enable_schedule_when_node_metrics_expired",
        "dominant_resource_weight",
    ):
        del rest[name]
    return rest, [{r: bool(percent) for r, percent in percents.items()} for percents in _thresholds(arguments).values()]
