"""What a process has read of each bound pod, so that a change on a node does not have its other pods read again."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import findings_of_pod
from koordweb.engine.ledger.bound_pods import NAME_OF, BoundPod, bound_pod
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.sharing import share, shared
from koordweb.inventory import mirror
from koordweb.inventory.bulk_sql import fetch
from koordweb.inventory.models import Cluster
from koordweb.kube.objects import Name, Objects
from koordweb.kube.pods import Pod

_LATEST_NODES = 300
_READ_AHEAD = 5000
_ByDigest = dict[int, BoundPod | None]
"""None for a pod that has finished."""


class _StoredNode(NodeObjects):
    """Its pods are not among its `objects`. Those that were not read just now are fetched if one is asked for."""

    cluster: Cluster
    fresh: dict[Name, Pod]

    @cached_property
    def pods(self) -> list[Pod]:
        return list(map(self.pod, self.bound_pods))

    def pod(self, bound: BoundPod) -> Pod:
        if (name := NAME_OF(bound)) not in self.fresh:
            own = dict(mirror.on_nodes(self.cluster, [self.node.name]))[self.node.name].of(Pod)
            self.fresh = {(pod.namespace, pod.name): pod for pod in own}
        return self.fresh[name]


class BoundPods:
    """It goes by each row's digest, so it stays right whoever else has rebuilt a node meanwhile."""

    def __init__(self, *, for_findings: bool) -> None:
        """Only a process that recalculates needs findings, and only there is every node worth its memory."""
        self._for_findings = for_findings
        self._known: tuple[Installation | None, dict[str, _ByDigest]] = None, {}
        self._last_key = ""

    def read_ahead(self, cluster: Cluster, installation: Installation) -> bool:
        """Some more of the pods that a list has brought so far, which come in the order of their keys.

        No node is whole before the list ends, but its pods are most of the work. False if there were no more.
        """
        by_node, rows = self._by_node(installation), mirror.rows_of(cluster).filter(kind="Pod", key__gt=self._last_key)
        found = fetch(rows.order_by("key").values_list("key", "node", "digest", "body", "unreadable")[:_READ_AHEAD])
        for key, node, digest, body, unreadable in found:
            self._last_key = key
            if node and isinstance(pod := mirror.restore("Pod", body, unreadable), Pod) and not pod.finished:
                by_node.setdefault(node, {})[digest] = bound = _lasting(bound_pod(pod, installation))
                bound.is_sound = not findings_of_pod(pod, installation)
        return bool(found)

    def _by_node(self, installation: Installation) -> dict[str, _ByDigest]:
        if self._known[0] != installation:
            self._known, self._last_key = (installation, {}), ""
        return self._known[1]

    def read(
        self, cluster: Cluster, names: list[str], installation: Installation
    ) -> Iterator[tuple[NodeObjects | None, Objects]]:
        """For each name that has rows: the node, if its Node is among them, and all its objects but the pods.

        Call within `one_moment`, and use each node there.
        """
        by_node = self._by_node(installation)
        before = {name: by_node.pop(name) for name in names if name in by_node}
        settled: Mapping[str, Container[int]] = before
        if self._for_findings:
            # A pod that has a finding is checked at every rebuild.
            settled = {name: {d for d, b in own.items() if not b or b.is_sound} for name, own in before.items()}
        else:
            for name in list(by_node)[:-_LATEST_NODES]:
                del by_node[name]
        for name, unchanged, rows in mirror.rows_on_nodes(cluster, names, settled):
            known, fresh, others = before.get(name, {}), {}, []
            bound_pods = by_node[name] = {digest: known[digest] for digest in unchanged}
            for digest, kind, body, unreadable in rows:
                if not isinstance(found := mirror.restore(kind, body, unreadable), Pod):
                    others.append(found)
                elif found.finished:
                    bound_pods[digest] = None
                else:
                    bound_pods[digest] = known.get(digest) or _lasting(bound_pod(found, installation))
                    fresh[found.metadata.namespace, found.metadata.name] = found
            if source := _StoredNode.gather(name, objects := Objects(others), installation):
                source.bound_pods = sorted(filter(None, bound_pods.values()), key=NAME_OF)
                source.cluster, source.fresh = cluster, fresh
            yield source, objects


def _lasting(bound: BoundPod) -> BoundPod:
    share(bound.pod_info)
    bound.manager_requests = bound.manager_requests and shared(bound.manager_requests)
    return bound
