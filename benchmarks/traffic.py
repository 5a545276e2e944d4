"""What a running cluster writes while no pod changes: koordlet's reports, batch and mid figures, and heartbeats."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec

from benchmarks import protobuf
from benchmarks.bulk import filled_node
from benchmarks.cluster import Cluster
from benchmarks.figures import repeating
from benchmarks.koordlet import REPORT_SECONDS, in_binary
from benchmarks.store import Store, key_of
from koordweb.kube import keys
from koordweb.sources.demo.machines import Machine
from koordweb.sources.demo.manifests import Manifest
from tests.support.control_plane import ControlPlane
from tests.support.programs import eventually

_BEATS_PER_SECOND = 20
_REPORTS_PER_HEARTBEAT = _REPORTS_PER_REWRITE = 300 // REPORT_SECONDS
"""kubelet's nodeStatusReportFrequency, and koord-manager's updateTimeThresholdSeconds."""
_RESOURCE_DIFF_THRESHOLD = 0.1
_BATCH, _MID = ([names[keys.CPU], names[keys.MEMORY]] for names in (keys.BATCH, keys.MID))


class Agents:
    """One node's koordlet and kubelet, and koord-manager's part in it."""

    def __init__(self, cluster: Cluster, machine: Machine) -> None:
        self.machine, self.heartbeat = machine, cluster.now
        self._node, self._koordlet = cluster.node(machine), cluster.koordlet(machine)
        allocatable = self._node["status"]["allocatable"]
        self._published = {name: int(allocatable[name]) for name in (*_BATCH, *_MID) if name in allocatable}
        self._offsets = {name: self._published.get(name, 0) - part for name, part in self._moving_parts().items()}
        # Nodes are out of step with each other, as they are after hours.
        self._since_rewrite = machine.index % _REPORTS_PER_REWRITE
        self._since_heartbeat = (machine.index + 2) % _REPORTS_PER_HEARTBEAT
        self.metric = self._koordlet.report(cluster.demo.last_report(machine, cluster.now))

    def advance(self, at: datetime) -> list[str]:
        """By one report. Gives the writers: `koordlet`, then any of `koord-manager` and `kubelet`."""
        writers = []
        if not self.machine.koordlet_is_silent:
            self.metric = self._koordlet.report(at)
            writers += ["koordlet", *["koord-manager"] * self._rewrites()]
        self._since_heartbeat = (self._since_heartbeat + 1) % _REPORTS_PER_HEARTBEAT
        if not self._since_heartbeat:
            self.heartbeat = at
            writers.append("kubelet")
        return writers

    def published(self) -> dict[str, str]:
        return {name: in_binary(n) if name.endswith("memory") else str(n) for name, n in self._published.items()}

    def manifests(self) -> tuple[Manifest, Manifest]:
        """The NodeMetric and the Node, as they stand."""
        node = filled_node(self._node, self.heartbeat)
        for part in ("capacity", "allocatable"):
            node["status"][part] = node["status"][part] | self.published()
        return msgspec.json.decode(self.metric), node

    def _moving_parts(self) -> dict[str, int]:
        """Batch figures fall by what other pods use, and mid figures rise by what is reclaimable."""
        parts = *(-used for used in self._koordlet.high_usage), *self._koordlet.reclaimable
        return dict(zip((*_BATCH, *_MID), parts, strict=True))

    def _rewrites(self) -> bool:
        parts, old = self._moving_parts(), self._published
        # A first figure of 0 hides how far below it the sum was.
        new = {name: max(0, self._offsets[name] + parts[name]) if figure else 0 for name, figure in old.items()}
        self._since_rewrite += 1
        has_moved = any(abs(new[name] - figure) > figure * _RESOURCE_DIFF_THRESHOLD for name, figure in old.items())
        if has_moved or self._since_rewrite >= _REPORTS_PER_REWRITE:
            self._published, self._since_rewrite = new, 0
        return not self._since_rewrite


def nth_report(cluster: Cluster, index: int, number: int) -> tuple[Manifest, Manifest]:
    """A node's NodeMetric and Node after so many reports, with no API server. Number 0 is what the cluster starts with.

    Each report falls within the minute of its number, counted from `cluster.now`.
    """
    agents = Agents(cluster, cluster.demo.machines[index])
    for earlier in range(number):
        agents.advance(cluster.now + timedelta(seconds=REPORT_SECONDS * (earlier + index / cluster.nodes)))
    return agents.manifests()


class Traffic:
    """Nodes take turns, evenly over each minute."""

    def __init__(self, cluster: Cluster, plane: ControlPlane) -> None:
        self._plane, self._store, self._now = plane, Store(plane), cluster.now
        self._agents = [Agents(cluster, machine) for machine in cluster.demo.machines]
        listed = plane.http.get(plane.url + plane.path("Node"), headers={"Accept": protobuf.MEDIA_TYPE}).content
        names = sorted(machine.name for machine in cluster.demo.machines)
        self._stored = dict(zip(names, protobuf.stored_items(listed, "Node"), strict=True))
        self._turns, self._written = 0, Counter[str]()
        self._reported, self._latest = threading.Condition(), self._agents[0]

    @contextmanager
    def running(self) -> Iterator["Traffic"]:
        """Every node first reports at once, since loading may have taken minutes."""
        self._report(len(self._agents))
        # The API server's cache has taken them all in once it has the last.
        path, last = self._plane.path("NodeMetric", self._latest.machine.name), msgspec.json.decode(self._latest.metric)
        eventually(
            lambda: self._plane.call("GET", path, params={"resourceVersion": 0})["status"] == last["status"], 300
        )
        per_beat = len(self._agents) / REPORT_SECONDS / _BEATS_PER_SECOND
        with repeating(lambda n: self._report(int((n + 1) * per_beat) - int(n * per_beat)), _BEATS_PER_SECOND):
            yield self

    def counting(self) -> Callable[[], str]:
        """The function words the rates that have been kept since this call."""
        before, since = self._written.copy(), time.monotonic()

        def rates() -> str:
            written, seconds = self._written.copy() - before, time.monotonic() - since
            each = (f"{name} {written[name] / seconds:.1f}" for name in ("koordlet", "koord-manager", "kubelet"))
            return f"writes a second: {', '.join(each)}"

        return rates

    def next_report(self) -> tuple[str, Manifest]:
        """Waits until one has been written, and gives its node's name and the NodeMetric."""
        with self._reported:
            if not self._reported.wait(REPORT_SECONDS):
                raise RuntimeError("No node has reported for a minute")
            return self._latest.machine.name, msgspec.json.decode(self._latest.metric)

    def _report(self, how_many: int) -> None:
        values, at, latest = [], datetime.now(UTC), None
        for turn in range(self._turns, self._turns + how_many):
            agents = self._agents[turn % len(self._agents)]
            writers, metadata = agents.advance(at), {"name": agents.machine.name}
            self._written.update(writers)
            if "koordlet" in writers:
                values.append((key_of({"kind": "NodeMetric", "metadata": metadata}), (latest := agents).metric))
            if "koord-manager" in writers or "kubelet" in writers:
                node = protobuf.with_time(self._stored[agents.machine.name], self._now, agents.heartbeat)
                node = protobuf.with_resources(node, agents.published())
                values.append((key_of({"kind": "Node", "metadata": metadata}), node))
        self._turns += how_many
        self._store.put(values)
        if latest:
            with self._reported:
                self._latest = latest
                self._reported.notify_all()
