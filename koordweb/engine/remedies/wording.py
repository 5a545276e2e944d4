"""From a confirmed trial to the remedy that one pod is shown."""

from collections.abc import Iterable

from msgspec.structs import replace

from koordweb.engine.explain.advice import Remedy
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies.patches import key_of, merged
from koordweb.engine.remedies.steps import listed
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.remedies.workloads import Delivery, deliver, while_gang_is_gone
from koordweb.kube import kubectl
from koordweb.kube.changes import Change
from koordweb.kube.pods import Pod

_FREE = "It takes nothing from other workloads."


def remedy(start: Trial, solved: Trial, subject: Subject) -> Remedy:
    """`subject` has the shape of the pod that was tried, and takes its place in the changes."""
    steps, members = solved.steps, {key_of(member): member for member in start.members}
    changes, deliveries = merged(change for step in steps for change in step.changes), list[Delivery]()
    for at, change in enumerate(changes):
        if member := members.get(key_of(change)):
            is_tried = key_of(member) in start.tried
            if start.gang is None:
                member, changes[at] = subject, replace(change, name=subject.name)
            deliveries.append(_delivery(start, member, changes[at], is_tried))
    text = listed(step.text for step in steps)
    if deliveries and len(members) > 1:
        share = "all" if len(deliveries) == len(members) else f"{len(deliveries)} of the"
        text += f", in {share} {len(members)} waiting members of its gang"
    if start.gang and not start.tried and any(step.renews_gang for step in steps):
        deliveries = while_gang_is_gone(start.gang.unbound, deliveries)
    commands = [command for step in steps for command in step.commands]
    commands += [command for delivery in deliveries for command in delivery.commands]
    commands += [command for delivery in deliveries for command in delivery.deletions]
    return Remedy(
        code=steps[0].code if len(steps) == 1 else "combination",
        text=f"{text[0].upper()}{text[1:]}.",
        opens=solved.opens,
        cost=_prose([_prose(step.cost for step in steps) or _FREE, *(step.drawback for step in steps)]),
        changes=changes,
        commands=list(dict.fromkeys(commands)),
        note=_prose([*(step.note for step in steps), *(delivery.note for delivery in deliveries)]),
    )


def _delivery(start: Trial, member: Subject, change: Change, is_tried: bool) -> Delivery:
    if is_tried:
        return Delivery(note="Make this change in the manifest before you apply it.")
    if isinstance(member, Pod):
        return deliver(member, change, start.cluster.objects, is_in_gang=start.gang is not None)
    return Delivery([kubectl.json_patch(change)])


def _prose(sentences: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, sentences)))
