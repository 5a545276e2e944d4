"""How a pod's quota came by its runtime."""

import msgspec

from koordweb.kube.quantity import Amounts


class QuotaLine(msgspec.Struct):
    """One resource of one quota."""

    pool: int
    """What it divides with its siblings: its parent's runtime, or at the top what the cluster has for quotas."""
    min: int
    guaranteed: int
    """Its min, scaled down where the siblings' minimums exceed the pool."""
    max: int
    demand: int
    """What its pods and children want, pending ones included, up to its max."""
    weight: int
    runtime: int
    used: int


class QuotaLevel(msgspec.Struct):
    name: str
    namespace: str
    lends: bool
    resources: dict[str, QuotaLine]


class QuotaReport(msgspec.Struct):
    name: str
    chosen_by: str
    """`label` or `namespace`."""
    limited_by: str
    """`runtime`, or `max` where runtime quotas are switched off."""
    checks_ancestors: bool
    asked: Amounts
    levels: list[QuotaLevel]
    """From the top of the tree down to the pod's own quota."""
