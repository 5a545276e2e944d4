"""The order in which a manifest's workloads reach the scheduler."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from koordweb.engine.explain.pending import with_objects
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import gang_named
from koordweb.kube.gangs import membership
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation


def turns(subjects: Sequence[Subject], cluster: ClusterState) -> Iterator[list[int]]:
    """Given one subject of each workload: their positions, turn by turn. A gang's group shares one turn.

    The order is the file's, save that what a pod would wait for goes ahead of it: a Reservation that it owns, or a pod
    that its affinity asks for.
    """
    members = {at: s for at, s in enumerate(subjects) if isinstance(s, Pod) and membership(s.metadata)}
    view, by_gang = with_objects(cluster, members.values()), defaultdict[str, list[int]](list)
    gangs = {at: found.gang for at, pod in members.items() if (found := membership(pod.metadata))}
    for at, gang in gangs.items():
        by_gang[gang].append(at)
    reservations = {at: found for at, found in enumerate(subjects) if isinstance(found, Reservation)}

    def awaited(pod: Subject) -> Iterator[int]:
        if isinstance(pod, Pod):
            yield from (at for at, r in reservations.items() if any(o.accepts(pod.metadata) for o in r.spec.owners))
        for selector in filter(None, (term.label_selector for term in pod_of(pod).spec.affinity_terms)):
            if not selector.matches(pod.metadata.labels):
                yield from (at for at, other in enumerate(subjects) if selector.matches(other.metadata.labels))

    seen: set[int] = set()
    stack: list[int | list[int]] = list(reversed(range(len(subjects))))
    while stack:
        if isinstance(top := stack.pop(), list):
            yield top
        elif top not in seen:
            fellows = (
                (at for gang in gang_named(view, gangs[top]).group for at in by_gang[gang]) if top in gangs else ()
            )
            turn = sorted({top, *fellows} - seen)
            seen.update(turn)
            stack += [turn, *sorted({other for at in turn for other in awaited(subjects[at])} - seen, reverse=True)]
