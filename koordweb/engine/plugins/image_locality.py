"""ImageLocality: a score for nodes that already have the pod's images."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.scores import MOST, ScoreOutcome, Scores, rescored, summed
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, union

_LEAST_BYTES, _MOST_BYTES_EACH = 23 << 20, 1000 << 20


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    spec = state.pod.spec
    containers = spec.containers + spec.init_containers if state.upstream.scores_init_images else spec.containers
    present = summed((_worth(state.cluster, container.image) for container in containers if container.image), feasible)
    span = _MOST_BYTES_EACH * max(len(containers), 1) - _LEAST_BYTES
    yield rescored(present, lambda size: MOST * min(max(size - _LEAST_BYTES, 0), span) // span)


def _worth(cluster: ClusterState, image: str) -> Scores:
    """An image counts by the share of all nodes that have it, so that pods do not pile up on the first to pull it."""
    by_size = cluster.groups(_size, image)
    share = union(by_size.values()).bit_count() / cluster.size
    return rescored(by_size, lambda size: int(size * share))


@reading("images")
def _size(ledger: Ledger, image: str) -> list[int]:
    _, found, rest = ledger.images.partition(f"{image}=")
    return [int(rest[: rest.index(" ")])] if found else []
