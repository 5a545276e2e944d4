"""Each of a node's resources, from its capacity down to what the scheduler finds free."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.cpus import FULL_CORES
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.zones import amplify
from koordweb.engine.plugins.node_numa_resource.amplification import charged
from koordweb.engine.reports.gpus import gpus_taken
from koordweb.engine.reports.reservations import use_of
from koordweb.kube import gojson, keys
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.quantity import Amounts, ResourceList, amounts_of

IDLE = "idle"
_NO_REASON = verbatim("")


class ResourceLine(msgspec.Struct, gc=False):
    """One resource, from capacity down to what the scheduler finds free. Null is unknown."""

    capacity: int
    kubelet_reserved: int
    amplified: int
    """What is added to allocatable beyond the machine's own."""
    annotation_reserved: int
    allocatable: int
    pods: int | None
    reservations: int | None
    """What Reservations hold, and the pods inside them leave idle."""
    others: dict[str, int]
    """What else is taken off: `held_back`, `counted_twice`, `overflow` (negative), `other_names`, `pinned` and
    `unpinnable`."""
    free: int | None

    @property
    def taken(self) -> int | None:
        """By pods and Reservations. What cannot be pinned is not free, yet nobody has taken it."""
        return None if self.free is None else self.allocatable - self.free - self.others.get("unpinnable", 0)


class Charge(msgspec.Struct):
    """A part of a line's `reservations`, whose term is `idle`, or of one of its `others`."""

    term: str
    resource: str
    amount: int
    object: Reference | None = None
    """Null where it is the node's own."""
    # The schema cannot hold a message as a default.
    reason: Message = msgspec.field(default_factory=lambda: _NO_REASON)


def resource_lines(source: NodeObjects, ledger: Ledger, release: Release) -> dict[str, ResourceLine]:
    node, pods_known = source.node, "Pod" not in source.gaps
    all_known = pods_known and "Reservation" not in source.gaps
    needs_topology = bool(ledger.bind_policy) or (ledger.cpu_ratio or 1) > 1
    capacity, published = (keys.with_current_names(a) for a in (amounts_of(node.status.capacity), ledger.published))
    raw = amounts_of(gojson.decode_or_none(node.metadata.annotations.get(keys.RAW_ALLOCATABLE), ResourceList) or {})
    terms: dict[str, Amounts] = defaultdict(dict)
    for charge in charges(ledger, release) if all_known else ():
        terms[charge.resource][charge.term] = terms[charge.resource].get(charge.term, 0) + charge.amount
    lines = {}
    in_use = sorted(name for side in (published, ledger.requested) for name, amount in side.items() if amount)
    for name in dict.fromkeys((keys.CPU, keys.MEMORY, *in_use)):
        offered, allocatable, pods = (
            side.get(name, 0) for side in (published, ledger.allocatable, ledger.pod_requests)
        )
        whole, others = capacity.get(name, offered), terms[name]
        left_by_kubelet, idle = min(whole, offered, raw.get(name, offered)), others.pop(IDLE, 0)
        is_known = all_known and not (name == keys.CPU and needs_topology and "NodeResourceTopology" in source.gaps)
        lines[name] = ResourceLine(
            capacity=whole,
            kubelet_reserved=whole - left_by_kubelet,
            amplified=offered - left_by_kubelet,
            annotation_reserved=offered - allocatable,
            allocatable=allocatable,
            pods=pods if pods_known else None,
            reservations=idle if all_known else None,
            others=others if is_known else {},
            free=allocatable - pods - idle - sum(others.values()) if is_known else None,
        )
    return lines


def charges(ledger: Ledger, release: Release) -> list[Charge]:
    """All that a pod which owns no Reservation finds taken, beyond the requests of the node's pods."""
    found = [*_for_reservations(ledger, release), *_for_gpus(ledger, release), *_for_pinning(ledger)]
    return [charge for charge in found if charge.amount]


def _for_reservations(ledger: Ledger, release: Release) -> Iterator[Charge]:
    # A pod that operates as a Reservation is among the pods already.
    for reservation in (reservation for reservation in ledger.reservations if not reservation.namespace):
        who, once = Reference("Reservation", reservation.name), reservation.counted_once(release)
        yield Charge(IDLE, keys.PODS, 1, who)
        for name, use in use_of(reservation, ledger, release).items():
            if name != keys.PODS:
                inside, forgiven = min(use.held, use.asked), once.get(name, 0)
                reason = reservation.unmatchable or Message("report.unaccounted", resource=name)
                yield Charge(IDLE, name, use.idle, who)
                yield Charge("held_back", name, use.held_back, who)
                yield Charge("counted_twice", name, max(0, inside - forgiven), who, reason)
                yield Charge("overflow", name, min(0, inside - forgiven), who)
                yield Charge("other_names", name, min(use.held, use.taken) - inside, who)


def _for_gpus(ledger: Ledger, release: Release) -> Iterator[Charge]:
    """NodeResourcesFit keeps each name apart, but DeviceShare then finds the card taken."""
    for name, taken in gpus_taken(ledger.pods, ledger, release).items():
        unseen = min(taken, ledger.allocatable.get(name, 0)) - ledger.requested.get(name, 0)
        yield Charge("other_names", name, max(0, unseen))


def _for_pinning(ledger: Ledger) -> Iterator[Charge]:
    ratio, requested = ledger.cpu_ratio or 1, ledger.requested.get(keys.CPU, 0)
    surcharge = charged(ledger, requested) - requested
    room, seen, left = ledger.free(keys.CPU) - surcharge, frozenset[int](), surcharge
    for holder, pin in ((pod, pod.pin) for pod in ledger.pods if surcharge and pod.pin):
        # A Reservation and its pods list the same CPUs.
        before, seen = 1000 * len(seen), seen | pin.cpus
        part = amplify(1000 * len(seen), ratio) - amplify(before, ratio) - (1000 * len(seen) - before)
        left -= part
        yield Charge("pinned", keys.CPU, part, holder.reference)
    yield Charge("pinned", keys.CPU, left, Reference("Node", ledger.name), Message("report.pinned-while-waiting"))
    if ledger.bind_policy:
        policy = FULL_CORES if ledger.bind_policy == FULL_CORES else ""
        pinnable = ledger.cpus.usable_counts[policy] if ledger.cpus else 0
        yield Charge("unpinnable", keys.CPU, max(0, room - amplify(1000 * pinnable, ratio)))
