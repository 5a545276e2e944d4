"""A cluster that is too large for an API server on this machine, as a dump written straight from the generator."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from benchmarks.bulk import filled_pod
from benchmarks.cluster import Cluster
from benchmarks.consoles import wait_until_ready
from benchmarks.dump import run
from benchmarks.figures import MIB, Report
from benchmarks.pages import Visitor
from benchmarks.processes import memory_of_serve
from benchmarks.store import names_of, renamed
from koordweb.kube.kinds import KINDS
from koordweb.sources.demo.manifests import Manifest, uid_of
from tests.support.console import KOORDWEB, serving

_PAGE_SECONDS = 10
_READING_SECONDS = 1800


def measure(nodes: int, folder: Path, report: Report) -> None:
    # The console names the cluster after the file.
    cluster, path = Cluster(nodes, datetime.now(UTC)), folder / "test.json"
    with report.timing("writing"), path.open("wb") as file:
        opening = b'{"apiVersion":"v1","kind":"List","items":[\n'
        for item in _items(cluster):
            file.write(opening + item)
            opening = b",\n"
        file.write(b"\n]}\n")
    report.add("the dump", path.stat().st_size / MIB, "MiB")
    with report.part("analyze"):
        run("analyze", report, KOORDWEB, "analyze", path)
    since = time.monotonic()
    with (
        report.part("serve"),
        memory_of_serve() as memory,
        serving(folder, "--from", path, seconds=_READING_SECONDS) as console,
    ):
        wait_until_ready(console, "test", 1)
        report.add("serve --from, until ready", time.monotonic() - since, "s")
        report.add("serve --from: peak memory until then", max(memory), "MiB")
        visitor = Visitor(cluster, console)
        report.add("the first pending pod's page", visitor.visit_pending(0), "ms")
        report.add("another pending pod's page", visitor.visit_pending(1), "ms")
        visitor.measure_pages(_PAGE_SECONDS, "pages and lists", None, report)
        report.add("serve --from: peak memory", max(memory), "MiB")


def _items(cluster: Cluster) -> Iterator[bytes]:
    """An empty list says that the cluster has none of a kind."""
    for kind in KINDS.values():
        yield msgspec.json.encode({"apiVersion": kind.api_version, "kind": f"{kind.name}List", "items": []})
        yield from map(_encoded, cluster.pending_pods() if kind.name == "Pod" else cluster.manifests(kind.name))
    yield from _bound_pods(cluster)


def _bound_pods(cluster: Cluster) -> Iterator[bytes]:
    """One of each form is built. The others differ from it only in their names."""
    examples: dict[tuple[str, ...], tuple[bytes, list[bytes]]] = {}
    for machine in cluster.demo.machines:
        for tenant in cluster.tenants(machine):
            if (form := (tenant.workload.app, *tenant.annotations.values())) not in examples:
                pod = filled_pod(tenant.pod(machine.name, cluster.now))
                examples[form] = _encoded(pod), names_of(pod)
            yield renamed(
                *examples[form], [n.encode() for n in (tenant.name, uid_of("Pod", tenant.name), machine.name)]
            )


def _encoded(manifest: Manifest) -> bytes:
    """Without what kubectl leaves out."""
    manifest["metadata"].pop("managedFields", None)
    return msgspec.json.encode(manifest)
