"""The network's tree of domains, such as spines, blocks and nodes, and how many of a gang's members each could take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.fabric import ClusterNetworkTopology, Layer

ROOT_LAYER, NODE_LAYER = "ClusterTopologyLayer", "NodeTopologyLayer"


@dataclass(eq=False, slots=True)
class Domain:
    layer: str
    name: str
    nodes: NodeSet = 0
    children: list["Domain"] = field(default_factory=list)
    slots: int = 0
    """How many members it could take."""
    peers: int = 0
    """How many of its pods share the gang's network selector."""
    cost: int = 0
    """Of preempting on all its nodes."""


Lineage = tuple[Domain, ...]
"""A domain, and then its ancestors."""


class DomainReport(msgspec.Struct):
    layer: str
    name: str
    nodes: int
    slots: int
    """How many members it could take. A node counts no more than the gang has."""
    members: int
    """How many the plan puts here."""
    is_nearest: bool
    """It is the one that is chosen or, without a plan, the one in the required layer with the most slots."""
    children: list["DomainReport"]
    """Those with members first, then those with the most slots."""
    more_children: int


class NetworkReport(msgspec.Struct):
    members: int
    """All that wait, since the plan has to place spare ones too."""
    must_gather: str | None
    """The layer in one domain of which they all have to be."""
    tree: DomainReport
    nodes_outside: int
    """Nodes that lack a layer's label, and so take no member."""


def layers_of(cluster: ClusterState) -> list[Layer]:
    """From the top down to nodes. Empty unless the ClusterNetworkTopology `default` has them in one chain."""
    topology = cluster.objects.get(ClusterNetworkTopology, "default")
    written = topology.spec.network_topology_spec if topology else []
    by_name, name, chain = {layer.topology_layer: layer for layer in written}, NODE_LAYER, []
    while layer := by_name.pop(name, None):
        chain.append(layer)
        name = layer.parent_topology_layer
    return chain[::-1] if len(chain) == len(written) else []


def tree_of(cluster: ClusterState, slots: Mapping[int, int], selector: str, costs: Mapping[int, int]) -> Domain:
    """`slots` and `costs` are by position. A name that is used under two parents stays with its first node's."""
    root, known = Domain(ROOT_LAYER, ""), dict[tuple[str, str], Domain]()
    layers = layers_of(cluster)[:-1]
    peers = cluster.totals(_peers, selector) if selector else None
    for position, ledger in cluster.each(cluster.everyone):
        names = [next(filter(None, map(ledger.labels.get, layer.label_key)), "") for layer in layers]
        if not all(names[:-1]):
            continue
        parent = root
        for layer, name in zip(layers, names, strict=True):
            if (key := (layer.topology_layer, name or ledger.name)) not in known:
                known[key] = Domain(*key)
                parent.children.append(known[key])
            parent = known[key]
        figures = slots.get(position, 0), peers.get(ledger.name, 0) if peers else 0, costs.get(position, 0)
        parent.children.append(Domain(NODE_LAYER, ledger.name, 1 << position, [], *figures))
    _add_up(root)
    return root


def lineages(domain: Domain, *ancestors: Domain) -> Iterator[Lineage]:
    """Of a domain and of all that lie in it."""
    yield domain, *ancestors
    for child in domain.children:
        yield from lineages(child, domain, *ancestors)


def _add_up(domain: Domain) -> None:
    for child in domain.children:
        _add_up(child)
        domain.nodes |= child.nodes
        domain.slots += child.slots
        domain.peers += child.peers
        domain.cost += child.cost


def _peers(ledger: Ledger, selector: str) -> list[tuple[str, int]]:
    return [(ledger.name, 1) for pod in ledger.pods if pod.network_selector == selector]
