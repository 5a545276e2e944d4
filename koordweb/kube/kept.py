"""What is kept of free text: annotations, ConfigMap values and a profile's patch.

Any of them may hold a secret, so each is cut down to what koordweb reads, and whatever is not named here is dropped.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from koordweb.kube import annotations, configs, devices, gojson, keys, reservations
from koordweb.kube.components import ConfigMap
from koordweb.kube.gangs import NETWORK_INDEX, NETWORK_SELECTOR, NETWORK_SPEC, NetworkTopologySpec
from koordweb.kube.meta import KubeObject, Slim
from koordweb.kube.nodes import Node
from koordweb.kube.pods import PodTemplate
from koordweb.kube.policies import ClusterColocationProfile, ColocationProfileSpec
from koordweb.kube.quantity import ResourceList
from koordweb.kube.spelling import meant

_GANG, _ESTIMATED = "gang.scheduling.koordinator.sh/", keys.SCHEDULING + "load-estimated-"
_STRATEGY, _, _COLOCATION = configs.colocation_structs()
_POD_PATCH = msgspec.inspect.type_info(PodTemplate)

_AS_WRITTEN = {
    # Edits and remedies write these back, with any fields that koordweb does not know.
    keys.NODE_RESERVATION,
    keys.SYSTEM_QOS,
    keys.USAGE_THRESHOLDS,
    keys.RESOURCE_SPEC,
    # These hold only amounts or names, and findings quote them.
    keys.AMPLIFICATION_RATIO,
    keys.RESTRICTED_OPTIONS,
    keys.QUOTA + "shared-weight",
    keys.QUOTA + "namespaces",
    keys.QUOTA + "max-strict-check-resource-keys",
    # These are a word or a number.
    keys.ADOPTION_PRIORITY,
    keys.EVICTION_COST,
    keys.DELETION_COST,
    *keys.DO_NOT_DISRUPT,
    *(_GANG + name for name in ("name", "min-available", "match-policy")),
    *(f"{_ESTIMATED}seconds-after-{event}" for event in ("pod-scheduled", "initialized")),
    NETWORK_INDEX,
    NETWORK_SELECTOR,
    "pod-group.scheduling.sigs.k8s.io/match-policy",
    "scheduling.k8s.io/group-name",
    "pv.kubernetes.io/bind-completed",
    "volume.kubernetes.io/selected-node",
    "volume.beta.kubernetes.io/storage-class",
    "storageclass.kubernetes.io/is-default-class",
}
_JSON_ANNOTATIONS: dict[str, Any] = {
    keys.COLOCATION_STRATEGY: _STRATEGY,
    keys.CPU_BASIC_INFO: annotations.CpuBasicInfo,
    keys.CPU_TOPOLOGY: annotations.CpuTopology,
    **devices.ANNOTATIONS,
    keys.EXACT_MATCH: reservations.ExactMatch,
    keys.KUBELET_CPU_POLICY: annotations.KubeletCpuPolicy,
    keys.NUMA_TOPOLOGY_SPEC: annotations.NumaTopologySpec,
    keys.POD_CPU_ALLOCS: list[annotations.PodCpuAllocation],
    keys.RAW_ALLOCATABLE: ResourceList,
    keys.RESERVATION_AFFINITY: reservations.ReservationAffinity,
    keys.RESERVATION_ALLOCATED: reservations.ObjectReference,
    keys.RESERVATION_OWNERS: list[reservations.Owner],
    keys.RESOURCE_STATUS: annotations.ResourceStatus,
    keys.SCHEDULING_HINT: annotations.SchedulingHint,
    f"internal.{keys.SCHEDULING_HINT}": annotations.SchedulingHint,
    keys.THIRD_PARTY_ALLOCATIONS: annotations.ThirdPartyAllocations,
    _ESTIMATED + "scaling-factors": annotations.Percents,
    _GANG + "groups": list[str],
    NETWORK_SPEC: NetworkTopologySpec,
}
_NODE_SETTINGS = (
    keys.NODE_RESERVATION,
    keys.SYSTEM_QOS,
    keys.COLOCATION_STRATEGY,
    keys.USAGE_THRESHOLDS,
    keys.THIRD_PARTY_ALLOCATIONS,
)
"""A finding's command copies a Node's misspelt one to its right key."""
_JSON_CONFIGS: dict[str, Any] = {
    "colocation-config": _COLOCATION,
    "cpu-normalization-config": configs.NormalizationConfig,
    "resource-amplification-config": Slim,
    "resource-threshold-config": configs.ResourceThresholds,
}
_YAML_CONFIGS: dict[str, Any] = {
    "koord-scheduler-config": configs.SchedulerConfig,
    "koord-descheduler-config": configs.DeschedulerConfig,
}


def cut_texts(found: KubeObject) -> None:
    """In place. Doing it again changes nothing."""
    if written := found.metadata.annotations:
        found.metadata.annotations = kept = _annotations(written)
        if isinstance(found, Node):
            kept |= {key: written[key] for key in kept if meant(key, _NODE_SETTINGS)}
    if isinstance(found, ConfigMap):
        read = (key for key in found.data if key in _JSON_CONFIGS or key in _YAML_CONFIGS)
        found.data = {key: _config(key, found.data[key]) for key in read}
    elif isinstance(found, reservations.Reservation):
        found.spec.template.metadata.annotations = _annotations(found.spec.template.metadata.annotations)
    elif isinstance(found, ClusterColocationProfile):
        _cut_profile(found.spec)


def _annotations(written: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _annotation(key, written[key]) for key in filter(_is_kept, written)}


@lru_cache(maxsize=1024)
def _is_kept(key: str) -> bool:
    """Of Koordinator's other annotations the keys are read: some act by being there, and some are misspelt."""
    return "koordinator.sh/" in key or key in _AS_WRITTEN or key == keys.LIMIT_RANGER


