"""A pod that is admitted and finds a node vouches for those that differ from it only in asking for less."""

from collections import defaultdict
from collections.abc import Iterator
from operator import ge
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from koordweb.engine.framework.matching import has_reservations
from koordweb.engine.ledger.pod_info import unplaced_annotations
from koordweb.engine.plugins.inter_pod_affinity import repelling_terms
from koordweb.engine.plugins.node_numa_resource.requirements import without_cpu_policy
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.scheduling.nominees import nominations
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.pods import Container, Pod, PodSpec
from koordweb.kube.policies import ClusterColocationProfile
from koordweb.kube.quantity import ResourceList, nanos
from koordweb.kube.selectors import LabelSelector

_DIVISIBLE = frozenset({keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE, *keys.RECLAIMED})


class Outline(NamedTuple):
    rest: bytes
    """All else that can keep the pod from being admitted, or from a node."""
    sizes: list[int]


class Vouching:
    def __init__(self, cluster: ClusterState) -> None:
        profiles = [profile.spec for profile in cluster.objects.of(ClusterColocationProfile)]
        self._passed: dict[bytes, list[list[int]]] = defaultdict(list)
        self._are_names_read = any(profile.patch for profile in profiles)
        self._is_off = any(profile.label_suffixes for profile in profiles)
        """Releases then label a pod differently, and so a LimitRange may refuse a smaller one in only one of them."""
        self._copied = {key for profile in profiles for key in profile.label_keys_mapping}
        self._named: dict[str, set[str]] = defaultdict(set)
        """By label, the values that some selector names. It cannot tell any other two apart."""
        for selector in filter(None, (*(profile.selector for profile in profiles), *_repelling(cluster))):
            for key, value in selector.match_labels.items():
                self._named[key].add(value)
            for requirement in selector.match_expressions:
                self._named[requirement.key].update(requirement.values)

    def outline(self, pod: Pod) -> Outline:
        meta, spec, sizes = pod.metadata, pod.spec, list[int]()

        def unsized(amounts: ResourceList) -> list[object]:
            rest: list[object] = []
            for name, written in amounts.items():
                if name in _DIVISIBLE and (size := nanos(written)) > 0:
                    sizes.append(size)
                    rest.append(name)
                else:
                    rest.append((name, written))
            return rest

        def outlined(container: Container) -> object:
            bare = replace(container, name=container.name if self._are_names_read else "", image="", resources=None)
            return bare, unsized(container.resources.requests), unsized(container.resources.limits)

        labels = {}
        for key, value in meta.labels.items():
            if "koordinator.sh/" in key or key in self._copied:
                labels[key] = value
            elif key in self._named:
                labels[key] = value if value in self._named[key] else "?"
        rest = (
            meta.namespace,
            labels,
            meta.annotations and unplaced_annotations(pod),
            [owner.kind for owner in meta.owner_references],
            replace(_binding_part(spec), node_name="", containers=[], init_containers=[]),
            list(map(outlined, spec.containers)),
            list(map(outlined, spec.init_containers)),
        )
        return Outline(msgspec.json.encode(rest), sizes)

    def covers(self, outline: Outline) -> bool:
        return any(all(map(ge, larger, outline.sizes)) for larger in self._passed.get(outline.rest, ()))

    def note(self, outline: Outline, admitted: Pod, cycle: Cycle | None) -> None:
        """For a pod that has passed. It has no cycle if its scheduler is unknown."""
        if not self._is_off and not _may_be_pinned(admitted) and (cycle is None or _would_pass_with_less(cycle)):
            self._passed[outline.rest].append(outline.sizes)


def _repelling(cluster: ClusterState) -> Iterator[LabelSelector | None]:
    yield from (owned.value[1].label_selector for owned in cluster.groups(repelling_terms))
    nominees = (info for on_node in nominations(cluster).values() for _, info in on_node.values())
    yield from (term.label_selector for info in nominees for term in info.anti_affinity)


def _binding_part(spec: PodSpec) -> PodSpec:
    """Less what only scores, and the volumes that any node has."""
    if not (spec.affinity or spec.volumes or spec.topology_spread_constraints):
        return spec
    return replace(
        spec,
        affinity=spec.affinity if spec.required_nodes or spec.affinity_terms or spec.anti_affinity_terms else None,
        volumes=[volume for volume in spec.volumes if not volume.is_local],
        topology_spread_constraints=[
            own for own in spec.topology_spread_constraints if own.when_unsatisfiable != "ScheduleAnyway"
        ],
    )


def _may_be_pinned(pod: Pod) -> bool:
    """Only whole CPUs will do then, and a NUMA policy may refuse a request and accept a larger one."""
    meta = pod.metadata
    return meta.labels.get(keys.QOS_CLASS) in ("LSE", "LSR") or keys.NUMA_TOPOLOGY_SPEC in meta.annotations


def _would_pass_with_less(cycle: Cycle) -> bool:
    """And under any name, and with any labels that no outline keeps."""
    state, cluster, spec = cycle.state, cycle.state.cluster, cycle.state.pod.spec
    return not (
        _may_be_pinned(state.pod)
        or state.profile.reaches_other_nodes(Pod(spec=_binding_part(spec)))
        or spec.resource_claims
        or any(volume.ephemeral is not None for volume in spec.volumes)
        or state.matching.matched
        or not cycle.passed & without_cpu_policy(cluster) & ~cluster.where(has_reservations)
    )
