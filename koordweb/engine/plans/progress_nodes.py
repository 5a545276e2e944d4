"""How full a plan finds and leaves each node that it touches."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plans.plan import Plan
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS
from koordweb.engine.reports.gpus import NAMES, gpus_taken
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts, add_into


class TouchedNode(msgspec.Struct):
    """Its amounts are of one resource. `koordinator.sh/gpu` counts hundredths of a card, whatever the pods call it."""

    name: str
    resource: str
    allocatable: int
    stays: int
    leaves: int = 0
    arrives: int = 0
    """With the replacements of moved pods."""
    starts: int = 0
    """With what was waiting."""
    is_added: bool = False
    is_removed: bool = False

    @property
    def before(self) -> int:
        return self.stays + self.leaves

    @property
    def after(self) -> int:
        return self.stays + self.arrives + self.starts


def touched_nodes(cluster: ClusterState, plan: Plan) -> list[TouchedNode]:
    """Those that the plan is about come first, and those that only take moved pods last."""
    originals = {node.name: node.like for node in plan.add}
    flows = [
        *((own.to, "starts", own.requests) for own in plan.placements),
        *((own.source, "leaves", own.requests) for own in plan.moves),
        *((own.to, "arrives", own.requests) for own in plan.moves),
    ]
    asked, moved = defaultdict[str, Amounts](dict), defaultdict[str, Amounts](dict)
    for name, flow, requests in flows:
        add_into((asked if flow == "starts" else moved)[name], requests)
    nodes = {}
    for name in dict.fromkeys((*originals, *plan.remove, *(name for name, _, _ in flows))):
        ledger = cluster.ledger(originals.get(name, name))
        resource, allocatable = _telling(ledger, moved[name] or asked[name])
        taken = _gpus(cluster, ledger, ledger.pods) if resource == keys.GPU else ledger.requested.get(resource, 0)
        is_added = name in originals
        nodes[name] = TouchedNode(
            name, resource, allocatable, 0 if is_added else taken, is_added=is_added, is_removed=name in plan.remove
        )
    for name, flow, requests in flows:
        node, amount = nodes[name], requests.get(nodes[name].resource, 0)
        if node.resource == keys.GPU:
            amount = _gpus(cluster, cluster.ledger(originals.get(name, name)), [PodInfo("", "", requests)])
        setattr(node, flow, getattr(node, flow) + amount)
    for node in nodes.values():
        node.stays = max(0, node.stays - node.leaves)
    return list(nodes.values())


def _telling(ledger: Ledger, asked: Amounts) -> tuple[str, int]:
    """The resource to draw, and how much of it the node has: GPUs, or else the one of which most is asked."""
    offered = ledger.allocatable
    gpus = max(offered.get(keys.GPU_CORE, 0), *(100 * offered.get(name, 0) for name in WHOLE_CARDS))
    if gpus and (not asked or any(asked.get(name) for name in NAMES)):
        return keys.GPU, gpus
    usual = (keys.CPU, keys.MEMORY, *keys.RECLAIMED)
    resource = max(usual, key=lambda name: asked.get(name, 0) / offered[name] if offered.get(name) else 0)
    return resource, offered.get(resource, 0)


def _gpus(cluster: ClusterState, ledger: Ledger, pods: Iterable[PodInfo]) -> int:
    return gpus_taken(list(pods), ledger, cluster.installation.scheduler.release).get(keys.GPU, 0)
