"""Devices of several types at once, of which the joint ones are to share PCIe switches."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from koordweb.engine.framework.outcomes import Evidence
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.devices import Card, Share
from koordweb.engine.plugins.device_share.gpus import pick_gpus
from koordweb.engine.plugins.device_share.request import Request
from koordweb.engine.plugins.device_share.supply import APART, Refused, Supply
from koordweb.kube.messages import Message

_Picks = dict[str, list[Card]]
_Place = tuple[int, int, str]


def pick_all(request: Request, supplies: list[Supply]) -> list[Share]:
    """Raises Refused. Upstream takes the types that are not joint in any order, and here GPUs come first."""
    joint, picks = [supply for supply in supplies if supply.type in request.joint], _Picks()
    if joint:
        picks = _following(request, joint) if request.release.knows_gpu_topology else _searched(request, joint)
    for other in joint[1:] if request.same_switches and picks else ():
        if _switches(picks[other.type]) != (switches := _switches(picks[joint[0].type])):
            fact = other.apart("devices.apart-other-switches", type=joint[0].type, switches=sorted(switches))
            raise _apart("node(s) Device Joint-Allocate rules violation", fact)
    return [s.share_of(card) for s in supplies for card in picks.get(s.type) or _pick(s, s.count)]


def _pick(supply: Supply, count: int, near: Collection[str] = ()) -> list[Card]:
    follows_topology = supply.type == "gpu" and supply.request.release.knows_gpu_topology
    return (pick_gpus(supply) if follows_topology else None) or supply.pick(count, near)


def _following(request: Request, joint: list[Supply]) -> _Picks:
    """The first type is picked as if it were alone, and is never reconsidered."""
    primary, *others = joint
    cards = _pick(primary, primary.count)
    near = _switches(cards)
    least = len(near) if request.same_switches else 0
    return {primary.type: cards} | {other.type: _pick(other, max(other.count, least), near) for other in others}


def _searched(request: Request, joint: list[Supply]) -> _Picks:
    """The first switch, else zone, else the node, that has all types. Empty if they may as well be picked apart."""
    primary, *others = joint
    for places, good in _attempts(joint[-1]):
        among = {s.type: [card for card in s.visible if places is None or _place(card) in places] for s in joint}
        with suppress(Refused):
            cards = primary.pick(primary.count, good, among[primary.type])
            near = _switches(cards)
            count = max(1, len(near) * request.same_switches)
            return {primary.type: cards} | {other.type: other.pick(count, near, among[other.type]) for other in others}
    if not request.same_switches:
        return {}
    reason = "node(s) Joint-Allocate rules not met"
    if len(primary.serving) < primary.count or not joint[-1].serving:
        raise (joint[-1] if len(primary.serving) >= primary.count else primary).shortage(reason, 1)
    raise _apart(reason, primary.apart("devices.apart-no-partner", type=joint[-1].type))


def _attempts(last: Supply) -> Iterator[tuple[list[_Place] | None, set[str]]]:
    """Where to look, and the switches to prefer there: those on which the last joint type has room."""
    places = sorted({place for card in last.layout.cards if (place := _place(card))})
    good = {_place(card) for card in last.visible if last.has_room(card)}
    for place in sorted(places, key=lambda place: place not in good):
        yield [place], {place[2]}
    zones = [[place for place in places if place[1] == zone] for zone in sorted({place[1] for place in places})]
    attempts = [(own, {place[2] for place in own if place in good}) for own in zones]
    yield from sorted(attempts, key=lambda attempt: -len(attempt[1]))
    yield None, {place[2] for place in places if place in good}


def _place(card: Card) -> _Place | None:
    return (card.topology.socket, card.zone or 0, card.topology.switch) if card.topology else None


def _switches(cards: list[Card]) -> set[str]:
    return {card.switch for card in cards if card.switch is not None}


def _apart(reason: str, fact: Message) -> Refused:
    return Refused(Failure(APART, reason, Evidence(facts=[fact]), preemption_helps=True))
