"""A manifest: its documents sorted into workloads and other objects, within the limits of one question."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.schema import Schema, check
from koordweb.engine.admission.workloads import API_VERSIONS, Json, Workload, checked, workloads_in
from koordweb.kube.budgets import PodDisruptionBudget
from koordweb.kube.components import Component
from koordweb.kube.kinds import KINDS, concerns_koordinator
from koordweb.kube.messages import Message
from koordweb.kube.meta import KubeObject, ObjectMeta, without_nulls
from koordweb.kube.pods import Pod, PodSpec
from koordweb.kube.rollouts import ROLLING_KINDS, Budget, Rolling, RollingSpec
from koordweb.kube.spelling import meant

MOST_WORKLOADS = 1000
MOST_REPLICAS = 1000
"""Of one workload, that are placed."""
MOST_WORK = 25_000


@dataclass(frozen=True)
class Definition:
    """An object that is applied before the workloads."""

    document: Message | str
    written: Json
    """With its nulls, which take a field out of an object that exists."""
    found: KubeObject


@dataclass
class Manifest:
    workloads: list[Workload] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    rolling: dict[Message | str, RollingSpec] = field(default_factory=dict)
    """By document: how a workload replaces its pods."""
    skipped: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    """About documents other than workloads, which have their own."""
    superseded: dict[Message | str, Message] = field(default_factory=dict)
    """By document: a later one that is the same object."""

    def as_applied(self, *, each: bool) -> "Manifest":
        """Of the documents for one object only the last counts, save that `each` judges every workload alone."""
        alone = {workload.document for workload in self.workloads} if each else set()
        gone = {document: later for document, later in self.superseded.items() if document not in alone}
        notes = [Message("manifest.superseded", document=document, later=later) for document, later in gone.items()]
        return replace(self.without(gone), warnings=[*notes, *self.warnings])

    def without(self, documents: Container[Message | str]) -> "Manifest":
        return replace(
            self,
            workloads=[workload for workload in self.workloads if workload.document not in documents],
            definitions=[definition for definition in self.definitions if definition.document not in documents],
        )


def read_manifest(documents: list[Any], schema: Schema) -> Manifest:
    manifest, slips = Manifest(), dict[Message | str, list[Message]]()
    latest: dict[tuple[str, ...], Message] = {}
    for number, raw in enumerate(documents, 1):
        written, label = without_nulls(raw), Message("manifest.document", number=number)
        if not isinstance(written, dict) or not isinstance(kind := written.get("kind"), str):
            raise BadQuestion("kind", Message("manifest.no-kind"), label)
        metadata = checked(written, KubeObject, label).metadata
        label = Message("manifest.named-document", number=number, name=f"{kind} {metadata.name}".strip())
        slips[label] = check(raw, schema, label)
        manifest.workloads += (workloads := workloads_in(written, kind, label))
        if kind in ROLLING_KINDS and written.get("apiVersion", "apps/v1") == "apps/v1":
            manifest.rolling[label] = checked(written, Rolling, label).spec
        found = _definition(written, kind, label)
        # A document with only a generateName is a new object each time.
        if metadata.name and (found or workloads):
            if earlier := latest.get(key := _identity(written, kind, metadata)):
                manifest.superseded[earlier] = label
            latest[key] = label
        if found:
            manifest.definitions.append(Definition(label, raw, found))
        elif workloads:
            continue
        elif (guess := meant(kind, tuple(KINDS))) and written.get("apiVersion") in (None, KINDS[guess].api_version):
            raise BadQuestion("kind", Message("manifest.misspelt-kind", kind=kind, guess=guess), label)
        else:
            manifest.skipped.append(label)
    if not manifest.workloads and not manifest.definitions:
        cause = Message("manifest.nothing-to-schedule", kinds=list(API_VERSIONS))
        raise BadQuestion(
            "kind", cause, Message("manifest.documents", documents=manifest.skipped) if manifest.skipped else ""
        )
    if max(len(manifest.workloads), len(manifest.definitions)) > MOST_WORKLOADS:
        raise BadQuestion("manifest", Message("manifest.too-many-workloads", most=MOST_WORKLOADS))
    for workload in manifest.workloads:
        workload.warnings[:0] = slips.pop(workload.document, ())
    manifest.warnings = [Message("admission.at", place=at, cause=slip) for at, own in slips.items() for slip in own]
    check_work([(workload, min(workload.replicas, MOST_REPLICAS)) for workload in manifest.workloads])
    return manifest


def check_work(counted: list[tuple[Workload, int]]) -> None:
    """Each workload comes with the number of pods that have to be placed for it, or taken off their nodes."""
    work = [(_weight(workload) * max(1, pods), workload) for workload, pods in counted]
    if (units := sum(own for own, _ in work)) > MOST_WORK:
        largest = max(work, key=lambda pair: pair[0])[1].document
        raise BadQuestion("manifest", Message("manifest.too-much-work", work=units, most=MOST_WORK, largest=largest))


def _identity(written: Json, kind: str, metadata: ObjectMeta) -> tuple[str, ...]:
    known = KINDS.get(kind)
    version = str(written.get("apiVersion", known.api_version if known else API_VERSIONS.get(kind, "")))
    namespace = "" if known and not known.namespaced else metadata.namespace or "default"
    return version.rpartition("/")[0], kind, namespace, metadata.name


def _definition(written: Json, kind: str, document: Message) -> KubeObject | None:
    """None for what koordweb does not read, and for a workload, unless it is one of Koordinator's own."""
    known = KINDS.get(kind)
    if known is None or str(written.get("apiVersion", known.api_version)).rpartition("/")[0] != known.group:
        return None
    if kind in API_VERSIONS and not issubclass(known.struct, Component):
        return None
    if not checked(written, known.struct, document).name:
        raise BadQuestion("metadata.name", Message("manifest.no-name"), document)
    found = known.read(msgspec.json.encode(written))
    if isinstance(found, PodDisruptionBudget):
        checked(written, Budget, document)
    return found if concerns_koordinator(found) else None


def _weight(workload: Workload) -> int:
    written = workload.written["spec"].get("template", {}) if workload.kind == "Reservation" else workload.written
    pod = KINDS["Pod"].read(msgspec.json.encode(written))
    spec = pod.spec if isinstance(pod, Pod) else PodSpec()
    terms = len(spec.affinity_terms) + len(spec.anti_affinity_terms) + len(spec.topology_spread_constraints)
    return 1 + terms + len(spec.volumes) + len(workload.claim_templates) + len(msgspec.json.encode(pod)) // 2000
