"""Reserve and Bind: a pod that has passed is given a node, with its Reservation, CPUs and devices."""

from collections import defaultdict
from weakref import WeakKeyDictionary

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.plugins.device_share import shares_for
from koordweb.engine.plugins.dynamic_resources import reserved_claims
from koordweb.engine.plugins.node_numa_resource import pin_for
from koordweb.engine.scheduling.scoring import KeptScores, Ranking
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import gojson, keys
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, canonical

_KEPT: WeakKeyDictionary[ClusterState, KeptScores] = WeakKeyDictionary()
"""The scores of the last pod that was bound in each state."""


def bind(cluster: ClusterState, state: CycleState, passing: NodeSet) -> Pod:
    """On the node that it is nominated to, or else the one that scores best. Among equals, on the first by name."""
    passing = passing & cluster.named([state.pod.status.nominated_node_name]) or passing
    kept, before = _KEPT.setdefault(cluster, KeptScores()), cluster.by_position
    position = cluster.first(Ranking(state, passing, kept).best(passing) if passing.bit_count() > 1 else passing)
    bound = cluster.assume(state.pod, cluster.name_at(position), allocated(state, position))
    kept.follow(before, cluster.by_position, position)
    if claims := reserved_claims(state, bound):
        cluster.apply(*claims)
    return bound


def allocated(state: CycleState, position: int) -> dict[str, str]:
    """The annotations in which the scheduler records what it gave the pod."""
    (pin, reservation), devices = pin_for(state, position), defaultdict(list)
    for share in shares_for(state, position):
        functions = {"extension": {"vfs": [{"busID": bus} for bus in share.functions]}} if share.functions else {}
        devices[share.type].append({"minor": share.minor, "resources": _quantities(share.amounts)} | functions)
    zones = [{"node": zone, "resources": _quantities(amounts)} for zone, amounts in pin.zones.items()] if pin else []
    records = {
        keys.RESERVATION_ALLOCATED: reservation and {"name": reservation.name, "uid": reservation.uid},
        keys.RESOURCE_STATUS: pin and {"cpuset": pin.cpuset, "numaNodeResources": zones},
        keys.DEVICE_ALLOCATED: devices,
    }
    return {key: gojson.compact(record) for key, record in records.items() if record}


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: canonical(resource, amount) for resource, amount in amounts.items()}
