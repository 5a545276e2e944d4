"""A node's GPUs and other devices, and the shares of them that pods hold."""

from collections.abc import Mapping

import msgspec

from koordweb.engine.config.releases import NEWEST, Release
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import DeviceAllocation
from koordweb.kube.nodes import Device, Node
from koordweb.kube.quantity import Amounts, ResourceList, amounts_of

_PARTITION_POLICY = keys.NODE + "gpu-partition-policy"


class Share(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Some or all of one device."""

    type: str
    minor: int
    amounts: Amounts


class DeviceLedger(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    cards: list[Share]
    """An unhealthy device is listed, with nothing to offer."""
    gpus_have_topology: bool = False
    honours_partitions: bool = False


def device_ledger(device: Device | None, node: Node, release: Release = NEWEST) -> DeviceLedger | None:
    if device is None:
        return None
    listed = {(card.type, card.minor or 0): card for card in device.spec.devices}
    gpus = [card for card in listed.values() if card.type == "gpu"]
    return DeviceLedger(
        cards=[_share(*key, card.resources if card.health else {}) for key, card in sorted(listed.items())],
        gpus_have_topology=bool(gpus) and all(card.topology is not None for card in gpus),
        honours_partitions="Honor" in (found.metadata.labels.get(_PARTITION_POLICY) for found in (device, node)),
    )


def held_shares(annotations: Mapping[str, str]) -> tuple[Share, ...]:
    """A pod without the annotation occupies no device, whatever it requests."""
    found = gojson.decode_or_none(annotations.get(keys.DEVICE_ALLOCATED), dict[str, list[DeviceAllocation]])
    return tuple(_share(kind, a.minor, a.resources) for kind, held in found.items() for a in held) if found else ()


def _share(kind: str, minor: int, resources: ResourceList) -> Share:
    return Share(kind, minor, keys.with_current_names(amounts_of(resources)))
