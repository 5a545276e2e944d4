"""What could not be looked at, so that an empty list of findings is not taken for an all-clear.

A kind with no object at all counts as unknown wherever Koordinator would have made one: an export may have left it out.
"""

from koordweb.engine.config.installation import SETTINGS_KINDS, Installation
from koordweb.engine.reports.health import health
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Message
from koordweb.kube.meta import Unreadable
from koordweb.kube.policies import ElasticQuota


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


def unchecked(cluster: ClusterState) -> list[Message]:
    """A sentence for each subject that no finding can speak of."""
    installation, report = cluster.installation, health(cluster)
    blind = {*installation.unread, *(bad.kind for bad in cluster.objects.of(Unreadable))}
    notes = [Message("unchecked.unread", kind=kind) for kind in sorted(blind)]
    present = {
        "NodeMetric": has_metrics(cluster),
        "NodeResourceTopology": has_topologies(cluster),
        "Pod": has_bound_pods(cluster),
        "ElasticQuota": has_quotas(cluster) or not any(each.quota_labels for each in cluster.ledgers),
    }
    notes += [Message(f"unchecked.no-{kind}") for kind, found in present.items() if not found and kind not in blind]
    if knows_settings(installation) and not installation.manager_config:
        notes.append(Message("unchecked.settings", name=installation.manager_config_name))
    if installation.profiles_assumption and not installation.is_alibaba:
        notes.append(Message("unchecked.scheduler"))
    parts = (report.scheduler, report.manager, report.koordlet)
    if unseen := [part.name for part in parts if part.state not in ("ready", "degraded", "down")]:
        notes.append(Message("unchecked.readiness", roles=unseen))
    return notes
