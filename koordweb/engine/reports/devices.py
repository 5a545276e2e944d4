"""A node's GPUs and other devices, and who holds them."""

import msgspec

from koordweb.engine.ledger.node import Ledger
from koordweb.kube.messages import Reference
from koordweb.kube.quantity import Amounts


class DeviceHolder(msgspec.Struct):
    object: Reference
    amounts: Amounts


class DeviceReport(msgspec.Struct):
    type: str
    minor: int
    healthy: bool | None
    """Null where the node's Device was not read."""
    capacity: Amounts
    holders: list[DeviceHolder]


def device_reports(ledger: Ledger, is_read: bool) -> list[DeviceReport]:
    reports = {
        (card.type, card.minor): DeviceReport(card.type, card.minor, bool(card.amounts), card.amounts, [])
        for card in (ledger.devices.cards if ledger.devices else ())
    }
    for pod_info in ledger.pods:
        for share in pod_info.devices:
            # A pod may hold a card that has since dropped off the Device's list.
            unlisted = DeviceReport(share.type, share.minor, False if is_read else None, {}, [])
            report = reports.setdefault((share.type, share.minor), unlisted)
            report.holders.append(DeviceHolder(pod_info.reference, share.amounts))
    return list(reports.values())
