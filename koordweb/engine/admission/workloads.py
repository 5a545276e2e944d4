"""From a manifest's document to the pods that it would create."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TypeVar

import msgspec

from koordweb.engine.admission.errors import BadQuestion
from koordweb.kube.changes import Operation
from koordweb.kube.components import SCHEDULER
from koordweb.kube.controllers import CONTROLLERS, Controller, Role
from koordweb.kube.gangs import membership
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message
from koordweb.kube.parts import BadField, Part
from koordweb.kube.parts import Json as Json
from koordweb.kube.pods import PodTemplate
from koordweb.kube.reservations import Reservation
from koordweb.kube.spelling import meant, misspelt_keys
from koordweb.kube.storage import PersistentVolumeClaim

T = TypeVar("T")

API_VERSIONS = {
    "Pod": "v1",
    **{kind: controller.api_version for kind, controller in CONTROLLERS.items()},
    "Reservation": "scheduling.koordinator.sh/v1alpha1",
}
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_COUNTS = ("replicas", "parallelism", "count", "instances", "size")
_GANG = "gang.scheduling.koordinator.sh/"


@dataclass(frozen=True)
class Workload:
    """A Reservation, or pods that are alike: a Pod, or one role of a controller."""

    document: Message | str
    kind: str
    namespace: str
    name: str
    owner: str
    """The document's name. A role's `name` has the role after it."""
    written: Json
    """A pod before admission, or a Reservation."""
    spec_field: str = "spec"
    template_pointer: str | None = ""
    """Where a JSON Patch finds the pod in the document. None where the operator makes it up."""
    replicas: int = 1
    claim_templates: list[PersistentVolumeClaim] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    assumptions: list[Message] = field(default_factory=list)
    unchecked: list[Message] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """Pointers to the maps that a patch may write in and the document lacks, the outer first."""
    minimum_pointer: str | None = None
    """Set in an operator's gang: where the document gives its minimum. Empty if it cannot."""

    def in_document(self, patch: list[Operation]) -> list[Operation]:
        """A patch to its pods as one to the document. Empty where the document has no place for the change."""
        aimed: list[Operation] = []
        for operation in patch:
            if self.minimum_pointer is not None and operation["path"].endswith("~1min-available"):
                if not self.minimum_pointer:
                    return []
                aimed.append({"op": "add", "path": self.minimum_pointer, "value": int(operation["value"])})
            elif self.template_pointer is None:
                return []
            else:
                aimed.append(operation | {"path": self.template_pointer + operation["path"]})
        needed = (path for path in self.absent if any(own["path"].startswith(f"{path}/") for own in aimed))
        return [*({"op": "add", "path": path, "value": {}} for path in needed), *aimed]

    def reservation(self) -> Reservation:
        found = msgspec.convert(self.written, Reservation)
        found.slim()
        return found


@contextmanager
def _within(document: Message | str) -> Iterator[None]:
    try:
        yield
    except BadField as error:
        raise BadQuestion(error.args[0], error.args[1], document) from error


def checked(written: Json, struct: type[T], document: Message | str) -> T:
    with _within(document):
        return Part(written).checked(struct)


def workloads_in(written: Json, kind: str, document: Message | str) -> list[Workload]:
    """One for each role. There is none in a document that makes no pods."""
    with _within(document):
        root = Part(written)
        version = root.read("apiVersion", API_VERSIONS.get(kind, ""))
        if kind not in API_VERSIONS or not _is_of(version, kind):
            return _of_another_kind(root, kind, version, document)
        if "." not in _group(API_VERSIONS[kind]) and version != API_VERSIONS[kind]:
            raise BadField(
                "apiVersion", Message("workload.version", kind=kind, known=API_VERSIONS[kind], given=version)
            )
        whole = _named(root, kind, document)
        if kind in CONTROLLERS:
            return _roles(whole, root, CONTROLLERS[kind], version)
        root.checked(KINDS[kind].struct)
        pod = root if kind == "Pod" else root.at("spec.template")
        if kind == "Reservation" and not root.at("spec.owners").value:
            raise BadField("spec.owners", Message("workload.no-owners"))
        metadata = root.read("metadata", Json()) | {"name": whole.name, "namespace": whole.namespace}
        own = {"metadata": metadata, "spec": root.read("spec", Json())}
        return [replace(whole, written=own, spec_field=pod.at("spec").path)]


