"""Replicas have equal labels and requests. Where ledgers are kept, one copy of each will do."""

from collections.abc import Hashable
from functools import lru_cache
from sys import intern
from typing import Any, TypeVar

from msgspec.structs import astuple

from koordweb.engine.ledger.devices import DeviceLedger
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo

V = TypeVar("V")
H = TypeVar("H", bound=Hashable)


def shared(values: dict[str, V]) -> dict[str, V]:
    """An equal dictionary, which must never be changed."""
    return _one_copy(*values, *values.values())


@lru_cache(maxsize=32768)
def _one_copy(*keys_then_values: Any) -> dict[str, Any]:
    count = len(keys_then_values) // 2
    return dict(zip(keys_then_values[:count], keys_then_values[count:], strict=True))


@lru_cache(maxsize=4096)
def one_of(value: H) -> H:
    """The first equal value that was given."""
    return value


def share_figures(ledger: Ledger) -> None:
    """Most nodes have nothing reserved, and machines of one type have one layout."""
    if ledger.allocatable == ledger.published:
        ledger.allocatable = ledger.published
    if ledger.requested == ledger.pod_requests:
        ledger.requested = ledger.pod_requests
    ledger.labels = {intern(key): intern(value) for key, value in ledger.labels.items()}
    if cpus := ledger.cpus:
        cpus.topology_json, cpus.usable_counts = intern(cpus.topology_json), shared(cpus.usable_counts)
    if devices := ledger.devices:
        ledger.devices = DeviceLedger(intern(devices.layout_json), intern(devices.whole_json))


def share_with(earlier: Ledger, ledger: Ledger) -> None:
    """A change leaves most of a node as it was, and an earlier state may be kept for long."""
    for name, old, new in zip(Ledger.__struct_fields__, astuple(earlier), astuple(ledger), strict=True):
        if old is not new and old == new:
            setattr(ledger, name, old)


def share(pod_info: PodInfo) -> PodInfo:
    pod_info.namespace, pod_info.template = intern(pod_info.namespace), intern(pod_info.template)
    pod_info.deployment, pod_info.priority = intern(pod_info.deployment), one_of(pod_info.priority)
    pod_info.labels, pod_info.requests = shared(pod_info.labels), shared(pod_info.requests)
    pod_info.unstated = pod_info.unstated and shared(pod_info.unstated)
    return pod_info
