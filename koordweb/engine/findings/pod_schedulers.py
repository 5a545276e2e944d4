"""Pods that ask for what only koord-scheduler gives, from a scheduler that is not it."""

from collections.abc import Iterator

from koordweb.engine.config.installation import Installation
from koordweb.engine.config.profiles import DEFAULT_SCHEDULER
from koordweb.engine.findings.catalogue import Target, finding, problem
from koordweb.engine.findings.coverage import knows_schedulers
from koordweb.engine.reports.findings import Finding
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.spelling import meant

_ANNOTATIONS = (
    keys.RESERVATION_AFFINITY,
    keys.RESOURCE_SPEC,
    keys.NUMA_TOPOLOGY_SPEC,
    "gang.scheduling.koordinator.sh/name",
)


def koordinator_names(installation: Installation) -> list[str]:
    return [name for name, profile in installation.profiles.items() if profile.is_koordinator]


def check_pod(pod: Pod, installation: Installation) -> Iterator[Finding]:
    named = installation.scheduler_name(pod)
    profile = installation.profiles.get(named)
    if (profile and profile.is_koordinator) or installation.is_alibaba or not knows_schedulers(installation):
        return
    if named == DEFAULT_SCHEDULER:
        asked = [key for key in _ANNOTATIONS if key in pod.metadata.annotations]
        if pod.metadata.labels.get(keys.QUOTA_NAME):
            asked.append(keys.QUOTA_NAME)
        # Static pods, and others that were born with a node, met no scheduler.
        if asked and not any(owner.kind == "Node" for owner in pod.metadata.owner_references):
            advice = Message("finding.set-scheduler", scheduler=koordinator_names(installation)[0])
            yield from finding("wrong-scheduler", Target.of(pod), problem("no-notice", advice=advice, keys=asked))
    # Any other name may well be another scheduler's, unless it is a slip away from a known one.
    elif not pod.node and not pod.condition("PodScheduled") and (guess := meant(named, tuple(installation.profiles))):
        advice = Message("finding.set-scheduler", scheduler=guess)
        yield from finding("wrong-scheduler", Target.of(pod), problem("unattempted", advice=advice, scheduler=named))
