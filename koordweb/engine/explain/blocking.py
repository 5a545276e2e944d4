"""A scheduling cycle for a pod, and whether that plainly blocks it, with no explanation."""

from collections.abc import Iterable, Iterator

from koordweb.engine.explain.judgement import deciding_round, profile_named
from koordweb.engine.framework.cycle_state import CycleState, Subject, pod_of
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.reservations import Reservation


def cycle_state(subject: Subject, cluster: ClusterState, scope: NodeSet = EVERY_NODE) -> CycleState | None:
    """None where koordweb does not know the scheduler."""
    profile = profile_named(cluster.installation.scheduler_name(pod_of(subject)), cluster)
    if profile is None or (isinstance(subject, Reservation) and not profile.is_koordinator):
        return None
    return CycleState(subject, cluster, profile, scope)


def blocked_among(subjects: Iterable[Subject], cluster: ClusterState) -> Iterator[bool]:
    """For each, whether it is plainly blocked. That is quicker to tell than why."""
    known: dict[bytes, bool] = {}
    for subject in subjects:
        if (key := equivalence_key(subject, cluster)) not in known:
            state = cycle_state(subject, cluster)
            known[key] = bool(state and not state.gaps("Node", "Pod") and _is_blocked(state, cluster))
        yield known[key]


def _is_blocked(state: CycleState, cluster: ClusterState) -> bool:
    if (outcome := deciding_round(state, cluster, Effort.HURRIED)) is None:
        return not run_cycle(state, effort=Effort.HURRIED).passed
    if outcome.starts or outcome.unchecked or (last := outcome.blocked) is None or last.passed:
        return False
    # Whether pod affinity makes the order of members matter, only a cycle with every refusal can tell.
    return not last.state.pod.spec.affinity_terms
