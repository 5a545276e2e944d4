"""From a confirmed trial to the remedy that one pod is shown."""

from collections.abc import Iterable

from msgspec.structs import replace

from koordweb.engine.explain.advice import Remedy
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import key_of, merged
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.remedies.workloads import Delivery, deliver, while_gang_is_gone
from koordweb.kube import kubectl
from koordweb.kube.changes import Change
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import Pod


def remedy(start: Trial, solved: Trial, subject: Subject) -> Remedy:
    """`subject` is equivalent to the pod that was tried, and takes its place in the changes."""
    steps, members = solved.steps, {key_of(member): member for member in start.members}
    changes, deliveries = merged(change for step in steps for change in step.changes), list[Delivery]()
    for at, change in enumerate(changes):
        if member := members.get(key_of(change)):
            is_tried = key_of(member) in start.tried
            if start.gang is None:
                member, changes[at] = subject, replace(change, name=subject.name)
            deliveries.append(_delivery(start, member, changes[at], is_tried))
    texts = [step.text for step in steps]
    if len(deliveries) == len(members) > 1:
        texts.append(Message("remedy.all-members", members=len(members)))
    elif deliveries and len(members) > 1:
        # Every member is shown this text, so "its" must not seem to mean the reader's pod.
        keys = [key for key in map(key_of, changes) if key in members]
        pods = [key[2] if key in start.tried else Reference(key[0], key[2], key[1]) for key in keys]
        theirs = [step.text for step in steps if any(key_of(change) in members for change in step.changes)]
        texts = [text for text in texts if text not in theirs]
        texts.append(Message("gang.change-some", pods=pods, members=len(members), steps=theirs))
    if solved.replicate:
        code = "remedy.all-replicas" if solved.placed == solved.needed else "remedy.some-replicas"
        texts.append(Message(code, fitting=solved.placed, replicas=solved.needed))
    costs = [step.cost for step in steps if step.cost] or [Message("cost.nothing")]
    if start.gang and not start.tried and any(step.renews_gang for step in steps):
        deliveries = while_gang_is_gone(start.gang.unbound, deliveries)
    commands = [command for step in steps for command in step.commands]
    commands += [command for delivery in deliveries for command in delivery.commands]
    commands += [command for delivery in deliveries for command in delivery.deletions]
    return Remedy(
        code=steps[0].code if len(steps) == 1 else "combination",
        text=Message("common.paragraph", parts=texts),
        opens=solved.explanation.fitting_nodes or 0,
        cost=_prose([*costs, *(step.drawback for step in steps)]),
        changes=changes,
        commands=list(dict.fromkeys(commands)),
        note=_prose([*(step.note for step in steps), *(delivery.note for delivery in deliveries)]),
    )


def _delivery(start: Trial, member: Subject, change: Change, is_tried: bool) -> Delivery:
    if is_tried:
        return Delivery(note=Message("delivery.manifest"))
    if isinstance(member, Pod):
        return deliver(member, change, start.cluster.objects, is_in_gang=start.gang is not None)
    return Delivery([kubectl.json_patch(change)])


def _prose(sentences: Iterable[Message | None]) -> Message:
    return Message("common.paragraph", parts=list(dict.fromkeys(filter(None, sentences))))
