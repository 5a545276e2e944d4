"""The what-ifs that a viewer of some namespaces may ask.

A question is refused for what it says, never for what the cluster has, so that no refusal confirms a guess.
"""

from collections.abc import Iterator
from typing import Any

from koordweb.analysis.teams.scope import Scope
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest
from koordweb.engine.admission.workloads import API_VERSIONS
from koordweb.engine.whatif.proposals import Proposal
from koordweb.kube import gojson, keys
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject, ObjectMeta
from koordweb.kube.policies import ElasticQuota
from koordweb.kube.reservations import ReservationAffinity
from koordweb.kube.storage import PersistentVolumeClaim

_DEFINED = (
    *("ElasticQuota", "LimitRange", "PersistentVolumeClaim", "PodDisruptionBudget", "PodGroup", "ResourceClaim"),
    *("ResourceClaimTemplate", "ResourceQuota", "Service", "ReplicaSet", "ReplicationController", "StatefulSet"),
)
_DELETED = {kind.lower() for kind in (*_DEFINED, *API_VERSIONS) if kind not in KINDS or KINDS[kind].namespaced}
_GANG_GROUPS = "gang.scheduling.koordinator.sh/groups"
_Refusals = Iterator[tuple[str, str]]
"""Each is a field, and the name of a template in team.toml."""


def check(proposal: Proposal, manifest: Manifest | None, scope: Scope) -> None:
    """Raises `BadQuestion`."""

    def refuse(refusals: _Refusals, document: Message | str = "") -> None:
        for field, name in refusals:
            raise BadQuestion(field, Message(f"team.{name}", namespaces=scope.in_order), document)

    refuse(_of_proposal(proposal, scope))
    for definition in manifest.definitions if manifest else ():
        refuse(_of_definition(definition.found, scope), definition.document)
    for workload in manifest.workloads if manifest else ():
        if workload.kind == "Reservation":
            refuse(iter([("kind", "operators-kind")]), workload.document)
        meta = workload.written["metadata"]
        own = ObjectMeta("", meta["namespace"], labels=meta.get("labels", {}), annotations=meta.get("annotations", {}))
        refuse(_of_metadata(own, scope), workload.document)
        refuse(_of_spec(workload.written["spec"], scope), workload.document)
        for claim in workload.claim_templates:
            refuse(_of_claim(claim), workload.document)


def _of_proposal(proposal: Proposal, scope: Scope) -> _Refusals:
    yield from ((part, "operators-question") for part, own in vars(proposal).items() if own and part != "delete")
    for target in proposal.delete:
        kind, *place = target.split("/")
        if kind.lower() not in _DELETED or len(place) != 2 or place[0] not in scope.namespaces:
            yield "delete", "own-deletions"


def _of_definition(found: KubeObject, scope: Scope) -> _Refusals:
    if type(found).__name__ not in _DEFINED:
        yield "kind", "operators-kind"
    yield from _of_metadata(found.metadata, scope)
    if isinstance(found, PersistentVolumeClaim):
        yield from _of_claim(found)
    if isinstance(found, ElasticQuota):
        # The webhook would say whether a name, a parent or a namespace is taken.
        known = scope.state().objects.get(ElasticQuota, found.name, found.namespace)
        if known is None or not _quota_settings(found).items() <= _quota_settings(known).items():
            yield "metadata", "own-quota-bounds"


def _quota_settings(quota: ElasticQuota) -> dict[tuple[bool, str], str]:
    parts = {True: quota.metadata.labels, False: quota.metadata.annotations}
    return {(at, key): text for at, own in parts.items() for key, text in own.items() if key.startswith(keys.QUOTA)}


def _of_metadata(metadata: ObjectMeta, scope: Scope) -> _Refusals:
    if metadata.namespace not in scope.namespaces:
        yield "metadata.namespace", "own-namespace"
    if (quota := metadata.labels.get(keys.QUOTA_NAME)) and quota not in scope.quotas:
        yield keys.QUOTA_NAME, "own-quota"
    if not all(map(scope.owns, gojson.decode_or_none(metadata.annotations.get(_GANG_GROUPS), list[str]) or ())):
        yield _GANG_GROUPS, "own-gangs"
    affinity = gojson.decode_or_none(metadata.annotations.get(keys.RESERVATION_AFFINITY), ReservationAffinity)
    if affinity and affinity.name and not scope.sees(Reference("Reservation", affinity.name)):
        yield keys.RESERVATION_AFFINITY, "own-reservation"


def _of_claim(claim: PersistentVolumeClaim) -> _Refusals:
    if claim.spec.volume_name:
        yield "spec.volumeName", "no-named-volume"


def _of_spec(written: Any, scope: Scope) -> _Refusals:
    """At any depth, so that required and preferred terms, and the claims of ephemeral volumes, are all met."""
    if isinstance(written, dict):
        named = written.get("namespaces") or ()
        if "topologyKey" in written and (
            written.get("namespaceSelector") is not None or not scope.namespaces.issuperset(map(str, named))
        ):
            yield "affinity", "own-terms"
        if "accessModes" in written and written.get("volumeName"):
            yield "volumeName", "no-named-volume"
    for part in written.values() if isinstance(written, dict) else written if isinstance(written, list) else ():
        yield from _of_spec(part, scope)