def _group(version: str) -> str:
    return version.rpartition("/")[0]


def _is_of(version: str, kind: str) -> bool:
    """Other projects reuse kinds' names. A group without a dot is Kubernetes' own, or a slip."""
    return "." not in _group(version) or _group(version) == _group(API_VERSIONS[kind])


def _named(root: Part, kind: str, document: Message | str) -> Workload:
    name = root.read("metadata.name", "") or root.read("metadata.generateName", "").rstrip("-")
    namespace = "" if kind == "Reservation" else root.read("metadata.namespace", "") or "default"
    for label, text in (("name", name), ("namespace", namespace or "default")):
        if not _NAME.fullmatch(text):
            raise BadField(f"metadata.{label}", Message("workload.name"))
    return Workload(document, kind, namespace, name, name, {})


def _roles(whole: Workload, root: Part, controller: Controller, version: str) -> list[Workload]:
    owner = controller.owner or (version, whole.kind)
    found = [(role, each) for role in controller.roles for each in _of_role(whole, root, role, owner)]
    if not found:
        raise BadField(controller.roles[0].at.removesuffix(".*"), Message("workload.no-roles", kind=whole.kind))
    members = [each for role, each in found if role.joins_gang and each.replicas]
    templates = [msgspec.convert(each.written, PodTemplate) for each in members]
    if controller.gang and not any(membership(template.metadata) for template in templates):
        names_scheduler = any(template.spec.scheduler_name not in ("", "default-scheduler") for template in templates)
        minimum = controller.gang(root, sum(each.replicas for each in members), names_scheduler)
        for at, (role, each) in enumerate(found):
            if minimum and role.joins_gang and each.replicas:
                found[at] = role, _enlisted(each, minimum, root, controller.minimum)
    places = (root, *root.at("spec.replicatedJobs").items())
    annotated = (
        part.read(path, Json()) for part in places for path in ("metadata.annotations", "template.metadata.annotations")
    )
    if controller.unmodelled and any(controller.unmodelled in annotations for annotations in annotated):
        for _, each in found:
            each.unchecked.append(Message("workload.unmodelled", key=controller.unmodelled))
    return [each for _, each in found]


def _of_role(whole: Workload, root: Part, role: Role, owner: tuple[str, str]) -> Iterator[Workload]:
    place, is_several = root.at(role.at.removesuffix(".*")), role.at.endswith("*")
    known = CONTROLLERS[whole.kind].optional_fields
    _refuse_slips(root, role.at.removesuffix(".*"), known)
    for part in place.items() if is_several else [place]:
        _refuse_slips(part, role.template.rpartition(".")[0], known)
        name = (part.read(role.name, "") if role.name else "") or str(part.steps[-1]) if is_several else role.name
        template = written = part.at(role.template)
        if role.build:
            template = written._replace(value=role.build(part, root))
        if template.value is None and (role.build or role.is_optional):
            continue
        labels = {key: text.format(name=whole.name, role=name.lower()) for key, text in role.labels.items()}
        found = _of_template(whole, name, template, part, owner, labels)
        pointer = template.pointer if template == written else None
        yield replace(found, replicas=role.count(part), template_pointer=pointer)


def _refuse_slips(part: Part, path: str, known: tuple[str, ...]) -> None:
    """An operator's kind has no schema here, so the fields along the way to its pods are checked by name."""
    for step in ("", *path.split(".")):
        part = part.at(step)
        for key, guess in misspelt_keys(part.value, known) if isinstance(part.value, dict) else ():
            raise BadField(f"{part.path}.{key}".removeprefix("."), Message("slip.misspelt-field", guess=guess))


