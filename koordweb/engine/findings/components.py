"""Koordinator's own workloads: down, short of replicas, absent or of mixed releases."""

from collections.abc import Iterator

from koordweb.engine.config.releases import parse_version
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Target, finding, problem
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET, ComponentHealth, health
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import kubectl
from koordweb.kube.components import Component, DaemonSet, Deployment
from koordweb.kube.messages import Message
from koordweb.kube.meta import Unreadable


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
            yield from _unready(part, Target.of(workloads[part.name]))
    releases = {part.name: version[:2] for part in parts if (version := parse_version(part.version or ""))}
    if len(set(releases.values())) > 1 and not cluster.installation.is_alibaba:
        runs = [Message("finding.runs", role=part.name, version=part.version) for part in parts if part.version]
        oldest = Target.of(workloads[min(releases, key=releases.__getitem__)])
        yield from finding("version-skew", oldest, problem("version-skew", runs=runs))


def _without(role: str) -> Message:
    return Message(f"finding.without-{role}")


def _unready(part: ComponentHealth, target: Target) -> list[Finding]:
    role = part.name
    found = problem("unready", commands.component_pods(role), role=role, ready=part.ready or 0, wanted=part.wanted or 0)
    if part.state == "degraded":
        return finding("component-degraded", target, found.adding(Message("finding.degraded")))
    if not part.wanted and target.kind == "Deployment":
        found = problem("scaled-to-zero", commands.on("scale", target, "--replicas=2"), role=role)
    elif not part.wanted:
        found = problem("selects-no-node", commands.on("describe", target), role=role)
    return finding("component-down", target, found.adding(_without(role)))


def _missing(role: str, cluster: ClusterState) -> Iterator[Finding]:
    """Only a neighbour of the same kind shows that the kind was exported at all, and koordlet has none."""
    neighbours = cluster.objects.of(Deployment)
    if role == KOORDLET or not neighbours or any(bad.kind == "Deployment" for bad in cluster.objects.of(Unreadable)):
        return
    target = Target("Deployment", neighbours[0].namespace, role)
    command = kubectl.command("get", "deployments", f"--namespace={target.namespace}")
    found = problem("component-missing", command, role=role, others=[each.role for each in neighbours])
    yield from finding("component-missing", target, found.adding(_without(role)))
