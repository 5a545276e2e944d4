"""How long a change in the cluster takes to show in the API."""

import math
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count

from benchmarks.churn import SMALL
from benchmarks.cluster import Cluster
from benchmarks.figures import drift
from benchmarks.store import Store
from benchmarks.traffic import Traffic
from koordweb.sources.demo.manifests import Manifest
from tests.support.console import Console
from tests.support.control_plane import ControlPlane

VERDICT, PENDING_LIST = "another pod's verdict", "the pending list"
_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 60

Probe = Callable[[], list[tuple[str, float]]]
"""Makes one change, and gives the seconds that it took to reach each place."""
_numbers = count()


def series(probe: Probe, seconds: float, at_least: int = 3) -> dict[str, list[float]]:
    """By place. One probe at a time, until the time is up or a change never arrives."""
    delays, chance, ends_at = defaultdict(list), random.Random(1), time.monotonic() + seconds
    for number in count(1):
        # A pause keeps the probes from falling into step with the passes.
        time.sleep(chance.random())
        for place, delay in (found := probe()):
            delays[place].append(delay)
        if (number >= at_least and time.monotonic() > ends_at) or any(delay == math.inf for _, delay in found):
            break
    return delays


def described(delays: list[float]) -> str:
    if math.inf in delays:
        return f"probe {delays.index(math.inf) + 1} had not arrived after {_PATIENCE_SECONDS} s"
    return f"{len(delays)} probes, median {statistics.median(delays):.2f} s; last third over first: {drift(delays):.2f}"


def awaited(since: float, *polls: tuple[Callable[[], set[str]], set[str]]) -> list[tuple[str, float]]:
    """Each poll makes one request, and names those of its places that the change has reached. They take turns."""
    delays, waiting = [], list(polls)
    while waiting and (asked_at := time.monotonic()) < since + _PATIENCE_SECONDS:
        poll, places = waiting.pop(0)
        reached = poll() & places
        delays += [(place, time.monotonic() - since) for place in reached]
        if places - reached:
            waiting.append((poll, places - reached))
            time.sleep(max(0, asked_at + _POLL_SECONDS - time.monotonic()))
    return delays + [(place, math.inf) for _, places in waiting for place in places]


class Prober:
    def __init__(self, cluster: Cluster, plane: ControlPlane, console: Console) -> None:
        self._cluster, self._store, self._console, self._chance = cluster, Store(plane), console, random.Random(1)
        self._live = list[Manifest]()

    @contextmanager
    def waiting(self, cluster: str = "test") -> Iterator[None]:
        """Keeps a pending pod that has to be near the next probe's bound one, whose coming so changes its verdict."""
        self._live = [pod := self._unbound()]
        self._store.write([pod])
        try:
            blocked = {PENDING_LIST}
            if awaited(time.monotonic(), (partial(self._reached, cluster, pod, pod), blocked))[0][1] == math.inf:
                raise RuntimeError(f"A new pending pod was not in the list after {_PATIENCE_SECONDS} s")
            yield
        finally:
            self._store.write(deleted=self._live)

    def verdict(self, clusters: Sequence[str] = ("test",)) -> list[tuple[str, float]]:
        polls = self.change(clusters)
        return awaited(time.monotonic(), *((poll, {VERDICT, PENDING_LIST}) for poll in polls))

    def change(self, clusters: Sequence[str] = ("test",)) -> list[Callable[[], set[str]]]:
        """Creates the pod that the pending one waits for, and another pending one. Gives a poll for each cluster."""
        *earlier, follower = self._live
        bound, unbound = self._bound(follower["metadata"]["labels"]["app"] + "-host"), self._unbound()
        self._store.write([bound, unbound], deleted=earlier)
        self._live = [bound, follower, unbound]
        return [partial(self._reached, cluster, follower, unbound) for cluster in clusters]

    def bound_pod(self, place: str, path: str) -> list[tuple[str, float]]:
        pod = self._bound(f"probe-{next(_numbers)}")
        self._store.write([pod])
        name, path = pod["metadata"]["name"], f"clusters/test/{path}{pod['spec']['nodeName']}"
        delays = awaited(
            time.monotonic(), (lambda: {place} if name in str(self._console.api(path)) else set(), {place})
        )
        self._store.write(deleted=[pod])
        return delays

    def report(self, traffic: Traffic) -> list[tuple[str, float]]:
        """A node's detail is worked out on request. The stored list has the report once it has the same figures."""
        (node, metric), since, detail = traffic.next_report(), time.monotonic(), {}
        own, listed = "its node's detail", "the list of nodes"

        def poll() -> set[str]:
            if detail.get("measured_at", "") < metric["status"]["updateTime"]:
                detail.update(self._console.api(f"clusters/test/nodes/{node}/"))
                return {own} if detail["measured_at"] >= metric["status"]["updateTime"] else set()
            (row,) = self._console.api(f"clusters/test/nodes/?name={node}")["results"]
            return {listed} if row["computed"] == detail["computed"] else set()

        return awaited(since, (poll, {own, listed}))

    def _reached(self, cluster: str, follower: Manifest, unbound: Manifest) -> set[str]:
        rows = self._console.api(f"clusters/{cluster}/pending/?namespace={SMALL.namespace}&name=probe-")["results"]
        verdicts = {row["name"]: row["verdict"] for row in rows}
        expected = {VERDICT: (follower, "fits"), PENDING_LIST: (unbound, "blocked")}
        return {place for place, (pod, verdict) in expected.items() if verdicts.get(pod["metadata"]["name"]) == verdict}

    def _bound(self, app: str) -> Manifest:
        pod = replace(SMALL, app=app).pod(
            "bound", self._cluster.now, self._chance.choice(self._cluster.demo.machines).name
        )
        pod["status"]["phase"] = "Pending"
        return pod

    def _unbound(self) -> Manifest:
        app = f"probe-{next(_numbers)}"
        term = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": {"app": f"{app}-host"}}}
        spec = {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
        return replace(SMALL, app=app, spec=spec).pod("unbound", self._cluster.now)
