"""What a Reservation holds, has given and leaves idle."""

from datetime import datetime

import msgspec

from koordweb.engine.installation import Installation
from koordweb.engine.ledger.holds import Hold
from koordweb.engine.ledger.residents import stand_in
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import Reservation


class ReservationReport(msgspec.Struct):
    name: str
    phase: str
    node: str | None
    policy: str
    allocate_once: bool
    owners: list[str]
    expires_at: datetime | None
    overridden_expires: datetime | None
    """Its `expires`, where its `ttl` makes it lapse at another time or never."""
    reserved: Amounts
    """What it holds when Available, and otherwise what it asks or asked for."""
    allocated: Amounts | None
    """Summed from its pods. Null when it holds nothing on a node, or when pods could not be read."""
    idle: Amounts | None
    pods: list[str]
    unmatchable: str | None


def reservation_report(
    reservation: Reservation, installation: Installation, hold: Hold | None = None, pods_known: bool = True
) -> ReservationReport:
    spec = reservation.spec
    reserved = hold.allocatable if hold else stand_in(reservation, installation.scheduler.release.upstream).requests
    counted = hold if pods_known else None
    return ReservationReport(
        name=reservation.name,
        phase=reservation.phase,
        node=reservation.node or None,
        policy=spec.allocate_policy or "Default",
        allocate_once=spec.allocate_once,
        owners=[str(owner) for owner in spec.owners],
        expires_at=reservation.deadline,
        overridden_expires=spec.expires if spec.expires != reservation.deadline else None,
        reserved=reserved,
        allocated={name: counted.allocated.get(name, 0) for name in reserved} if counted else None,
        idle={name: max(0, counted.remaining(name)) for name in reserved} if counted else None,
        pods=hold.assigned if hold else [],
        unmatchable=(hold.unmatchable or None) if hold else None,
    )
