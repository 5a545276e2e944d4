"""The figures of a ledger that follow from its residents. Overlays change the residents and settle it again."""

from collections.abc import Sequence

from msgspec.structs import replace

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.residents import Resident
from koordweb.engine.releases import Release
from koordweb.kube import keys
from koordweb.kube.quantity import add_into, total


def settled(ledger: Ledger, release: Release) -> Ledger:
    pods = [resident for resident in ledger.residents if not resident.is_stand_in]
    holds = [hold.serving(pods) for hold in ledger.holds]
    pod_requests = total(pod.requests for pod in pods) | {keys.PODS: len(pods)}
    requested = total((pod_requests, *(resident.requests for resident in ledger.residents if resident.is_stand_in)))
    for hold in holds:
        add_into(requested, hold.counted_once(release), -1)
    requested[keys.PODS] = len(ledger.residents)
    return replace(
        ledger,
        pod_requests=pod_requests,
        requested=requested,
        holds=holds,
        has_variants=any(pod.variants for pod in pods),
        quota_labels=sorted({name for pod in pods if (name := pod.labels.get(keys.QUOTA_NAME))}),
        cpus=ledger.cpus and ledger.cpus.pinning(ledger.pins),
    )


def with_residents(ledger: Ledger, added: Sequence[Resident], release: Release) -> Ledger:
    return settled(replace(ledger, residents=[*ledger.residents, *added]), release)


def without_residents(ledger: Ledger, removed: Sequence[Resident], release: Release) -> Ledger:
    """As preemption sees the node: load figures stay as they were."""
    gone = set(map(id, removed))
    kept = [resident for resident in ledger.residents if id(resident) not in gone]
    lingering = [] if release.returns_held_cpus else [resident.pin for resident in removed if resident.pin]
    stripped = replace(
        ledger, residents=kept, evicted=[*ledger.evicted, *removed], other_pins=[*ledger.other_pins, *lingering]
    )
    return settled(stripped, release)
