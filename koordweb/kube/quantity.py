"""Kubernetes quantities, held exactly as integer billionths of a unit."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

NANO = 10**9
NANOS_PER_MILLI = 10**6

_GRAMMAR = r"\s*([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?\s*\Z"
_USUAL = r"[0-9]{1,40}(?:m|[KMG]i|n|)\Z"
PATTERN = rf"\A(?:{_USUAL}|{_GRAMMAR})"
"""Every quantity of every object is checked against it. Trying the usual spellings first halves the time."""
_SYNTAX = re.compile(_GRAMMAR)
_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY_SUFFIXES = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_NANOS_PER_SUFFIX = {
    **{suffix: 10 ** (9 + exponent) for suffix, exponent in _DECIMAL_EXPONENTS.items()},
    **{suffix: NANO * 1024**power for power, suffix in enumerate(_BINARY_SUFFIXES, 1)},
}

Quantity = (
    Annotated[str, Meta(pattern=PATTERN)]
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    | Annotated[float, Meta(ge=-1e30, le=1e30)]
)
ResourceList = dict[str, Quantity]
"""Resources as an object writes them."""
Exact = dict[str, int]
"""Resources in billionths of a core, byte or device."""
Amounts = dict[str, int]
"""Resources as the scheduler counts them: millicores for `cpu`, whole units for the rest."""


@lru_cache(maxsize=16384)
def nanos(quantity: str | float) -> int:
    """Like Kubernetes, rounds anything finer than a billionth away from zero."""
    if isinstance(quantity, float) and 0 < abs(quantity) < 1 / NANO:
        # Its exponent may have more digits than a quantity's.
        return 1 if quantity > 0 else -1
    found = _SYNTAX.match(str(quantity))
    if not found:
        raise ValueError(f"{quantity!r} is not a quantity such as 500m, 2 or 4Gi")
    number, suffix = found.groups("")
    whole, _, fraction = number.partition(".")
    scale, exponent = _NANOS_PER_SUFFIX.get(suffix), -len(fraction)
    if scale is None:
        scale, exponent = NANO, exponent + int(suffix[1:])
    value = int(whole + fraction) * scale
    if exponent >= 0:
        return int(value * 10**exponent)
    size = -int(-abs(value) // 10**-exponent)
    return size if value >= 0 else -size


def exact(resources: Mapping[str, str | float]) -> Exact:
    # These run for every container and metric, and a loop is much quicker than a comprehension before Python 3.12.
    result = {}
    for name, quantity in resources.items():
        # Every pod's measured memory is plain digits. No two are alike, and they would only crowd the cache.
        if name == "memory" and type(quantity) is str and quantity.isdigit() and quantity.isascii():
            result[name] = int(quantity) * NANO if len(quantity) <= 40 else nanos(quantity)
        else:
            result[name] = nanos(quantity)
    return result


def nanos_per_unit(resource: str) -> int:
    return NANOS_PER_MILLI if resource == "cpu" else NANO


def round_up(resource: str, value_nanos: int) -> int:
    """Whole millicores for `cpu`, whole units otherwise, rounded away from zero."""
    unit = NANOS_PER_MILLI if resource == "cpu" else NANO
    return -(-value_nanos // unit) if value_nanos >= 0 else value_nanos // unit


def amounts(resources: Exact) -> Amounts:
    result = {}
    for name, value in resources.items():
        result[name] = round_up(name, value)
    return result


def amounts_of(resources: Mapping[str, str | float]) -> Amounts:
    """Each rounded by itself, so not for quantities that are yet to be added up."""
    result = {}
    for name, quantity in resources.items():
        result[name] = _amount(name, quantity)
    return result


@lru_cache(maxsize=16384)
def _amount(resource: str, quantity: str | float) -> int:
    return round_up(resource, nanos(quantity))


def canonical(resource: str, amount: int) -> str:
    """An amount as Kubernetes prints it, taking bytes to have been written with binary suffixes."""
    if resource == "cpu":
        if amount % 1000:
            return f"{amount}m"
        amount //= 1000
    is_binary = resource.endswith(("memory", "storage")) and amount % 1024 == 0
    base, suffixes = (1024, _BINARY_SUFFIXES) if is_binary else (1000, tuple("kMGTPE"))
    power = next((p for p in range(len(suffixes), 0, -1) if amount and amount % base**p == 0), 0)
    return f"{amount // base**power}{suffixes[power - 1] if power else ''}"


def add_into(target: dict[str, int], other: Mapping[str, int], sign: int = 1) -> None:
    for name, value in other.items():
        target[name] = target.get(name, 0) + sign * value


def total(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        for name, value in part.items():
            result[name] = result.get(name, 0) + value
    return result
