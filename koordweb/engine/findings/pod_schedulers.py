"""Pods that ask for what only koord-scheduler gives, from a scheduler that is not it."""

from collections.abc import Iterator

from koordweb.engine.config.installation import Installation
from koordweb.engine.config.profiles import DEFAULT_SCHEDULER
from koordweb.engine.findings.catalogue import Target, finding
from koordweb.engine.findings.coverage import knows_schedulers
from koordweb.engine.reports.findings import Finding
from koordweb.kube import keys
from koordweb.kube.phrases import listed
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
        wishes = [key for key in _ANNOTATIONS if key in pod.metadata.annotations]
        if pod.metadata.labels.get(keys.QUOTA_NAME):
            wishes.append(keys.QUOTA_NAME)
        # Static pods, and others that were born with a node, met no scheduler.
        if wishes and not any(owner.kind == "Node" for owner in pod.metadata.owner_references):
            evidence = f"It has {listed(wishes)}, but names {named}, which takes no notice."
            yield _redirect(pod, evidence, koordinator_names(installation)[0])
    # Any other name may well be another scheduler's, unless it is a slip away from a known one.
    elif not pod.node and not pod.condition("PodScheduled") and (guess := meant(named, tuple(installation.profiles))):
        yield _redirect(pod, f"It names the scheduler {named}, and none has attempted it.", guess)


def _redirect(pod: Pod, evidence: str, scheduler: str) -> Finding:
    advice = f"Set schedulerName: {scheduler} in its template. A pod's scheduler cannot be changed, so recreate it."
    return finding("wrong-scheduler", Target.of(pod), evidence, advice)
