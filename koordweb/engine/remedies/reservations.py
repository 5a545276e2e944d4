"""Release an idle Reservation, or let a pod do without one."""

from collections.abc import Iterator

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.remedies.steps import Step, listed
from koordweb.engine.remedies.templates import rewrite
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import keys, kubectl
from koordweb.kube.changes import Change
from koordweb.kube.units import humanize


def drop_affinity(trial: Trial, position: int | None) -> Iterator[Step]:
    if keys.EXACT_MATCH in trial.pod.metadata.annotations:
        yield Step(
            "drop-reservation-affinity",
            f"stop demanding a Reservation of exactly its size (annotation {keys.EXACT_MATCH})",
            trial.on_members(lambda member: rewrite(member, "annotations", keys.EXACT_MATCH, None)),
            cost="It may take part of a Reservation that another of its owners needs whole.",
        )
    yield Step(
        "drop-reservation-affinity",
        f"let it run outside a Reservation (remove annotation {keys.RESERVATION_AFFINITY})",
        trial.on_members(lambda member: rewrite(member, "annotations", keys.RESERVATION_AFFINITY, None)),
        drawback="The pod competes for unreserved room like any other.",
    )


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
    idle = [reservation for reservation in _idle(ledger) if reservation not in own]
    if not idle or not trial.objects_on(position):
        return
    for reservation in sorted(
        idle, key=lambda reservation: (reservation.occupies.get(keys.CPU, 0), reservation.occupies.get(keys.MEMORY, 0))
    ):
        change = Change("Reservation", "", reservation.name, delete=True)
        held = listed(
            [f"{humanize(r, n)} of {r}" for r, n in reservation.allocatable.items() if n] or ["a pod's place"]
        )
        owners = " or ".join(map(str, reservation.owners)) or "nobody"
        yield Step(
            "release-reservation",
            f"delete the idle Reservation {reservation.name} on {ledger.name}",
            [change],
            cost=f"The {held} that {reservation.name} keeps for {owners} will no longer be kept.",
            commands=(kubectl.delete(change.kind, "", reservation.name),),
        )


def _idle(ledger: Ledger) -> list[ReservationInfo]:
    return [
        reservation for reservation in ledger.reservations if not reservation.assigned and not reservation.namespace
    ]


def _free_once_released(ledger: Ledger, resource: str) -> int:
    return ledger.free(resource) + sum(reservation.occupies.get(resource, 0) for reservation in ledger.reservations)
