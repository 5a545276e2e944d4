"""The amounts of one sum, rounded together so that what is printed adds up."""

from collections.abc import Sequence
from fractions import Fraction
from math import floor

from koordweb.kube import units
from koordweb.language import gettext

Line = tuple[int | None, bool]
"""An amount, and whether it is a total. The terms between two totals lead from the one to the other."""

_MOST_PLACES = 3
_BYTES = (("TiB", 1 << 40, 100_000 << 30), ("GiB", 1 << 30, 1 << 30), ("MiB", 1 << 20, 1 << 20))
"""Each unit, its size, and where it starts. Terms are far smaller than their total, so GiB goes far."""


def written(resource: str, lines: Sequence[Line]) -> list[str | None]:
    """All in one unit. A total is rounded to the nearest, and a term up or down, as the totals need."""
    sizes = [abs(amount) for amount, _ in lines if amount]
    unit, size = _unit(resource, max(sizes, default=0))
    if not unit:
        return [None if amount is None else units.humanize(resource, amount) for amount, _ in lines]
    places = 0 if max(sizes) >= 1000 * size else 1 if max(sizes) >= 10 * size else 2
    while places < _MOST_PLACES and min(sizes) * 10**places < size:
        places += 1
    steps = _in_whole_steps([(Fraction((amount or 0) * 10**places, size), is_total) for amount, is_total in lines])

    def text(amount: int, count: int) -> str:
        if amount and not count:
            return units.humanize(resource, amount)
        number = f"{count / 10**places:,.{_MOST_PLACES}f}".rstrip("0").rstrip(".")
        if unit != "cores":
            return f"{number} {unit}"
        return (gettext("{number} core") if number.lstrip("-") == "1" else gettext("{number} cores")).format(
            number=number
        )

    return [None if amount is None else text(amount, count) for (amount, _), count in zip(lines, steps, strict=True)]


def _unit(resource: str, largest: int) -> tuple[str, int]:
    """Without a name where nothing needs rounding."""
    if units.counts_bytes(resource):
        return next(((name, size) for name, size, start in _BYTES if largest >= start), ("", 1))
    return ("cores", 1000) if largest and units.unit_of(resource) == "millicores" else ("", 1)


def _in_whole_steps(lines: list[tuple[Fraction, bool]]) -> list[int]:
    """The terms with the largest remainders are the ones rounded up, so a term that is exact stays so."""
    steps = [floor(exact + Fraction(1, 2)) if is_total else floor(exact) for exact, is_total in lines]
    level, terms = 0, list[int]()
    for at, (_, is_total) in enumerate(lines):
        if is_total:
            lacking = steps[at] - level - sum(steps[term] for term in terms)
            inexact = sorted((term for term in terms if lines[term][0] % 1), key=lambda term: -(lines[term][0] % 1))
            for term in inexact[: max(0, lacking)]:
                steps[term] += 1
            level, terms = steps[at], []
        else:
            terms.append(at)
    return steps