def _annotation(key: str, text: Any) -> Any:
    """In a patch, `text` may be null or of a wrong type."""
    if key in _AS_WRITTEN or not isinstance(text, str):
        return text
    return gojson.cut_down(text, _JSON_ANNOTATIONS[key]) if key in _JSON_ANNOTATIONS else text and gojson.NOT_KEPT


@lru_cache(maxsize=8)
def _config(key: str, text: str) -> str:
    if key in _JSON_CONFIGS:
        return gojson.cut_down(text, _JSON_CONFIGS[key])
    try:
        document = configs.read_yaml(text, _YAML_CONFIGS[key])
        document.slim()
        return yaml.safe_dump(msgspec.to_builtins(document), sort_keys=False)
    except gojson.Malformed as error:
        return f"{gojson.UNPARSED}{error}"


def _cut_profile(spec: ColocationProfileSpec) -> None:
    # An annotation of any name may be on its way to a key that is read.
    copied = {
        old: _annotation(new, spec.annotations[old])
        for old, new in spec.annotation_keys_mapping.items()
        if old in spec.annotations and old not in _AS_WRITTEN and old not in _JSON_ANNOTATIONS
    }
    spec.annotations = _annotations(spec.annotations) | copied
    spec.patch = gojson.pruned(spec.patch, _POD_PATCH)
    if isinstance(pod := spec.patch.get("spec"), dict):
        lists = (pod.get(name) for name in ("containers", "initContainers"))
        for container in (c for listed in lists if isinstance(listed, list) for c in listed if isinstance(c, dict)):
            container.pop("image", None)
    if isinstance(metadata := spec.patch.get("metadata"), dict) and isinstance(metadata.get("annotations"), dict):
        replaces = {"$patch": "replace"} if metadata["annotations"].get("$patch") == "replace" else {}
        metadata["annotations"] = _annotations(metadata["annotations"]) | replaces
