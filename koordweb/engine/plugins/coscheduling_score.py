"""Coscheduling's score: near the pods that share the pod's network selector, and else in the fullest domain."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import ScoreOutcome, scaled_in_reverse
from koordweb.engine.state.network import NODE_LAYER, layers_of, lineages, tree_of
from koordweb.engine.state.nodesets import NodeSet, members
from koordweb.kube.gangs import NETWORK_SELECTOR


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    if not (selector := state.pod.metadata.annotations.get(NETWORK_SELECTOR)):
        return
    yield from state.gaps("ClusterNetworkTopology")
    if layers_of(state.cluster):
        tree = tree_of(state.cluster, dict.fromkeys(members(feasible), 1), selector, {})
        nodes = [line for line in lineages(tree) if line[0].layer == NODE_LAYER and line[0].slots]
        nodes.sort(key=lambda line: ([-each.peers for each in line], [each.slots for each in line], line[0].name))
        yield scaled_in_reverse({rank: line[0].nodes for rank, line in enumerate(nodes)})
