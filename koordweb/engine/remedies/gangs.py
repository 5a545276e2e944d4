"""Let a gang start with the members that it has."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import patch_of, put
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import rewrite
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import kubectl
from koordweb.kube.changes import Operation
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Message
from koordweb.kube.policies import PodGroup

_LABEL, _ANNOTATION = "pod-group.scheduling.sigs.k8s.io/min-available", "gang.scheduling.koordinator.sh/min-available"


def lower_minimum(trial: Trial, position: int | None) -> Iterator[Step]:
    """To the members that exist, or to those that find a place. Less than half a gang is another job."""
    gang = trial.gang
    if gang is None or gang.settings is None or (trial.round and len(gang.group) > 1):
        return
    before = gang.settings.minimum
    after = before - trial.unplaced if trial.round else gang.present
    if not max(2, before / 2) <= after < before:
        return

    def operations(member: Subject) -> Iterator[Operation]:
        if (own := membership(member.metadata)) and own.gang == gang.name and own.settings:
            yield from rewrite(member, "labels", _LABEL, str(after))
            yield from rewrite(member, "annotations", _ANNOTATION, str(after))

    namespace, _, name = gang.name.partition("/")
    changes, commands = trial.on_members(operations), tuple[str, ...]()
    if not changes and (group := trial.cluster.objects.get(PodGroup, name, namespace)):
        changes = [patch_of(group, [put(after, "spec", "minMember")])]
        commands = (kubectl.json_patch(changes[0]),)
    yield Step(
        "lower-gang-minimum",
        Message("remedy.lower-gang-minimum", gang=gang.reference, before=before, after=after),
        changes,
        drawback=Message("drawback.smaller-gang", members=after),
        commands=commands,
        is_severe=True,
        renews_gang=not commands,
    )
