"""What would let a blocked pod, or a pending Reservation, be placed."""

import msgspec

from koordweb.kube.changes import Change


class Remedy(msgspec.Struct):
    """The engine has rerun with `changes` applied, and found that the pod fits."""

    code: str
    text: str
    opens: int
    """How many nodes can then take it."""
    cost: str
    changes: list[Change]
    commands: list[str]
    """To be run in order. Where they are not enough, `note` says what else to do."""
    note: str = ""


class Advice(msgspec.Struct):
    remedies: list[Remedy] = []
    """Least drastic first."""
    suggestions: list[str] = []
    """What is no change to an object, and so could not be tried."""
    stopped_early: bool = False
