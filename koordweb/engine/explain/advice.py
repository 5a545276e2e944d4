"""What would let a blocked pod, or a pending Reservation, be placed."""

import msgspec

from koordweb.kube.changes import Change
from koordweb.kube.messages import Message


class Remedy(msgspec.Struct):
    """Changes after which the pod fits. The engine has run again with them applied."""

    code: str
    text: Message
    opens: int
    """How many nodes can then take it."""
    cost: Message
    changes: list[Change]
    commands: list[str]
    """To be run in order. Where they are not enough, `note` says what else to do."""
    note: Message
    operator_url: str | None = None
    """For a viewer of some namespaces who cannot carry it out: the page to pass on to the operator."""


class Advice(msgspec.Struct):
    remedies: list[Remedy] = []
    """Least drastic first."""
    suggestions: list[Message] = []
    """What is no change to an object, and so could not be tried."""
    stopped_early: bool = False
