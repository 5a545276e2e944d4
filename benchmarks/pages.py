"""Every page and API list, remedies, and what-if questions, over HTTP."""

import json
import time
from collections import defaultdict
from typing import Any

import requests

from benchmarks.cluster import Cluster
from benchmarks.figures import Report, p95
from koordweb.kube import keys
from tests.support.console import Console

_PAGES = (
    "",
    "?by=topology.kubernetes.io/zone",
    "nodes/",
    "nodes/?sort=-free_cpu&page=5",
    "nodes/?selector=topology.kubernetes.io/zone%3Dzone-a",
    "nodes/{node}/",
    "reservations/",
    "reservations/{reservation}/",
    "batch/",
    "quotas/",
    "gangs/",
    "findings/",
    "history/",
    "search/?q=storefront-1",
    "search/?q=no-such-thing",
    "pending/",
    "pending/?by=cause",
    "pending/?by=pod",
    "pods/{running}/",
    "what-if/",
    "why-not/?pod={owner}&reservation={reservation}",
)
_LISTS = (
    "nodes/",
    "pods/",
    "pods/?page={late_page}",
    "pods/?namespace=shop&phase=Pending",
    "reservations/",
    "reservations/{reservation}/pending/",
    "pending/",
    "pending/groups/",
    "findings/",
    "quotas/",
    "gangs/",
    "history/",
    "history/pods/",
    "totals/?by=topology.kubernetes.io/zone",
    "search/?q=storefront-1",
)
RELEASES = ("v1.6", "v1.7")
PATIENCE_SECONDS = 300
_SHAPES_ASKED = 40
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 20


class Visitor:
    def __init__(self, cluster: Cluster, console: Console) -> None:
        self._cluster, self._console, self._browser = cluster, console, requests.Session()
        self._browser.trust_env = False
        self._browser.get(console.run("login-link", "--url", console.url)).raise_for_status()
        self.largest_page = 0

    def visit(self, path: str) -> float:
        """Milliseconds."""
        client = self._console.http if path.startswith("/api/") else self._browser
        started = time.perf_counter()
        reply = client.get(self._console.url + path, allow_redirects=False, timeout=PATIENCE_SECONDS)
        if reply.status_code != 200:
            raise RuntimeError(f"{path} answered {reply.status_code}: {reply.text[:300]}")
        if client is self._browser:
            self.largest_page = max(self.largest_page, len(reply.content))
        return 1000 * (time.perf_counter() - started)

    def visit_pending(self, number: int) -> float:
        shape = self._cluster.shapes[number % len(self._cluster.shapes)]
        return self.visit(f"/clusters/test/pods/{shape.namespace}/{shape.app}-p0/")

    def measure_pages(self, seconds: float, name: str, at_most: int | None, report: Report, beside: str = "") -> None:
        """Round after round, until the time is up. Each route has a p95 of its own, and the worst is the figure."""
        routes = [*(f"/clusters/test/{p}" for p in _PAGES), *(f"/api/v1/clusters/test/{p}" for p in _LISTS)]
        times, machines = defaultdict(list), self._cluster.demo.machines
        owner = next(shape for shape in self._cluster.shapes if shape.namespace == "payments")
        ends_at = time.monotonic() + seconds
        for number in range(_MOST_ROUNDS):
            if number >= _FEWEST_ROUNDS and time.monotonic() > ends_at:
                break
            machine = machines[number * 24 % (len(machines) - len(machines) % 24)]
            tenant = self._cluster.tenants(machine)[5]
            names = {
                "node": machines[number * 37 % len(machines)].name,
                "reservation": f"payments-{machine.index + 1:04}",
                "running": f"{tenant.workload.namespace}/{tenant.name}",
                "owner": f"payments/{owner.app}-p0",
                "late_page": len(machines) // 4,
            }
            for route in routes:
                times[route].append(self.visit(route.format(**names)))
        ranked = sorted(((p95(found), route) for route, found in times.items()), reverse=True)
        slow = [pair for pair in ranked if at_most and pair[0] > at_most] or ranked[:3]
        every = [ms for found in times.values() for ms in found]
        for what, ms, note in (
            ("all requests", p95(every), f"{len(routes)} routes, {len(every) // len(routes)} times each"),
            (
                "the slowest route",
                ranked[0][0],
                ", ".join(f"{r.replace('/clusters/test', '')} {t:.0f}" for t, r in slow),
            ),
        ):
            report.add(f"{name}: p95 of {what}", ms, "ms", at_most, note, beside=f"{beside}: p95 of {what}")

    def measure_remedies(self, report: Report) -> None:
        times = list(map(self.visit_pending, range(min(_SHAPES_ASKED, len(self._cluster.shapes)))))
        note = f"{len(times)} shapes, slowest {max(times):.0f} ms"
        report.add("a pending pod's page, with remedies: p95", p95(times), "ms", 1000, note)

    def measure_what_if(self, report: Report) -> None:
        nodes = [machine.name for machine in self._cluster.demo.machines[:10]]
        reserved = {keys.NODE_RESERVATION: {"reservedCPUs": "0-3"}}
        for name, at_most, asked in (
            (
                "a pod",
                1000,
                [{"manifest": shape.pod("tried", self._cluster.now)} for shape in self._cluster.shapes[:20]],
            ),
            ("50 replicas", 1000, [{"manifest": _deployment(50, millicores)} for millicores in range(500, 3000, 500)]),
            ("1,000 replicas", 2000, [{"manifest": _deployment(1000, each)} for each in (100, 500, 2000, 16_000)]),
            ("a node's reservation", 1000, [{"annotations": {node: reserved}} for node in nodes]),
            ("a drain", 1000, [{"drain": [node]} for node in nodes]),
            ("a cluster-wide setting", 3000, [{"colocation": {"cpuReclaimThresholdPercent": p}} for p in (55, 70)]),
            ("another release", 3000, [{"koordinator": release} for release in RELEASES]),
        ):
            times, stops = zip(*map(self._ask, asked), strict=True)
            note, fault = (
                f"{len(asked)} asked, quickest {min(times):.0f} ms",
                f"{sum(stops)} stopped early" * any(stops),
            )
            report.add(f"what if, {name}: p95", p95(times), "ms", at_most, note, fault=fault)

    def _ask(self, question: dict[str, Any]) -> tuple[float, bool]:
        """Milliseconds, and whether the answer stopped early."""
        url, started = f"{self._console.url}/api/v1/clusters/test/simulate/", time.perf_counter()
        reply = self._console.http.post(url, json=question, timeout=PATIENCE_SECONDS)
        if not reply.ok:
            raise RuntimeError(f"{json.dumps(question)[:100]} answered {reply.status_code}: {reply.text[-300:]}")
        return 1000 * (time.perf_counter() - started), bool(reply.json()["stopped_early"])


def _deployment(replicas: int, millicores: int) -> dict[str, Any]:
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": f"{millicores}m", "memory": "1Gi"}}}
    pod = {
        "metadata": {"labels": {"app": "new"}},
        "spec": {"schedulerName": "koord-scheduler", "containers": [container]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "new"}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new"}, "spec": spec}
