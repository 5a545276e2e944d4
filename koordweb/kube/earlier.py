"""Dumps that an earlier koordweb stored or exported. They hold only the kinds and fields that it read."""

from collections.abc import Mapping

from koordweb.kube.kinds import KINDS

_READ_SINCE_PLANS = ("PodDisruptionBudget", "ResourceQuota")


def not_stored(kind: str) -> str:
    return f"The koordweb that stored this dump did not read {KINDS[kind].plural}. Upload it again."


def not_exported(kind: str) -> str:
    return f"The koordweb that wrote this export did not read {KINDS[kind].plural}. Export again."


def predates_plans(unread: Mapping[str, str]) -> bool:
    """Whether pods have lost their local volumes, and pods and nodes the annotations that forbid disturbing them."""
    return any(unread.get(kind) in (not_stored(kind), not_exported(kind)) for kind in _READ_SINCE_PLANS)
