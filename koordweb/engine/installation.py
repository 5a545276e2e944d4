"""How Koordinator is installed in a cluster: releases, scheduler profiles and the manager's settings."""

from collections.abc import Mapping

import msgspec

from koordweb.engine import profiles, releases
from koordweb.engine.objects import Objects
from koordweb.engine.profiles import Profile
from koordweb.engine.releases import Release
from koordweb.kube.components import DEFAULT_NAMESPACE, MANAGER, SCHEDULER, ConfigMap, Deployment

SCHEDULER_CONFIG = "koord-scheduler-config"
SETTINGS_KINDS = ("ConfigMap", "Deployment")
"""The kinds that `read_installation` looks at."""


class Running(msgspec.Struct, frozen=True):
    """The release that a component is judged as."""

    release: Release
    tag: str = ""
    assumption: str = ""
    """Set when the release was not read as it stands."""


class Installation(msgspec.Struct, frozen=True):
    """Everything cluster-wide that enters a ledger. When it changes, every ledger is rebuilt."""

    scheduler: Running
    manager: Running
    profiles: dict[str, Profile]
    profiles_assumption: str
    manager_config: dict[str, str]
    manager_config_name: str
    manager_plugins: list[str] | None
    """The items of `--noderesource-plugins`, or None without the flag."""
    unread: dict[str, str]
    """Why each kind that could not be listed could not. A kind that the cluster does not serve is merely empty."""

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
    found, assumption = _profiles(objects, scheduler.namespace if scheduler else DEFAULT_NAMESPACE, running.release)
    version = releases.parse_version(api_version)
    stock = releases.upstream(version) if version else releases.NEWEST.upstream
    found.setdefault(profiles.DEFAULT_SCHEDULER, Profile(profiles.DEFAULT_SCHEDULER, stock, is_koordinator=False))

    flags = manager or Deployment()
    namespace = flags.flag("config-namespace", DEFAULT_NAMESPACE)
    name = flags.flag("slo-config-name", "slo-controller-config")
    config = objects.get(ConfigMap, name, namespace)
    plugin_flags = flags.flag_values("noderesource-plugins")
    return Installation(
        scheduler=running,
        manager=_running(MANAGER, manager, koordinator),
        profiles=found,
        profiles_assumption=assumption,
        manager_config=config.data if config else {},
        manager_config_name=f"{namespace}/{name}",
        manager_plugins=",".join(plugin_flags).split(",") if plugin_flags else None,
        unread=dict(unread or {}),
    )


def _running(component: str, deployment: Deployment | None, override: str) -> Running:
    tag = override or (deployment.image.partition("@")[0].rpartition("/")[2].partition(":")[2] if deployment else "")
    version = releases.parse_version(tag)
    release = releases.nearest(version) if version else releases.NEWEST
    if version and version[:2] in releases.RELEASES:
        return Running(release, tag)
    if version:
        cause = f"{component} {tag} is outside the releases that koordweb models"
    elif deployment:
        cause = f"The image tag of {component}, {tag!r}, names no release"
    else:
        cause = f"No {component} Deployment was found"
    return Running(release, tag, f"{cause}, so it is judged as {release.name}.")


def _profiles(objects: Objects, namespace: str, release: Release) -> tuple[dict[str, Profile], str]:
    config = objects.get(ConfigMap, SCHEDULER_CONFIG, namespace)
    cause = "was not found"
    if config and SCHEDULER_CONFIG in config.data:
        try:
            return profiles.read_profiles(config.data[SCHEDULER_CONFIG], release), ""
        except ValueError as error:
            cause = f"could not be read ({error})"
    assumption = f"ConfigMap {namespace}/{SCHEDULER_CONFIG} {cause}, so the Helm chart's profile is assumed."
    return profiles.chart_profiles(release), assumption
