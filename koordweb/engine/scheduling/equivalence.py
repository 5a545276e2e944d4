"""Pods that no plugin can tell apart have one equivalence key, and are judged once."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

import msgspec

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.framework.matching import accepting_owners
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.scheduling.nominees import nominations
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone, reading
from koordweb.engine.state.resource_claims import claims_key
from koordweb.kube.gangs import NETWORK_INDEX
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.pods import Pod, PodAffinityTerm, SpreadConstraint
from koordweb.kube.reservations import Reservation
from koordweb.kube.selectors import LabelSelector

_WAITS = (timedelta(days=2), timedelta(hours=2), timedelta(minutes=30), timedelta(minutes=5))


def equivalence_key(subject: Subject, cluster: ClusterState) -> bytes:
    """All that any plugin reads of a pod or a Reservation."""
    if isinstance(subject, Reservation):
        return msgspec.json.encode(subject)
    meta, named = subject.metadata, named_by_reservations(cluster)
    singular = (
        subject.status.nominated_node_name
        or meta.name in named
        or meta.uid in named
        or any(volume.ephemeral is not None for volume in subject.spec.volumes)
    )
    parts = (
        meta.namespace,
        meta.labels,
        _annotations(meta),
        meta.owner_references,
        subject.spec,
        subject.status.qos_class,
        untried_for(subject, cluster.now),
        subject.spec.resource_claims and claims_key(subject, cluster.objects),
    )
    return msgspec.json.encode((parts, meta.name if singular else ""))


def untried_for(subject: Subject, now: datetime) -> timedelta:
    """How long a pod has waited with no word from its scheduler, in a few steps, so that pods still share a key."""
    created = subject.metadata.creation_timestamp
    if not created or not isinstance(subject, Pod) or subject.condition("PodScheduled"):
        return timedelta(0)
    return next((wait for wait in _WAITS if now - created >= wait), timedelta(0))


def _annotations(meta: ObjectMeta) -> dict[str, str]:
    """A member's index only orders its gang's plan."""
    written = meta.annotations
    return {key: text for key, text in written.items() if key != NETWORK_INDEX} if NETWORK_INDEX in written else written


def named_by_reservations(cluster: ClusterState) -> Collection[str]:
    """The names and uids by which owners single out a pod."""
    return cluster.groups(_pods_named)


@reading("reservations")
def _pods_named(ledger: Ledger) -> set[str]:
    owners = (owner.object for reservation in ledger.reservations for owner in reservation.owners)
    return {name for owner in owners if owner for name in (owner.name, owner.uid) if name}


def placement_keys(pods: list[Pod], cluster: ClusterState) -> Callable[[Pod], bytes]:
    """For pods that are placed together: a key that is equal for those that compete for the very same places.

    It leaves out names, and the labels that nothing selects by, such as a member's index.
    """
    nominees = (pod for on_node in nominations(cluster).values() for pod, _ in on_node.values())
    terms: list[PodAffinityTerm | SpreadConstraint] = []
    for spec in (pod.spec for pod in (*pods, *nominees)):
        terms += (*spec.affinity_terms, *spec.anti_affinity_terms, *spec.topology_spread_constraints)
    read = {*cluster.groups(_repelling_keys), *(key for term in terms for key in _keys_read(term))}

    def placement_key(pod: Pod) -> bytes:
        meta = pod.metadata
        labels = {key: value for key, value in meta.labels.items() if key in read or "koordinator.sh/" in key}
        owners = sorted(map(bytes, accepting_owners(meta, cluster, cluster.everyone)))
        return msgspec.json.encode(
            (meta.namespace, labels, _annotations(meta), pod.spec, owners), order="deterministic"
        )

    known = {(pod.namespace, pod.name): placement_key(pod) for pod in pods}
    return lambda pod: known[pod.namespace, pod.name]


@of_pods_alone
def _repelling_keys(ledger: Ledger) -> set[str]:
    return {key for pod in ledger.pods for term in pod.anti_affinity for key in _keys_read(term)}


def _keys_read(term: PodAffinityTerm | SpreadConstraint) -> list[str]:
    selector = term.label_selector or LabelSelector()
    mismatched = term.mismatch_label_keys if isinstance(term, PodAffinityTerm) else []
    return [*selector.match_labels, *(r.key for r in selector.match_expressions), *term.match_label_keys, *mismatched]
