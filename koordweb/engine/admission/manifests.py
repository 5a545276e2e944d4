"""A manifest: its documents sorted into workloads and other objects, within the limits of one question."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.workloads import API_VERSIONS, Workload, checked, workload_in
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message
from koordweb.kube.meta import KubeObject, without_nulls
from koordweb.kube.pods import Pod, PodSpec
from koordweb.kube.spelling import meant

COMPANIONS = ("PersistentVolumeClaim", "PodGroup", "PriorityClass", "Namespace", "ClusterColocationProfile")
"""Kinds that a manifest may bring along for its workloads."""


MOST_WORKLOADS = 1000


MOST_REPLICAS = 1000
"""Of one workload, that are placed."""


MOST_WORK = 25_000


@dataclass
class Manifest:
    workloads: list[Workload] = field(default_factory=list)
    companions: list[KubeObject] = field(default_factory=list)
    skipped: list[Message] = field(default_factory=list)


def read_manifest(documents: list[Any]) -> Manifest:
    manifest = Manifest()
    for number, written in enumerate(map(without_nulls, documents), 1):
        label = Message("manifest.document", number=number)
        if not isinstance(written, dict) or not isinstance(kind := written.get("kind"), str):
            raise BadQuestion("kind", Message("manifest.no-kind"), label)
        metadata = checked(written, KubeObject, label).metadata
        label = Message("manifest.named-document", number=number, name=f"{kind} {metadata.name}".strip())
        if kind in API_VERSIONS:
            manifest.workloads.append(workload_in(written, kind, label))
        elif kind in COMPANIONS:
            checked(written, KINDS[kind].shape, label)
            manifest.companions.append(KINDS[kind].read(msgspec.json.encode(written)))
        elif guess := meant(kind, tuple(API_VERSIONS)):
            raise BadQuestion("kind", Message("manifest.misspelt-kind", kind=kind, guess=guess), label)
        else:
            manifest.skipped.append(label)
    if not manifest.workloads:
        cause = Message("manifest.nothing-to-schedule", kinds=list(API_VERSIONS))
        raise BadQuestion(
            "kind", cause, Message("manifest.documents", documents=manifest.skipped) if manifest.skipped else ""
        )
    if len(manifest.workloads) > MOST_WORKLOADS:
        raise BadQuestion("manifest", Message("manifest.too-many-workloads", most=MOST_WORKLOADS))
    if (work := sum(map(_work, manifest.workloads))) > MOST_WORK:
        largest = max(manifest.workloads, key=_work)
        raise BadQuestion(
            "manifest", Message("manifest.too-much-work", work=work, most=MOST_WORK, largest=largest.document)
        )
    return manifest


def _work(workload: Workload) -> int:
    written = workload.written["spec"].get("template", {}) if workload.kind == "Reservation" else workload.written
    pod = KINDS["Pod"].read(msgspec.json.encode(written))
    spec = pod.spec if isinstance(pod, Pod) else PodSpec()
    terms = len(spec.affinity_terms) + len(spec.anti_affinity_terms) + len(spec.topology_spread_constraints)
    weight = 1 + terms + len(spec.volumes) + len(workload.claim_templates) + len(msgspec.json.encode(pod)) // 2000
    return weight * max(1, min(workload.replicas, MOST_REPLICAS))
