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
_SHAPES_ASKED = 40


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
        reply = client.get(self._console.url + path, allow_redirects=False)
        if reply.status_code != 200:
            raise RuntimeError(f"{path} answered {reply.status_code}: {reply.text[:300]}")
        if client is self._browser:
            self.largest_page = max(self.largest_page, len(reply.content))
        return 1000 * (time.perf_counter() - started)

    def measure_pages(self, rounds: int, name: str, at_most: int, report: Report) -> None:
        """Each route has a p95 of its own, and the worst is the figure."""
        routes = [*(f"/clusters/test/{p}" for p in _PAGES), *(f"/api/v1/clusters/test/{p}" for p in _LISTS)]
        times, machines = defaultdict(list), self._cluster.demo.machines
        owner = next(shape for shape in self._cluster.shapes if shape.namespace == "payments")
        for number in range(rounds):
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
        over = ", ".join(f"{route.replace('/clusters/test', '')} {ms:.0f}" for ms, route in ranked if ms > at_most)
        every = p95([ms for found in times.values() for ms in found])
        report.add(f"{name}: p95 of all requests", every, "ms", at_most, f"{len(routes)} routes, {rounds} times each")
        report.add(f"{name}: p95 of the slowest route", ranked[0][0], "ms", at_most, over or ranked[0][1])

    def measure_remedies(self, report: Report) -> None:
        shapes = self._cluster.shapes[:_SHAPES_ASKED]
        times = [self.visit(f"/clusters/test/pods/{shape.namespace}/{shape.app}-p0/") for shape in shapes]
        note = f"{len(times)} shapes, slowest {max(times):.0f} ms"
        report.add("a pending pod's page, with remedies: p95", p95(times), "ms", 1000, note)

    def measure_what_if(self, report: Report) -> None:
        nodes = [machine.name for machine in self._cluster.demo.machines[:10]]
        reserved = {keys.NODE_RESERVATION: {"reservedCPUs": "0-3"}}
        questions: dict[str, list[dict[str, Any]]] = {
            "a pod": [{"manifest": shape.pod("tried", self._cluster.now)} for shape in self._cluster.shapes[:20]],
            "50 replicas": [{"manifest": _deployment(50, millicores)} for millicores in range(500, 3000, 500)],
            "a node's reservation": [{"annotations": {node: reserved}} for node in nodes],
            "a drain": [{"drain": [node]} for node in nodes],
            "colocation settings": [{"colocation": {"cpuReclaimThresholdPercent": percent}} for percent in (55, 70)],
            "another release": [{"koordinator": "v1.6"}],
        }
        for name, asked in questions.items():
            report.add(f"what if, {name}: p95", p95(list(map(self._ask, asked))), "ms", 1000, f"{len(asked)} asked")
        times = [self._ask({"manifest": _deployment(1000, millicores)}) for millicores in (100, 500, 2000, 16_000)]
        report.add("what if, 1,000 replicas: p95", p95(times), "ms", 2000, f"{len(times)} asked")

    def _ask(self, question: dict[str, Any]) -> float:
        started = time.perf_counter()
        reply = self._console.http.post(f"{self._console.url}/api/v1/clusters/test/simulate/", json=question)
        if not reply.ok or reply.json()["stopped_early"]:
            raise RuntimeError(f"{json.dumps(question)[:100]} was not answered in full: {reply.text[-300:]}")
        return 1000 * (time.perf_counter() - started)


def _deployment(replicas: int, millicores: int) -> dict[str, Any]:
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": f"{millicores}m", "memory": "1Gi"}}}
    pod = {
        "metadata": {"labels": {"app": "new"}},
        "spec": {"schedulerName": "koord-scheduler", "containers": [container]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "new"}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new"}, "spec": spec}
