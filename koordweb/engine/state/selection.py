"""Finds the bound pods that a spread constraint or an affinity term selects."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.pods import Pod
from koordweb.kube.selectors import LabelSelector, Requirement


class PodQuery(msgspec.Struct, frozen=True):
    selectors: list[LabelSelector]
    """A pod must match them all."""
    namespaces: frozenset[str] | None
    """None for every namespace."""
    for_spread: bool = False
    """Spread constraints pass over terminating pods, and count nothing with an empty selector."""

    def matches(self, namespace: str, labels: dict[str, str]) -> bool:
        in_scope = self.namespaces is None or namespace in self.namespaces
        return in_scope and all(selector.matches(labels) for selector in self.selectors)

    def weight(self, pod: PodInfo, evicted: bool = False) -> int:
        """Evicting a pod lowers a spread count even where that pod was never counted."""
        if not self.matches(pod.namespace, pod.labels):
            return 0
        counted = not self.for_spread or not (pod.terminating or self.selectors == [LabelSelector()])
        return counted - evicted


def with_label_keys(
    selector: LabelSelector, labels: dict[str, str], same: Sequence[str], different: Sequence[str] = ()
) -> LabelSelector:
    """A stored pod's selector may have these keys merged in already."""
    merged = {requirement.key for requirement in selector.match_expressions}
    pairs = (*((key, "In") for key in same), *((key, "NotIn") for key in different))
    added = [
        Requirement(key, operator, [labels[key]]) for key, operator in pairs if key in labels and key not in merged
    ]
    return LabelSelector(selector.match_labels, [*selector.match_expressions, *added])


def counts(cluster: ClusterState, query: PodQuery, hidden: dict[int, set[str]]) -> dict[int, NodeSet]:
    """Nodes by how many pods they have that match, leaving out zero.

    `hidden` holds, by position, the Reservations whose reserve pods the asking pod does not see.
    """
    by_count = cluster.groups(_count, Keyed(query), among=lambda root: _suspects(root, query))
    for position, uids in hidden.items():
        ledger, node = cluster.by_position[position], 1 << position
        if unseen := sum(query.weight(pod) for pod in ledger.pods if pod.reservation_uid in uids):
            by_count = {count: nodes & ~node for count, nodes in by_count.items()}
            if left := _weight(ledger, query) - unseen:
                by_count[left] = by_count.get(left, 0) | node
    return by_count


def selects_any(cluster: ClusterState, query: PodQuery) -> bool:
    """Whether any pod matches, bound or waiting. It builds no index."""
    pods = (pod for _, ledger in cluster.each(cluster.everyone) for pod in ledger.pods)
    return any(query.matches(pod.namespace, pod.labels) for pod in pods) or any(
        query.matches(pod.namespace, pod.metadata.labels) for pod in cluster.objects.of(Pod)
    )


def has_own_domains(cluster: ClusterState, key: str) -> bool:
    """Whether no two nodes share a value of the label."""
    by_value = cluster.by_label(key)
    return len(by_value) - (None in by_value) == cluster.size - by_value.get(None, 0).bit_count()


def domains_of(cluster: ClusterState, key: str, nodes: NodeSet) -> NodeSet:
    """All nodes that share a value of the label with one of these."""
    by_value = cluster.by_label(key)
    nodes &= ~by_value.get(None, 0)
    if has_own_domains(cluster, key):
        return nodes
    if len(by_value) < nodes.bit_count():
        return union(domain for domain in by_value.values() if domain & nodes)
    return union(by_value[ledger.labels[key]] for _, ledger in cluster.each(nodes))


def summed_by_domain(cluster: ClusterState, key: str, by_count: Mapping[int, NodeSet]) -> dict[int, NodeSet]:
    """Nodes by the sum of the counts of all that share their value of the label, where that is not zero."""
    by_value = cluster.by_label(key)
    labelled = cluster.everyone & ~by_value.get(None, 0)
    by_count = {count: part for count, nodes in by_count.items() if count and (part := nodes & labelled)}
    if has_own_domains(cluster, key):
        return by_count
    sums, result = Counter[str | None](), defaultdict[int, NodeSet](int)
    for count, nodes in by_count.items():
        if len(by_value) < nodes.bit_count():
            sums.update({value: count * (domain & nodes).bit_count() for value, domain in by_value.items()})
        else:
            for _, ledger in cluster.each(nodes):
                sums[ledger.labels[key]] += count
    for value, count in sums.items():
        if count:
            result[count] |= by_value[value]
    return result


def selected_in_domain(cluster: ClusterState, query: PodQuery, key: str, ledger: Ledger) -> Iterator[PodInfo]:
    having = union(counts(cluster, query, {}).values())
    for _, other in cluster.each(having & cluster.by_label(key).get(ledger.labels.get(key), 0)):
        yield from (pod for pod in other.pods if query.weight(pod))


def _weight(ledger: Ledger, query: PodQuery) -> int:
    return sum(map(query.weight, ledger.pods)) + sum(query.weight(pod, evicted=True) for pod in ledger.victims)


@of_pods_alone
def _count(ledger: Ledger, query: Keyed[PodQuery]) -> list[int]:
    return [count] if (count := _weight(ledger, query.value)) else []


def _suspects(cluster: ClusterState, query: PodQuery) -> NodeSet:
    """One required label rules out most nodes without looking at their pods again."""
    for selector in query.selectors:
        required = [(key, [value]) for key, value in selector.match_labels.items()]
        required += [(r.key, r.values) for r in selector.match_expressions if r.operator == "In"]
        for key, values in required:
            return union(cluster.groups(_pod_label_values, key).get(value, 0) for value in values)
    return cluster.everyone


@of_pods_alone
def _pod_label_values(ledger: Ledger, key: str) -> set[str]:
    return {pod.labels[key] for pod in ledger.pods if key in pod.labels}
