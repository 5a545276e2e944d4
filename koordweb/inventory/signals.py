from dataclasses import dataclass

from django.dispatch import Signal


@dataclass(frozen=True)
class SeenNode:
    name: str
    resource_version: str
    before: dict[str, str] | None
    """The annotations that the mirror had. None for a Node that is new to it, as in a first list."""
    after: dict[str, str]


mirror_changed = Signal()
"""Sent with `cluster`, inside the transaction that changed what is known of it."""
nodes_seen = Signal()
"""Sent with `cluster` and `nodes`, inside the transaction that takes in Nodes, whether or not they changed."""
