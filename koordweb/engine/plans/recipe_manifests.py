"""The Reservations that steer a moved pod's replacement, and that hold freed room for a waiting pod."""

from dataclasses import dataclass
from typing import Any

import msgspec

from koordweb.engine.config.profiles import Profile
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.ledger.reservations import ALIGNED, RESTRICTED
from koordweb.engine.plans.plan import PLAN_KEY
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import DEFAULT, directory
from koordweb.kube import devices, keys
from koordweb.kube.kinds import KINDS
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import canonical

Json = dict[str, Any]

_LABELS = (keys.QOS_CLASS, keys.PRIORITY_CLASS)
_ANNOTATIONS = (
    keys.RESOURCE_SPEC,
    keys.NUMA_TOPOLOGY_SPEC,
    devices.ALLOCATE_HINT,
    devices.JOINT_ALLOCATE,
    devices.PARTITION_SPEC,
)
"""With `_LABELS`, what decides a pod's CPUs and devices. A gang's or a quota's marks must not be copied."""


def controller_of(pod: Pod) -> Json | None:
    """As an entry of `owners`."""
    owner = next((owner for owner in pod.metadata.owner_references if owner.controller and owner.uid), None)
    if owner is None:
        return None
    named = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
    return {"controller": named | {"namespace": pod.namespace}}


def itself(pod: Pod) -> Json:
    """An entry of `owners` that names an apiVersion never matches."""
    return {"object": {"namespace": pod.namespace, "name": pod.name, "uid": pod.metadata.uid}}


def once_made(pod: Pod) -> Json:
    """For a tried pod, whose name may not be known yet. A selector alone would span all namespaces."""
    if labels := pod.metadata.labels:
        return {"object": {"namespace": pod.namespace}, "labelSelector": {"matchLabels": dict(labels)}}
    return {"object": {"namespace": pod.namespace, "name": pod.name}}


@dataclass(frozen=True)
class Reserver:
    """Writes the Reservations of one plan."""

    cluster: ClusterState
    plan_name: str
    ttl_minutes: int

    def profile(self, pod: Pod) -> Profile | None:
        """None for a pod that would not use a Reservation of ours."""
        installation, metadata = self.cluster.installation, pod.metadata
        profile = installation.profiles.get(installation.scheduler_name(pod))
        if metadata.labels.get(keys.RESERVATION_IGNORED) == "true" or keys.RESERVATION_AFFINITY in metadata.annotations:
            return None
        return profile if profile and profile.is_koordinator and "Reservation" in profile.plugins else None

    def reservation(self, name: str, pod: Pod, node: str, owner: Json | None, order: int = 0) -> Json | None:
        """Of several that a pod may use, the scheduler takes the one with the lowest `order`."""
        if owner is None or (profile := self.profile(pod)) is None:
            return None
        labels = {PLAN_KEY: self.plan_name} | ({keys.RESERVATION_ORDER: str(order)} if order else {})
        spec = {"ttl": f"{self.ttl_minutes}m", "allocateOnce": True, "owners": [owner]}
        if any(other.policy in (ALIGNED, RESTRICTED) for other in self.cluster.ledger(node).reservations):
            # Those cannot share a node with one of the default policy.
            spec["allocatePolicy"] = ALIGNED
        return {
            "apiVersion": KINDS["Reservation"].api_version,
            "kind": "Reservation",
            "metadata": {"name": f"{self.plan_name}-{name}", "labels": labels},
            "spec": spec | {"template": self._template(pod, node, profile)},
        }

    def _template(self, pod: Pod, node: str, profile: Profile) -> Json:
        asked = scheduler_requests(pod, profile.upstream)
        requests = {name: canonical(name, amount) for name, amount in sorted(asked.items()) if amount > 0}
        ports = [port for container in pod.spec.containers for port in container.ports]
        container = {"name": "main", "resources": {"requests": requests}, "ports": msgspec.to_builtins(ports)}
        metadata = {
            "namespace": self._namespace_without_quota(profile),
            "labels": {key: text for key, text in pod.metadata.labels.items() if key in _LABELS},
            "annotations": {key: text for key, text in pod.metadata.annotations.items() if key in _ANNOTATIONS},
        }
        spec = {
            "schedulerName": profile.name,
            # Without it the scheduler deletes running pods for a Reservation, and ignores their budgets.
            "preemptionPolicy": "Never",
            "nodeName": node,
            "tolerations": [*msgspec.to_builtins(pod.spec.tolerations), {"key": PLAN_KEY, "operator": "Exists"}],
            "containers": [_filled(container)],
        }
        return {"metadata": _filled(metadata), "spec": spec}

    def _namespace_without_quota(self, profile: Profile) -> str:
        """A Reservation has to fit the quota of its namespace, in which the pod that it is for still counts."""
        quota_of = directory(self.cluster, profile).quota_of
        usual = ("default", "kube-public", "kube-node-lease")
        return next((name for name in usual if quota_of(name, {}) in ("", DEFAULT)), self.plan_name)


def _filled(parts: Json) -> Json:
    return {name: part for name, part in parts.items() if part}
