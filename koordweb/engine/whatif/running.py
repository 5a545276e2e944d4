"""The pods that a workload already has, found by their owners."""

from collections.abc import Callable

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.engine.state.nodesets import union
from koordweb.engine.state.selection import PodQuery, counts
from koordweb.kube.pods import Pod
from koordweb.kube.selectors import LabelSelector

_LONGEST_PREFIX = 50
"""A generated name is cut short to make room for its suffix."""


def pods_of(
    kind: str, namespace: str, name: str, cluster: ClusterState, selector: LabelSelector | None = None
) -> list[Pod]:
    """Bound or waiting, less those on their way out. Ledgers hold no owners, so names and labels say where to look."""
    prefix = name[:_LONGEST_PREFIX]
    alike = cluster.each(cluster.groups(_stems).get((namespace, _stem(name)), 0))
    names = {node.name for _, node in alike if any(pod.name.startswith(prefix) for pod in node.pods)}
    if selector and (selector.match_labels or selector.match_expressions):
        selected = union(counts(cluster, PodQuery([selector], frozenset([namespace])), {}).values())
        names.update(node.name for _, node in cluster.each(selected))
    return _live(names, cluster, lambda pod: pod.namespace == namespace and _belongs(pod, kind, name))


def pods_in(namespace: str, cluster: ClusterState) -> list[Pod]:
    nodes = union(nodes for (own, _), nodes in cluster.groups(_stems).items() if own == namespace)
    return _live({node.name for _, node in cluster.each(nodes)}, cluster, lambda pod: pod.namespace == namespace)


def _live(nodes: set[str], cluster: ClusterState, test: Callable[[Pod], bool]) -> list[Pod]:
    bound = [pod for source in cluster.nodes(nodes) for pod in source.pods if test(pod)]
    pods = [*filter(test, cluster.objects.of(Pod)), *bound]
    return [pod for pod in pods if not pod.finished and pod.metadata.deletion_timestamp is None]


def _belongs(pod: Pod, kind: str, name: str) -> bool:
    if kind == "Pod":
        return pod.name == name
    owners = [(owner.kind, owner.name) for owner in pod.metadata.owner_references]
    # A Deployment's ReplicaSets, and a CronJob's Jobs, have its name and one more word.
    between = {"Deployment": "ReplicaSet", "CronJob": "Job"}.get(kind)
    return (kind, name) in owners or any(own == between and text.rpartition("-")[0] == name for own, text in owners)


def _stem(name: str) -> str:
    return name[:_LONGEST_PREFIX].partition("-")[0]


@of_pods_alone
def _stems(ledger: Ledger) -> set[tuple[str, str]]:
    return {(pod.namespace, _stem(pod.name)) for pod in ledger.pods}
