"""What lies behind a pod's main cause."""

from typing import Literal

import msgspec

from koordweb.kube.messages import Message, Reference


class Holder(msgspec.Struct, frozen=True):
    """What has taken some of the room that a pod lacks."""

    kind: Literal["rollout", "quota", "reservations", "namespace"]
    """Its own Deployment's old pods, a quota that is over its share, unused Reservations, or one namespace's pods."""
    amount: int
    objects: list[Reference]
    """At most five."""


class Shortage(msgspec.Struct):
    """How the nodes that a pod may use fall short of one resource."""

    kind: Literal["not-offered", "too-large", "scattered", "taken"]
    """No node offers it; none would hold the pod even if empty; enough is free, but not in one place; too little is."""
    resource: str
    asked: int
    """By the one pod. A gang's member counts those placed before it as running."""
    largest: int
    """The most that one node offers."""
    offered: int
    free: int
    """On all of them together."""
    most_free: int
    """On any one."""
    holder: Holder | None = None


class RootCause(msgspec.Struct):
    """What has to be put right, where that is not what the scheduler complains of."""

    code: str
    text: Message
    advice: Message
