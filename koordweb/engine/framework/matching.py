"""Which Reservations a pod may use."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from koordweb.engine.config.releases import Release
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo, reserve_pod_info
from koordweb.engine.ledger.reservations import ReservationInfo, reservation_info
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import reading
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.kube import gojson, keys
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, add_into
from koordweb.kube.reservations import ExactMatch, Owner, Reservation, ReservationAffinity
from koordweb.kube.selectors import CORDON, untolerated

NAMED = "exactly matches the requested reservation name"
OTHER_NAME = "didn't match the requested reservation name"
NO_AFFINITY = "didn't match affinity rules"
UNSCHEDULABLE = "is unschedulable"
INEXACT = "is not exact matched"
_ITEM_ORDER = (NAMED, OTHER_NAME, NO_AFFINITY, UNSCHEDULABLE, INEXACT)
_Clue = tuple[str, str]
_Owners = Keyed[list[Owner]]


@dataclass
class Matching:
    affinity: ReservationAffinity | None = None
    """Set when the pod must use a Reservation."""
    ignores: bool = False
    error: str = ""
    matched: dict[int, list[ReservationInfo]] = field(default_factory=dict)
    """By the node's position."""
    owned: list[tuple[ReservationInfo, str]] = field(default_factory=list)
    """Each Reservation whose owners accept the pod, and what the scheduler remarks of it."""
    closing: list[ReservationInfo] = field(default_factory=list)
    """Used up but still Available: no object shows whether the scheduler would match them."""
    adopter: ReservationInfo | None = None
    """Set for a new Reservation that pre-allocates running pods."""
    adoptable: dict[int, list[PodInfo]] = field(default_factory=dict)

    @cached_property
    def nodes(self) -> NodeSet:
        return node_set(self.matched)

    @cached_property
    def corrected(self) -> NodeSet:
        """The nodes whose totals this pod sees differently from everyone else."""
        return self.nodes | node_set(self.adoptable)

    @cached_property
    def remarks(self) -> list[tuple[str, int]]:
        counts = Counter(remark for _, remark in self.owned if remark)
        return [(remark, counts[remark]) for remark in dict.fromkeys((*_ITEM_ORDER, *sorted(counts))) if counts[remark]]

    def requested(self, position: int, ledger: Ledger, release: Release) -> Amounts:
        """The node's total as this pod sees it: a matched Reservation is out of the way, and its pods count in full."""
        reservations, adoptable = self.matched.get(position, ()), self.adoptable.get(position, ())
        if not reservations and not adoptable:
            return ledger.requested
        requested = dict(ledger.requested)
        for info in reservations:
            add_into(requested, info.counted_once(release))
            add_into(requested, info.occupies, -1)
        for pod in adoptable:
            add_into(requested, pod.requests, -1)
        return requested | {keys.PODS: ledger.requested[keys.PODS] - len(reservations) - len(adoptable)}


class _Claim(NamedTuple):
    """All that matching needs of a pod. Pods that differ in other ways often have the same."""

    accepted_by: frozenset[_Owners]
    ignores: bool
    requirements: Keyed[tuple[ReservationAffinity | None, list[str], Amounts]]


def match_reservations(pod: Pod, requests: Amounts, cluster: ClusterState, examined: NodeSet) -> Matching:
    """The result is shared: a search for a smaller request asks the same again and again."""
    release, metadata = cluster.installation.scheduler.release, pod.metadata
    try:
        affinity, exact_names = wishes(metadata.annotations, release)
    except gojson.Malformed as error:
        return Matching(error=str(error))
    nodes = examined & cluster.where(has_reservations)
    ignores = release.knows_reservation_options and metadata.labels.get(keys.RESERVATION_IGNORED) == "true"
    nodes &= EVERY_NODE if ignores or not nodes else _with_clues(metadata, cluster)
    if not nodes:
        return Matching(affinity, ignores)
    accepted_by = frozenset() if ignores else accepting_owners(metadata, cluster, nodes)
    claim = _Claim(accepted_by, ignores, Keyed((affinity, exact_names, requests if exact_names else {})))
    return cluster.index(_match, claim, nodes) if nodes.bit_count() > 1 else _match(cluster, claim, nodes)


def accepting_owners(pod: ObjectMeta, cluster: ClusterState, nodes: NodeSet) -> frozenset[_Owners]:
    """The lists of owners, of the Reservations on these nodes, that accept the pod."""
    nodes &= _with_clues(pod, cluster)
    near = (owners for owners, having in cluster.groups(_owner_lists).items() if having & nodes) if nodes else ()
    return frozenset(owners for owners in near if any(owner.accepts(pod) for owner in owners.value))


def _with_clues(pod: ObjectMeta, cluster: ClusterState) -> NodeSet:
    names = ("", pod.name, *(owner.name for owner in pod.owner_references))
    by_clue = cluster.groups(_owner_clues)
    return union(by_clue.get(clue, 0) for clue in (*pod.labels.items(), *(("", name) for name in names)))


