"""How Koordinator is installed in a cluster: releases, scheduler profiles and the manager's settings."""

from collections.abc import Mapping

import msgspec

from koordweb.engine.config import profiles, releases
from koordweb.engine.config.profiles import DEFAULT_SCHEDULER, Profile
from koordweb.engine.config.releases import Release
from koordweb.kube import keys
from koordweb.kube.components import (
    ALIBABA_CONFIG,
    DEFAULT_NAMESPACE,
    MANAGER,
    SCHEDULER,
    Component,
    ConfigMap,
    Deployment,
)
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import Unreadable
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod

SCHEDULER_CONFIG = "koord-scheduler-config"
COLOCATION_CONFIG = "colocation-config"
SETTINGS_KINDS = ("ConfigMap", "Deployment")
"""The kinds that `read_installation` looks at."""


class Running(msgspec.Struct, frozen=True):
    """The release that a component is judged as."""

    release: Release
    tag: str = ""
    assumption: Message | None = None
    """Set when the release was not read as it stands."""


class Installation(msgspec.Struct, frozen=True):
    """The cluster-wide settings: releases, the scheduler's profiles and the manager's configuration."""

    scheduler: Running
    manager: Running
    profiles: dict[str, Profile]
    profiles_assumption: Message | None
    manager_config: dict[str, str]
    manager_config_name: str
    manager_plugins: list[str] | None
    """The items of `--noderesource-plugins`, or None without the flag."""
    unread: dict[str, str]
    """Why each kind that could not be listed could not. A kind that the cluster does not serve is merely empty."""
    profiles_problem: Message | None = None
    """Set when the scheduler has a configuration that could not be read."""
    is_alibaba: bool = False
    api_version: str = ""
    override: str = ""
    """The release that was asked for in place of those in the image tags."""

    def reread(self, objects: Objects, override: str = "") -> "Installation":
        override = override or self.override
        return read_installation(objects, unread=self.unread, api_version=self.api_version, koordinator=override)

    @property
    def for_manager(self) -> "Installation":
        """Less the scheduler's profiles, which koord-manager does not read."""
        return msgspec.structs.replace(self, profiles={}, profiles_assumption=None, profiles_problem=None)

    def scheduler_name(self, pod: Pod) -> str:
        label = pod.metadata.labels.get(keys.SCHEDULER_NAME)
        relabelled = label if self.scheduler.release.reads_scheduler_name_label else None
        return relabelled or pod.spec.scheduler_name or DEFAULT_SCHEDULER

    def reaches_other_nodes(self, pod: Pod) -> bool:
        profile = self.profiles.get(self.scheduler_name(pod))
        return profile is not None and profile.reaches_other_nodes(pod)

    @property
    def release_assumptions(self) -> list[Message]:
        return [running.assumption for running in (self.scheduler, self.manager) if running.assumption]

    def manager_runs(self, plugin: str) -> bool:
        if self.manager_plugins is None:
            return True
        named = (item for item in self.manager_plugins if item in (plugin, f"-{plugin}"))
        return next((item == plugin for item in named), "*" in self.manager_plugins)


