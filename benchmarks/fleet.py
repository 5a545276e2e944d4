"""Many clusters on PostgreSQL and Redis: what one costs, with each number of workers. All are the one API server."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path

import psutil
import psycopg
from redis import Redis

from benchmarks.churn import churning
from benchmarks.cluster import Cluster
from benchmarks.consoles import wait_until_ready
from benchmarks.delays import VERDICT, Prober, described, series
from benchmarks.figures import MIB, Report, p95
from benchmarks.processes import cpu_seconds, proportional_mib, resident_mib, started
from benchmarks.store import loaded
from benchmarks.traffic import Traffic
from tests.support.compose import composed
from tests.support.console import KOORDWEB, Console
from tests.support.control_plane import ControlPlane
from tests.support.programs import eventually, running

_CHANGES_PER_SECOND = 20
_WATCHED_AT_ONCE = 2
"""Clusters in which one probe is followed. More would each be polled too seldom."""


def measure(nodes: int, clusters: int, workers: Sequence[int], seconds: float, folder: Path, report: Report) -> None:
    cluster, names = Cluster(nodes, datetime.now(UTC)), [f"fleet-{number}" for number in range(clusters)]
    options = " ".join(("--kubeconfig /kube/config", *(f"--context {name}" for name in names)))
    with ExitStack() as stack:
        with report.timing("loading"):
            plane = stack.enter_context(loaded(cluster, folder))
            traffic = stack.enter_context(Traffic(cluster, plane).running())
        with report.timing("setting up, and the first sync of all"):
            console = stack.enter_context(composed(folder, _kubeconfig(plane, names), options))
            for name in names:
                wait_until_ready(console, name, 1)
        rates, rate = traffic.counting(), stack.enter_context(churning(cluster, plane, _CHANGES_PER_SECOND))
        prober = Prober(cluster, plane, console)
        for count in workers:
            with report.part("this number", f"{report.setting}, {count} work"):
                stack.enter_context(_taking_over(console, count))
                with prober.waiting(names[0]):
                    _measure(console, prober, names, seconds, report)
        report.add("pod changes that were kept up in each", rate(), "a second", note=rates())


def _kubeconfig(plane: ControlPlane, names: list[str]) -> Path:
    config, path = json.loads(plane.kubeconfig().read_text()), plane.folder / "fleet-kubeconfig"
    contexts = [config["contexts"][0] | {"name": name} for name in names]
    path.write_text(json.dumps(config | {"contexts": contexts, "current-context": names[0]}))
    return path


@contextmanager
def _taking_over(console: Console, count: int) -> Iterator[None]:
    """New workers start, and then the old ones stop, as in a rollout. A busy cluster would else stay where it is."""
    old = started("worker", "work")
    with ExitStack() as stack, Redis.from_url(console.env["REDIS_URL"]) as broker:
        for _ in range(count):
            stack.enter_context(running([KOORDWEB, "worker", "work"], console.log, env=console.env))
        # A worker that is ready waits on its queue.
        eventually(lambda: sum(client["cmd"] == "brpop" for client in broker.client_list()) >= len(started("worker")))
        for worker in old:
            worker.terminate()
        psutil.wait_procs(old, timeout=60)
        yield


def _measure(console: Console, prober: Prober, names: list[str], seconds: float, report: Report) -> None:
    roles = {
        "sync": started("worker", "sync"),
        "work": started("worker", "work"),
        "web": started("web"),
        "beat": started("beat"),
        "PostgreSQL": started("postgres"),
        "Redis": [child for child in psutil.Process().children() if child.name() == "redis-server"],
    }
    others, turns, watched = (
        started("kube-apiserver") + started("etcd"),
        cycle(names),
        min(_WATCHED_AT_ONCE, len(names)),
    )
    # By this probe's arrival everywhere, the new workers have read their clusters.
    prober.verdict(names)
    processes = [*others, *(process for own in roles.values() for process in own)]
    before, own_before, since = {p: cpu_seconds([p]) for p in processes}, time.process_time(), time.monotonic()
    psutil.cpu_percent()
    delays = series(lambda: prober.verdict(list(islice(turns, watched))), seconds, -(-len(names) // watched))[VERDICT]
    window, machine = time.monotonic() - since, psutil.cpu_percent()
    percent = {process: 100 * (cpu_seconds([process]) - before[process]) / window for process in processes}
    load = 100 * (time.process_time() - own_before) / window

    report.add("a pod reaching another's verdict: p95", p95(delays), "s", note=described(delays))
    shares = {role: sum(map(percent.__getitem__, own)) for role, own in roles.items()}
    for role, share in (shares | {"all of these": sum(shares.values())}).items():
        each = f"; workers: {', '.join(f'{percent[p]:.0f}' for p in roles[role])}" if role == "work" else ""
        report.add(f"CPU: {role}", share, "%", note=f"{share / len(names):.1f} a cluster{each}")
    report.add("CPU: API server, etcd and the load", sum(map(percent.__getitem__, others)) + load, "%")
    report.add("CPU: the machine", machine * psutil.cpu_count(), "%", note=f"of {100 * psutil.cpu_count()}")
    sizes = {role: (proportional_mib if role == "PostgreSQL" else resident_mib)(own) for role, own in roles.items()}
    for role, mib in (sizes | {"all of these": sum(sizes.values())}).items():
        report.add(f"memory: {role}", mib, "MiB", note=f"{mib / len(names):.0f} a cluster")
    report.add(
        "memory: API server, etcd and the load", resident_mib(others) + psutil.Process().memory_info().rss / MIB, "MiB"
    )
    with psycopg.connect(console.env["DATABASE_URL"]) as database:
        query = "SELECT pg_database_size(datname), numbackends FROM pg_stat_database WHERE datname = current_database()"
        ((size, connections),) = database.execute(query)
    report.add(
        "the database", size / MIB, "MiB", note=f"{size / MIB / len(names):.0f} a cluster; {connections} connections"
    )
