"""Settings for devices and gangs that the scheduler accepts, and that do not do what they say."""

from collections.abc import Iterator

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings.catalogue import Target, finding, problem
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import gojson
from koordweb.kube.devices import ALLOCATE_HINT, PARTITIONS, DeviceHints, PartitionTable
from koordweb.kube.gangs import NETWORK_SPEC, NetworkTopologySpec
from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Device
from koordweb.kube.pods import Pod
from koordweb.kube.policies import PodGroup


def check(cluster: ClusterState) -> Iterator[Finding]:
    for group in cluster.objects.of(PodGroup):
        yield from _gathering(group, cluster.installation)


def check_pod(pod: Pod, installation: Installation) -> Iterator[Finding]:
    if NETWORK_SPEC in pod.metadata.annotations:
        yield from _gathering(pod, installation)
    if hints := gojson.decode_or_none(pod.metadata.annotations.get(ALLOCATE_HINT), DeviceHints):
        types = [name for name, hint in hints.items() if hint and hint.exclusive_policy == "PCIeLevel"]
        if types:
            found = problem("pcie-level", key=ALLOCATE_HINT, types=types)
            yield from finding("pcie-exclusivity-ignored", Target.of(pod), found)


def check_node(account: NodeAccount) -> Iterator[Finding]:
    if not account.installation.scheduler.release.knows_gpu_topology:
        return
    for device in account.source.objects.of(Device):
        table = gojson.decode_or_none(device.metadata.annotations.get(PARTITIONS), PartitionTable) or {}
        scores = {int(count): {each.allocation_score for each in partitions} for count, partitions in table.items()}
        problems = [
            problem("lowest-score-first", count=count, lowest=min(own), highest=max(own))
            for count, own in sorted(scores.items())
            if len(own) > 1
        ]
        yield from finding("partition-scores-reversed", Target.of(device), *problems)


def _gathering(found: KubeObject, installation: Installation) -> Iterator[Finding]:
    spec = gojson.decode_or_none(found.metadata.annotations.get(NETWORK_SPEC), NetworkTopologySpec)
    if spec is None:
        return
    release = installation.scheduler.release
    if not release.schedules_gang_groups:
        ignored = problem("no-network-topology", key=NETWORK_SPEC, release=release.name)
        yield from finding("network-topology-ignored", Target.of(found), ignored)
    elif layers := [rule.layer for rule in spec.gather_strategy if rule.strategy == "PreferGather"]:
        yield from finding("prefer-gather-ignored", Target.of(found), problem("prefer-gather", layers=layers))
