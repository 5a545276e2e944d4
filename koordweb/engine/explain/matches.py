"""A pod against one Reservation."""

from typing import Literal

import msgspec

from koordweb.engine.framework.outcomes import Shortfall


class Check(msgspec.Struct):
    code: str
    test: str
    passed: bool | None
    pod: str
    reservation: str
    amounts: list[Shortfall] = []


class Match(msgspec.Struct):
    namespace: str
    pod: str
    reservation: str
    outcome: Literal["inside", "usable", "refused", "unknown"]
    headline: str
    failed: str | None
    """The code of the first check that fails."""
    checks: list[Check]
