"""Pods that the scheduler has promised a node, and that hold their place there against pods of no higher priority."""

from collections import defaultdict
from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.occupancy import with_residents
from koordweb.engine.ledger.residents import Resident, resident
from koordweb.engine.nodesets import NodeSet, node_set
from koordweb.engine.releases import Upstream
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.pods import Pod

_ByNode = dict[int, list[Resident]]


def crowded_views(attempt: Attempt) -> Iterator[tuple[Snapshot, NodeSet]]:
    """Overlays with the nominees in place, each with the nodes that are to be judged on it."""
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
        yield from ((_crowded(snapshot, snapshot, {at: found}), 1 << at) for at, found in counted.items() if found)
    else:
        shared = snapshot.index(_with_all_ahead, priority, attempt.profile.is_koordinator)
        yield _crowded(snapshot, shared, {at: found for at, found in counted.items() if found != ahead[at]}), nodes


def _is_peer(nominee: Resident, attempt: Attempt) -> bool:
    itself = (nominee.namespace, nominee.name) == (attempt.pod.namespace, attempt.pod.name)
    return itself or (nominee.gang is not None and nominee.gang.gang in attempt.placed_with)


def _ahead(snapshot: Snapshot, priority: int, is_koordinator: bool) -> _ByNode:
    installation, by_node = snapshot.installation, defaultdict(list)
    for pod, record in snapshot.objects.index(Pod, _nominated, installation.scheduler.release.upstream):
        position = snapshot.positions.get(pod.status.nominated_node_name)
        if position is not None and record.priority >= priority:
            profile = installation.profiles.get(installation.scheduler_name(pod))
            if profile and profile.is_koordinator == is_koordinator:
                by_node[position].append(record)
    return by_node


def _nominated(pods: list[Pod], upstream: Upstream) -> list[tuple[Pod, Resident]]:
    found = [(pod, resident(pod, upstream)) for pod in pods if pod.status.nominated_node_name and pod.awaits_node]
    for _, record in found:
        record.is_simulated = True
    return found


def _with_all_ahead(snapshot: Snapshot, priority: int, is_koordinator: bool) -> Snapshot:
    return _crowded(snapshot, snapshot, _ahead(snapshot, priority, is_koordinator))


def _crowded(plain: Snapshot, base: Snapshot, nominees: _ByNode) -> Snapshot:
    release = plain.installation.scheduler.release
    changed = [with_residents(plain.ledgers[position], found, release) for position, found in nominees.items()]
    return base.overlay(changed) if changed else base
