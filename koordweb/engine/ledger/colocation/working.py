"""A calculation that shows its terms."""

import msgspec

from koordweb.kube.quantity import nanos_per_unit, round_up


class Term(msgspec.Struct, gc=False):
    code: str
    amount: int
    """Signed. The terms of a working add up to its result."""
    figures: dict[str, int | float] = {}
    """What the term was worked out from."""


class Working(msgspec.Struct, gc=False):
    policy: str
    terms: list[Term]
    result: int


class Tally:
    """An exact running total of cpu or memory, which records each step in whole millicores or bytes."""

    def __init__(self, resource: str) -> None:
        self.resource = resource
        self.nanos = self.amount = 0
        self._terms: list[Term] = []

    def add(self, code: str, nanos: int, **figures: float) -> None:
        self.nanos += nanos
        before, self.amount = self.amount, round_up(self.resource, self.nanos)
        self._terms.append(Term(code, self.amount - before, figures))

    def become(self, code: str, nanos: int, **figures: float) -> None:
        """A step that is worth showing only where it changes the total."""
        if nanos != self.nanos:
            self.add(code, nanos - self.nanos, **figures)

    def working(self, policy: str) -> Working:
        return Working(policy, self._terms, self.amount)


def percent_of(resource: str, nanos: int, percent: int) -> int:
    """koord-manager divides first, in doubles, and truncates: 29% of 12000 is 3479."""
    return int(float(round_up(resource, nanos)) * (percent / 100)) * nanos_per_unit(resource)
