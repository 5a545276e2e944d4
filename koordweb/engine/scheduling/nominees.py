"""Pods that the scheduler has promised a node, and that hold their place there against pods of no higher priority."""

from collections import defaultdict
from collections.abc import Iterator

from koordweb.engine.config.releases import Upstream
from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.ledger.pod_info import Resident, resident
from koordweb.engine.state.cluster_state import Snapshot
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod

_ByNode = dict[int, list[Resident]]


def crowded_views(attempt: Attempt) -> Iterator[tuple[Snapshot, NodeSet]]:
    """Views with the nominees in place, each with the nodes that are to be judged on it."""
    snapshot, pod = attempt.snapshot, attempt.pod
    priority = pod.spec.priority or 0
    ahead = _ahead(snapshot, priority, attempt.profile.is_koordinator)
    counted = {
        position: [nominee for nominee in nominees if not _is_peer(nominee, attempt)]
        for position, nominees in ahead.items()
        if attempt.scope >> position & 1
    }
    if not (nodes := node_set(position for position, nominees in counted.items() if nominees)):
        return
    interacting = pod.spec.reaches_other_nodes or any(n.anti_affinity for found in counted.values() for n in found)
    if interacting or len(counted) == 1:
        # A nominee counts only while its own node is tried.
        yield from ((snapshot.with_nominated_pods({at: found}), 1 << at) for at, found in counted.items() if found)
    else:
        shared = snapshot.index(_with_all_ahead, priority, attempt.profile.is_koordinator)
        others = {at: found for at, found in counted.items() if found != ahead[at]}
        yield snapshot.with_nominated_pods(others, beside=shared), nodes


def _is_peer(nominee: Resident, attempt: Attempt) -> bool:
    itself = (nominee.namespace, nominee.name) == (attempt.pod.namespace, attempt.pod.name)
    return itself or attempt.is_placed_with(nominee)


def _ahead(snapshot: Snapshot, priority: int, is_koordinator: bool) -> _ByNode:
    installation, by_node = snapshot.installation, defaultdict(list)
    for node, nominees in nominations(snapshot).items():
        for _, (pod, record) in sorted(nominees.items()) if node in snapshot.positions else ():
            profile = installation.profiles.get(installation.scheduler_name(pod))
            if record.priority >= priority and profile and profile.is_koordinator == is_koordinator:
                by_node[snapshot.positions[node]].append(record)
    return by_node


def nominations(snapshot: Snapshot) -> dict[str, dict[Name, tuple[Pod, Resident]]]:
    """By the name of the node."""
    return snapshot.objects.grouped(Pod, _nomination, snapshot.installation.scheduler.release.upstream)


def _nomination(pod: Pod, upstream: Upstream) -> tuple[str, tuple[Pod, Resident]] | None:
    node = pod.status.nominated_node_name
    return (node, (pod, resident(pod, upstream))) if node and pod.awaits_node else None


def _with_all_ahead(snapshot: Snapshot, priority: int, is_koordinator: bool) -> Snapshot:
    return snapshot.with_nominated_pods(_ahead(snapshot, priority, is_koordinator))
