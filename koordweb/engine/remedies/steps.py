"""A step is one fix, proposed and not yet confirmed. A remedy is made of one or more."""

from collections.abc import Iterable
from dataclasses import dataclass

from koordweb.kube.changes import Change

LEAST_DRASTIC_FIRST = (
    "remove-gates",
    "round-cpu",
    "relax-spread",
    "relax-bind-policy",
    "drop-numa-policy",
    "drop-reservation-affinity",
    "drop-scheduling-hint",
    "drop-node-name",
    "drop-node-selector",
    "drop-node-affinity",
    "drop-pod-affinity",
    "drop-pod-anti-affinity",
    "lower-limit",
    "lower-request",
    "add-toleration",
    "allow-preemption",
    "unpin-cpus",
    "uncordon-node",
    "release-reservation",
    "raise-quota",
    "raise-load-threshold",
    "change-apply-policy",
    "shrink-reserved-cpus",
    "lower-gang-minimum",
)
_MOST_NAMED = 3


@dataclass(frozen=True)
class Step:
    code: str
    text: str
    """An order, with neither a capital nor a full stop, so that several make one sentence."""
    changes: list[Change]
    cost: str = ""
    """To others. Empty where it costs them nothing."""
    drawback: str = ""
    """To the pod itself."""
    commands: tuple[str, ...] = ()
    """For the cluster's objects. Those for pods follow from `changes`."""
    note: str = ""
    is_severe: bool = False
    """It is more drastic than any step that is not, whatever its code."""
    renews_gang: bool = False
    """The scheduler takes notice of it only once every member of the gang has gone."""

    @property
    def rank(self) -> int:
        return LEAST_DRASTIC_FIRST.index(self.code) + self.is_severe * len(LEAST_DRASTIC_FIRST)


def listed(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{rest} more"] if rest > 1 else names)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
