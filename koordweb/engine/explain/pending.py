"""Explanations for waiting pods and Reservations."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import msgspec

from koordweb.engine.explain.explanations import Agreement, Explanation
from koordweb.engine.explain.judgement import Judgement, judge
from koordweb.engine.explain.recorded import recorded
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.scheduling.equivalence import shape
from koordweb.engine.state.cluster_state import Snapshot
from koordweb.engine.state.gangs import gang_named
from koordweb.kube.gangs import membership
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

NEAREST_NODES = 100


def waiting(snapshot: Snapshot) -> list[Subject]:
    subjects: list[Subject] = [*snapshot.objects.of(Pod), *snapshot.objects.of(Reservation)]
    return [subject for subject in subjects if subject.awaits_node]


def unreadable_waiting(snapshot: Snapshot) -> list[Unreadable]:
    """The pods and Reservations that could not be read and have no node, so that they may be pending too."""
    return [bad for bad in snapshot.objects.of(Unreadable) if bad.kind in ("Pod", "Reservation") and not bad.node]


def explain(subject: Subject, snapshot: Snapshot, rows: int = NEAREST_NODES) -> Explanation:
    """`rows` is the length of the node table. With none, preemption is not looked into either."""
    return next(explain_all([subject], snapshot, rows))


def explain_all(subjects: Iterable[Subject], snapshot: Snapshot, rows: int = NEAREST_NODES) -> Iterator[Explanation]:
    """A pod that the snapshot lacks is judged as if it had just been created, along with its gang's other such pods."""
    subjects = list(subjects)
    new_members: dict[str, list[Pod]] = defaultdict(list)
    for pod in subjects:
        if isinstance(pod, Pod) and (member := membership(pod.metadata)) and _is_new(pod, snapshot):
            new_members[member.gang].append(pod)
    judged: dict[Hashable, Judgement] = {}
    views: dict[str, Snapshot] = {}
    for subject in subjects:
        is_new, member = _is_new(subject, snapshot), membership(subject.metadata) if isinstance(subject, Pod) else None
        own_key = gang_key = shape(subject, snapshot), is_new
        if member and not pod_of(subject).spec.scheduling_gates:
            gang_key = f"{member.gang} {snapshot.installation.scheduler_name(pod_of(subject))}".encode(), is_new
        if (judgement := judged.get(own_key) or judged.get(gang_key)) is None:
            view = snapshot
            if is_new and member:
                view = views[member.gang] = views.get(member.gang) or _with_group(snapshot, member.gang, new_members)
            elif is_new:
                view = with_objects(snapshot, [subject])
            judgement = judge(subject, view, rows)
            judged[gang_key if judgement.is_shared_by_gang else own_key] = judgement
        yield _personalised(judgement, subject)


def agreement(explanations: Iterable[Explanation]) -> Agreement:
    answers = [explanation.recorded.agrees for explanation in explanations if explanation.recorded]
    return Agreement(compared=len(answers) - answers.count(None), agreeing=answers.count(True))


def _is_new(subject: Subject, snapshot: Snapshot) -> bool:
    known = snapshot.objects.get(Pod, subject.metadata.name, subject.metadata.namespace)
    return known is not subject and isinstance(subject, Pod) and known != subject


def with_objects(snapshot: Snapshot, created: Iterable[Subject]) -> Snapshot:
    snapshot = snapshot.fork()
    snapshot.apply(*created)
    return snapshot


def _with_group(snapshot: Snapshot, gang: str, new_members: dict[str, list[Pod]]) -> Snapshot:
    group = gang_named(with_objects(snapshot, new_members[gang]), gang).group
    return with_objects(snapshot, (pod for name in group for pod in new_members.get(name, ())))


def _personalised(judgement: Judgement, subject: Subject) -> Explanation:
    shared = judgement.explanation
    result = msgspec.structs.replace(shared, name=subject.name, created_at=subject.metadata.creation_timestamp)
    for reason in (b.reason for b in shared.rejections if b.plugin == "Coscheduling"):
        named = f"{reason}, podName: {subject.namespace}/{subject.name}"
        result.message = result.message and result.message.replace(reason, named)
    result.recorded = recorded(subject, result, judgement.late_reasons)
    return result
