"""How many nodes fare as a given one does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.state.nodesets import NodeSet, union


def count_alike(cycle: Cycle, positions: Iterable[int]) -> Iterator[int]:
    """For each of these nodes, how many of the cluster's are refused for just the same reasons, itself included."""
    everyone, by_reason = cycle.state.cluster.everyone, defaultdict[str, NodeSet](int)
    for by in cycle.refusals:
        by_reason[by.outcome.reason] |= by.outcome.nodes
    refused = [*by_reason.values(), *(~by.outcome.nodes for by in cycle.narrowings)]
    undecided = union(doubt.nodes for doubt in cycle.unchecked) & ~union(refused)
    groups: list[NodeSet] = []
    for position in positions:
        if not (group := next((known for known in groups if known >> position & 1), 0)):
            group = everyone
            for nodes in (*refused, undecided):
                group &= nodes if nodes >> position & 1 else ~nodes
            groups.append(group)
        yield group.bit_count()
