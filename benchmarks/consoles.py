"""koordweb following the cluster: as `koordweb serve` on SQLite, and as separate services on PostgreSQL and Redis."""

import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import psutil

from benchmarks import churn, listing
from benchmarks.cluster import Cluster
from benchmarks.figures import Report, cpu_seconds, drift, family, p95, resident_mib, timed
from benchmarks.pages import Visitor
from tests.support.compose import composed
from tests.support.console import Console, serving
from tests.support.control_plane import ControlPlane

_ROUNDS = 20
_IDLE_SECONDS = 60
_MARK = "first-request"
_SYNC_PATIENCE_SECONDS = 900


@dataclass
class Run:
    cluster: Cluster
    plane: ControlPlane
    folder: Path
    report: Report
    kubectl_seconds: float
    seconds: float
    """For which delays are watched. The API server collects garbage every two minutes, which slows all else."""

    def on_sqlite(self, soak_minutes: float) -> None:
        report, raw_seconds = self.report, self._raw_list()
        with (
            serving(self.folder, "--kubeconfig", self._kubeconfig()) as console,
            resident_mib(pid := console.process.pid) as memory,
        ):
            visitor = self._first_sync(console, raw_seconds)
            visitor.measure_pages(_ROUNDS, "pages and lists", 200, report)
            visitor.measure_remedies(report)
            visitor.measure_what_if(report)
            report.add("largest page", visitor.largest_page / 1000, "KB", 300)
            before = cpu_seconds(pid)
            time.sleep(_IDLE_SECONDS)
            report.add("CPU with reports alone", 100 * (cpu_seconds(pid) - before) / _IDLE_SECONDS, "%", 25)
            with churn.churning(self.cluster, self.plane) as rate:
                self._under_churn(console, visitor)
                report.add("peak memory so far", max(memory), "MiB", 1024, f"{rate():.0f} changes a second")
                if soak_minutes:
                    soak_begins = len(memory)
                    self._soak(console, visitor, 60 * soak_minutes)
                    soak, note = memory[soak_begins:], f"{soak_minutes:g} minutes at {rate():.0f} changes a second"
                    report.add("peak memory through the soak", max(soak), "MiB", 1024, note)
                    report.add("memory, last third of the soak over first", drift(soak), "x", 1.05)
                report.add("from SIGTERM until every process has ended", _stop(pid), "s", 5)

    def on_postgresql(self) -> None:
        raw_seconds = self._raw_list()
        with composed(self.folder, self._kubeconfig(), "--kubeconfig /kube/config") as console:
            visitor = self._first_sync(console, raw_seconds)
            visitor.measure_pages(_ROUNDS, "pages and lists", 200, self.report)
            with churn.churning(self.cluster, self.plane):
                self._under_churn(console, visitor)

    def _kubeconfig(self) -> Path:
        """Its credential plugin marks the moment of koordweb's first request, from which a sync is timed."""
        config, path = json.loads(self.plane.kubeconfig().read_text()), self.folder / "marking-kubeconfig"
        version, user = "client.authentication.k8s.io/v1", config["users"][0]
        credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": user["user"]})
        script = ["-c", '[ -e "$0" ] || touch "$0"; echo "$1"', str(self.folder / _MARK), credential]
        user["user"] = {"exec": {"apiVersion": version, "command": "sh", "args": script, "interactiveMode": "Never"}}
        path.write_text(json.dumps(config))
        (self.folder / _MARK).unlink(missing_ok=True)
        return path

    def _raw_list(self) -> float:
        return self.report.add("raw paged LIST", timed(lambda: listing.raw_list(self.plane)), "s")

    def _first_sync(self, console: Console, raw_seconds: float) -> Visitor:
        waits, report, gives_up_at = [], self.report, time.monotonic() + _SYNC_PATIENCE_SECONDS
        while not _is_ready(console, waits):
            if time.monotonic() > gives_up_at:
                raise RuntimeError(f"The first sync did not finish: {console.log.read_text()[-2000:]}")
            time.sleep(min(0.5, raw_seconds / 20))
        seconds = time.time() - (self.folder / _MARK).stat().st_mtime
        report.add("first sync", seconds, "s")
        report.add("first sync, over the raw LIST", seconds / raw_seconds, "x", 2)
        report.add("first sync, over kubectl get pods -A", seconds / self.kubectl_seconds, "x", 1)
        report.add("its progress meanwhile: p95", p95(waits), "ms", 500)
        return Visitor(self.cluster, console)

    def _under_churn(self, console: Console, visitor: Visitor) -> None:
        churn.measure_delays(self.cluster, self.plane, console, self.seconds, "a new pod", self.report)
        visitor.measure_pages(_ROUNDS, "pages and lists under churn", 500, self.report)

    def _soak(self, console: Console, visitor: Visitor, seconds: float) -> None:
        """Someone opens a pending pod's page every ten seconds, so that the web server's ledgers keep up too."""
        with ThreadPoolExecutor(1) as background:
            probing = background.submit(
                churn.measure_delays, self.cluster, self.plane, console, seconds, "soak: a pod", self.report
            )
            shapes = cycle(self.cluster.shapes)
            while wait([probing], timeout=10).not_done:
                shape = next(shapes)
                visitor.visit(f"/clusters/test/pods/{shape.namespace}/{shape.app}-p0/")
            probing.result()


def _is_ready(console: Console, waits: list[float]) -> bool:
    started = time.perf_counter()
    found = console.api("clusters/test/")
    waits.append(1000 * (time.perf_counter() - started))
    return bool(found["ready"])


def _stop(pid: int) -> float:
    parent, *children = family(pid)
    parent.terminate()
    return timed(lambda: psutil.wait_procs([parent, *children], timeout=60))
