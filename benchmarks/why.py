"""`koordweb why` on a live cluster against `kubectl get pods -A`."""

import os
import statistics
import subprocess
from functools import partial
from pathlib import Path

import psutil

from benchmarks.cluster import Cluster
from benchmarks.figures import Report, timed
from tests.support.console import KOORDWEB
from tests.support.control_plane import ControlPlane
from tests.support.programs import program

MOST_NODES = 500
"""At 5,000, kubectl takes minutes and most of the machine's memory."""
_ROUNDS = 3


def measure(cluster: Cluster, plane: ControlPlane, folder: Path, report: Report) -> float:
    """The two take turns, and each round asks about another kind of pending pod. Gives kubectl's seconds."""
    ours, peers, kubeconfig = [], [], f"--kubeconfig={plane.kubeconfig()}"
    for shape in cluster.shapes[:_ROUNDS]:
        peers.append(
            _cost(plane, program("kubectl"), kubeconfig, f"--cache-dir={folder / 'kube'}", "get", "pods", "-A")
        )
        ours.append(_cost(plane, KOORDWEB, "why", f"{shape.namespace}/{shape.app}-p0", kubeconfig))
    own, peer = _median("why", ours, report), _median("kubectl get pods -A", peers, report)
    report.add("why, over kubectl get pods -A", own / peer, "x", 1 if cluster.nodes == MOST_NODES else None)
    return peer


def _cost(plane: ControlPlane, *command: str) -> tuple[float, float, float]:
    """Seconds: on the clock, of the command's CPU time, and of the API server's."""
    work = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    server = psutil.Process(plane.processes["apiserver"].pid)

    def used() -> tuple[float, float]:
        return os.times().children_user + os.times().children_system, sum(server.cpu_times()[:2])

    before, seconds, after = used(), timed(work), used()
    return seconds, after[0] - before[0], after[1] - before[1]


def _median(name: str, costs: list[tuple[float, float, float]], report: Report) -> float:
    seconds, own, servers = map(statistics.median, zip(*costs, strict=True))
    return report.add(name, seconds, "s", note=f"CPU: {own:.2f} s, and {servers:.2f} s of the API server's")
