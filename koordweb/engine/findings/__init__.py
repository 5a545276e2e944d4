"""What is silently broken or wasted, with evidence and a fix. A healthy cluster has no findings."""

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import (
    colocation_config,
    components,
    gangs,
    koordlet,
    node_settings,
    oversold,
    pod_schedulers,
    pod_settings,
    quotas,
    reservations,
    reserved_cpus,
    startup,
    thresholds,
    training,
)
from koordweb.engine.findings.catalogue import TITLES, worst_first
from koordweb.engine.findings.coverage import unchecked
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.pods import Pod

__all__ = ["TITLES", "cluster_findings", "findings_of_pod", "node_findings", "pod_findings", "unchecked", "worst_first"]

_OF_A_POD = (pod_settings.check_pod, pod_schedulers.check_pod, gangs.check_pod, training.check_pod)
_OF_A_NODE = (
    node_settings.check,
    reserved_cpus.check,
    oversold.check,
    koordlet.check_node,
    reservations.check_node,
    training.check_node,
)
_OF_THE_CLUSTER = (
    components.check,
    startup.check,
    colocation_config.check,
    thresholds.check,
    koordlet.check,
    reservations.check,
    quotas.check,
    gangs.check,
    training.check,
)


def node_findings(account: NodeAccount) -> list[Finding]:
    """What follows from one node's objects and the installation, whatever the time."""
    findings = [found for check in _OF_A_NODE for found in check(account)]
    for bound in account.bound_pods:
        if not bound.is_sound:
            of_pod = findings_of_pod(account.source.pod(bound), account.installation)
            bound.is_sound = not of_pod
            findings += of_pod
    return worst_first(findings)


def cluster_findings(cluster: ClusterState) -> list[Finding]:
    """The rest: whatever spans nodes, is on no node, or depends on the time."""
    findings = [found for check in _OF_THE_CLUSTER for found in check(cluster)]
    for pod in cluster.objects.of(Pod):
        findings += findings_of_pod(pod, cluster.installation) if pod.awaits_node else ()
    return worst_first(findings)


def pod_findings(pod: Pod, cluster: ClusterState) -> list[Finding]:
    """For a pod that is not in the cluster."""
    return worst_first([*findings_of_pod(pod, cluster.installation), *quotas.check_new_pod(pod, cluster)])


def findings_of_pod(pod: Pod, installation: Installation) -> list[Finding]:
    if pod.metadata.deletion_timestamp is not None:
        return []
    return [found for check in _OF_A_POD for found in check(pod, installation)]
