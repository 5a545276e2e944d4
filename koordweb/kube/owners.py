"""The workload behind a pod."""

from koordweb.kube.meta import ObjectMeta

WITH_TEMPLATES = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")


def workload_of(pod: ObjectMeta) -> tuple[str, str]:
    """Kind and name. Empty for a bare pod."""
    owner = next((owner for owner in pod.owner_references if owner.controller), None)
    if owner is None:
        return "", ""
    if owner.kind in WITH_TEMPLATES and owner.api_version != "apps/v1":
        # OpenKruise has kinds of the same names.
        return f"{owner.kind}.{owner.api_version.partition('/')[0]}", owner.name
    suffix = f"-{pod.labels.get('pod-template-hash', '')}"
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return "Deployment", owner.name.removesuffix(suffix)
    return owner.kind, owner.name
