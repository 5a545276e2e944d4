"""What koord-manager's webhook does to a new pod: ClusterColocationProfiles, GPU shorthand and validation."""

import re
from collections.abc import Iterator, Mapping

from koordweb.engine.admission.defaults import apply_priority, priority_class, request_limits
from koordweb.engine.admission.merge import NoMergeKey, merged
from koordweb.engine.admission.record import SIDES, Admission, Json, unread, unreadable
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import BUILT_IN, ROOT, Directory
from koordweb.kube import classes, keys
from koordweb.kube.components import MANAGER, Deployment
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.meta import without_nulls
from koordweb.kube.pods import Container, Pod
from koordweb.kube.policies import ClusterColocationProfile, ElasticQuota, Namespace
from koordweb.kube.quantity import NANO, amounts_of, nanos, round_up
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import LabelSelector
from koordweb.kube.translation import gate_is_on, translated_names

_RESERVE_POD = keys.SCHEDULING + "reserve-pod"
_GPU_PARTS = {keys.GPU_CORE, keys.GPU_MEMORY_RATIO, keys.GPU_MEMORY}


class _Unusable(Exception):
    """Why a profile cannot be applied."""


class Webhook:
    """The webhook before one pod. It adds its changes, refusals and doubts to the admission."""

    def __init__(self, admission: Admission, cluster: ClusterState) -> None:
        objects = cluster.objects
        self.admission, self.cluster, self.release = admission, cluster, cluster.installation.manager.release
        self.manager = manager_of(cluster)
        self.profiles = objects.of(ClusterColocationProfile)
        namespace = objects.get(Namespace, admission.namespace)
        self.namespace_labels = {"kubernetes.io/metadata.name": admission.namespace}
        self.namespace_labels |= namespace.metadata.labels if namespace else {}

    def _serves(self, gate: str) -> bool:
        """While it is unreachable pods are admitted as they are. A cluster with profiles counts on its return."""
        is_there = bool(self.profiles or self.manager.status.ready_replicas)
        is_on = all(gate_is_on(self.manager, name, by_default=True) for name in ("WebhookFramework", gate))
        return is_there and is_on and "control-plane" not in self.namespace_labels

    def mutate(self) -> None:
        admission, cluster, kind = self.admission, self.cluster, ClusterColocationProfile.__name__
        admission.doubt(*unreadable(kind, cluster), *unread(kind, cluster))
        if not self._serves("PodMutatingWebhook"):
            return
        labels = admission.written["metadata"].get("labels", {})
        matched = [
            profile
            for profile in self.profiles
            if _accepts(profile.spec.namespace_selector, self.namespace_labels)
            and _accepts(profile.spec.selector, labels)
        ]
        if matched and not self.manager.status.ready_replicas:
            admission.assumptions.append(Message("admission.no-manager"))
        if any(profile.spec.namespace_selector for profile in self.profiles):
            admission.doubt(*unread("Namespace", cluster))
        self._apply_profiles(matched)
        if admission.refusals:
            return
        if matched and (names := translated_names(admission.pod(), matched, self.manager)):
            _translate(admission, names)
        if self.release.knows_shared_gpus:
            with admission.step(Message("admission.by-gpu-share")):
                for container in admission.spec.get("containers", ()):
                    expand_gpu(container.get("resources", {}))
        if gate_is_on(self.manager, "MultiQuotaTree"):
            quota = self._quota(admission.pod())[1]
            if quota and quota.metadata.labels.get(keys.QUOTA + "tree-id"):
                admission.doubt(Message("admission.quota-tree"))

    def validate(self) -> None:
        if not self._serves("PodValidatingWebhook"):
            return
        pod, release = self.admission.pod(), self.release
        if _RESERVE_POD in pod.metadata.annotations:
            self._refuse(Message("admission.reserve-pod", key=_RESERVE_POD))
        if release.enforces_qos_rules:
            self._refuse(*_qos_violations(pod, release.counts_sidecars))
        name, quota = self._quota(pod)
        is_parent = name == ROOT or (quota and quota.metadata.labels.get(keys.QUOTA + "is-parent") == "true")
        if is_parent and not gate_is_on(self.manager, "SupportParentQuotaSubmitPod"):
            self._refuse(Message("admission.parent-quota", quota=Reference("ElasticQuota", name)))
        if name not in ("", ROOT, *BUILT_IN) and gate_is_on(self.manager, "EnableQuotaAdmission"):
            self.admission.doubt(Message("admission.gate-unmodelled", gate="EnableQuotaAdmission"))
        if release.always_validates_gpus or gate_is_on(self.manager, "ValidatePodDeviceResource"):
            self._refuse(*(found for container in pod.spec.containers for found in _gpu_violations(container)))
        if gate_is_on(self.manager, "EnablePodEnhancedValidator"):
            self.admission.doubt(Message("admission.gate-unmodelled", gate="EnablePodEnhancedValidator"))

    def _refuse(self, *reasons: Message) -> None:
        self.admission.refusals += [Message("admission.webhook-refuses", reason=reason) for reason in reasons]

    def _quota(self, pod: Pod) -> tuple[str, ElasticQuota | None]:
        objects = self.cluster.objects
        directory = objects.index(ElasticQuota, Directory, gate_is_on(self.manager, "DisableDefaultQuota"))
        name = pod.metadata.labels.get(keys.QUOTA_NAME) or directory.quota_of(pod.namespace, {})
        return name, next((found for found in objects.of(ElasticQuota) if found.name == name), None)

    def _apply_profiles(self, matched: list[ClusterColocationProfile]) -> None:
        admission, start = self.admission, len(self.admission.rewrites)
        for profile in matched:
            named = Reference("ClusterColocationProfile", profile.name)
            try:
                if self._wins_draw(profile.spec.probability, named):
                    with admission.step(Message("admission.by-object", object=named)):
                        admission.written = self._profiled(profile)
            except _Unusable as error:
                self._refuse(Message("admission.profile-unusable", profile=named, why=error.args[0]))
                return
        fields = [rewrite.field for rewrite in admission.rewrites[start:]]
        if len(set(fields)) < len(fields) and not self.release.orders_profiles:
            admission.doubt(Message("admission.profiles-disagree"))

    def _wins_draw(self, written: int | str | None, named: Reference) -> bool:
        if isinstance(written, str) and not re.fullmatch(r"[+-]?[0-9]{1,9}%", written):
            raise _Unusable(Message("admission.bad-probability", written=written))
        percent = 100 if written is None else int(str(written).removesuffix("%"))
        if 0 < percent < 99:
            self.admission.doubt(Message("admission.by-chance", profile=named, pods=percent + 1))
        return percent > 0

    def _profiled(self, profile: ClusterColocationProfile) -> Json:
        wanted, metadata, spec = profile.spec, self.admission.written["metadata"], self.admission.spec
        labels, annotations = metadata.setdefault("labels", {}), metadata.setdefault("annotations", {})
        labels |= wanted.labels
        annotations |= wanted.annotations
        for target, mapping in ((labels, wanted.label_keys_mapping), (annotations, wanted.annotation_keys_mapping)):
            target |= {new: target.get(old, "") for old, new in mapping.items()}
        if self.release.orders_profiles:
            labels |= {key: labels[key] + suffix for key, suffix in wanted.label_suffixes.items() if key in labels}
        if wanted.scheduler_name:
            spec["schedulerName"] = wanted.scheduler_name
        if wanted.qos_class:
            labels[keys.QOS_CLASS] = wanted.qos_class
        if name := wanted.priority_class_name:
            if found := priority_class(name, self.cluster):
                apply_priority(spec, name, found)
            elif gaps := unread("PriorityClass", self.cluster):
                self.admission.doubt(*gaps)
            else:
                raise _Unusable(Message("admission.profile-lacks-class", name=name))
        if wanted.koordinator_priority is not None:
            labels[keys.PRIORITY] = str(wanted.koordinator_priority)
        try:
            # This also copies it, so that later steps leave the cluster's patch alone.
            patched = Admission(
                {"metadata": {}, "spec": {}} | without_nulls(merged(self.admission.written, wanted.patch))
            )
            patched.pod()
        except NoMergeKey as error:
            raise _Unusable(Message("admission.no-merge-key", key=str(error))) from error
        except ValueError as error:
            raise _Unusable(verbatim(str(error))) from error
        return patched.written


