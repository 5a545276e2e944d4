"""Explanations for waiting pods and Reservations."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import msgspec

from koordweb.engine.attempt import Subject, pod_of
from koordweb.engine.gangs import gang_named
from koordweb.engine.judgement import Judgement, judge
from koordweb.engine.recorded import recorded
from koordweb.engine.reports.explanations import Agreement, Explanation
from koordweb.engine.shapes import shape
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.gangs import membership
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

NEAREST_NODES = 100


def waiting(snapshot: Snapshot) -> list[Subject]:
    subjects: list[Subject] = [*snapshot.objects.of(Pod), *snapshot.objects.of(Reservation)]
    return [subject for subject in subjects if subject.awaits_node]


def explain(subject: Subject, snapshot: Snapshot, rows: int = NEAREST_NODES) -> Explanation:
    """`rows` is the length of the node table. With none, preemption is not looked into either."""
    return next(explain_all([subject], snapshot, rows))


def explain_all(subjects: Iterable[Subject], snapshot: Snapshot, rows: int = NEAREST_NODES) -> Iterator[Explanation]:
    """A pod that the snapshot lacks is judged as if it had just been created, along with its gang's other such pods."""
    subjects = list(subjects)
    new_members: dict[str, list[Pod]] = defaultdict(list)
    for pod in subjects:
        if isinstance(pod, Pod) and _is_new(pod, snapshot) and (member := membership(pod.metadata)):
            new_members[member.gang].append(pod)
    judged: dict[Hashable, Judgement] = {}
    for subject in subjects:
        is_new, member = _is_new(subject, snapshot), membership(subject.metadata) if isinstance(subject, Pod) else None
        own_key = shape(subject, snapshot), is_new
        gang_key = member and (member.gang, snapshot.installation.scheduler_name(pod_of(subject)), is_new)
        if (judgement := judged.get(own_key) or judged.get(gang_key)) is None:
            view = _as_created(subject, snapshot, new_members) if is_new else snapshot
            judgement = judge(subject, view, rows)
            judged[gang_key if judgement.is_shared_by_gang else own_key] = judgement
        yield _personalised(judgement, subject)


def agreement(explanations: Iterable[Explanation]) -> Agreement:
    answers = [explanation.recorded.agrees for explanation in explanations if explanation.recorded]
    return Agreement(compared=len(answers) - answers.count(None), agreeing=answers.count(True))


def _is_new(subject: Subject, snapshot: Snapshot) -> bool:
    return isinstance(subject, Pod) and snapshot.objects.get(Pod, subject.name, subject.namespace) != subject


def _as_created(subject: Subject, snapshot: Snapshot, new_members: dict[str, list[Pod]]) -> Snapshot:
    created: list[Subject] = [subject]
    if member := membership(subject.metadata):
        created += new_members[member.gang]
        view = snapshot.overlay(objects=snapshot.objects.replaced(created))
        created += [pod for name in gang_named(view, member.gang).group for pod in new_members.get(name, ())]
    return snapshot.overlay(objects=snapshot.objects.replaced(created))


def _personalised(judgement: Judgement, subject: Subject) -> Explanation:
    shared = judgement.explanation
    result = msgspec.structs.replace(shared, name=subject.name, created_at=subject.metadata.creation_timestamp)
    if shared.gang and shared.name != subject.name and any(b.plugin == "Coscheduling" for b in shared.rejections):
        # The scheduler's words for an incomplete gang end with the pod's own name.
        named = re.compile(rf'(podName: {re.escape(shared.namespace)}/){re.escape(shared.name)}(?=\.?"|\. )')
        own_name = msgspec.json.encode(subject.name).decode()[1:-1]
        renamed = named.sub(lambda found: found[1] + own_name, msgspec.json.encode(result).decode())
        result = msgspec.json.decode(renamed, type=Explanation)
    result.recorded = recorded(subject, result, judgement.late_reasons)
    return result
