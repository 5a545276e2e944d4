"""koordweb following the cluster: as `koordweb serve` on SQLite, and as separate services on PostgreSQL and Redis."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from benchmarks.churn import churning
from benchmarks.cluster import LARGE, Cluster
from benchmarks.delays import VERDICT, Probe, Prober, awaited, described, series
from benchmarks.figures import Report, drift, p95, repeating, timed
from benchmarks.pages import Visitor
from benchmarks.processes import cpu_seconds, families, memory_of_serve, started
from benchmarks.rival import Rival
from benchmarks.traffic import Traffic
from tests.support.compose import composed
from tests.support.console import Console, serving
from tests.support.control_plane import ControlPlane
from tests.support.programs import eventually, free_port, running

_QUIET_SECONDS = 60
_DOWN_SECONDS = 5
_MARK = "first-request"
_SYNC_PATIENCE_SECONDS = 900


@dataclass
class Run:
    cluster: Cluster
    plane: ControlPlane
    traffic: Traffic
    folder: Path
    report: Report
    raw_seconds: float
    kubectl_seconds: float | None
    seconds: float
    """For each series of probes or pages. The API server collects garbage every two minutes, which slows all else."""

    def on_sqlite(self, soak_minutes: float) -> None:
        report, options = self.report, ("--kubeconfig", self._kubeconfig(), "--port", free_port())
        with memory_of_serve() as memory, serving(self.folder, *options) as console:
            visitor, prober = self._first_sync(console)
            with report.part("pages"):
                report.add("the first pending pod's page", visitor.visit_pending(0), "ms")
                visitor.measure_pages(self.seconds, "pages and lists", 200, report)
                visitor.measure_remedies(report)
                report.add("largest page", visitor.largest_page / 1000, "KB", 300)
            with report.part("what-ifs"):
                visitor.measure_what_if(report)
            with report.part("reports alone"):
                self._with_reports_alone(visitor, prober)
            report.add("peak memory before churn", max(memory), "MiB")
            with self._churning():
                with report.part("churn"):
                    self._under_churn(visitor, prober, "under churn")
                    for place, path in (("the list of pods", "pods/?node="), ("the list of nodes", "nodes/?name=")):
                        self._delays("under churn, a pod", partial(prober.bound_pod, place, path), self.seconds / 4, 2)
                report.add("peak memory before the rival", max(memory), "MiB")
                with report.part("a rival"):
                    rival = Rival(console)
                    with rival.busy(report):
                        self._under_churn(visitor, prober, "beside a rival", "under churn")
                    rival.measure_burst(report)
                if soak_minutes:
                    with report.part("soak"):
                        self._soak(visitor, prober, memory, soak_minutes)
            with report.part("restart"):
                self._restart(console, visitor, prober)
            report.add("peak memory", max(memory), "MiB", 1024)

    def on_postgresql(self) -> None:
        with composed(self.folder, self._kubeconfig(), "--kubeconfig /kube/config") as console:
            visitor, prober = self._first_sync(console)
            with self._churning():
                self._under_churn(visitor, prober, "under churn")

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

    def _first_sync(self, console: Console) -> tuple[Visitor, Prober]:
        report, waits = self.report, wait_until_ready(console, "test", min(0.5, self.raw_seconds / 20))
        seconds = report.add("first sync", time.time() - (self.folder / _MARK).stat().st_mtime, "s")
        at_most = 1.2 if self.cluster.nodes >= LARGE else 2
        report.add("first sync, over the raw LIST", seconds / self.raw_seconds, "x", at_most)
        if self.kubectl_seconds:
            report.add("first sync, over kubectl get pods -A", seconds / self.kubectl_seconds, "x", 1)
        report.add("its progress meanwhile: p95", p95(waits), "ms", 500)
        return Visitor(self.cluster, console), Prober(self.cluster, self.plane, console)

    def _with_reports_alone(self, visitor: Visitor, prober: Prober) -> None:
        servers, rates = started("serve"), self.traffic.counting()
        before = cpu_seconds(servers)
        time.sleep(_QUIET_SECONDS)
        self.report.add(
            "CPU with reports alone", 100 * (cpu_seconds(servers) - before) / _QUIET_SECONDS, "%", 25, rates()
        )
        self.report.add("a pending pod's page, after that minute", visitor.visit_pending(1), "ms", 1000)
        self._delays("a report", partial(prober.report, self.traffic), self.seconds / 4)

    @contextmanager
    def _churning(self) -> Iterator[None]:
        rates = self.traffic.counting()
        with churning(self.cluster, self.plane) as rate:
            yield
            self.report.add("pod changes that were kept up", rate(), "a second", note=rates())

    def _under_churn(self, visitor: Visitor, prober: Prober, name: str, beside: str = "") -> None:
        with prober.waiting():
            self._delays(f"{name}, a pod", prober.verdict, self.seconds, 1, beside and f"{beside}, a pod")
        visitor.measure_pages(self.seconds, f"{name}, pages", 500, self.report, beside and f"{beside}, pages")

    def _delays(
        self, subject: str, probe: Probe, seconds: float, at_most: float | None = None, beside: str = ""
    ) -> None:
        for place, delays in sorted(series(probe, seconds).items()):
            name, other = (start and f"{start} reaching {place}: p95" for start in (subject, beside))
            self.report.add(name, p95(delays), "s", at_most, described(delays), beside=other)

    def _soak(self, visitor: Visitor, prober: Prober, memory: list[float], minutes: float) -> None:
        """Someone opens a pending pod's page every ten seconds, so that the web server's ledgers keep up too."""
        begins = len(memory)
        with repeating(visitor.visit_pending, 0.1), prober.waiting():
            self._delays("soak, a pod", prober.verdict, 60 * minutes, 1)
        self.report.add("peak memory through the soak", max(memory[begins:]), "MiB", 1024, f"{minutes:g} minutes")
        self.report.add("memory, last third of the soak over first", drift(memory[begins:]), "x", 1.05)

    def _restart(self, console: Console, visitor: Visitor, prober: Prober) -> None:
        with prober.waiting():
            parent, *children = families(started("serve"))
            parent.terminate()
            stopping = timed(lambda: psutil.wait_procs([parent, *children], timeout=60))
            self.report.add("from SIGTERM until every process has ended", stopping, "s", 5)
            (poll,) = prober.change()
            time.sleep(_DOWN_SECONDS)
            since = time.monotonic()
            with running(console.process.args, console.log, env=console.env, cwd=self.folder):
                eventually(lambda: visitor.visit("/clusters/test/"), 120, (OSError,))
                note = f"pages after {time.monotonic() - since:.1f} s"
                ((_, seconds),) = awaited(since, (poll, {VERDICT}))
                self.report.add("restart, until pages and verdicts are current", seconds, "s", 10, note)
                self.report.add("a pending pod's page, after the restart", visitor.visit_pending(2), "ms")


def wait_until_ready(console: Console, cluster: str, every_seconds: float) -> list[float]:
    """Gives the milliseconds that each request for its progress took."""
    waits, gives_up_at = [], time.monotonic() + _SYNC_PATIENCE_SECONDS
    while time.monotonic() < gives_up_at:
        asked_at = time.perf_counter()
        is_ready = console.api(f"clusters/{cluster}/")["ready"]
        waits.append(1000 * (time.perf_counter() - asked_at))
        if is_ready:
            return waits
        time.sleep(every_seconds)
    raise RuntimeError(f"{cluster} did not become ready: {console.log.read_text()[-2000:]}")
