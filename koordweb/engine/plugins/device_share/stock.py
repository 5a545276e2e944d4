"""What is free on each of a node's devices, and whether that covers a pod's demands."""

from collections.abc import Iterable

from koordweb.engine.config.releases import Release
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Shortfall
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.devices import DeviceLedger, Share
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo
from koordweb.engine.plugins.device_share.demands import Demand
from koordweb.kube.keys import GPU_MEMORY, GPU_MEMORY_RATIO
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts, add_into

_Slot = tuple[str, int]
_BySlot = dict[_Slot, Amounts]
Allocation = tuple[list[Share], list[Failure]]
"""The shares that the pod would be given, or why it gets none."""


def free_shares(ledger: Ledger, opened: Iterable[ReservationInfo] = ()) -> list[Share]:
    """What a Reservation's pods use of its devices counts once. The rest of an opened one counts as free."""
    used = _summed(share for pod in ledger.pods for share in pod.devices)
    for reservation in (reservation for reservation in ledger.reservations if not reservation.unmatchable):
        held, given = _held(ledger, reservation)
        for slot in held:
            add_into(used[slot], held[slot] if reservation in opened else given.get(slot, {}), -1)
    return [
        Share(card.type, card.minor, _less(card.amounts, used.get((card.type, card.minor), {})))
        for card in (ledger.devices.cards if ledger.devices else ())
    ]


def allocate(state: CycleState, demands: list[Demand], ledger: Ledger, matched: list[ReservationInfo]) -> Allocation:
    """From one of the matched Reservations if that works; else from the node, unless the pod must use one."""
    devices, holders = (
        ledger.devices or DeviceLedger([]),
        [reservation for reservation in matched if _held(ledger, reservation)[0]],
    )
    failures: list[Failure] = []
    for reservation in [] if state.matching.ignores else holders:
        free = free_shares(ledger, [reservation])
        shares, failed = _take(demands, devices, _inside(ledger, reservation, free), state.release)
        if not failed:
            return shares, []
        failures += [failure.inside_reservation() for failure in failed]
    if failures and state.matching.affinity:
        return [], failures
    return _take(demands, devices, free_shares(ledger, holders), state.release)


def _inside(ledger: Ledger, reservation: ReservationInfo, free: list[Share]) -> list[Share]:
    """A Reservation's own devices come first. A Restricted one offers no other of the same type."""
    held, given = _held(ledger, reservation)
    own = [share for share in free if (share.type, share.minor) in held]
    if reservation.policy != RESTRICTED:
        return own + [share for share in free if share not in own]
    left = {slot: _less(amounts, given.get(slot, {})) for slot, amounts in held.items()}
    capped = [
        Share(s.type, s.minor, {r: min(v, left[s.type, s.minor].get(r, v)) for r, v in s.amounts.items()}) for s in own
    ]
    return capped + [share for share in free if all(share.type != kind for kind, _ in held)]


def _take(demands: list[Demand], devices: DeviceLedger, free: list[Share], release: Release) -> Allocation:
    for demand in demands:
        listed = [card for card in devices.cards if card.type == demand.type]
        if not listed:
            evidence = Evidence(facts=[Message("devices.none-listed", type=demand.type)])
            return [], [Failure("no-such-device", f"Insufficient {demand.type} devices", evidence)]
        if demand.type == "gpu" and not release.knows_shared_gpus and not any(card.amounts for card in listed):
            return [], [Failure("no-healthy-device", "no healthy GPU Devices")]
    taken: list[Share] = []
    for demand in demands:
        sizes = {card.minor: card.amounts.get(GPU_MEMORY, 0) for card in devices.cards if card.type == demand.type}
        share = demand.share if release.knows_shared_gpus else _both_memories(demand.share, max(sizes.values()))
        fitting = [card for card in free if card.type == demand.type and _covers(card.amounts, share)]
        if len(fitting) < demand.count:
            return [], [_shortage(demand, devices, len(fitting), release)]
        taken += [Share(c.type, c.minor, _both_memories(share, sizes[c.minor])) for c in fitting[: demand.count]]
    return taken, []


def _shortage(demand: Demand, devices: DeviceLedger, fitting: int, release: Release) -> Failure:
    listed = [card for card in devices.cards if card.type == demand.type]
    by_topology = demand.type == "gpu" and devices.gpus_have_topology and release.knows_shared_gpus
    by_topology &= not (demand.is_shared_gpu and demand.count > 1)
    needs = [Message("devices.amount", resource=name, amount=amount) for name, amount in sorted(demand.share.items())]
    facts = [Message("devices.each-needs", amounts=needs)]
    if unhealthy := sum(not card.amounts for card in listed):
        facts.append(Message("devices.unhealthy", count=unhealthy, listed=len(listed)))
    amount = Shortfall.of(f"{demand.type} devices", demand.count, len(listed), len(listed) - fitting)
    reason = "Insufficient GPU Devices" if by_topology else f"Insufficient {demand.type} devices"
    return Failure("insufficient-devices", reason, Evidence([amount], facts=facts), preemption_helps=True)


def _covers(free: Amounts, share: Amounts) -> bool:
    return any(free.values()) and all(amount <= free.get(name, amount) for name, amount in share.items())


def _both_memories(share: Amounts, card_bytes: int) -> Amounts:
    if not card_bytes:
        return share
    if GPU_MEMORY in share:
        return {GPU_MEMORY_RATIO: int(share[GPU_MEMORY] / card_bytes * 100)} | share
    return share | {GPU_MEMORY: share.get(GPU_MEMORY_RATIO, 0) * card_bytes // 100}


def _held(ledger: Ledger, reservation: ReservationInfo) -> tuple[_BySlot, _BySlot]:
    """What the Reservation was allocated, and what its pods were."""
    return (
        _summed(share for pod in ledger.pods if pod.reservation_uid == reservation.uid for share in pod.devices),
        _summed(share for pod in ledger.pods if pod.assigned_to == reservation.uid for share in pod.devices),
    )


def _summed(shares: Iterable[Share]) -> _BySlot:
    by_slot: _BySlot = {}
    for share in shares:
        add_into(by_slot.setdefault((share.type, share.minor), {}), share.amounts)
    return by_slot


def _less(amounts: Amounts, used: Amounts) -> Amounts:
    return {name: max(0, amount - max(0, used.get(name, 0))) for name, amount in amounts.items()}
