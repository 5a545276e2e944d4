"""`make bench`."""

import argparse
import gc
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import dump, fleet, large_dump, plans, verdicts, why
from benchmarks.cluster import Cluster
from benchmarks.consoles import Run
from benchmarks.figures import Report
from benchmarks.listing import Listing
from benchmarks.processes import guarding_memory
from benchmarks.store import loaded
from benchmarks.traffic import Traffic

_OF_EACH_SIZE = ("sqlite", "postgresql", "why", "verdicts", "analyze")
_USUAL = ("plans", *_OF_EACH_SIZE)
_SCALED = (
    ("SQLite", "first sync"),
    ("SQLite", "peak memory"),
    ("PostgreSQL", "first sync"),
    ("", "analyze"),
    ("", "analyze: peak memory"),
)


def main() -> None:
    arguments, report = _arguments(), Report()
    sizes, only = sorted(set(arguments.nodes)), set(arguments.only)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    # Go would let the API server grow to twice what it holds, which is too much beside kube-scheduler at 5,000 nodes.
    os.environ.setdefault("GOMEMLIMIT", "10GiB")
    with report.part("the whole run", "all"), guarding_memory(report):
        if "plans" in only:
            with report.part("plans"):
                plans.measure(report)
        for nodes in sizes if only.intersection(_OF_EACH_SIZE) else ():
            with report.part("this size", str(nodes)), _folder() as folder:
                _measure(nodes, folder, arguments, arguments.soak if nodes == sizes[-1] else 0, report)
        if len(sizes) > 1:
            _compare(sizes[0], sizes[-1], report)
        if "fleet" in only:
            with report.part("fleet", f"{arguments.clusters} x {sizes[0]}"), _folder() as folder:
                fleet.measure(sizes[0], arguments.clusters, arguments.workers, arguments.seconds, folder, report)
        if "large-dump" in only:
            with report.part("large-dump", f"{arguments.dump_nodes} dump"), _folder() as folder:
                large_dump.measure(arguments.dump_nodes, folder, report)
    if report.failed:
        sys.exit(f"Failed: {'; '.join(report.failed)}")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description="Measure koordweb beside its peers.")
    add = parser.add_argument
    add("--nodes", type=int, nargs="+", default=[500], help="250 or more, such as 500 5000 (default: 500)")
    add("--only", nargs="+", choices=(*_USUAL, "fleet", "large-dump"), default=_USUAL, help="default: not the last two")
    add("--seconds", type=float, default=40, help="for each series of probes or of pages (default: 40)")
    add("--soak", type=float, default=0, metavar="MINUTES", help="of churn, on the largest cluster (default: none)")
    add("--clusters", type=int, default=10, help="in the fleet, each of the smallest size (default: 10)")
    add("--workers", type=int, nargs="+", default=[1, 2, 4], help="of the fleet (default: 1 2 4)")
    add("--dump-nodes", type=int, default=15_000, help="in the large dump (default: 15000)")
    arguments = parser.parse_args()
    if min(*arguments.nodes, arguments.dump_nodes) < 250:
        parser.error("fewer than 250 nodes leave out some kinds of pending pod")
    if min(arguments.clusters, *arguments.workers) < 1:
        parser.error("a fleet needs a cluster and a worker")
    return arguments


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="koordweb-bench-") as folder:
        # Nothing may fall back on the machine's own cluster.
        os.environ["KUBECONFIG"] = str(Path(folder, "none"))
        yield Path(folder)


def _measure(nodes: int, folder: Path, arguments: argparse.Namespace, soak_minutes: float, report: Report) -> None:
    """The parts that need much memory come last, each once the one before has given its own back."""
    only = arguments.only
    with ExitStack() as servers:
        with report.timing("loading"):
            cluster = Cluster(nodes, datetime.now(UTC))
            plane = servers.enter_context(loaded(cluster, folder))
            traffic = Traffic(cluster, plane)
            # Collecting the generator's objects would add to every time that this process takes.
            gc.freeze()
        with traffic.running():
            listing = Listing(plane, folder / "pages", rounds=2 if nodes <= why.MOST_NODES else 1)
            report.add("raw paged LIST", listing.seconds, "s")
            report.add("raw LIST in pages as large as koordweb's", listing.seconds_in_large_pages, "s")
            kubectl_seconds = None
            if "why" in only and nodes <= why.MOST_NODES:
                with report.part("why"):
                    kubectl_seconds = why.measure(cluster, plane, folder, report)
            run = Run(cluster, plane, traffic, folder, report, listing.seconds, kubectl_seconds, arguments.seconds)
            if "sqlite" in only:
                with report.part("sqlite", f"{nodes} SQLite"):
                    run.on_sqlite(soak_minutes)
            if "postgresql" in only:
                with report.part("postgresql", f"{nodes} PostgreSQL"):
                    run.on_postgresql()
        gc.unfreeze()
        if "verdicts" in only:
            with report.part("verdicts"):
                verdicts.measure(cluster, plane, listing, folder, report)
    if "analyze" in only:
        with report.part("analyze"):
            dump.measure(listing, folder, report)


def _compare(smaller: int, larger: int, report: Report) -> None:
    with report.under(f"{larger} over {smaller}"):
        for store, name in _SCALED:
            small, large = (report.figures.get((f"{nodes} {store}".strip(), name)) for nodes in (smaller, larger))
            if small and large:
                report.add(f"{name} {store}", large / small, "x", larger / smaller)


if __name__ == "__main__":
    main()
