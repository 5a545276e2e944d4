"""A pod's claims, with the volumes and classes behind them."""

from collections.abc import Sequence
from dataclasses import dataclass

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Rejection, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Reference
from koordweb.kube.objects import Objects
from koordweb.kube.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim, StorageClass

MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
}
"""In-tree provisioners, and the CSI drivers that do their work."""


@dataclass(frozen=True)
class Claim:
    namespace: str
    name: str
    is_ephemeral: bool
    found: PersistentVolumeClaim | None
    volume: PersistentVolume | None
    storage_class: StorageClass | None

    @classmethod
    def look_up(cls, objects: Objects, namespace: str, name: str, is_ephemeral: bool = False) -> "Claim":
        found = objects.get(PersistentVolumeClaim, name, namespace)
        volume = objects.get(PersistentVolume, found.spec.volume_name) if found else None
        storage_class = objects.get(StorageClass, found.class_name) if found else None
        return cls(namespace, name, is_ephemeral, found, volume, storage_class)

    @property
    def evidence(self) -> Evidence:
        volume = [Reference("PersistentVolume", self.volume.name)] if self.volume else []
        return Evidence(objects=[Reference("PersistentVolumeClaim", self.name, self.namespace), *volume])

    def rejection(self, code: str, reason: str) -> Rejection:
        return Rejection(code, reason, evidence=self.evidence)


def claims_of(state: CycleState) -> tuple[list[Claim], list[Unchecked]]:
    """The claims that can be judged, and what keeps the others from it."""
    pod, claims, gaps = state.pod, [], []
    for volume in pod.spec.volumes:
        if name := volume.claim_name(pod.name):
            claim = Claim.look_up(state.cluster.objects, pod.namespace, name, volume.ephemeral is not None)
            if own := _gaps(state, claim):
                gaps += [Unchecked(gap.text) for gap in own]
            else:
                claims.append(claim)
    return claims, gaps


def absent_driver(claim: Claim, cluster: ClusterState) -> str:
    """The CSI driver that is to provision the claim, if every node has a CSINode and none of them lists it."""
    provisioner = claim.storage_class.provisioner if claim.storage_class else ""
    driver, nodes = MIGRATED.get(provisioner, provisioner), cluster.groups(_drivers)
    # Not every provisioner is a CSI driver.
    is_csi = "/" not in driver and ("csi" in driver or cluster.objects.get(CSIDriver, driver) is not None)
    return driver if is_csi and cluster.size and driver not in nodes and None not in nodes else ""


def _drivers(ledger: Ledger) -> Sequence[str | None]:
    return (None,) if ledger.csi_drivers is None else ledger.csi_drivers


def _gaps(state: CycleState, claim: Claim) -> list[Unchecked]:
    if gaps := state.gaps("PersistentVolumeClaim", name=claim.name, namespace=claim.namespace):
        return gaps
    if claim.found is None:
        return []
    if name := claim.found.spec.volume_name:
        return state.gaps("PersistentVolume", name=name)
    return state.gaps("StorageClass", name=claim.found.class_name) + state.gaps("PersistentVolume")
