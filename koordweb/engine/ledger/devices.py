"""A node's GPUs and other devices, and the shares of them that pods hold."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern

import msgspec

from koordweb.engine.config.releases import Release
from koordweb.kube import gojson, keys
from koordweb.kube.devices import PARTITIONS, DeviceAllocation, Partition, PartitionTable
from koordweb.kube.nodes import Device, DeviceTopology, Node, VirtualFunctionGroup
from koordweb.kube.quantity import Amounts, ResourceList, amounts_of

ANY_ZONE = -1
_LINKED_MODELS = ("H100", "H800", "H20")
_ALIGNED_RUNS = {n: [Partition(list(range(start, start + n)), 1) for start in range(0, 8, n)] for n in (1, 2, 4, 8)}


class Share(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Some or all of one device."""

    type: str
    minor: int
    amounts: Amounts
    functions: tuple[str, ...] = ()
    """The bus addresses of the virtual functions that go with it."""


class Card(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    minor: int
    amounts: Amounts
    """An unhealthy device is listed, with nothing to offer."""
    topology: DeviceTopology | None = None
    labels: dict[str, str] = {}
    function_groups: list[VirtualFunctionGroup] = []

    @property
    def zone(self) -> int | None:
        return self.topology.zone if self.topology else None

    @property
    def switch(self) -> str | None:
        return self.topology.switch if self.topology else None


class Layout(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A node's cards, and how they are connected."""

    cards: list[Card] = []
    partitions: dict[int, list[Partition]] | None = None
    """By number of GPUs."""
    honours_partitions: bool = False
    is_well_planned: bool = False
    """Filter may take it on trust that the other devices will be there for a pod's GPUs."""
    is_partial: bool = False
    """The Device was stored without its zones, switches and partitions."""

    def of_type(self, kind: str) -> list[Card]:
        return [card for card in self.cards if card.type == kind]

    @property
    def has_gpu_tree(self) -> bool:
        gpus = self.of_type("gpu")
        return bool(gpus) and all(card.topology is not None for card in gpus)

    @property
    def zones(self) -> list[int]:
        return sorted({card.zone for card in self.cards if card.zone is not None and card.zone > ANY_ZONE})


class DeviceLedger(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    layout_json: str
    """As text, which like machines share, and by which they are told to be alike."""
    whole_json: str = ""
    """The same with its partitions, in a release that ignores them."""

    def under(self, release: Release) -> "DeviceLedger":
        whole = self.whole_json or self.layout_json
        return DeviceLedger(whole) if release.knows_gpu_topology else DeviceLedger(_unplanned(whole), whole)

    @property
    def layout(self) -> Layout:
        return layout_of(self.layout_json)

    @property
    def cards(self) -> list[Card]:
        return self.layout.cards


@lru_cache(maxsize=2048)
def layout_of(text: str) -> Layout:
    return msgspec.json.decode(text, type=Layout)


@lru_cache(maxsize=2048)
def _unplanned(text: str) -> str:
    layout = layout_of(text)
    return msgspec.json.encode(Layout(layout.cards, is_partial=layout.is_partial)).decode()


def device_ledger(device: Device | None, node: Node, release: Release) -> DeviceLedger | None:
    if device is None:
        return None
    listed = {(card.type, card.minor or 0): card for card in device.spec.devices}
    cards = [
        Card(*key, _amounts(card.resources if card.health else {}), card.topology, card.labels, card.vf_groups)
        for key, card in sorted(listed.items())
    ]
    partitions, is_honoured = _partitions(device, node, release)
    is_well_planned = device.metadata.labels.get(keys.NODE + "secondary-device-well-planned") == "true"
    is_partial = device.metadata.annotations.get(PARTITIONS) == gojson.NOT_KEPT
    is_partial |= any(card.topology and card.zone is None for card in cards)
    layout = Layout(cards, partitions, is_honoured, is_well_planned, is_partial)
    return DeviceLedger(intern(msgspec.json.encode(layout).decode())).under(release)


def _partitions(device: Device, node: Node, release: Release) -> tuple[dict[int, list[Partition]] | None, bool]:
    """The table, and whether it is enforced. The object that supplies the one says the other."""
    policy, labels = keys.NODE + "gpu-partition-policy", node.metadata.labels
    text = device.metadata.annotations.get(PARTITIONS)
    if (written := {} if text == gojson.NOT_KEPT else gojson.decode_or_none(text, PartitionTable)) is not None:
        return {int(count): sets for count, sets in written.items()}, device.metadata.labels.get(policy) == "Honor"
    is_nvidia = not release.checks_gpu_vendor or labels.get(keys.NODE + "gpu-vendor", "") in ("", "nvidia")
    is_linked = is_nvidia and labels.get(keys.NODE + "gpu-model") in _LINKED_MODELS
    return _ALIGNED_RUNS if is_linked else None, labels.get(policy) == "Honor"


def held_shares(annotations: Mapping[str, str]) -> tuple[Share, ...]:
    """A pod without the annotation occupies no device, whatever it requests."""
    found = gojson.decode_or_none(annotations.get(keys.DEVICE_ALLOCATED), dict[str, list[DeviceAllocation]]) or {}
    return tuple(
        Share(kind, held.minor, _amounts(held.resources), tuple(function.bus_id for function in held.extension.vfs))
        for kind, allocations in found.items()
        for held in allocations
    )


def _amounts(resources: ResourceList) -> Amounts:
    return keys.with_current_names(amounts_of(resources))
