"""VolumeRestrictions: disks and claims that only one pod may use."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.volumes.claims import claims_of
from koordweb.engine.state.nodesets import node_set
from koordweb.kube.messages import Reference
from koordweb.kube.pods import Volume

_IN_USE = {
    False: "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
    True: "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by "
    "another pod",
}


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, (claims, gaps) = state.cluster, claims_of(state)
    yield from gaps
    disks = [volume for volume in state.pod.spec.volumes if volume.is_disk]

    def rivals(ledger: Ledger) -> list[Reference]:
        return [r.reference for r in ledger.pods if any(_clash(a, b) for a in r.disks for b in disks)]

    refused = node_set(at for at, ledger in cluster.each(cluster.where(_has_disks)) if rivals(ledger)) if disks else 0
    yield Refusal(
        refused,
        "disk-in-use",
        "node(s) had no available disk",
        preemption_helps=True,
        evidence=lambda ledger: Evidence(objects=rivals(ledger)),
    )
    for claim in (claim for claim in claims if not claim.is_ephemeral):
        if claim.found is None:
            yield claim.rejection("claim-missing", f'persistentvolumeclaim "{claim.name}" not found')
        elif "ReadWriteOncePod" in claim.found.spec.access_modes:
            nodes = cluster.each(cluster.groups(_claims).get((claim.namespace, claim.name), 0))
            users = (r for _, n in nodes for r in n.pods if r.namespace == claim.namespace and claim.name in r.claims)
            if named := [user.reference for user in users]:
                reason, evidence = _IN_USE[state.upstream.rewords_claim_in_use], Evidence(objects=named)
                yield from Refusal(
                    cluster.everyone, "claim-in-use", reason, preemption_helps=True, evidence=evidence
                ).after(refused)
                refused = cluster.everyone


def _clash(one: Volume, other: Volume) -> bool:
    """Readers may share any disk but an EBS volume."""
    if (a := one.aws_elastic_block_store) and (b := other.aws_elastic_block_store):
        return a.volume_id == b.volume_id
    if (a := one.gce_persistent_disk) and (b := other.gce_persistent_disk):
        same = a.pd_name == b.pd_name
    elif (a := one.iscsi) and (b := other.iscsi):
        same = a.iqn == b.iqn
    elif (a := one.rbd) and (b := other.rbd):
        same = (a.pool, a.image) == (b.pool, b.image) and not set(a.monitors).isdisjoint(b.monitors)
    else:
        return False
    return same and not (a.read_only and b.read_only)


def _has_disks(ledger: Ledger) -> bool:
    return any(pod.disks for pod in ledger.pods)


def _claims(ledger: Ledger) -> set[tuple[str, str]]:
    return {(pod.namespace, claim) for pod in ledger.pods for claim in pod.claims}
