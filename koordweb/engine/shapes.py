"""Pods that no plugin can tell apart have one shape, and are judged once."""

import msgspec

from koordweb.engine.attempt import Subject
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.reservations import Reservation


def shape(subject: Subject, snapshot: Snapshot) -> bytes:
    if isinstance(subject, Reservation):
        return msgspec.json.encode(subject)
    meta, named = subject.metadata, snapshot.groups(_pods_named)
    singular = (
        subject.status.nominated_node_name
        or meta.name in named
        or meta.uid in named
        or any(volume.ephemeral is not None for volume in subject.spec.volumes)
    )
    parts = (
        meta.namespace,
        meta.labels,
        meta.annotations,
        meta.owner_references,
        subject.spec,
        subject.status.qos_class,
    )
    return msgspec.json.encode((parts, meta.name if singular else ""))


def _pods_named(ledger: Ledger) -> set[str]:
    owners = (owner.object for hold in ledger.holds for owner in hold.owners)
    return {name for owner in owners if owner for name in (owner.name, owner.uid) if name}
