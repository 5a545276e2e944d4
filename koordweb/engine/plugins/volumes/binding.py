"""VolumeBinding: where bound volumes can be reached, and where delayed claims can get one."""

from collections import defaultdict
from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection, Stage, Unchecked
from koordweb.engine.plugins.volumes.claims import Claim, absent_driver, claims_of
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.messages import Message
from koordweb.kube.quantity import nanos
from koordweb.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement
from koordweb.kube.storage import CSIDriver, CSIStorageCapacity, PersistentVolume, PersistentVolumeClaim, StorageClass

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_OUT_OF_REACH = {
    False: "node(s) had volume node affinity conflict",
    True: "node(s) didn't match PersistentVolume's node affinity",
}


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, (claims, gaps) = state.cluster, claims_of(state)
    yield from gaps
    if unusable := next(filter(None, (_unusable(state, claim) for claim in claims)), None):
        yield unusable
    unbound = [claim for claim in claims if claim.found and not claim.found.is_bound]
    if immediate := [claim for claim in unbound if not _is_delayed(claim)]:
        yield immediate[0].rejection("claim-unbound", "pod has unbound immediate PersistentVolumeClaims")

    refused, reason = 0, _OUT_OF_REACH[state.upstream.names_the_volume_affinity]
    bound = [(claim, claim.volume) for claim in claims if claim.volume and claim not in unbound]
    for claim, volume in bound:
        nodes = cluster.everyone & ~_reach(cluster, volume)
        yield from Refusal(nodes, "volume-node-affinity", reason, evidence=claim.evidence).after(refused)
        refused |= nodes
    if state.upstream.narrows_to_local_volumes and (hosts := [h for _, v in bound if (h := _hostnames(v))]):
        yield state.narrow_to(set.intersection(*hosts), "volume-on-other-node", Message("plugins.volume-on-other-node"))
    if delayed := [claim for claim in unbound if _is_delayed(claim)]:
        yield from _delayed(state, delayed)


def _unusable(state: CycleState, claim: Claim) -> Rejection | None:
    found, named, pod = claim.found, f'persistentvolumeclaim "{claim.name}"', state.pod
    if found is None:
        waiting = f"waiting for ephemeral volume controller to create the {named}"
        return claim.rejection("claim-missing", waiting if claim.is_ephemeral else f"{named} not found")
    if found.status.phase == "Lost":
        return claim.rejection(
            "claim-lost", f'{named} bound to non-existent persistentvolume "{found.spec.volume_name}"'
        )
    if found.metadata.deletion_timestamp:
        return claim.rejection("claim-deleted", f"{named} is being deleted")
    if claim.is_ephemeral and not any(
        o.controller and o.uid == pod.metadata.uid for o in found.metadata.owner_references
    ):
        reason = (
            f"PVC {pod.namespace}/{claim.name} was not created for pod {pod.namespace}/{pod.name} (pod is not owner)"
        )
        return claim.rejection("claim-of-other-pod", reason)
    return None


def _is_delayed(claim: Claim) -> bool:
    waits = claim.storage_class is not None and claim.storage_class.volume_binding_mode == "WaitForFirstConsumer"
    return waits and claim.found is not None and not claim.found.spec.volume_name


def _terms(volume: PersistentVolume) -> list[NodeSelectorTerm] | None:
    affinity = volume.spec.node_affinity
    return affinity.required.node_selector_terms if affinity and affinity.required else None


def _reach(cluster: ClusterState, volume: PersistentVolume) -> NodeSet:
    """Only labels are compared: a volume's `matchFields` rule nothing out."""
    if (terms := _terms(volume)) is None or any(term.match_fields and not term.match_expressions for term in terms):
        return cluster.everyone
    return cluster.selected(NodeSelector([NodeSelectorTerm(term.match_expressions) for term in terms]))


def _hostnames(volume: PersistentVolume) -> set[str]:
    names: set[str] = set()
    for term in _terms(volume) or ():
        listed = [
            set(r.values) for r in term.match_expressions if (r.key, r.operator) == ("kubernetes.io/hostname", "In")
        ]
        names |= set.intersection(*listed) if listed else set()
    return names


