"""Every quota, in the order of its tree."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from koordweb.engine.explain.quota_report import QuotaLine, quota_level
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import BUILT_IN, ROOT, Quota, QuotaTree, directory, quota_tree
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts


class QuotaEntry(msgspec.Struct):
    name: str
    namespace: str
    parent: str | None
    depth: int
    lends: bool
    resources: dict[str, QuotaLine]
    """Empty where `problem` says why nothing could be worked out."""
    borrowed: Amounts
    """What it uses beyond its min."""
    pending_pods: int | None
    problem: Message | None = None
    limited_by: str = "runtime"
    """Or `max`, where runtime quotas are switched off."""


def quota_entries(cluster: ClusterState) -> list[QuotaEntry]:
    """Without the scheduler's built-in quotas, which limit nothing."""
    profiles = cluster.installation.profiles.values()
    profile = next((p for p in profiles if "ElasticQuota" in p.prefilters), next(iter(profiles)))
    quotas = directory(cluster, profile)
    own = [quota for quota in quotas.quotas.values() if quota.name not in BUILT_IN]
    if not own:
        return []
    waiting = (pod for pod in cluster.objects.of(Pod) if pod.awaits_node)
    pending = Counter(quotas.quota_of(pod.namespace, pod.metadata.labels) for pod in waiting)
    tree, unread = quota_tree(cluster, profile), cluster.installation.unread
    gap = unread.get("Pod") or unread.get("Node")
    placed = list(_walk(tree, ROOT, 0))
    lost = [(quota, 0) for quota in own if quotas.lineage(quota.name) is None]
    entries, limit = [], "runtime" if profile.arguments.quota.enable_runtime_quota else "max"
    for quota, depth in (*placed, *lost):
        adrift = Message("report.quota-adrift", parent=quota.parent) if (quota, depth) in lost else None
        problem = verbatim(gap) if gap else adrift
        lines = {} if problem else quota_level(tree, quota).resources
        borrowed = {name: max(0, line.used - line.min) for name, line in lines.items()}
        parent, count = None if quota.parent == ROOT else quota.parent, None if "Pod" in unread else pending[quota.name]
        entries.append(
            QuotaEntry(quota.name, quota.namespace, parent, depth, quota.lends, lines, borrowed, count, problem, limit)
        )
    return entries


def _walk(tree: QuotaTree, parent: str, depth: int) -> Iterator[tuple[Quota, int]]:
    for quota in sorted(tree.directory.children.get(parent, ()), key=lambda quota: quota.name):
        if quota.name not in BUILT_IN:
            yield quota, depth
        yield from _walk(tree, quota.name, depth + 1)
