"""`koordweb why` on a live cluster against `kubectl get pods -A`."""

import os
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

from benchmarks.cluster import Cluster
from benchmarks.figures import Report, timed
from benchmarks.listing import kubectl_get_pods
from tests.support.console import KOORDWEB
from tests.support.control_plane import ControlPlane

_ROUNDS = 3
_TARGET_NODES = 500


def measure(cluster: Cluster, plane: ControlPlane, folder: Path, report: Report) -> None:
    """The two take turns, and each round asks about another kind of pending pod."""
    ours, peers = [], []
    for shape in cluster.shapes[:_ROUNDS]:
        command = [KOORDWEB, "why", f"{shape.namespace}/{shape.app}-p0", "--kubeconfig", plane.kubeconfig()]
        peers.append(_cost(plane, partial(kubectl_get_pods, plane, folder / "kube")))
        ours.append(_cost(plane, partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)))
    ratio = _median("why", ours, report) / _median("kubectl get pods -A, beside why", peers, report)
    report.add("why, over kubectl get pods -A", ratio, "x", 1 if cluster.nodes == _TARGET_NODES else None)


def _cost(plane: ControlPlane, work: Callable[[], object]) -> tuple[float, float, float]:
    """Seconds: on the clock, of the command's CPU time, and of the API server's."""
    server = psutil.Process(plane.processes["apiserver"].pid)

    def used() -> tuple[float, float]:
        return os.times().children_user + os.times().children_system, sum(server.cpu_times()[:2])

    before, seconds, after = used(), timed(work), used()
    return seconds, after[0] - before[0], after[1] - before[1]


def _median(name: str, costs: list[tuple[float, float, float]], report: Report) -> float:
    seconds, own, servers = map(statistics.median, zip(*costs, strict=True))
    return report.add(name, seconds, "s", note=f"CPU: {own:.2f} s, and {servers:.2f} s of the API server's")
