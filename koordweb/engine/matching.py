"""Which Reservations a pod may use."""

from collections import Counter
from dataclasses import dataclass, field

from koordweb.engine.ledger.holds import Hold
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import NodeSet, node_set
from koordweb.engine.releases import Release
from koordweb.engine.snapshot import Snapshot
from koordweb.kube import gojson, keys
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, add_into
from koordweb.kube.reservations import ExactMatch, ReservationAffinity
from koordweb.kube.selectors import CORDON, untolerated

NAMED = "exactly matches the requested reservation name"
OTHER_NAME = "didn't match the requested reservation name"
NO_AFFINITY = "didn't match affinity rules"
UNSCHEDULABLE = "is unschedulable"
INEXACT = "is not exact matched"
_ITEM_ORDER = (NAMED, OTHER_NAME, NO_AFFINITY, UNSCHEDULABLE, INEXACT)


@dataclass
class Matching:
    affinity: ReservationAffinity | None = None
    """Set when the pod must use a Reservation."""
    ignores: bool = False
    error: str = ""
    matched: dict[int, list[Hold]] = field(default_factory=dict)
    """By the node's position."""
    owned: list[tuple[Hold, str]] = field(default_factory=list)
    """Each Reservation whose owners accept the pod, and what the scheduler remarks of it."""

    @property
    def nodes(self) -> NodeSet:
        return node_set(self.matched)

    def remarks(self) -> list[tuple[str, int]]:
        counts = Counter(remark for _, remark in self.owned if remark)
        return [(remark, counts[remark]) for remark in dict.fromkeys((*_ITEM_ORDER, *sorted(counts))) if counts[remark]]

    def requested(self, position: int, ledger: Ledger, release: Release) -> Amounts:
        """The node's total as this pod sees it: a matched Reservation is out of the way, and its pods count in full."""
        holds = self.matched.get(position)
        if not holds:
            return ledger.requested
        requested = dict(ledger.requested)
        for hold in holds:
            add_into(requested, hold.counted_once(release))
            add_into(requested, hold.occupies, -1)
        return requested | {keys.PODS: ledger.requested[keys.PODS] - len(holds)}


def match_reservations(pod: Pod, requests: Amounts, snapshot: Snapshot, examined: NodeSet) -> Matching:
    release = snapshot.installation.scheduler.release
    try:
        affinity, exact_names = _wishes(pod, release)
    except gojson.Malformed as error:
        return Matching(error=str(error))
    ignores = release.knows_reservation_options and pod.metadata.labels.get(keys.RESERVATION_IGNORED) == "true"
    result = Matching(affinity, ignores)
    for position, ledger in snapshot.each(examined & snapshot.where(has_holds)):
        for hold in ledger.holds:
            if hold.unmatchable or not (ignores or any(owner.accepts(pod.metadata) for owner in hold.owners)):
                continue
            remark = ""
            if not ignores:
                remark = _remark(hold, ledger, affinity, _is_exact(hold, requests, exact_names), release)
                result.owned.append((hold, remark))
            if remark in ("", NAMED):
                result.matched.setdefault(position, []).append(hold)
    return result


def has_holds(ledger: Ledger) -> bool:
    return bool(ledger.holds)


def _wishes(pod: Pod, release: Release) -> tuple[ReservationAffinity | None, list[str]]:
    annotations = pod.metadata.annotations
    text = annotations.get(keys.RESERVATION_AFFINITY)
    affinity = None if text is None else gojson.decode(text or "{}", ReservationAffinity)
    if not release.knows_reservation_options:
        return affinity and ReservationAffinity("", affinity.reservation_selector, affinity.required), []
    return affinity, gojson.decode(annotations.get(keys.EXACT_MATCH) or "{}", ExactMatch).resource_names


def _remark(hold: Hold, ledger: Ledger, affinity: ReservationAffinity | None, is_exact: bool, release: Release) -> str:
    if affinity and affinity.name:
        return OTHER_NAME if affinity.name != hold.name else NAMED if is_exact else INEXACT
    tolerant = (
        affinity and release.tolerates_unschedulable_reservations and not untolerated([CORDON], affinity.tolerations)
    )
    if hold.unschedulable and not tolerant:
        return UNSCHEDULABLE
    if affinity:
        if taints := untolerated(hold.taints, affinity.tolerations):
            return f"had untolerated taint {{{taints[0].key}: {taints[0].value}}}"
        if not _selects(affinity, hold.name, ledger.labels | hold.labels):
            return NO_AFFINITY
    return "" if is_exact else INEXACT


def _selects(affinity: ReservationAffinity, name: str, labels: dict[str, str]) -> bool:
    return affinity.reservation_selector.items() <= labels.items() and (
        affinity.required is None or any(t.matches(name, labels) for t in affinity.required.reservation_selector_terms)
    )


def _is_exact(hold: Hold, requests: Amounts, names: list[str]) -> bool:
    for name in names:
        if requests.get(name) != hold.allocatable.get(name):
            return False
        if name not in requests:
            # Upstream stops at a resource that neither side has.
            break
    return True
