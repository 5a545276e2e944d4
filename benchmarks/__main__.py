"""`make bench`."""

import argparse
import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import dump, listing, plans, verdicts, why
from benchmarks.cluster import Cluster
from benchmarks.consoles import Run
from benchmarks.figures import Report, timed
from benchmarks.store import loaded
from benchmarks.traffic import Traffic

_PARTS = ("plans", "verdicts", "analyze", "why", "postgresql", "sqlite")
_SCALED = (
    ("SQLite", "first sync"),
    ("SQLite", "peak memory so far"),
    ("PostgreSQL", "first sync"),
    ("", "analyze"),
    ("", "analyze: peak memory"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description="Measure koordweb beside its peers.")
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000], help="250 or more (default: 500 5000)")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--seconds", type=float, default=120, help="to watch delays under churn")
    parser.add_argument("--soak", type=float, default=20, metavar="MINUTES", help="of churn, on the largest cluster")
    arguments, report = parser.parse_args(), Report()
    sizes = sorted(set(arguments.nodes))
    if sizes[0] < 250:
        parser.error("fewer than 250 nodes leave out some kinds of pending pod")
    if "plans" in arguments.only:
        plans.measure(report)
    for nodes in sizes if set(arguments.only) != {"plans"} else ():
        with tempfile.TemporaryDirectory(prefix="koordweb-bench-") as folder:
            # Nothing may fall back on the machine's own cluster.
            os.environ["KUBECONFIG"] = str(Path(folder, "none"))
            _measure(nodes, Path(folder), arguments, arguments.soak if nodes == sizes[-1] else 0, report)
    report.setting = f"{sizes[-1]} over {sizes[0]}"
    for store, name in _SCALED if len(sizes) > 1 else ():
        small, large = (report.figures.get((f"{nodes} {store}".strip(), name)) for nodes in (sizes[0], sizes[-1]))
        if small and large:
            report.add(f"{name} {store}", large / small, "x", 1.2 * sizes[-1] / sizes[0])


def _measure(nodes: int, folder: Path, arguments: argparse.Namespace, soak_minutes: float, report: Report) -> None:
    cluster, report.setting = Cluster(nodes, datetime.now(UTC)), str(nodes)
    with loaded(cluster, folder) as plane:
        if "verdicts" in arguments.only:
            verdicts.measure(cluster, plane, folder, report)
        if "analyze" in arguments.only:
            dump.measure(plane, folder, report)
        if "why" in arguments.only:
            why.measure(cluster, plane, folder, report)
        if {"postgresql", "sqlite"}.isdisjoint(arguments.only):
            return
        kubectl = report.add(
            "kubectl get pods -A", timed(lambda: listing.kubectl_get_pods(plane, folder / "kube")), "s"
        )
        run = Run(cluster, plane, folder, report, kubectl, arguments.seconds)
        with Traffic(cluster, plane).running():
            if "postgresql" in arguments.only:
                report.setting = f"{nodes} PostgreSQL"
                run.on_postgresql()
            if "sqlite" in arguments.only:
                report.setting = f"{nodes} SQLite"
                run.on_sqlite(soak_minutes)


if __name__ == "__main__":
    main()
