"""How a pod says that it belongs to a gang."""

import re
from collections.abc import Mapping

import msgspec

from koordweb.kube import gojson
from koordweb.kube.meta import ObjectMeta

_POD_GROUP = "pod-group.scheduling.sigs.k8s.io"
_GANG = "gang.scheduling.koordinator.sh/"
_NAME_LABEL, _NAME_ANNOTATION = f"{_POD_GROUP}/name", _GANG + "name"
NETWORK_SPEC, NETWORK_INDEX = _GANG + "network-topology-spec", _GANG + "network-topology-index"
NETWORK_SELECTOR = "scheduling.koordinator.sh/network-topology-selector"
_FOREIGN_KEYS = ("scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name")
"""Those of scheduler-plugins and of Volcano."""
ONCE_SATISFIED, WAITING_AND_RUNNING = "once-satisfied", "waiting-and-running"
_MATCH_POLICIES = (ONCE_SATISFIED, WAITING_AND_RUNNING, "only-waiting")


class GatherRule(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    layer: str = ""
    strategy: str = ""
    pod_count_multiple: int = 0


class NetworkTopologySpec(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    gather_strategy: list[GatherRule] = []


class GangSettings(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    minimum: int
    group: tuple[str, ...] = ()
    """The gangs that start together."""
    match_policy: str = ""
    plans_network: bool = False
    gather_rules: tuple[GatherRule, ...] | None = ()
    """None where they were dropped from a stored dump."""


class Membership(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    gang: str
    """`namespace/name`."""
    settings: GangSettings | None = None
    """None where a PodGroup has to supply them, or the pod's minimum is no number."""


def membership(pod: ObjectMeta) -> Membership | None:
    labels, annotations = pod.labels, pod.annotations
    if name := labels.get(_POD_GROUP):
        return Membership(f"{pod.namespace}/{name}")
    if not (name := labels.get(_NAME_LABEL) or annotations.get(_NAME_ANNOTATION)):
        return None
    minimum = labels.get(f"{_POD_GROUP}/min-available") or annotations.get(_GANG + "min-available", "")
    is_number = re.fullmatch(r"[+-]?[0-9]{1,9}", minimum)
    return Membership(f"{pod.namespace}/{name}", gang_settings(int(minimum), annotations) if is_number else None)


def foreign_gang_key(pod: ObjectMeta) -> str:
    """The label or annotation by which a pod joins another scheduler's gang, unless it joins Koordinator's too."""
    key = next((key for key in _FOREIGN_KEYS if key in pod.labels or key in pod.annotations), "")
    return key if key and membership(pod) is None else ""


def gang_settings(minimum: int, annotations: Mapping[str, str]) -> GangSettings:
    policy = annotations.get(_GANG + "match-policy") or annotations.get(f"{_POD_GROUP}/match-policy", "")
    text = annotations.get(NETWORK_SPEC)
    spec = gojson.decode_or_none(text, NetworkTopologySpec) if text else None
    is_lost = text == gojson.NOT_KEPT
    return GangSettings(
        minimum=minimum,
        group=tuple(sorted(set(gojson.decode_or_none(annotations.get(_GANG + "groups"), list[str]) or ()))),
        match_policy=policy if policy in _MATCH_POLICIES else "",
        plans_network=spec is not None or is_lost,
        gather_rules=None if is_lost else tuple(spec.gather_strategy if spec else ()),
    )
