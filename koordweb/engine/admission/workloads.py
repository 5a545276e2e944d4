"""From a manifest to the pod that it would create."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.fields import check_controller, check_pod_spec
from koordweb.kube import quantity
from koordweb.kube.errors import in_plain_words
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject, Slim
from koordweb.kube.pods import PodTemplate
from koordweb.kube.reservations import Reservation
from koordweb.kube.storage import PersistentVolumeClaim

T = TypeVar("T")
Json = dict[str, Any]

API_VERSIONS = {
    "Pod": "v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    "Reservation": "scheduling.koordinator.sh/v1alpha1",
}
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


class _ControllerSpec(Slim):
    template: PodTemplate
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    volume_claim_templates: list[PersistentVolumeClaim] = []


class _Controller(KubeObject, kw_only=True):
    spec: _ControllerSpec


@dataclass(frozen=True)
class Workload:
    document: str
    kind: str
    namespace: str
    name: str
    written: Json
    """A pod before admission, or a Reservation."""
    spec_field: str = "spec"
    warnings: list[str] = field(default_factory=list)
    replicas: int = 1
    claim_templates: list[PersistentVolumeClaim] = field(default_factory=list)

    @property
    def on_host_network(self) -> bool:
        return bool(self.written["spec"].get("hostNetwork"))

    def reservation(self) -> Reservation:
        found = msgspec.convert(self.written, Reservation)
        found.slim()
        return found


def checked(written: Json, shape: type[T], document: str) -> T:
    try:
        return msgspec.convert(written, shape)
    except msgspec.ValidationError as error:
        cause, _, place = in_plain_words(error).partition(" at `")
        raise BadQuestion(_with_key(written, place.rstrip("`")), cause, document) from error


def _with_key(written: Any, place: str) -> str:
    """msgspec writes `[...]` for a map's key. Maps hold quantities or text, so the odd one out can be found."""
    path, ellipsis, _ = place.partition("[...]")
    for step in re.findall(r"[^.\[\]]+", path) if ellipsis else ():
        written = written[int(step)] if isinstance(written, list) else written.get(step, {})
    for key, value in written.items() if ellipsis else ():
        if path.endswith(("requests", "limits", "overhead")):
            if isinstance(value, bool) or not re.match(quantity.PATTERN, str(value)):
                return f"{path}.{key}"
        elif not isinstance(value, str):
            return f"{path}.{key}"
    return place


def workload_in(written: Json, kind: str, document: str) -> Workload:
    if (version := written.get("apiVersion", API_VERSIONS[kind])) != API_VERSIONS[kind]:
        raise BadQuestion("apiVersion", f"koordweb reads a {kind} of {API_VERSIONS[kind]}, not {version}", document)
    metadata = written.setdefault("metadata", {})
    name = metadata["name"] = metadata.get("name") or str(metadata.get("generateName", "")).rstrip("-")
    namespace = "" if kind == "Reservation" else metadata.get("namespace") or "default"
    for label, text in (("name", name), ("namespace", namespace or "default")):
        if not _NAME.fullmatch(text):
            raise BadQuestion(f"metadata.{label}", "needed, in lower-case letters, digits, - and .", document)
    spec_field = "spec" if kind == "Pod" else "spec.template.spec"
    if kind in ("Pod", "Reservation"):
        checked(written, KINDS[kind].shape, document)
        spec = written.get("spec", {})
        pod_spec = spec if kind == "Pod" else spec.get("template", {}).get("spec", {})
        warnings = list(check_pod_spec(pod_spec, spec_field, document))
        if kind == "Reservation" and not spec.get("owners"):
            raise BadQuestion("spec.owners", "a Reservation needs at least one", document)
        metadata["namespace"] = namespace
        return Workload(document, kind, namespace, name, {"metadata": metadata, "spec": spec}, spec_field, warnings)

    controller, template = checked(written, _Controller, document).spec, deepcopy(written["spec"]["template"])
    warnings = [
        *check_controller(written["spec"], document),
        *check_pod_spec(template.get("spec", {}), spec_field, document),
    ]
    count_field, count = ("parallelism", controller.parallelism) if kind == "Job" else ("replicas", controller.replicas)
    if count < 0:
        raise BadQuestion(f"spec.{count_field}", "may not be negative", document)
    owner = {
        "apiVersion": version,
        "kind": "ReplicaSet" if kind == "Deployment" else kind,
        "name": name,
        "controller": True,
    }
    pod_metadata = template.setdefault("metadata", {})
    pod_metadata |= {"name": name, "namespace": namespace, "ownerReferences": [owner]}
    if kind == "Job":
        count = count if controller.completions is None else max(0, min(count, controller.completions))
        pod_metadata["labels"] = {"job-name": name, "batch.kubernetes.io/job-name": name} | pod_metadata.get(
            "labels", {}
        )
    return Workload(
        document, kind, namespace, name, template, spec_field, warnings, count, controller.volume_claim_templates
    )
