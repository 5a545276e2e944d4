"""The CPU time and memory of the processes that the benchmark has started."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.figures import MIB, Report, repeating

_SPARE_MIB = 600


def started(*words: str) -> list[psutil.Process]:
    """The benchmark's children whose command has all these words, or programs of these names."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if {word.rpartition("/")[2] for word in child.cmdline()} >= set(words):
                found.append(child)
    return found


def families(parents: Iterable[psutil.Process]) -> list[psutil.Process]:
    return [process for parent in parents for process in (parent, *parent.children(recursive=True))]


def cpu_seconds(parents: Iterable[psutil.Process]) -> float:
    """With that of their children, running or ended."""
    return _summed(parents, lambda process: sum(process.cpu_times()[:4]))


def resident_mib(parents: Iterable[psutil.Process]) -> float:
    """With that of their children. Shared pages count for each."""
    return _summed(parents, lambda process: process.memory_info().rss) / MIB


def proportional_mib(parents: Iterable[psutil.Process]) -> float:
    """Shared pages count once, where the system can tell."""
    return _summed(parents, lambda process: getattr(info := process.memory_full_info(), "pss", info.rss)) / MIB


def _summed(parents: Iterable[psutil.Process], figure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in families(parents):
        with suppress(psutil.NoSuchProcess):
            total += figure(process)
    return total


@contextmanager
def memory_of_serve() -> Iterator[list[float]]:
    """The resident MiB of `koordweb serve`, twice a second while one runs."""
    samples = list[float]()

    def sample(_: int) -> None:
        with suppress(psutil.NoSuchProcess):
            if servers := started("serve"):
                samples.append(resident_mib(servers))

    with repeating(sample, 2):
        yield samples


@contextmanager
def guarding_memory(report: Report) -> Iterator[None]:
    """Kills the benchmark's largest process before the machine runs out of memory. Its part then fails."""
    available = list[float]()

    def check(_: int) -> None:
        available.append(psutil.virtual_memory().available / MIB)
        if available[-1] < _SPARE_MIB and (children := psutil.Process().children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                largest = max(children, key=lambda child: child.memory_info().rss)
                report.fail(f"{largest.name()} was killed, with {available[-1]:.0f} MiB of the machine's memory left")
                largest.kill()

    with repeating(check, 2):
        yield
    if available:
        report.add("the most memory that the run took", available[0] - min(available), "MiB")
