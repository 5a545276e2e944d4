"""One pod's verdict and message, against a failed attempt of the real kube-scheduler on the same nodes."""

import gc
import os
import statistics
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec
import requests
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bulk import filled_pod
from benchmarks.cluster import LARGE, Cluster
from benchmarks.figures import Report, timed
from benchmarks.listing import Listing
from benchmarks.store import Store
from koordweb.engine.calculation import calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain, waiting, with_objects
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.kinds import concerns_koordinator
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.sources.demo.cluster import as_object
from koordweb.sources.demo.manifests import Manifest
from tests.support.control_plane import ControlPlane
from tests.support.programs import eventually, free_port, program, running

_ATTEMPTS = "scheduler_scheduling_attempt_duration_seconds"
_MOST_PROBES = 50


class _Page(msgspec.Struct):
    items: list[msgspec.Raw]


def measure(cluster: Cluster, plane: ControlPlane, listing: Listing, folder: Path, report: Report) -> None:
    probes, own_times = _own_times(cluster, _snapshot(plane, listing))
    # The snapshot makes room for kube-scheduler's.
    gc.collect()
    peer = 1000 * _failed_attempt_seconds(plane, probes, folder)
    report.add("kube-scheduler: mean failed attempt", peer, "ms", note=f"{len(probes)} pods")
    for name, times in own_times.items():
        mean, at_most = statistics.mean(times), 0.1 if cluster.nodes >= LARGE else 0.5
        note = f"mean {mean:.1f} ms, slowest {max(times):.1f} ms"
        report.add(f"verdict, {name}, over kube-scheduler", mean / peer, "x", at_most, note)


def _own_times(cluster: Cluster, state: ClusterState) -> tuple[list[Manifest], dict[str, list[float]]]:
    """The pods for kube-scheduler, and koordweb's milliseconds for each set of pods."""
    stock = (replace(shape, spec=shape.spec | {"schedulerName": "default-scheduler"}) for shape in cluster.shapes)
    candidates = (filled_pod(shape.pod("stock", cluster.now)) for shape in stock)
    probes = list(islice((pod for pod in candidates if _is_hopeless(pod, state)), _MOST_PROBES))
    pods = [pod for pod in map(as_object, probes) if isinstance(pod, Pod)]
    shapes = [pod for pod in waiting(state) if isinstance(pod, Pod) and pod.name.endswith("-p0")]
    state, times = with_objects(state, pods), {}
    for name, judged in (("the same pods", pods), ("every pending shape", shapes)):
        for pod in judged:
            explain(pod, state, rows=0)
        # Any change forgets a gang's round and a pod's Reservations, which are answers and not indexes.
        times[name] = [1000 * timed(partial(explain, pod, with_objects(state, []), rows=0)) for pod in judged]
    return probes, times


def _snapshot(plane: ControlPlane, listing: Listing) -> ClusterState:
    found = (feed.kind.read(i) for feed, page in listing for i in msgspec.json.decode(page, type=_Page).items)
    objects = Objects(filter(concerns_koordinator, found))
    installation = read_installation(objects, api_version=plane.call("GET", "/version")["gitVersion"])
    return calculate(objects, installation, listing.at).state


def _is_hopeless(manifest: Manifest, state: ClusterState) -> bool:
    """So that kube-scheduler neither binds nor evicts anything."""
    pod = as_object(manifest)
    assert isinstance(pod, Pod)
    answer = explain(pod, state, rows=1)
    return answer.verdict == "blocked" and not (answer.preemption and answer.preemption.nodes)


def _failed_attempt_seconds(plane: ControlPlane, probes: list[Manifest], folder: Path) -> float:
    port, store = free_port(), Store(plane)
    flags = {
        "kubeconfig": plane.kubeconfig(),
        "leader-elect": "false",
        "bind-address": "127.0.0.1",
        "secure-port": port,
        "cert-dir": folder / "scheduler",
        "authorization-always-allow-paths": "/metrics",
    }
    http = requests.Session()
    http.trust_env = False

    def failures(at_least: int) -> tuple[float, float] | None:
        text = http.get(f"https://127.0.0.1:{port}/metrics", verify=folder / "scheduler/kube-scheduler.crt").text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        found = {sample.name: sample.value for sample in samples if sample.labels.get("result") == "unschedulable"}
        count = found.get(f"{_ATTEMPTS}_count", 0)
        return (found[f"{_ATTEMPTS}_sum"], count) if count >= at_least else None

    command = [program("kube-scheduler"), *(f"--{flag}={value}" for flag, value in flags.items())]
    # At 5,000 nodes its first list would else leave it as large as the API server.
    with running(command, folder / "scheduler.log", env=os.environ | {"GOMEMLIMIT": "6GiB"}):
        # Its first attempt copies the whole cache, and is not counted.
        store.write(probes[:1])
        warm_seconds, warm_count = eventually(lambda: failures(1), 600, (OSError,))
        for count, probe in enumerate(probes[1:], 1):
            store.write([probe])
            seconds, attempts = eventually(partial(failures, warm_count + count))
    store.write(deleted=probes)
    return float((seconds - warm_seconds) / (attempts - warm_count))
