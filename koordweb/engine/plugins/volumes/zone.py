"""VolumeZone: the zone and region labels of bound volumes."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Outcome, Refusal
from koordweb.engine.plugins.volumes.claims import claims_of
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, union

_SUCCESSORS = {
    f"{prefix}/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("failure-domain.beta.kubernetes.io", "topology.kubernetes.io")
    for level in ("zone", "region")
}


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, refused = state.cluster, 0
    for claim in claims_of(state)[0]:
        if claim.volume is None:
            if claim.found and (name := claim.found.spec.volume_name):
                yield claim.rejection("volume-missing", f'persistentvolume "{name}" not found')
            continue
        labels = claim.volume.metadata.labels
        elsewhere = union(_outside(cluster, key, labels[key].split("__")) for key in _SUCCESSORS if key in labels)
        refusal = Refusal(elsewhere, "volume-zone", "node(s) had no available volume zone", evidence=claim.evidence)
        yield from refusal.after(refused)
        refused |= elsewhere


def _outside(cluster: ClusterState, key: str, values: list[str]) -> NodeSet:
    """A node with no zone or region label at all is in every zone."""
    values = [value.strip() for value in values]
    if not all(values):
        return 0
    zoned = union(cluster.everyone & ~cluster.by_label(label).get(None, 0) for label in _SUCCESSORS)
    by_value, by_successor = cluster.by_label(key), cluster.by_label(_SUCCESSORS[key])
    return zoned & ~union(by_value.get(v, 0) | (by_value.get(None, 0) & by_successor.get(v, 0)) for v in values)
