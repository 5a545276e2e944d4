"""A node's GPUs and other devices, how they are connected, and who holds them."""

import msgspec

from koordweb.engine.ledger.devices import ANY_ZONE, Card
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.device_share.stock import stock_of
from koordweb.kube.messages import Reference
from koordweb.kube.quantity import Amounts


class DeviceHolder(msgspec.Struct):
    object: Reference
    amounts: Amounts
    virtual_functions: list[str]


class DeviceReport(msgspec.Struct):
    type: str
    minor: int
    healthy: bool | None
    """Null where the node's Device was not read."""
    capacity: Amounts
    holders: list[DeviceHolder]
    numa_zone: int | None = None
    pcie_switch: str | None = None
    labels: dict[str, str] = {}
    virtual_functions: int = 0
    taken_percent: int | None = None
    """Of the resource that it has least left of. Null if it is unhealthy, or pods or Reservations were not read."""

    @property
    def place(self) -> tuple[bool, int, str]:
        """Sorts the devices by zone and switch."""
        return self.numa_zone is None, self.numa_zone or 0, self.pcie_switch or ""


class LinkedGpus(msgspec.Struct):
    minors: list[int]
    score: int
    ring_bandwidth: str | None
    free: bool | None
    """Whether all are healthy and wholly unused. Null where pods or Reservations were not read."""


class GpuPartitions(msgspec.Struct):
    enforced: bool
    sets: list[LinkedGpus]
    """Largest first."""


def device_reports(ledger: Ledger, is_read: bool, holders_known: bool = True) -> list[DeviceReport]:
    stock = stock_of(ledger)
    cards = zip(stock.layout.cards, stock.use.value.free, strict=True)
    reports = {(card.type, card.minor): _report(card, free if holders_known else None) for card, free in cards}
    for pod in ledger.pods:
        for share in pod.devices:
            # A pod may hold a card that has since dropped off the Device's list.
            unlisted = DeviceReport(share.type, share.minor, False if is_read else None, {}, [])
            report = reports.setdefault((share.type, share.minor), unlisted)
            report.holders.append(DeviceHolder(pod.reference, share.amounts, list(share.functions)))
    return list(reports.values())


def gpu_partitions(ledger: Ledger, holders_known: bool) -> GpuPartitions | None:
    stock = stock_of(ledger)
    if not stock.layout.partitions:
        return None
    unused = {card.minor for card in stock.layout.of_type("gpu") if card.amounts} - set(stock.use.value.busy_gpus)
    sets = [
        LinkedGpus(
            partition.minors,
            partition.allocation_score,
            None if partition.ring_bus_bandwidth is None else str(partition.ring_bus_bandwidth),
            unused.issuperset(partition.minors) if holders_known else None,
        )
        for _, partitions in sorted(stock.layout.partitions.items(), reverse=True)
        for partition in partitions
    ]
    return GpuPartitions(stock.layout.honours_partitions, sets)


def _report(card: Card, free: Amounts | None) -> DeviceReport:
    taken = (100 - 100 * free[name] // size for name, size in card.amounts.items() if free is not None and size > 0)
    return DeviceReport(
        card.type,
        card.minor,
        bool(card.amounts),
        card.amounts,
        [],
        numa_zone=None if card.zone == ANY_ZONE else card.zone,
        pcie_switch=card.switch or None,
        labels=card.labels,
        virtual_functions=sum(len(group.vfs) for group in card.function_groups),
        taken_percent=max(taken, default=None),
    )
