"""What a worker has read of each bound pod, so that a change on a node does not have its other pods read again."""

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import cast

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.bound_pods import BoundPod, bound_pod
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.sharing import share, shared
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod

_ORDER = attrgetter("pod_info.namespace", "pod_info.name")
_ByDigest = dict[int, BoundPod | None]
"""None for a pod that has finished."""
_Stored = dict[int, Pod | bytes]
"""Each pod, or its row's body, by the id of its `BoundPod`."""


class _StoredNode(NodeObjects):
    """Its pods are not among its `objects`. Each is decoded when it is asked for."""

    stored: _Stored

    @cached_property
    def pods(self) -> list[Pod]:
        return list(map(self.pod, self.bound_pods))

    def pod(self, bound: BoundPod) -> Pod:
        found = self.stored[id(bound)]
        return found if isinstance(found, Pod) else cast(Pod, mirror.restore("Pod", found, unreadable=False))


class BoundPods:
    """It goes by each row's digest, so it stays right whoever else has rebuilt a node meanwhile."""

    def __init__(self) -> None:
        self._known: tuple[Installation | None, dict[str, _ByDigest]] = None, {}

    def read(
        self, cluster: Cluster, names: list[str], installation: Installation
    ) -> Iterator[tuple[NodeObjects | None, Objects]]:
        """For each name that has rows: the node, if its Node is among them, and all its objects but the pods."""
        self._known = _, by_node = self._known if self._known[0] == installation else (installation, {})
        before = {name: by_node.pop(name, {}) for name in names}
        for name, rows in mirror.rows_on_nodes(cluster, names):
            known, bound_pods, stored, others = before[name], _ByDigest(), _Stored(), []
            for digest, kind, body, unreadable in rows:
                if digest in known:
                    bound_pods[digest] = bound = known[digest]
                    stored[id(bound)] = body
                elif isinstance(found := mirror.restore(kind, body, unreadable), Pod):
                    bound_pods[digest] = bound = None if found.finished else _lasting(bound_pod(found, installation))
                    stored[id(bound)] = found
                else:
                    others.append(found)
            by_node[name], objects = bound_pods, Objects(others)
            if source := _StoredNode.gather(name, objects, installation):
                source.bound_pods, source.stored = sorted(filter(None, bound_pods.values()), key=_ORDER), stored
            yield source, objects


def _lasting(bound: BoundPod) -> BoundPod:
    share(bound.pod_info)
    bound.manager_requests = bound.manager_requests and shared(bound.manager_requests)
    return bound
