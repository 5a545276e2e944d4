"""What koord-manager's webhook does to a new pod: ClusterColocationProfiles, GPU shorthand and validation."""

import re
from collections.abc import Mapping
from copy import deepcopy

from koordweb.engine.admission.defaults import (
    Admission,
    api_server_defaults,
    apply_priority,
    priority_class,
    request_limits,
)
from koordweb.engine.admission.merge import merged
from koordweb.engine.admission.workloads import Json, Workload
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import classes, keys
from koordweb.kube.components import MANAGER, Deployment
from koordweb.kube.meta import Unreadable
from koordweb.kube.policies import ClusterColocationProfile, Namespace
from koordweb.kube.quantity import NANO, nanos, round_up
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import LabelSelector
from koordweb.kube.translation import translated_names

_GPU, _CORE, _RATIO, _MEMORY, _SHARED = (
    f"koordinator.sh/gpu{suffix}" for suffix in ("", "-core", "-memory-ratio", "-memory", ".shared")
)


def admitted_as(workload: Workload, pod: Json, cluster: ClusterState) -> Admission:
    """The API server goes first."""
    admission = Admission(deepcopy(pod))
    api_server_defaults(admission, workload, cluster)
    _webhook(admission, cluster)
    return admission


def _webhook(admission: Admission, cluster: ClusterState) -> None:
    objects, kind = cluster.objects, ClusterColocationProfile.__name__
    admission.unchecked += [str(bad) for bad in objects.of(Unreadable) if bad.kind == kind]
    admission.unchecked += filter(None, [cluster.installation.unread.get(kind)])
    profiles = objects.of(ClusterColocationProfile)
    manager = next((found for found in objects.of(Deployment) if found.role == MANAGER), Deployment())
    name = admission.written["metadata"]["namespace"]
    namespace = objects.get(Namespace, name)
    labels = {"kubernetes.io/metadata.name": name} | (namespace.metadata.labels if namespace else {})
    # While the webhook is unreachable pods are admitted as they are. A cluster with profiles counts on its return.
    if "control-plane" in labels or not (profiles or manager.status.ready_replicas):
        return
    own_labels = admission.written["metadata"].get("labels", {})
    matched = [
        p for p in profiles if _accepts(p.spec.namespace_selector, labels) and _accepts(p.spec.selector, own_labels)
    ]
    if matched and not manager.status.ready_replicas:
        admission.assumptions.append("No ready koord-manager was found. Until there is one, profiles are not applied.")
    if any(profile.spec.namespace_selector for profile in profiles):
        admission.unchecked += filter(None, [cluster.installation.unread.get("Namespace")])
    if not _apply_profiles(admission, matched, cluster):
        return
    if matched and (names := translated_names(admission.pod(), matched, manager)):
        _translate(admission, names)
    if cluster.installation.manager.release.knows_shared_gpus:
        with admission.step("koord-manager, for a share of a GPU"):
            for container in admission.containers:
                for side in ("requests", "limits"):
                    _expand_gpu(container.get("resources", {}).get(side, {}))
    admission.refusals += _violations(admission)


def _accepts(selector: LabelSelector | None, labels: dict[str, str]) -> bool:
    return selector is None or not selector.valid or selector.matches(labels)


def _apply_profiles(admission: Admission, matched: list[ClusterColocationProfile], cluster: ClusterState) -> bool:
    start = len(admission.rewrites)
    for profile in matched:
        try:
            if _wins_draw(admission, profile):
                with admission.step(f"ClusterColocationProfile {profile.name}"):
                    admission.written = _profiled(admission, profile, cluster)
        except ValueError as error:
            admission.refusals.append(f"ClusterColocationProfile {profile.name} cannot be applied: {error}")
            return False
    fields = [rewrite.field for rewrite in admission.rewrites[start:]]
    if len(set(fields)) < len(fields) and not cluster.installation.manager.release.orders_profiles:
        admission.unchecked.append("Profiles disagree about a field, and this release applies them in no fixed order.")
    return True


