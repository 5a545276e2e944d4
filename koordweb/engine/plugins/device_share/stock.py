"""What is free on each of a node's devices, as one pod sees it."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from koordweb.engine.ledger.devices import Layout, Share, layout_of
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import reading
from koordweb.kube.quantity import Amounts, add_into

Slot = tuple[str, int]
"""A device's type and minor."""
_BySlot = dict[Slot, Amounts]


class Use(msgspec.Struct, frozen=True, array_like=True, gc=False):
    free: list[Amounts | None]
    """One for each card. None for a card that a Restricted Reservation keeps the pod off."""
    busy_gpus: list[int]
    """Those of which any pod or Reservation has a share."""
    functions: list[tuple[str, int, str]]
    """The virtual functions that are taken, each after its slot."""
    own: list[Slot]
    """The devices of the Reservation that is being tried."""


class Stock(NamedTuple):
    """All that an allocation reads of a node, so nodes with equal stocks have the same answer."""

    layout_json: str
    use: Keyed[Use]

    @property
    def layout(self) -> Layout:
        return layout_of(self.layout_json)


@reading("devices", "pods")
def has_devices(ledger: Ledger) -> bool:
    """A node without a Device passes, unless its pods carry allocations."""
    return ledger.devices is not None or any(pod.devices for pod in ledger.pods)


@reading("devices")
def is_partial(ledger: Ledger) -> bool:
    return ledger.devices is not None and ledger.devices.layout.is_partial


def holds_devices(ledger: Ledger, reservation: ReservationInfo) -> bool:
    return any(pod.devices for pod in ledger.pods if pod.reservation_uid == reservation.uid)


def stock_of(ledger: Ledger, opened: Iterable[ReservationInfo] = (), inside: ReservationInfo | None = None) -> Stock:
    """What a Reservation's pods use of its devices counts once. The rest of an opened one counts as free."""
    shares = [share for pod in ledger.pods for share in pod.devices]
    used = _summed(shares)
    for reservation in (reservation for reservation in ledger.reservations if not reservation.unmatchable):
        held, given = _held(ledger, reservation)
        for slot in held:
            add_into(used[slot], held[slot] if reservation in opened else given.get(slot, {}), -1)
    text = ledger.devices.layout_json if ledger.devices else "{}"
    slots = {(card.type, card.minor): card.amounts for card in layout_of(text).cards}
    free = {slot: _less(amounts, used[slot]) if slot in used else amounts for slot, amounts in slots.items()}
    held, given = _held(ledger, inside) if inside else ({}, {})
    if inside and inside.policy == RESTRICTED:
        free = {slot: amounts for slot, amounts in free.items() if slot in held or all(slot[0] != t for t, _ in held)}
        for slot in held.keys() & free.keys():
            left = _less(held[slot], given.get(slot, {}))
            free[slot] = {name: min(amount, left.get(name, amount)) for name, amount in free[slot].items()}
    busy = sorted(minor for kind, minor in used if kind == "gpu")
    functions = sorted((share.type, share.minor, function) for share in shares for function in share.functions)
    return Stock(text, Keyed(Use([free.get(slot) for slot in slots], busy, functions, sorted(held))))


@reading("devices", "pods", "reservations")
def stocks(ledger: Ledger) -> list[Stock]:
    return [stock_of(ledger)] if has_devices(ledger) else []


@reading("devices", "pods", "reservations")
def tallies(ledger: Ledger) -> list[object]:
    """Like `stocks`, for a pod to which any devices will do: it matters only how many have how much free."""
    if not has_devices(ledger):
        return []
    stock = stock_of(ledger)
    if stock.layout.honours_partitions:
        return [stock]
    cards = zip(stock.layout.cards, stock.use.value.free, strict=True)
    amounts = sorted((card.type, sorted(card.amounts.items()), sorted((free or {}).items())) for card, free in cards)
    return [Keyed((stock.layout.has_gpu_tree, amounts))]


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
