"""Which ResourceClaims are a pod's, and what their controller does when the pod comes and goes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from koordweb.kube.dra import Consumer, ResourceClaim, ResourceClaimStatus, ResourceClaimTemplate, ResourceSlice
from koordweb.kube.meta import KubeObject, ObjectMeta
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod


class PodClaim(NamedTuple):
    name: str
    """Empty for a claim that is yet to be made from its template."""
    template: str
    found: ResourceClaim | None


def claims_of(pod: Pod, objects: Objects) -> list[PodClaim]:
    made = {status.name: status.resource_claim_name for status in pod.status.resource_claim_statuses}
    claims: list[PodClaim] = []
    for entry in pod.spec.resource_claims:
        name, template = entry.resource_claim_name or made.get(entry.name, ""), entry.resource_claim_template_name
        if name and all(name != other.name for other in claims):
            claims.append(PodClaim(name, template, objects.get(ResourceClaim, name, pod.namespace)))
        elif not name and entry.name not in made:
            source = objects.get(ResourceClaimTemplate, template, pod.namespace)
            claims.append(PodClaim("", template, ResourceClaim(ObjectMeta(), source.spec.spec) if source else None))
    return claims


def claims_key(pod: Pod, objects: Objects) -> list[object]:
    """Equal for pods whose claims ask the same, though each has its own. Any other claim sets its pod apart."""
    return [
        claim.found.spec if claim.found and not claim.found.status.allocation and not fault(claim, pod) else pod.name
        for claim in claims_of(pod, objects)
    ]


def fault(claim: PodClaim, pod: Pod) -> str:
    """The scheduler's reason for not queueing the pod, if this claim gives it one."""
    found, own = claim.found, f"{pod.namespace}/{pod.name}"
    if found is None and claim.name:
        return f'could not find ResourceClaim "{pod.namespace}/{claim.name}"'
    if found is None:
        return f'pod "{own}": ResourceClaim not created yet'
    if found.metadata.deletion_timestamp:
        return f'resourceclaim "{claim.name}" is being deleted'
    if claim.name and claim.template and _owner(found) != _known_as(pod):
        return f"ResourceClaim {pod.namespace}/{claim.name} was not created for pod {own} (pod is not owner)"
    return ""


def consumer(pod: Pod) -> Consumer:
    return Consumer(pod.name, pod.metadata.uid)


def devices_in_use(objects: Objects) -> dict[str, int]:
    return objects.totals(ResourceClaim, _devices)


def released(gone: Iterable[KubeObject], objects: Objects) -> list[tuple[KubeObject, KubeObject | None]]:
    """The claims that change when these pods go. Their own are deleted, and the last to leave another frees it."""
    changed: dict[tuple[str, str], tuple[ResourceClaim, ResourceClaim | None]] = {}
    for pod in (found for found in gone if isinstance(found, Pod) and found.spec.resource_claims):
        for entry in pod.spec.resource_claims:
            key = pod.namespace, entry.resource_claim_name
            claim = changed[key][1] if key in changed else objects.get(ResourceClaim, key[1], key[0])
            if claim and consumer(pod) in claim.status.reserved_for:
                left = [other for other in claim.status.reserved_for if other != consumer(pod)]
                status = ResourceClaimStatus(claim.status.allocation if left else None, left)
                changed[key] = claim, replace(claim, status=status)
        owned = objects.grouped(ResourceClaim, _by_owner).get(_known_as(pod), {})
        changed |= {key: (claim, None) for key, claim in owned.items()}
    return list(changed.values())


def copied_slices(node: str, copy: str, objects: Objects) -> Iterator[ResourceSlice]:
    """What a node's drivers would publish on a copy of it."""
    for found in objects.grouped(ResourceSlice, _by_node).get(node, {}).values():
        pool = replace(found.spec.pool, name=f"{found.spec.pool.name}-{copy}")
        yield ResourceSlice(ObjectMeta(f"{found.name}-{copy}"), replace(found.spec, node_name=copy, pool=pool))


def _by_node(found: ResourceSlice) -> tuple[str, ResourceSlice]:
    return found.spec.node_name, found


def _known_as(pod: Pod) -> tuple[str, str, str]:
    return pod.namespace, pod.name, pod.metadata.uid


def _owner(claim: ResourceClaim) -> tuple[str, str, str] | None:
    owners = (owner for owner in claim.metadata.owner_references if owner.controller and owner.kind == "Pod")
    return next(((claim.namespace, owner.name, owner.uid) for owner in owners), None)


def _by_owner(claim: ResourceClaim) -> tuple[tuple[str, str, str], ResourceClaim] | None:
    return (owner, claim) if (owner := _owner(claim)) else None


def _devices(claim: ResourceClaim) -> Iterator[tuple[str, int]]:
    results = claim.status.allocation.devices.results if claim.status.allocation else []
    return ((device.id, 1) for device in results if not device.admin_access)
