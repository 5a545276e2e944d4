"""Pods that the scheduler has promised a node, and that hold their place there against pods of no higher priority."""

from collections import defaultdict
from collections.abc import Iterator

from koordweb.engine.config.profiles import is_kube_scheduler
from koordweb.engine.config.releases import Upstream
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.pod_info import PodInfo, pod_info
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod

_ByNode = dict[int, list[PodInfo]]


def with_nominated_pods(state: CycleState) -> Iterator[tuple[ClusterState, NodeSet]]:
    """Views with the nominees in place, each with the nodes that are to be judged on it."""
    cluster, pod = state.cluster, state.pod
    priority = pod.spec.priority or 0
    ahead = _ahead(cluster, priority, state.profile.is_koordinator)
    counted = {
        position: [nominee for nominee in nominees if not _is_peer(nominee, state)]
        for position, nominees in ahead.items()
        if state.scope >> position & 1
    }
    if not (nodes := node_set(position for position, nominees in counted.items() if nominees)):
        return
    interacting = state.profile.reaches_other_nodes(pod) or any(n.anti_affinity for ns in counted.values() for n in ns)
    if interacting or len(counted) == 1:
        # A nominee counts only while its own node is tried.
        yield from ((cluster.with_nominated_pods({at: found}), 1 << at) for at, found in counted.items() if found)
    else:
        shared = cluster.index(_with_all_ahead, priority, state.profile.is_koordinator)
        others = {at: found for at, found in counted.items() if found != ahead[at]}
        yield cluster.with_nominated_pods(others, beside=shared), nodes


def _is_peer(nominee: PodInfo, state: CycleState) -> bool:
    itself = (nominee.namespace, nominee.name) == (state.pod.namespace, state.pod.name)
    return itself or state.is_placed_with(nominee)


def _ahead(cluster: ClusterState, priority: int, is_koordinator: bool) -> _ByNode:
    installation, by_node = cluster.installation, defaultdict(list)
    for node, nominees in nominations(cluster).items():
        for _, (pod, record) in sorted(nominees.items()) if node in cluster.positions else ():
            profile = installation.profiles.get(installation.scheduler_name(pod))
            is_known = profile is not None or is_kube_scheduler(installation.scheduler_name(pod))
            if record.priority >= priority and is_known and bool(profile and profile.is_koordinator) == is_koordinator:
                by_node[cluster.positions[node]].append(record)
    return by_node


def nominations(cluster: ClusterState) -> dict[str, dict[Name, tuple[Pod, PodInfo]]]:
    """By the name of the node."""
    return cluster.objects.grouped(Pod, _nomination, cluster.installation.scheduler.release.upstream)


def _nomination(pod: Pod, upstream: Upstream) -> tuple[str, tuple[Pod, PodInfo]] | None:
    node = pod.status.nominated_node_name
    return (node, (pod, pod_info(pod, upstream))) if node and pod.awaits_node else None


def _with_all_ahead(cluster: ClusterState, priority: int, is_koordinator: bool) -> ClusterState:
    return cluster.with_nominated_pods(_ahead(cluster, priority, is_koordinator))