def manager_of(cluster: ClusterState) -> Deployment:
    return next((found for found in cluster.objects.of(Deployment) if found.role == MANAGER), Deployment())


def _accepts(selector: LabelSelector | None, labels: dict[str, str]) -> bool:
    return selector is None or not selector.valid or selector.matches(labels)


def _translate(admission: Admission, names: Mapping[str, str]) -> None:
    found = classes.classify(admission.pod()).priority_class
    lists = [c.get("resources", {}).get(side, {}) for c in admission.containers for side in SIDES]
    with admission.step(Message("admission.by-class", name=found)):
        for resources in (*lists, admission.spec.get("overhead", {})):
            for old, new in names.items():
                if old in resources:
                    value = resources.pop(old)
                    resources[new] = str(round_up(keys.CPU, nanos(value))) if old == keys.CPU else value
        for container in admission.containers:
            request_limits(container, names.values())


def expand_gpu(resources: Json) -> None:
    """It reads a container's requests, and writes both these and its limits."""
    requests, added = resources.get("requests", {}), {}
    if keys.GPU in requests:
        added = dict.fromkeys((keys.GPU_CORE, keys.GPU_MEMORY_RATIO), requests.pop(keys.GPU))
        resources.get("limits", {}).pop(keys.GPU, None)
    asked = amounts_of(requests | added)
    if keys.GPU_SHARED not in asked and not _GPU_PARTS.isdisjoint(asked):
        percent = asked.get(keys.GPU_MEMORY_RATIO, asked.get(keys.GPU_CORE, 0))
        spans_cards = percent > 100 and percent % 100 == 0
        added[keys.GPU_SHARED] = str(asked.get(keys.GPU_MEMORY_RATIO, 0) // 100 if spans_cards else 1)
    for side in SIDES if added else ():
        resources.setdefault(side, {}).update(added)


def _qos_violations(pod: Pod, counts_sidecars: bool) -> Iterator[Message]:
    found, asked = classes.classify(pod), pod_requests(pod, sidecars=counts_sidecars, pod_level=counts_sidecars)
    qos = found.qos_class if found.qos_origin == "label" else ""
    explicit = "" if found.priority_origin == "default" else found.priority_class
    cpu = asked.get(keys.CPU, 0)
    if qos != "BE" and any(asked.get(name) for name in keys.BATCH.values()):
        yield Message("admission.batch-needs-be")
    if qos == "BE" and explicit in ("", classes.PROD):
        yield Message("admission.be-needs-class")
    if qos == "LSR" and explicit != classes.PROD:
        yield Message("admission.lsr-needs-prod")
    if qos in ("LSR", "LSE") and (cpu <= 0 or cpu % NANO):
        yield Message("admission.needs-whole-cpus", qos=qos)


def _gpu_violations(container: Container) -> Iterator[Message]:
    asked = amounts_of(container.resources.requests)
    if (cards := asked.get(keys.GPU_SHARED)) is None:
        return
    core, ratio, memory = (asked.get(name, 0) for name in (keys.GPU_CORE, keys.GPU_MEMORY_RATIO, keys.GPU_MEMORY))
    if not cards:
        yield Message("admission.no-gpu-share", container=container.name)
    if bool(ratio) == bool(memory):
        yield Message("admission.gpu-memory-once", container=container.name)
    if cards and (core % cards or ratio % cards):
        yield Message("admission.gpu-share-uneven", container=container.name, cards=cards)