def _of_template(
    whole: Workload, role: str, template: Part, around: Part, owner: tuple[str, str], labels: dict[str, str]
) -> Workload:
    if template.value is None:
        raise BadField(template.path, Message("workload.no-template"))
    template.checked(PodTemplate)
    name = "-".join(filter(None, (whole.name, *re.findall(r"[a-z0-9]+", role.lower()))))
    pod = deepcopy(template.value)
    metadata, spec = pod.setdefault("metadata", {}), pod.setdefault("spec", {})
    reference = {"apiVersion": owner[0], "kind": owner[1], "name": whole.name, "controller": True}
    metadata |= {"name": name, "namespace": whole.namespace, "ownerReferences": [reference]}
    metadata |= {"labels": labels | metadata.get("labels", {})} if labels else {}
    beside = around.at("leaderWorkerTemplate") if whole.kind == "LeaderWorkerSet" else around
    beside = beside if template.steps[-1] in ("template", "leaderTemplate", "workerTemplate") else Part(None)
    claims = [part.checked(PersistentVolumeClaim) for part in beside.at("volumeClaimTemplates").items()]
    if claims and "volumes" in spec:
        # The controller puts a claim's volume in the place of one that has its name.
        spec["volumes"] = [v for v in spec["volumes"] if all(v.get("name") != claim.name for claim in claims)]
    at = template.at("spec").path
    absent = _absent(template, "metadata", "metadata.labels", "metadata.annotations")
    own = Workload(whole.document, whole.kind, whole.namespace, name, whole.name, pod, at, template.pointer)
    return replace(own, claim_templates=claims, absent=absent)


def _enlisted(member: Workload, minimum: int, root: Part, minimum_field: str) -> Workload:
    """Annotations stand for the operator's PodGroup. It also gives its gang scheduler to pods that name none."""
    annotations = member.written["metadata"].setdefault("annotations", {})
    annotations |= {_GANG + "name": member.owner, _GANG + "min-available": str(minimum)}
    scheduler = member.written["spec"]["schedulerName"] = member.written["spec"].get("schedulerName") or SCHEDULER
    member.assumptions.append(Message("workload.gang", kind=member.kind, minimum=minimum, scheduler=scheduler))
    steps = minimum_field.split(".")
    member.absent.extend(_absent(root, *(".".join(steps[:end]) for end in range(1, len(steps)))))
    return replace(member, minimum_pointer=root.at(minimum_field).pointer)


def _absent(part: Part, *paths: str) -> list[str]:
    return [found.pointer for found in map(part.at, paths) if found.value is None]


def _of_another_kind(root: Part, kind: str, version: str, document: Message | str) -> list[Workload]:
    if (guess := meant(kind, tuple(API_VERSIONS))) and _is_of(version, guess):
        raise BadField("kind", Message("manifest.misspelt-kind", kind=kind, guess=guess))
    # Of the kinds that koordweb reads, a ClusterColocationProfile's patch looks like a template.
    is_read = kind in KINDS and KINDS[kind].group == _group(version)
    found = [] if is_read or kind == "PodTemplate" else list(_templates(root.at("spec"), ()))
    workloads = []
    for template, around in found:
        role = "-".join(filter(None, map(_label, (*around[1:], template)))) if len(found) > 1 else ""
        each = _of_template(_named(root, kind, document), role, template, around[-1], (version, kind), {})
        counts = (part.at(name) for part in reversed(around) if isinstance(part.value, dict) for name in _COUNTS)
        count = next((part for part in counts if type(part.value) is int), Part(1))
        code = "workload.other-kind" if count.path else "workload.other-kind-uncounted"
        assumed = Message(code, kind=kind, template=template.path, count=count.path)
        workloads.append(replace(each, replicas=count.read("", 1), assumptions=[assumed]))
    return workloads


def _templates(part: Part, around: tuple[Part, ...]) -> Iterator[tuple[Part, tuple[Part, ...]]]:
    """Whatever has `spec.containers`, with the parts around it from the outermost."""
    spec = part.value.get("spec") if isinstance(part.value, dict) else None
    if around and isinstance(spec, dict) and isinstance(spec.get("containers"), list) and spec["containers"]:
        yield part, around
    elif isinstance(part.value, dict | list):
        yield from (found for item in part.items() for found in _templates(item, (*around, part)))


def _label(part: Part) -> str:
    """What a step of a template's path adds to its role's name."""
    step = part.steps[-1]
    if isinstance(step, int):
        return str(part.value.get("name", step) if isinstance(part.value, dict) else step)
    return "" if isinstance(part.value, list) else re.sub(r"(?i)(pod|replica)?(template|spec)s?$", "", step)
