"""A node's use, summed up so that batch and mid can be worked out under any strategy without its pods."""

from datetime import datetime

import msgspec


class Budget(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Of cpu or of memory, in billionths."""

    capacity: int
    allocatable: int
    annotated: int
    """The node reservation, whatever its apply policy."""
    system: int
    """With the host applications that are above batch."""
    prod_system: int
    charges: dict[str, int]
    """By calculate policy: what the pods above batch take."""
    pod_count: int
    prod_requests: int
    prediction: int | None
    """What is reclaimable from prod pods. None where koordlet predicts nothing at all."""
    unused: int
    third_party: int
    """In millicores or bytes, times a billion."""

    @property
    def kubelet_reserved(self) -> int:
        return max(0, self.capacity - self.allocatable)

    @property
    def reserved(self) -> int:
        return max(self.kubelet_reserved, self.annotated)


class ManagerInputs(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """With the node's labels, all that koord-manager goes by."""

    gap: str
    """Why they may be incomplete."""
    own_strategy: str | None
    reported_at: datetime | None
    budgets: dict[str, Budget]
    """Empty where the NodeMetric has no usage."""
    ratio: float
    """Of CPU normalization."""
    has_unclassed_applications: bool
    """Whether some host application has no priority class."""
