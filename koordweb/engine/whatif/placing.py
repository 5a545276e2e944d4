"""The scheduler at work on a fork: each waiting pod takes its place before the next looks for one."""

from collections.abc import Iterable

from msgspec.structs import replace

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import explain
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.plugins.coscheduling import gang_of, is_satisfied
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.scheduling.rounds import run_round
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.gangs import membership
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import canonical
from koordweb.kube.reservations import ReservationStatus

Places = dict[Name, str]
"""The node of each pod or Reservation that was placed."""


def name_of(subject: Subject) -> Name:
    return subject.namespace, subject.name


def place(subject: Subject, cluster: ClusterState, scope: NodeSet = EVERY_NODE, *, despite_doubt: bool = False) -> str:
    """Gives it a node, whatever its gang, and returns that node's name. Empty if there is none."""
    if (state := cycle_state(subject, cluster, scope)) is None:
        return ""
    cycle = run_cycle(state, skip=["Coscheduling"], effort=Effort.HURRIED)
    if not (nodes := cycle.passed if despite_doubt else cycle.fitting):
        return ""
    if isinstance(subject, Pod):
        return bind(cluster, cycle.state, nodes).node
    reserve_pod = bind(cluster.fork(), cycle.state, nodes)
    allocatable = {resource: canonical(resource, amount) for resource, amount in state.requests.items()}
    name = subject.name
    while any(other.name == name for other in cluster.ledger(reserve_pod.node).reservations):
        # Documents with one generateName share a name.
        name += "-new"
    metadata = replace(subject.metadata, name=name, annotations=reserve_pod.metadata.annotations)
    status = ReservationStatus("Available", reserve_pod.node, dict(allocatable))
    cluster.delete(subject)
    cluster.apply(replace(subject, metadata=metadata, status=status))
    return reserve_pod.node


def start_gang(pod: Subject, cluster: ClusterState) -> Places | None:
    """Places as many members as its gang needs, or none: then None. Empty for a pod that waits for no others."""
    state = cycle_state(pod, cluster) if membership(pod.metadata) else None
    if state is None or (gang := gang_of(state)) is None or is_satisfied(state, gang):
        return {}
    if explain(pod, cluster, rows=0).verdict != "fits":
        return None
    before = cluster.fork()
    cluster.adopt(cluster.index(run_round, gang.name, state.profile.name, Effort.FRUGAL).cluster)
    changed = (new for old, new in zip(before.by_position, cluster.by_position, strict=True) if old is not new)
    return {
        (member.namespace, member.name): ledger.name
        for ledger in changed
        for member in ledger.pods
        if before.objects.get(Pod, member.name, member.namespace)
        and not cluster.objects.get(Pod, member.name, member.namespace)
    }


def place_all(waiting: Iterable[Subject], cluster: ClusterState, out_of_time: OutOfTime) -> Places:
    """In the order given. One that finds no place is tried again if a later pod may have opened one."""
    places, queue = Places(), list(waiting)
    while queue:
        known, failed, started = len(places), set[bytes | str](), set[str]()
        for subject in queue:
            if out_of_time():
                return places
            gang = member.gang if (member := membership(subject.metadata)) else ""
            if name_of(subject) in places or gang in failed or (key := equivalence_key(subject, cluster)) in failed:
                continue
            if gang and gang not in started:
                members = start_gang(subject, cluster)
                (failed if members is None else started).add(gang)
                places |= members or {}
            if gang in failed or name_of(subject) in places:
                continue
            if node := place(subject, cluster):
                places[name_of(subject)] = node
            else:
                failed.add(key)
        left = (subject for subject in queue if name_of(subject) not in places)
        queue = [s for s in left if cluster.installation.reaches_other_nodes(pod_of(s))] if len(places) > known else []
    return places


def in_queue_order(waiting: Iterable[Subject], cluster: ClusterState) -> list[Subject]:
    """By priority, then by age."""
    return sorted(
        waiting, key=lambda s: (-(pod_of(s).spec.priority or 0), s.metadata.creation_timestamp or cluster.now)
    )
