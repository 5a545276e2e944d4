"""Release an idle Reservation, or let a pod do without one."""

from collections.abc import Iterator

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import rewrite
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import keys, kubectl
from koordweb.kube.changes import Change
from koordweb.kube.messages import Amount, Message, Reference


def drop_affinity(trial: Trial, position: int | None) -> Iterator[Step]:
    def without(key: str) -> list[Change]:
        return trial.on_members(lambda member: rewrite(member, "annotations", key, None))

    code, exact, affinity = "drop-reservation-affinity", keys.EXACT_MATCH, keys.RESERVATION_AFFINITY
    if exact in trial.pod.metadata.annotations:
        yield Step(code, Message("remedy.drop-exact-match", key=exact), without(exact), cost=Message("cost.inexact"))
    text = Message("remedy.drop-reservation-affinity", key=affinity)
    yield Step(code, text, without(affinity), drawback=Message("drawback.unreserved"))


def worth_releasing(trial: Trial) -> NodeSet:
    """The nodes that would have room if all their idle Reservations went."""
    state = trial.cycle.state
    nodes = state.cluster.where(_idle)
    for resource, asked in state.requests.items() if nodes else ():
        if asked > 0 and not state.profile.arguments.fit.ignores(resource):
            nodes &= ~state.cluster.levels(_free_once_released, resource).below(asked)
    return nodes


def release(trial: Trial, position: int | None) -> Iterator[Step]:
    """The smallest first. A Reservation that the pod itself can use is not in its way."""
    if position is None or not trial.profile.is_koordinator:
        return
    ledger, own = trial.ledger(position), trial.cycle.state.matching.matched.get(position, [])
    idle = [
        reservation for reservation in _idle(ledger) if reservation not in own and reservation.name not in trial.kept
    ]
    if not idle or not trial.objects_on(position):
        return
    for info in sorted(idle, key=lambda info: (info.occupies.get(keys.CPU, 0), info.occupies.get(keys.MEMORY, 0))):
        named = Reference("Reservation", info.name)
        owners = [owner.described for owner in info.owners] or Message("cost.nobody")
        held = [Amount(resource, amount) for resource, amount in info.allocatable.items() if amount]
        yield Step(
            "release-reservation",
            Message("remedy.release-reservation", reservation=named, node=Reference("Node", ledger.name)),
            [Change("Reservation", "", info.name, delete=True)],
            cost=Message(
                "cost.released" if held else "cost.released-place", reservation=named, held=held, owners=owners
            ),
            commands=(kubectl.delete("Reservation", "", info.name),),
        )


def _idle(ledger: Ledger) -> list[ReservationInfo]:
    return [info for info in ledger.reservations if not info.assigned and not info.namespace]


def _free_once_released(ledger: Ledger, resource: str) -> int:
    return ledger.free(resource) + sum(reservation.occupies.get(resource, 0) for reservation in ledger.reservations)
