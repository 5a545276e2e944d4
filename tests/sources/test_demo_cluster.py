from datetime import UTC, datetime, timedelta

import pytest

from koordweb.engine.cluster import calculate
from koordweb.engine.explain import explain_all, waiting
from koordweb.engine.installation import read_installation
from koordweb.engine.objects import Objects
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.sources.demo.cluster import DemoCluster, as_object

EPOCH = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def demo(nodes=24, now=EPOCH):
    cluster = DemoCluster(nodes, EPOCH)
    objects = Objects(as_object(manifest) for kind in KINDS for manifest in cluster.manifests(kind, now, {}))
    return objects, calculate(objects, read_installation(objects), now)


@pytest.mark.parametrize("nodes", [1, 24, 100])
def test_it_is_a_cluster_that_could_exist(nodes):
    objects, calculation = demo(nodes)

    assert len(calculation.nodes) == nodes
    assert 27 <= sum(bool(pod.node) for pod in objects.of(Pod)) / nodes <= 33
    assert objects.of(Unreadable) == []
    assert min(line.free for node in calculation.nodes for line in node.resources.values()) >= 0


def test_it_is_still_fresh_a_month_later():
    now = EPOCH + timedelta(days=30)
    objects, calculation = demo(now=now)

    reclaimed = [resource for node in calculation.nodes for resource in node.reclaimed.values()]
    assert sum(resource.state == "computed" for resource in reclaimed) == 23 * 4
    assert all(resource.published == resource.computed for resource in reclaimed)
    assert all(found.deadline is None or found.deadline > now for found in objects.of(Reservation))


def test_it_shows_the_core_behaviours():
    _, calculation = demo()
    nodes = {node.name: node for node in calculation.nodes}
    pending = {found.name: found for found in explain_all(waiting(calculation.snapshot), calculation.snapshot)}

    assert "not enough cpus available" in pending["risk-engine-p0"].summary
    assert [nodes[name].allocatable["cpu"] for name in ("general-0003", "general-0005")] == [27500, 31500]
    assert pending["payments-api-p0"].summary == "0/24 nodes are available: 2 Insufficient cpu by reservation."
    assert nodes["general-0003"].resources["cpu"].reservations == 1000
