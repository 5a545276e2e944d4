"""What could not be looked at, so that an empty list of findings is not taken for an all-clear.

A kind with no object at all counts as unknown wherever Koordinator would have made one: an export may have left it out.
"""

from koordweb.engine.config.installation import SETTINGS_KINDS, Installation
from koordweb.engine.reports.health import health
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.meta import Unreadable
from koordweb.kube.policies import ElasticQuota

_QUALIFIERS = {"Pod": " on a node", "NodeResourceTopology": " from koordlet"}


def unreadable_on(cluster: ClusterState, kind: str) -> set[str]:
    """The nodes with an unreadable object of this kind. The empty name stands for objects on no node."""
    return {bad.node for bad in cluster.objects.of(Unreadable) if bad.kind == kind}


def is_whole(cluster: ClusterState, kind: str) -> bool:
    return kind not in cluster.installation.unread and not unreadable_on(cluster, kind)


def knows_settings(installation: Installation) -> bool:
    return installation.unread.keys().isdisjoint(SETTINGS_KINDS)


def knows_schedulers(installation: Installation) -> bool:
    """Whether the names that koord-scheduler answers to were read, and not assumed."""
    return knows_settings(installation) and not (installation.profiles_assumption or installation.profiles_problem)


def has_metrics(cluster: ClusterState) -> bool:
    seen = any(ledger.reporting and ledger.reporting.has_metric for ledger in cluster.ledgers)
    return seen and "NodeMetric" not in cluster.installation.unread


def has_topologies(cluster: ClusterState) -> bool:
    seen = any(ledger.cpus for ledger in cluster.ledgers)
    return seen and "NodeResourceTopology" not in cluster.installation.unread


def has_bound_pods(cluster: ClusterState) -> bool:
    seen = any(not pod.is_reserve_pod for ledger in cluster.ledgers for pod in ledger.pods)
    return seen and "Pod" not in cluster.installation.unread


def has_quotas(cluster: ClusterState) -> bool:
    return bool(cluster.objects.of(ElasticQuota)) and is_whole(cluster, "ElasticQuota")


def unchecked(cluster: ClusterState) -> list[str]:
    """A sentence for each subject that no finding can speak of."""
    installation, report = cluster.installation, health(cluster)
    blind = {*installation.unread, *(bad.kind for bad in cluster.objects.of(Unreadable))}
    notes = [f"Not every {kind} could be read, so findings that rest on one may be missing." for kind in sorted(blind)]
    for kind, present, subject in (
        ("NodeMetric", has_metrics(cluster), "usage reports"),
        ("NodeResourceTopology", has_topologies(cluster), "CPU ids and topology reports"),
        ("Pod", has_bound_pods(cluster), "idle and oversold capacity"),
        (
            "ElasticQuota",
            has_quotas(cluster) or not any(each.quota_labels for each in cluster.ledgers),
            "quota labels",
        ),
    ):
        if not present and kind not in blind:
            notes.append(f"No {kind}{_QUALIFIERS.get(kind, '')} was found, so {subject} were not checked.")
    if knows_settings(installation) and not installation.manager_config:
        notes.append(f"No settings were found in ConfigMap {installation.manager_config_name}, so none were checked.")
    if installation.profiles_assumption and not installation.is_alibaba:
        notes.append("The scheduler's configuration was not found, so scheduler names and thresholds were not checked.")
    judged = ("ready", "degraded", "down")
    if unseen := [
        part.name for part in (report.scheduler, report.manager, report.koordlet) if part.state not in judged
    ]:
        notes.append(f"No status was found for {', '.join(unseen)}, so readiness was not checked.")
    return notes
