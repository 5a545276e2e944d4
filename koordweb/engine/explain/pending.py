"""Explanations for waiting pods and Reservations."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import msgspec

from koordweb.engine.explain import scheduler_message
from koordweb.engine.explain.explanations import Agreement, Explanation
from koordweb.engine.explain.judgement import Judgement, judge
from koordweb.engine.explain.recorded import recorded
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import gang_named
from koordweb.kube.gangs import membership
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

NEAREST_NODES = 100


def waiting(cluster: ClusterState) -> list[Subject]:
    subjects: list[Subject] = [*cluster.objects.of(Pod), *cluster.objects.of(Reservation)]
    return [subject for subject in subjects if subject.awaits_node]


def unreadable_waiting(cluster: ClusterState) -> list[Unreadable]:
    """The pods and Reservations that could not be read and have no node, so that they may be pending too."""
    return [bad for bad in cluster.objects.of(Unreadable) if bad.kind in ("Pod", "Reservation") and not bad.node]


def explain(subject: Subject, cluster: ClusterState, rows: int = NEAREST_NODES) -> Explanation:
    """`rows` is the length of the node table. With none, preemption is not looked into either."""
    return next(explain_all([subject], cluster, rows))


def explain_all(subjects: Iterable[Subject], cluster: ClusterState, rows: int = NEAREST_NODES) -> Iterator[Explanation]:
    """A pod that the cluster lacks is judged as if it had just been created, along with its gang's other such pods."""
    asked = [(s, _is_new(s, cluster), membership(s.metadata) if isinstance(s, Pod) else None) for s in subjects]
    new_members: dict[str, list[Pod]] = defaultdict(list)
    for pod, is_new, member in asked:
        if is_new and member and isinstance(pod, Pod):
            new_members[member.gang].append(pod)
    judged: dict[Hashable, Judgement] = {}
    views: dict[str, ClusterState] = {}
    for subject, is_new, member in asked:
        own_key = gang_key = equivalence_key(subject, cluster), is_new
        if member and not pod_of(subject).spec.scheduling_gates:
            gang_key = f"{member.gang} {cluster.installation.scheduler_name(pod_of(subject))}".encode(), is_new
        if (judgement := judged.get(own_key) or judged.get(gang_key)) is None:
            view = cluster
            if is_new and member:
                view = views[member.gang] = views.get(member.gang) or _with_group(cluster, member.gang, new_members)
            elif is_new:
                view = with_objects(cluster, [subject])
            judgement = judge(subject, view, rows)
            judged[gang_key if judgement.is_shared_by_gang else own_key] = judgement
        yield _personalised(judgement, subject)


def agreement(explanations: Iterable[Explanation]) -> Agreement:
    answers = [explanation.recorded.agrees for explanation in explanations if explanation.recorded]
    return Agreement(compared=len(answers) - answers.count(None), agreeing=answers.count(True))


def _is_new(subject: Subject, cluster: ClusterState) -> bool:
    known = cluster.objects.get(Pod, subject.metadata.name, subject.metadata.namespace)
    return known is not subject and isinstance(subject, Pod) and known != subject


def with_objects(cluster: ClusterState, created: Iterable[Subject]) -> ClusterState:
    cluster = cluster.fork()
    cluster.apply(*created)
    return cluster


def _with_group(cluster: ClusterState, gang: str, new_members: dict[str, list[Pod]]) -> ClusterState:
    group = gang_named(with_objects(cluster, new_members[gang]), gang).group
    return with_objects(cluster, (pod for name in group for pod in new_members.get(name, ())))


def _personalised(judgement: Judgement, subject: Subject) -> Explanation:
    shared = judgement.explanation
    result = msgspec.structs.replace(shared, name=subject.name, created_at=subject.metadata.creation_timestamp)
    if judgement.members_nodes is not None:
        result.chosen = judgement.members_nodes.get((subject.namespace, subject.name))
    if judgement.naming_pod:
        result.message = scheduler_message.naming(judgement.naming_pod, f"{subject.namespace}/{subject.name}")
    result.recorded = recorded(subject, result, judgement.late_reasons)
    return result
