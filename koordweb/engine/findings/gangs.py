"""Gangs that can never start for want of a minimum, and pods that only seem to be in one."""

from collections.abc import Iterator

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings.ages import SETTLING, has_lasted
from koordweb.engine.findings.catalogue import Target, finding, problem
from koordweb.engine.findings.coverage import is_whole
from koordweb.engine.findings.pod_schedulers import koordinator_names
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import gang_named
from koordweb.kube.gangs import foreign_gang_key, membership
from koordweb.kube.pods import Pod
from koordweb.kube.policies import PodGroup

_BY_POD_GROUP = "pod-group.scheduling.sigs.k8s.io"


def check_pod(pod: Pod, installation: Installation) -> Iterator[Finding]:
    # Alibaba's scheduler is another build, which may read more.
    key = "" if installation.is_alibaba else foreign_gang_key(pod.metadata)
    if key and installation.scheduler_name(pod) in koordinator_names(installation):
        yield from finding("gang-label-ignored", Target.of(pod), problem("foreign-gang", key=key))


def check(cluster: ClusterState) -> Iterator[Finding]:
    """One finding for a gang, on its first waiting member."""
    if not is_whole(cluster, "PodGroup") or not is_whole(cluster, "Pod"):
        return
    installation, lacking, defined = cluster.installation, dict[str, Pod](), set[str]()
    for pod in cluster.objects.of(Pod):
        if pod.awaits_node and (member := membership(pod.metadata)):
            if member.settings:
                defined.add(member.gang)
            elif installation.scheduler_name(pod) in koordinator_names(installation):
                lacking.setdefault(member.gang, pod)
    groups = {f"{group.namespace}/{group.name}" for group in cluster.objects.of(PodGroup)}
    for gang, pod in lacking.items():
        needs_group = bool(pod.metadata.labels.get(_BY_POD_GROUP))
        is_new = not has_lasted(SETTLING, pod.metadata.creation_timestamp, cluster.now)
        # With no PodGroup at all, the kind may have been left out of an export.
        if gang in defined or gang in groups or is_new or (needs_group and not groups):
            continue
        if gang_named(cluster, gang).settings is None:
            found = problem("no-pod-group" if needs_group else "no-minimum", gang=gang)
            yield from finding("gang-undefined", Target.of(pod), found)
