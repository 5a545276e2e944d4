"""What a Reservation holds, has given and leaves idle."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import reserve_pod_info
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.reports.gpus import gpus_taken
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts, total
from koordweb.kube.reservations import Reservation


class ReservationReport(msgspec.Struct):
    name: str
    phase: str
    node: str | None
    policy: str
    allocate_once: bool
    owners: list[Message]
    expires_at: datetime | None
    overridden_expires: datetime | None
    """Its `expires`, where its `ttl` makes it lapse at another time or never."""
    reserved: Amounts
    """What it holds when Available, and otherwise what it asks or asked for."""
    allocated: Amounts | None
    """Summed from its pods. Null when it holds nothing on a node, or when pods could not be read."""
    idle: Amounts | None
    pods: list[str]
    unmatchable: Message | None


class Use(NamedTuple):
    """What becomes of one resource of a Reservation."""

    held: int
    asked: int
    """By its pods, whether or not it keeps account of the resource."""
    taken: int
    """The same, with GPUs that they asked for under another name."""
    held_back: int

    @property
    def idle(self) -> int:
        return max(0, self.held - self.taken - self.held_back)


def use_of(info: ReservationInfo, ledger: Ledger, release: Release) -> dict[str, Use]:
    pods = [pod for pod in ledger.pods if pod.assigned_to == info.uid and not pod.is_reserve_pod]
    asked, gpus = total(pod.requests for pod in pods), gpus_taken(pods, ledger, release)
    uses = {}
    for name, held in (info.occupies | info.allocatable).items():
        taken = max(asked.get(name, 0), gpus.get(name, 0))
        uses[name] = Use(held, asked.get(name, 0), taken, max(0, min(info.held_back.get(name, 0), held - taken)))
    return uses


def reservation_report(
    reservation: Reservation,
    installation: Installation,
    info: ReservationInfo | None = None,
    ledger: Ledger | None = None,
) -> ReservationReport:
    """`ledger` is None where the node's pods could not be read."""
    spec = reservation.spec
    reserved = (
        info.allocatable if info else reserve_pod_info(reservation, installation.scheduler.release.upstream).requests
    )
    uses = use_of(info, ledger, installation.scheduler.release) if info and ledger else None
    return ReservationReport(
        name=reservation.name,
        phase=reservation.phase,
        node=reservation.node or None,
        policy=spec.allocate_policy or "Default",
        allocate_once=spec.allocate_once,
        owners=[owner.described for owner in spec.owners],
        expires_at=reservation.deadline,
        overridden_expires=spec.expires if spec.expires != reservation.deadline else None,
        reserved=reserved,
        allocated={name: uses[name].taken for name in reserved} if uses is not None else None,
        idle={name: uses[name].idle for name in reserved} if uses is not None else None,
        pods=info.assigned if info else [],
        unmatchable=info.unmatchable if info else None,
    )
