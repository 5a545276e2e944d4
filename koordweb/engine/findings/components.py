"""Koordinator's own workloads: down, short of replicas, absent or of mixed releases."""

from collections.abc import Iterator

from koordweb.engine.config.releases import parse_version
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Target, finding
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET, ComponentHealth, health
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import kubectl
from koordweb.kube.components import MANAGER, SCHEDULER, Component, DaemonSet, Deployment
from koordweb.kube.meta import Unreadable
from koordweb.kube.phrases import listed

_WITHOUT = {
    SCHEDULER: "Every new pod that names it hangs, with no message.",
    MANAGER: "Batch and mid resources are not updated, and its webhooks may refuse new pods.",
    KOORDLET: "No usage or topology is reported, and no QoS is enforced on any node.",
}


def installed(cluster: ClusterState) -> dict[str, Component]:
    """By role. Of two with one role, the first is the one whose health is judged."""
    workloads = (*cluster.objects.of(Deployment), *cluster.objects.of(DaemonSet))
    return {found.role: found for found in reversed(workloads)}


def check(cluster: ClusterState) -> Iterator[Finding]:
    report, workloads = health(cluster), installed(cluster)
    parts = (report.scheduler, report.manager, report.koordlet)
    for part in parts:
        if part.state == "missing":
            yield from _missing(part.name, cluster)
        # Some koordlet is unready whenever a node is. The nodes that matter get findings of their own.
        elif part.state == "down" or (part.state == "degraded" and part.name != KOORDLET):
            yield _unready(part, Target.of(workloads[part.name]))
    releases = {part.name: version[:2] for part in parts if (version := parse_version(part.version or ""))}
    if len(set(releases.values())) > 1 and not cluster.installation.is_alibaba:
        yield finding(
            "version-skew",
            Target.of(workloads[min(releases, key=releases.__getitem__)]),
            f"{listed(f'{part.name} runs {part.version}' for part in parts if part.version)}.",
            "Finish the upgrade, so that all three come from one release of the Helm chart.",
        )


def _unready(part: ComponentHealth, target: Target) -> Finding:
    count = f"{part.name} has {part.ready} of {part.wanted} replicas ready."
    advice, command = "See why its pods are not ready.", commands.component_pods(part.name)
    if part.state == "degraded":
        return finding("component-degraded", target, f"{count} It works, with less to fall back on.", advice, command)
    if not part.wanted and target.kind == "Deployment":
        count, advice = f"{part.name} is scaled to zero.", "Scale it up."
        command = commands.on("scale", target, "--replicas=2")
    elif not part.wanted:
        count, advice = f"{part.name} selects no node.", "Check its node selector, affinity and tolerations."
        command = commands.on("describe", target)
    return finding("component-down", target, f"{count} {_WITHOUT[part.name]}", advice, command)


def _missing(role: str, cluster: ClusterState) -> Iterator[Finding]:
    """Only a neighbour of the same kind shows that the kind was exported at all, and koordlet has none."""
    neighbours = cluster.objects.of(Deployment)
    if role == KOORDLET or not neighbours or any(bad.kind == "Deployment" for bad in cluster.objects.of(Unreadable)):
        return
    yield finding(
        "component-missing",
        Target("Deployment", neighbours[0].namespace, role),
        f"There is a Deployment of {listed(found.role for found in neighbours)}, but none of {role}. {_WITHOUT[role]}",
        "Reinstall the Helm chart, unless it runs outside the cluster or was left out of the export.",
        kubectl.command("get", "deployments", f"--namespace={neighbours[0].namespace}"),
    )
