"""Pods that come and go, and how long a change takes to show in the API meanwhile."""

import random
import statistics
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from benchmarks import protobuf
from benchmarks.bulk import filled_pod
from benchmarks.cluster import Cluster
from benchmarks.figures import Report, drift, p95
from benchmarks.store import Store, key_of, names_of, renamed
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.demo.workloads import Workload
from tests.support.console import Console
from tests.support.control_plane import ControlPlane

CHANGES_PER_SECOND = 200
_BEATS_PER_SECOND = 5
_LIFE_SECONDS = 3
_POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 120
_SMALL = Workload("platform", "churn", 20, 32)


@contextmanager
def churning(cluster: Cluster, plane: ControlPlane) -> Iterator[Callable[[], float]]:
    """Half the changes put a pod on a random node, and half take one off. Yields the rate that has been kept so far."""
    store, chance, done = Store(plane), random.Random(0), threading.Event()
    per_beat, numbers, beats = CHANGES_PER_SECOND // _BEATS_PER_SECOND // 2, count(), [0]

    def pod() -> Manifest:
        return _SMALL.pod(f"{next(numbers):08}", cluster.now, chance.choice(cluster.demo.machines).name)

    def create(how_many: int) -> None:
        alive.extend(born := [pod() for _ in range(how_many)])
        store.put((key_of(made), renamed(encoded, names_of(example), names_of(made))) for made in born)

    def run() -> None:
        while not done.wait(max(0, started + beats[0] / _BEATS_PER_SECOND - time.monotonic())):
            create(per_beat)
            store.write(deleted=[alive.popleft() for _ in range(per_beat)])
            beats[0] += 1

    alive = deque([example := filled_pod(pod())])
    store.write(alive)
    path = plane.path("Pod", example["metadata"]["name"], _SMALL.namespace)
    encoded = plane.http.get(plane.url + path, headers={"Accept": protobuf.MEDIA_TYPE}).content
    create(per_beat * _BEATS_PER_SECOND * _LIFE_SECONDS)
    started, thread = time.monotonic(), threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield lambda: 2 * per_beat * beats[0] / (time.monotonic() - started)
    finally:
        done.set()
        thread.join()
        store.write(deleted=alive)


def measure_delays(
    cluster: Cluster, plane: ControlPlane, console: Console, seconds: float, subject: str, report: Report
) -> None:
    """From a pod's creation until the API has it: first what is worked out on request, then the stored lists.

    Each probe's pending pod has to be near the next probe's bound one, whose coming so changes its verdict.
    """
    store, chance, ends_at = Store(plane), random.Random(1), time.monotonic() + seconds
    delays: dict[str, list[float]] = defaultdict(list)
    follower = None
    for number in count():
        # A pause keeps the probes from falling into step with the passes.
        time.sleep(chance.random())
        if time.monotonic() > ends_at and number >= 2:
            break
        node, workload = chance.choice(cluster.demo.machines).name, replace(_SMALL, app=f"probe-{number}")
        bound = workload.pod("bound", cluster.now, node)
        unbound = replace(workload, spec=_near(f"probe-{number + 1}")).pod("unbound", cluster.now)
        bound["status"]["phase"] = "Pending"
        store.write([bound, unbound])
        since, on_node, pending = time.monotonic(), bound["metadata"]["name"], unbound["metadata"]["name"]
        awaited = {
            "the list of pods": (f"pods/?node={node}", on_node),
            "its node's detail": (f"nodes/{node}/", on_node),
            "the list of nodes": (f"nodes/?name={node}", on_node),
            "the pending list": (f"pending/?name={pending}&verdict=blocked", pending),
        }
        if follower:
            waited = follower["metadata"]["name"]
            awaited["another pod's verdict"] = f"pending/?name={waited}&verdict=fits", waited
        while awaited:
            time.sleep(_POLL_SECONDS)
            for name, (path, text) in list(awaited.items()):
                if text in str(console.api(f"clusters/test/{path}")):
                    delays[name].append(time.monotonic() - since)
                    del awaited[name]
            if time.monotonic() > since + _PATIENCE_SECONDS:
                raise RuntimeError(f"A new pod never reached {', '.join(awaited)}")
        store.write(deleted=[bound, follower] if follower else [bound])
        follower = unbound
    store.write(deleted=[unbound])
    for name, found in sorted(delays.items()):
        note = (
            f"{len(found)} probes, median {statistics.median(found):.1f} s; last third over first: {drift(found):.2f}"
        )
        report.add(f"{subject} reaching {name}: p95", p95(found), "s", 2, note)


def _near(app: str) -> Manifest:
    term = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
