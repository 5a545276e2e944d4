"""A printed sum adds up, and no amount is further from the truth than its last digit."""

import random
from decimal import Decimal

import pytest

from koordweb.web.rounding import written

SIZES = {"core": 1000, "cores": 1000, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


def difference(resource, whole, *terms):
    return written(resource, [(whole, True), *((-term, False) for term in terms), (whole - sum(terms), True)])


def test_a_term_gives_way_so_that_the_totals_are_the_nearest():
    assert difference("cpu", 31_460, 11_240) == ["31.5 cores", "-11.3 cores", "20.2 cores"]


def test_an_exact_term_stays_and_a_small_one_is_not_lost():
    assert difference("cpu", 64_000, 4000, 40) == ["64 cores", "-4 cores", "-0.04 cores", "59.96 cores"]
    assert difference("memory", 4 << 40, 96 << 30) == ["4,096 GiB", "-96 GiB", "4,000 GiB"]
    assert difference("memory", 64 << 30, (64 << 30) - 1024)[-1] == "1 KiB"


def test_unknown_stays_unknown():
    assert written("cpu", [(8000, True), (None, False), (None, True)]) == ["8 cores", None, None]


@pytest.mark.parametrize(("resource", "least"), [("cpu", 10), ("memory", 1 << 31)])
def test_any_sum_adds_up(resource, least):
    chance = random.Random(1)
    for _ in range(300):
        terms = [chance.randrange(least, least * 10 ** chance.randint(1, 5)) for _ in range(chance.randint(1, 6))]
        whole = sum(terms) + chance.randrange(least, least * 1000)
        numbers, units = zip(*(text.split() for text in difference(resource, whole, *terms)), strict=True)
        *parts, rest = (Decimal(number.replace(",", "")) for number in numbers)
        [size] = {SIZES[unit] for unit in units}

        assert sum(parts) == rest
        assert all(abs(part * size + term) < size for part, term in zip(parts[1:], terms, strict=True))
