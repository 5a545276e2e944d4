"""A pod against one Reservation."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from koordweb.engine.framework.outcomes import Shortfall
from koordweb.kube.messages import Message

ANY = Message("why-not.any")
"""The side of a check that has no say in it."""


class Check(msgspec.Struct):
    code: str
    test: Message
    passed: bool | None
    pod: Message
    reservation: Message
    amounts: Sequence[Shortfall] = ()

    @property
    def sides(self) -> list[Message | None]:
        return [None if side == ANY else side for side in (self.pod, self.reservation)]


class Match(msgspec.Struct):
    namespace: str
    pod: str
    reservation: str
    outcome: Literal["inside", "usable", "refused", "unknown"]
    headline: Message
    failed: str | None
    """The code of the first check that fails."""
    checks: list[Check]
