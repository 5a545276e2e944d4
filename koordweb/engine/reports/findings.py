"""Something that is silently broken, or wasted."""

from typing import Literal

import msgspec

from koordweb.kube.messages import Message

Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")


class Finding(msgspec.Struct, kw_only=True):
    code: str
    severity: Severity
    title: Message
    """The same for every finding with this code."""
    kind: str
    namespace: str = ""
    name: str
    node: str = ""
    """The node that it is on or about, if any."""
    evidence: Message
    advice: Message
    commands: list[str]
    """kubectl commands, quoted for a POSIX shell."""
    fix: Message
    """The advice, and a command on each further line."""
