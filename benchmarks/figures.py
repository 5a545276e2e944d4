"""Taking figures, and printing each beside its target."""

import math
import statistics
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

MIB = 1024**2


@dataclass
class Report:
    setting: str = ""
    figures: dict[tuple[str, str], float] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)

    def add(
        self,
        name: str,
        value: float,
        unit: str,
        at_most: float | None = None,
        note: str = "",
        *,
        fault: str = "",
        beside: str = "",
    ) -> float:
        """A `fault` makes it a miss, whatever the value. `beside` names an earlier figure to repeat for comparison."""
        self.figures[self.setting, name] = value
        verdict = "" if at_most is None else f"{'met' if value <= at_most else 'MISSED'}: at most {at_most:g}"
        if (other := self.figures.get((self.setting, beside))) is not None:
            note = f"without: {_shown(other, unit)}; {note}"
        verdict = f"MISSED: {fault}" if fault else verdict
        print(f"{self.setting:<18} {name:<58} {_shown(value, unit):>12}  {verdict:<22} {note}".rstrip(), flush=True)
        return value

    def fail(self, what: str) -> None:
        self.failed.append(f"{self.setting}, {what}")
        print(f"{self.setting:<18} FAILED: {what}", flush=True)

    @contextmanager
    def under(self, setting: str) -> Iterator[None]:
        outer, self.setting = self.setting, setting
        try:
            yield
        finally:
            self.setting = outer

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        print(f"{self.setting:<18} -- {name} took {time.monotonic() - started:.0f} s", flush=True)

    @contextmanager
    def part(self, name: str, setting: str = "") -> Iterator[None]:
        """If it fails, or lacks a program, the run goes on after it."""
        with self.under(setting or self.setting), self.timing(name):
            try:
                yield
            except (Exception, pytest.skip.Exception):
                self.fail(name)
                traceback.print_exc()


def _shown(value: float, unit: str) -> str:
    return f"{value:,.{0 if isinstance(value, int) or abs(value) >= 100 else 2}f} {unit}"


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def p95(values: Sequence[float]) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


def drift(values: Sequence[float]) -> float:
    """The median of the last third over that of the first."""
    third = max(1, len(values) // 3)
    return statistics.median(values[-third:]) / statistics.median(values[:third])


@contextmanager
def repeating(beat: Callable[[int], object], per_second: float) -> Iterator[None]:
    """Calls `beat` with 0, 1, 2… in a thread, and catches up when it is late. Its error is raised at the end."""
    done, started = threading.Event(), time.monotonic()

    def run() -> None:
        number = 0
        while not done.wait(max(0, started + number / per_second - time.monotonic())):
            beat(number)
            number += 1

    with ThreadPoolExecutor(1) as background:
        running = background.submit(run)
        try:
            yield
        finally:
            done.set()
        running.result()