def read_installation(
    objects: Objects, *, unread: Mapping[str, str] | None = None, api_version: str = "", koordinator: str = ""
) -> Installation:
    """`api_version` is the API server's own version; `koordinator` overrides the releases in the image tags."""
    deployments = {deployment.role: deployment for deployment in objects.of(Deployment)}
    scheduler, manager = deployments.get(SCHEDULER), deployments.get(MANAGER)
    running = _running(SCHEDULER, scheduler, koordinator)
    found, assumption, problem = _profiles(objects, scheduler, running.release)
    alibaba = objects.get(ConfigMap, *ALIBABA_CONFIG)
    if alibaba:
        approximate = profiles.chart_profile(running.release, DEFAULT_SCHEDULER, Message("config.alibaba"))
        found.setdefault(DEFAULT_SCHEDULER, approximate)
    found.setdefault(DEFAULT_SCHEDULER, _stock_profile(api_version))
    unreadable = {bad.kind: str(bad) for bad in objects.of(Unreadable) if _is_a_setting(bad)}

    flags = manager or Deployment()
    namespace = flags.flag("config-namespace", DEFAULT_NAMESPACE)
    name = flags.flag("slo-config-name", "slo-controller-config")
    config = objects.get(ConfigMap, name, namespace)
    if config is None and alibaba:
        config, (name, namespace) = alibaba, ALIBABA_CONFIG
    plugin_flags = flags.flag_values("noderesource-plugins")
    return Installation(
        scheduler=running,
        manager=_running(MANAGER, manager, koordinator),
        profiles=found,
        profiles_assumption=assumption,
        manager_config=config.data if config else {},
        manager_config_name=f"{namespace}/{name}",
        manager_plugins=",".join(plugin_flags).split(",") if plugin_flags else None,
        unread=unreadable | dict(unread or {}),
        profiles_problem=problem,
        is_alibaba=alibaba is not None,
        api_version=api_version,
        override=koordinator,
    )


def _is_a_setting(bad: Unreadable) -> bool:
    names = (SCHEDULER, MANAGER, SCHEDULER_CONFIG, "slo-controller-config", ALIBABA_CONFIG[0])
    return bad.kind in SETTINGS_KINDS and bad.name in names


def _stock_profile(api_version: str) -> Profile:
    version = releases.parse_version(api_version)
    upstream = releases.upstream(version) if version else releases.NEWEST.upstream
    assumption = releases.upstream_assumption(version) if version else None
    return Profile(DEFAULT_SCHEDULER, upstream, False, assumption=assumption, version_unknown=version is None)


def _running(component: str, deployment: Deployment | None, override: str) -> Running:
    tag = override or (deployment.tag if deployment else "")
    version = releases.parse_version(tag)
    release = releases.nearest(version) if version else releases.NEWEST
    if version and version[:2] in releases.RELEASES:
        return Running(release, tag)
    unnamed = "config.release-unnamed" if deployment else "config.deployment-missing"
    code = "config.release-unmodelled" if version else unnamed
    return Running(release, tag, Message(code, component=component, tag=tag, release=release.name))


def _profiles(
    objects: Objects, scheduler: Deployment | None, release: Release
) -> tuple[dict[str, Profile], Message | None, Message | None]:
    """The profiles, what was assumed for want of a configuration, and what is wrong with the one that exists."""
    namespace = scheduler.namespace if scheduler else DEFAULT_NAMESPACE
    config = objects.get(ConfigMap, SCHEDULER_CONFIG, namespace)
    named = Reference("ConfigMap", SCHEDULER_CONFIG, namespace)
    found, assumption, problem = {SCHEDULER: profiles.chart_profile(release)}, None, None
    if config and SCHEDULER_CONFIG in config.data:
        try:
            found = profiles.read_profiles(config.data[SCHEDULER_CONFIG], release)
        except ValueError as error:
            problem = Message("config.profiles-unreadable", config=named, error=str(error))
    else:
        assumption = Message("config.profiles-missing", config=named)
    gates = enabled_gates(scheduler or Deployment())
    upstream = release.upstream
    if "SidecarContainers" in gates:
        upstream = msgspec.structs.replace(upstream, accepts_sidecars=True)
    gated = {name: msgspec.structs.replace(profile, gates=gates, upstream=upstream) for name, profile in found.items()}
    return gated, assumption, problem


def enabled_gates(component: Component) -> tuple[str, ...]:
    items = (item.partition("=") for item in ",".join(component.flag_values("feature-gates")).split(","))
    values = {name.strip(): value.strip().lower() for name, _, value in items}
    return tuple(sorted(name for name, value in values.items() if value in ("1", "t", "true")))
