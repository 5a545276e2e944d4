"""NodeVolumeLimits: how many volumes each CSI driver can attach to a node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.volumes.claims import MIGRATED, Claim, claims_of
from koordweb.engine.state.nodesets import node_set
from koordweb.kube.messages import Message
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Volume
from koordweb.kube.storage import PersistentVolume, VolumeSpec

_EBS, _GCE, _AZURE = MIGRATED.values()
_Attachment = tuple[str, str]
"""A driver, and what tells its volumes apart."""


def judge(state: CycleState) -> Iterator[Outcome]:
    claims, volumes = claims_of(state)[0], state.pod.spec.volumes
    wanted: dict[str, set[str]] = defaultdict(set)
    for driver, handle in _attachments(claims, volumes):
        wanted[driver].add(handle)
    if not wanted:
        return
    yield from state.gaps("CSINode")
    sources: list[Volume | VolumeSpec] = [*volumes, *(claim.volume.spec for claim in claims if claim.volume)]
    for driver, _ in filter(None, map(_in_tree, sources)):
        unlimited = state.cluster.everyone & ~state.cluster.where(_limits, driver)
        yield Unchecked(Message("plugins.in-tree-limits"), unlimited)
    refused = 0
    for driver, handles in sorted(wanted.items()):
        if limited := state.cluster.where(_limits, driver):
            if state.upstream.counts_volume_attachments:
                yield from (Unchecked(gap.text, gap.nodes & limited) for gap in state.gaps("VolumeAttachment"))
            refusal = _over_limit(state, driver, handles)
            yield from refusal.after(refused)
            refused |= refusal.nodes


def _over_limit(state: CycleState, driver: str, handles: set[str]) -> Refusal:
    cluster = state.cluster
    context = driver, cluster.objects, state.upstream.counts_volume_attachments

    def shortfall(ledger: Ledger) -> Shortfall:
        attached = _attached(ledger, *context)
        return Shortfall.of(
            f"volumes of {driver}", len(handles - attached), ledger.volume_limits[driver], len(attached)
        )

    tight = cluster.each(cluster.levels(_spare, *context).below(len(handles)) & state.scope)
    return Refusal(
        node_set(at for at, ledger in tight if (found := shortfall(ledger)).asked and found.short > 0),
        "too-many-volumes",
        "node(s) exceed max volume count",
        preemption_helps=True,
        evidence=lambda ledger: Evidence([shortfall(ledger)]),
    )


def _limits(ledger: Ledger, driver: str) -> bool:
    return driver in ledger.volume_limits


def _spare(ledger: Ledger, driver: str, objects: Objects, with_attachments: bool) -> int | None:
    limit = ledger.volume_limits.get(driver)
    return None if limit is None else limit - len(_attached(ledger, driver, objects, with_attachments))


def _attached(ledger: Ledger, driver: str, objects: Objects, with_attachments: bool) -> set[str]:
    claims = (Claim.look_up(objects, pod.namespace, name) for pod in ledger.pods for name in pod.claims)
    found = list(_attachments(claims, (disk for pod in ledger.pods for disk in pod.disks)))
    if with_attachments:
        volumes = (objects.get(PersistentVolume, name) for name in ledger.attached_volumes)
        found += [(v.spec.csi.driver, v.spec.csi.volume_handle) for v in volumes if v and v.spec.csi]
    return {handle for owner, handle in found if owner == driver}


def _attachments(claims: Iterable[Claim], inline: Iterable[Volume]) -> Iterator[_Attachment]:
    yield from filter(None, map(_in_tree, inline))
    for claim in claims:
        if claim.volume and (csi := claim.volume.spec.csi):
            yield csi.driver, csi.volume_handle
        elif claim.volume and (disk := _in_tree(claim.volume.spec)):
            yield disk
        elif not claim.volume and claim.storage_class:
            provisioner = claim.storage_class.provisioner
            yield MIGRATED.get(provisioner, provisioner), f"{claim.namespace}/{claim.name}"


def _in_tree(source: Volume | VolumeSpec) -> _Attachment | None:
    disks = ((_EBS, source.aws_elastic_block_store), (_GCE, source.gce_persistent_disk), (_AZURE, source.azure_disk))
    return next(((driver, d.volume_id or d.pd_name or d.disk_name) for driver, d in disks if d), None)
