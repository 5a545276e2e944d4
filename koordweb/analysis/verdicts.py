"""The explanations of what is pending: working them out, sparingly if need be, and storing them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from time import monotonic
from typing import TypeVar

from koordweb.analysis import rows
from koordweb.analysis.history.pods import record_waits
from koordweb.analysis.memory import Explained
from koordweb.analysis.replacing import replace
from koordweb.engine.explain.blocking import blocked_among
from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease

T = TypeVar("T")

_RENEW_SECONDS = 5


def explain_pending(
    state: ClusterState, earlier: Explained, is_due: Callable[[bytes], bool] | None, lease: Lease
) -> Explained:
    """Given `is_due`, pods that were blocked and still are keep their `earlier` explanation until their turn."""
    subjects = waiting(state)
    blocked = {id(subject): own for subject, own in earlier if own.verdict == "blocked"} if is_due else {}
    classes = defaultdict(list)
    for subject in subjects:
        if id(subject) in blocked:
            classes[equivalence_key(subject, state)].append(subject)
    resting = [members for key, members in classes.items() if is_due and not is_due(key)]
    staying = compress(resting, blocked_among([members[0] for members in resting], state))
    known = {id(subject): blocked[id(subject)] for members in staying for subject in members}
    others = [subject for subject in subjects if id(subject) not in known]
    known.update(zip(map(id, others), _renewing(lease, explain_all(others, state, rows=0)), strict=True))
    return [(subject, known[id(subject)]) for subject in subjects]


def have_same_verdicts(one: Explained, other: Explained) -> bool:
    """And the very same pods."""
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(a is b and own.verdict == its.verdict for (a, own), (b, its) in pairs)


def store_pending(cluster: Cluster, explained: Explained, state: ClusterState, lease: Lease, has_rows: bool) -> None:
    classes, members = rows.pending_rows(cluster.pk, explained)
    if has_rows and "Pod" not in state.installation.unread:
        record_waits(cluster, [explanation for _, explanation in explained], members.differing, lease, state.now)
    replace(lease, classes, members)


def _renewing(lease: Lease, items: Iterable[T]) -> Iterator[T]:
    due = monotonic() + _RENEW_SECONDS
    for item in items:
        yield item
        if monotonic() > due:
            lease.renew()
            due = monotonic() + _RENEW_SECONDS