def _wins_draw(admission: Admission, profile: ClusterColocationProfile) -> bool:
    written = profile.spec.probability
    if isinstance(written, str) and not re.fullmatch(r"[+-]?[0-9]{1,9}%", written):
        raise ValueError(f"its probability {written!r} is neither a number nor a percentage")
    percent = 100 if written is None else int(str(written).removesuffix("%"))
    if 0 < percent < 99:
        admission.unchecked.append(
            f"ClusterColocationProfile {profile.name} applies to {percent + 1} pods in 100, by chance. "
            "This is judged as one of them."
        )
    return percent > 0


def _profiled(admission: Admission, profile: ClusterColocationProfile, cluster: ClusterState) -> Json:
    wanted, metadata, spec = profile.spec, admission.written["metadata"], admission.spec
    labels, annotations = metadata.setdefault("labels", {}), metadata.setdefault("annotations", {})
    labels |= wanted.labels
    annotations |= wanted.annotations
    for target, mapping in ((labels, wanted.label_keys_mapping), (annotations, wanted.annotation_keys_mapping)):
        target |= {new: target.get(old, "") for old, new in mapping.items()}
    if cluster.installation.manager.release.orders_profiles:
        labels |= {key: labels[key] + suffix for key, suffix in wanted.label_suffixes.items() if key in labels}
    if wanted.scheduler_name:
        spec["schedulerName"] = wanted.scheduler_name
    if wanted.qos_class:
        labels[keys.QOS_CLASS] = wanted.qos_class
    if name := wanted.priority_class_name:
        if found := priority_class(name, cluster):
            apply_priority(spec, name, found)
        elif unread := cluster.installation.unread.get("PriorityClass"):
            admission.unchecked += [] if unread in admission.unchecked else [unread]
        else:
            raise ValueError(f"there is no PriorityClass {name}")
    if wanted.koordinator_priority is not None:
        labels[keys.PRIORITY] = str(wanted.koordinator_priority)
    patched = Admission({"metadata": {}, "spec": {}} | merged(admission.written, wanted.patch))
    patched.pod()
    return patched.written


def _translate(admission: Admission, names: Mapping[str, str]) -> None:
    found = classes.classify(admission.pod()).priority_class
    lists = [c.get("resources", {}).get(side, {}) for c in admission.containers for side in ("requests", "limits")]
    with admission.step(f"koord-manager, for a {found} pod"):
        for resources in (*lists, admission.spec.get("overhead", {})):
            for old, new in names.items():
                if old in resources:
                    value = resources.pop(old)
                    resources[new] = str(round_up(keys.CPU, nanos(value))) if old == keys.CPU else value
        for container in admission.containers:
            request_limits(container, names.values())


def _expand_gpu(resources: Json) -> None:
    if _GPU in resources:
        resources[_CORE] = resources[_RATIO] = resources.pop(_GPU)
    if _SHARED in resources or {_CORE, _RATIO, _MEMORY}.isdisjoint(resources):
        return
    core, ratio = (nanos(resources.get(name, 0)) // NANO for name in (_CORE, _RATIO))
    spans_cards = any(percent > 100 and percent % 100 == 0 for percent in (ratio, 0 if _RATIO in resources else core))
    resources[_SHARED] = str(ratio // 100 if spans_cards else 1)


def _violations(admission: Admission) -> list[str]:
    pod = admission.pod()
    found, asked = classes.classify(pod), pod_requests(pod)
    qos = found.qos_class if found.qos_origin == "label" else ""
    explicit = "" if found.priority_origin == "default" else found.priority_class
    cpu = asked.get(keys.CPU, 0)
    rules = {
        "a pod that asks for batch resources must be labelled with QoS class BE": qos != "BE"
        and any(asked.get(name) for name in keys.BATCH.values()),
        "a BE pod needs a priority class other than koord-prod": qos == "BE" and explicit in ("", classes.PROD),
        "an LSR pod needs priority class koord-prod": qos == "LSR" and explicit != classes.PROD,
        f"an {qos} pod must ask for a whole number of CPUs": qos in ("LSR", "LSE") and (cpu <= 0 or cpu % NANO != 0),
    }
    return [rule for rule, broken in rules.items() if broken]