def _delayed(state: CycleState, claims: list[Claim]) -> Iterator[Outcome]:
    """Smallest claim first, each takes the smallest volume that a node can reach, or else has one provisioned."""
    cluster = state.cluster
    taken: dict[str, NodeSet] = defaultdict(int)
    unbindable = cramped = 0
    known = [(claim.found, claim.storage_class, claim) for claim in claims if claim.found and claim.storage_class]
    for claim, storage_class, whole in sorted(known, key=lambda parts: parts[0].size_nanos):
        wanting = cluster.everyone & ~unbindable & ~cramped
        if selected := claim.metadata.annotations.get(_SELECTED_NODE):
            unbindable |= wanting & ~cluster.named([selected])
            wanting &= ~unbindable
        else:
            for volume in _offers(cluster, claim):
                served = wanting & _reach(cluster, volume) & ~taken[volume.name]
                taken[volume.name] |= served
                wanting &= ~served
        provisioned = wanting & _provisions(cluster, storage_class)
        unbindable |= wanting & ~provisioned
        if provisioned and absent_driver(whole, cluster):
            # Filter passes. The scheduler picks a node, and then waits for the volume in vain.
            reason = "binding volumes: context deadline exceeded"
            yield Refusal(provisioned, "volume-driver-missing", reason, stage=Stage.RESERVE, evidence=whole.evidence)
        driver = cluster.objects.get(CSIDriver, storage_class.provisioner)
        tracked = driver is not None and driver.spec.storage_capacity
        gaps = state.gaps("CSIStorageCapacity") if tracked else state.gaps("CSIDriver", name=storage_class.provisioner)
        yield from (Unchecked(gap.text, provisioned) for gap in gaps)
        if tracked and not gaps and claim.size_nanos:
            cramped |= provisioned & ~_has_room(cluster, claim)
    evidence = Evidence(objects=[found for claim in claims for found in claim.evidence.objects])
    reason = "node(s) didn't find available persistent volumes to bind"
    yield Refusal(unbindable, "no-volume-to-bind", reason, evidence=evidence)
    yield Refusal(cramped, "insufficient-storage", "node(s) did not have enough free storage", evidence=evidence)


def _offers(cluster: ClusterState, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """A volume that is set aside for the claim is the only one considered."""
    spec, free = claim.spec, []
    for volume in cluster.objects.of(PersistentVolume):
        fits = volume.size_nanos >= claim.size_nanos and volume.spec.volume_mode == spec.volume_mode
        if not fits or volume.class_name != claim.class_name or volume.metadata.deletion_timestamp:
            continue
        if owner := volume.spec.claim_ref:
            if (owner.namespace, owner.name) == (claim.namespace, claim.name) and owner.uid in ("", claim.metadata.uid):
                return [volume]
        elif (
            volume.status.phase == "Available"
            and set(spec.access_modes) <= set(volume.spec.access_modes)
            and (spec.selector is None or spec.selector.matches(volume.metadata.labels))
        ):
            free.append(volume)
    return sorted(free, key=lambda volume: volume.size_nanos)


def _provisions(cluster: ClusterState, storage_class: StorageClass) -> NodeSet:
    if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
        return 0
    terms = [
        NodeSelectorTerm([Requirement(label.key, "In", label.values) for label in term.match_label_expressions])
        for term in storage_class.allowed_topologies
    ]
    return cluster.selected(NodeSelector(terms)) if terms else cluster.everyone


def _has_room(cluster: ClusterState, claim: PersistentVolumeClaim) -> NodeSet:
    return union(
        cluster.matching(pool.node_topology)
        for pool in cluster.objects.of(CSIStorageCapacity)
        if pool.storage_class_name == claim.class_name
        and pool.node_topology is not None
        and nanos(pool.capacity if pool.maximum_volume_size is None else pool.maximum_volume_size) >= claim.size_nanos
    )
