"""Something that is silently broken, or wasted."""

from typing import Literal

import msgspec

Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")


class Finding(msgspec.Struct, kw_only=True):
    code: str
    severity: Severity
    title: str
    """The same for every finding with this code."""
    kind: str
    namespace: str = ""
    name: str
    node: str = ""
    """The node that it is on or about, if any."""
    evidence: str
    fix: str
