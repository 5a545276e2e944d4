"""Taking figures, and printing each beside its target."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

MIB = 1024**2


@dataclass
class Report:
    setting: str = ""
    figures: dict[tuple[str, str], float] = field(default_factory=dict)

    def add(self, name: str, value: float, unit: str, at_most: float | None = None, note: str = "") -> float:
        self.figures[self.setting, name] = value
        verdict = "" if at_most is None else f"{'met' if value <= at_most else 'MISSED'}: at most {at_most:g}"
        shown = f"{value:,.{0 if abs(value) >= 100 else 2}f} {unit}"
        print(f"{self.setting:<18} {name:<52} {shown:>12}  {verdict:<22} {note}".rstrip(), flush=True)
        return value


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


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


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


@contextmanager
def resident_mib(pid: int) -> Iterator[list[float]]:
    """The summed resident memory of a process and its children, each second. Shared pages count for each."""
    samples = list[float]()

    def sample(_: int) -> None:
        with suppress(psutil.Error):
            samples.append(sum(process.memory_info().rss for process in family(pid)) / MIB)

    with repeating(sample, 1):
        yield samples
