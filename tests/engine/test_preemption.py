import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster, metric, node, owner, pod, quota, reservation, topology

URGENT = pod(cpu="4", priority=100)


def test_only_the_victims_that_cannot_be_put_back_are_named():
    residents = [pod(name, "2500m", on="a", priority=rank) for name, rank in (("x", 1), ("y", 2), ("z", 3))]
    cluster = Cluster(node(), node("b"), pod("peer", "8", on="b", priority=100), *residents)
    found = cluster.explain(URGENT).preemption
    assert (found.helps, found.plugin) == (True, "Coscheduling")
    assert [(e.node, [victim.name for victim in e.victims]) for e in found.nodes] == [("a", ["y", "x"])]


def test_a_pod_that_may_not_preempt_gets_no_answer():
    cluster = Cluster(node(), pod("low", "8", on="a"))
    assert cluster.explain(pod(cpu="4", priority=100, preemptionPolicy="Never")).preemption is None


@pytest.mark.parametrize(("release", "helps"), [("v1.8", False), ("v1.6", True)])
def test_protecting_labels_mean_nothing_to_default_preemption(release, helps):
    cluster = Cluster(node(), pod("low", "8", on="a", labels={keys.PREEMPTIBLE: "false"}), release=release)
    assert cluster.explain(URGENT).preemption.helps is helps


@pytest.mark.parametrize(
    "objects",
    [[pod("low", "8", on="a"), metric(cpu="7")], [reservation(cpu="8"), owner("low", "8", on="a", inside="r")]],
    ids=["load stays", "the Reservation stays"],
)
def test_eviction_frees_neither_load_nor_reserved_room(objects):
    assert Cluster(node(), *objects).explain(URGENT).preemption.helps is False


@pytest.mark.parametrize(("release", "helps"), [("v1.6", True), ("v1.5", False)])
def test_eviction_frees_pinned_cpus_since_v1_6(release, helps):
    holder = pod("low", "1", on="a", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-13"}})
    cluster = Cluster(node(labels={keys.CPU_BIND_POLICY: "FullPCPUsOnly"}), topology(), holder, release=release)
    assert cluster.explain(URGENT).preemption.helps is helps


@pytest.mark.parametrize(
    ("release", "helps", "plugin"), [("v1.6", True, "ElasticQuota"), ("v1.8", False, "Coscheduling")]
)
def test_only_the_quotas_own_preemption_gets_a_pod_under_it(release, helps, plugin):
    labels = {keys.QUOTA_NAME: "q"}
    cluster = Cluster(node(), quota("q", "5", "5"), pod("low", "3", on="a", labels=labels), release=release)
    found = cluster.explain(pod(cpu="4", priority=100, labels=labels)).preemption
    assert (found.helps, found.plugin) == (helps, plugin)