def _match(cluster: ClusterState, claim: _Claim, nodes: NodeSet) -> Matching:
    release, (affinity, exact_names, requests) = cluster.installation.scheduler.release, claim.requirements.value
    result = Matching(affinity, claim.ignores)
    for position, ledger in cluster.each(nodes):
        for info in ledger.reservations:
            if not (claim.ignores or Keyed(info.owners) in claim.accepted_by):
                continue
            if info.unmatchable:
                if info.once and info.assigned and release.may_match_used_reservations:
                    result.closing.append(info)
                continue
            remark = ""
            if not claim.ignores:
                remark = _remark(info, ledger, affinity, is_exact(info, requests, exact_names), release)
                result.owned.append((info, remark))
            if remark in ("", NAMED):
                result.matched.setdefault(position, []).append(info)
    return result


def match_running_pods(reservation: Reservation, cluster: ClusterState, examined: NodeSet, label: str) -> Matching:
    """The pods that a pre-allocating Reservation could adopt: each must accept it as a pending pod would.

    In cluster mode they are those with `label`, whoever its owners are.
    """
    release = cluster.installation.scheduler.release
    info = reservation_info(reservation, reserve_pod_info(reservation, release.upstream), release)
    info.unschedulable = False
    by_label = release.knows_pre_allocation_policy and reservation.spec.pre_allocation_policy.mode == "Cluster"
    result = Matching(adopter=info)
    for position, ledger in cluster.each(examined):
        for pod in ledger.pods:
            is_offered = pod.labels.get(label) == "true" if by_label else _is_owner(pod, info.owners, cluster, ledger)
            if pod.is_reserve_pod or not is_offered:
                continue
            try:
                affinity, exact_names = wishes(pod.wishes or {}, release)
            except gojson.Malformed:
                continue
            remark = _remark(info, ledger, affinity, is_exact(info, pod.requests, exact_names), release)
            result.owned.append((info, remark))
            if remark in ("", NAMED):
                result.adoptable.setdefault(position, []).append(pod)
    return result


def _is_owner(pod: PodInfo, owners: list[Owner], cluster: ClusterState, ledger: Ledger) -> bool:
    """Only a label selector finds a running pod, and then some whole entry has to accept it."""
    selecting = [owner for owner in owners if owner.label_selector and owner.label_selector.matches(pod.labels)]
    if pod.assigned_to or not selecting:
        return False
    if any(not (owner.object or owner.controller) for owner in selecting):
        return True
    found = next(cluster.nodes([ledger.name])).objects.get(Pod, pod.name, pod.namespace)
    return found is not None and any(owner.accepts(found.metadata) for owner in owners)


@reading("reservations")
def _owner_lists(ledger: Ledger) -> set[_Owners]:
    return {Keyed(info.owners) for info in ledger.reservations}


@reading("reservations")
def _owner_clues(ledger: Ledger) -> set[_Clue]:
    """For each owner entry, one thing that a pod has to show. Only the nodes that share a clue are then searched."""
    clues = set()
    for owner in (owner for info in ledger.reservations for owner in info.owners):
        if owner.label_selector and owner.label_selector.match_labels:
            clues.add(min(owner.label_selector.match_labels.items()))
        else:
            named = owner.object or owner.controller
            clues.add(("", named.name if named else ""))
    return clues


def strained(cluster: ClusterState) -> NodeSet:
    """The only nodes on which matching a Reservation can leave a pod less room than others have."""
    return cluster.where(_is_strained)


@reading("reservations")
def _is_strained(ledger: Ledger) -> bool:
    return any(
        info.remaining(resource) < 0 or not 0 <= info.allocated.get(resource, 0) <= info.occupies.get(resource, 0)
        for info in ledger.reservations
        for resource in {*info.occupies, *info.allocatable, *info.allocated, *info.held_back}
    )


@reading("reservations")
def has_reservations(ledger: Ledger) -> bool:
    return bool(ledger.reservations)


def wishes(annotations: dict[str, str], release: Release) -> tuple[ReservationAffinity | None, list[str]]:
    text = annotations.get(keys.RESERVATION_AFFINITY)
    affinity = None if text is None else gojson.decode(text or "{}", ReservationAffinity)
    if not release.knows_reservation_options:
        return affinity and ReservationAffinity("", affinity.reservation_selector, affinity.required), []
    return affinity, gojson.decode(annotations.get(keys.EXACT_MATCH) or "{}", ExactMatch).resource_names


def _remark(
    info: ReservationInfo, ledger: Ledger, affinity: ReservationAffinity | None, exact: bool, release: Release
) -> str:
    if affinity and affinity.name:
        return OTHER_NAME if affinity.name != info.name else NAMED if exact else INEXACT
    tolerant = (
        affinity and release.tolerates_unschedulable_reservations and not untolerated([CORDON], affinity.tolerations)
    )
    if info.unschedulable and not tolerant:
        return UNSCHEDULABLE
    if affinity:
        if info.taints and (taints := untolerated(info.taints, affinity.tolerations)):
            return f"had untolerated taint {{{taints[0].key}: {taints[0].value}}}"
        if not selects(affinity, info.name, ledger.labels | info.labels):
            return NO_AFFINITY
    return "" if exact else INEXACT


def selects(affinity: ReservationAffinity, name: str, labels: dict[str, str]) -> bool:
    return affinity.reservation_selector.items() <= labels.items() and (
        affinity.required is None or any(t.matches(name, labels) for t in affinity.required.reservation_selector_terms)
    )


def is_exact(info: ReservationInfo, requests: Amounts, names: list[str]) -> bool:
    for name in names:
        if requests.get(name) != info.allocatable.get(name):
            return False
        if name not in requests:
            # Upstream stops at a resource that neither side has.
            break
    return True
