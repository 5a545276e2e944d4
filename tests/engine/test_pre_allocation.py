"""A new Reservation that adopts running pods."""

import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster, make, node, owner, pod, scheduler_config, topology
from tests.engine.test_reservations import adopting

OFFERED = {"pod.koordinator.sh/is-pre-allocatable": "true"}
PINNED = {"labels": {keys.QOS_CLASS: "LSR"}, "priority": 9500}
CARD = {keys.GPU_CORE: "100", keys.GPU_MEMORY_RATIO: "100"}


def in_cluster_mode(*pods, **config):
    arguments = {"preAllocationConfig": {"enableClusterMode": True} | config}
    return Cluster(node(), scheduler_config(Reservation=arguments), *pods)


@pytest.mark.parametrize(
    ("running", "config", "verdict"),
    [
        (pod("x", "6", on="a", labels=OFFERED), {}, "fits"),
        (owner("x", "6", on="a"), {}, "blocked"),
        (pod("x", "6", on="a", labels=OFFERED), {"clusterLabelKey": "ours"}, "blocked"),
        (pod("x", "6", on="a", labels={"ours": "true"}), {"clusterLabelKey": "ours"}, "fits"),
    ],
)
def test_in_cluster_mode_a_label_offers_a_pod_whoever_the_owners_are(running, config, verdict):
    new = adopting("7", preAllocationPolicy={"mode": "Cluster"})
    assert in_cluster_mode(running, **config).explain(new).verdict == verdict


@pytest.mark.parametrize(("priority", "verdict"), [("1", "fits"), ("-1", "blocked"), ("0", "unknown")])
def test_in_cluster_mode_pods_are_adopted_by_priority(priority, verdict):
    """Once the small pod is inside, the large one no longer fits there."""
    large = pod("x", "5", on="a", labels=OFFERED, annotations={keys.ADOPTION_PRIORITY: priority})
    new = adopting("6", preAllocationPolicy={"mode": "Cluster", "enableMultiple": True})
    assert in_cluster_mode(large, pod("y", "2", on="a", labels=OFFERED)).explain(new).verdict == verdict


@pytest.mark.parametrize(("named", "verdict"), [("x", "fits"), ("y", "blocked")])
def test_the_whole_owner_entry_has_to_accept_a_pod(named, verdict):
    new = adopting("7", owners=[{"object": {"name": named}, "labelSelector": {"matchLabels": {"app": "owner"}}}])
    assert Cluster(node(), owner("x", "6", on="a")).explain(new).verdict == verdict


@pytest.mark.parametrize(
    ("release", "cpu", "verdict"), [("v1.8", "10", "fits"), ("v1.8", "12", "unknown"), ("v1.7", "10", "blocked")]
)
def test_a_pods_cpu_set_is_taken_over(release, cpu, verdict):
    held = owner("x", "10", on="a", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-4,8-12"}}, **PINNED)
    cluster = Cluster(node(cpu="16"), topology(), held, release=release)
    assert cluster.explain(adopting(cpu, template=PINNED)).verdict == verdict
    assert cluster.explain(adopting(cpu)).verdict == "fits"


@pytest.mark.parametrize(("release", "verdict"), [("v1.8", "fits"), ("v1.7", "blocked")])
def test_a_pods_gpu_is_taken_over(release, verdict):
    card = {"type": "gpu", "minor": 0, "health": True, "resources": CARD | {keys.GPU_MEMORY: "16Gi"}}
    allocated = {keys.DEVICE_ALLOCATED: {"gpu": [{"minor": 0, "resources": card["resources"]}]}}
    around = node(offers=CARD), make("Device", "a", spec={"devices": [card]})
    cluster = Cluster(*around, owner("x", "1", on="a", asks=CARD, annotations=allocated), release=release)
    assert cluster.explain(adopting("1", asks=CARD)).verdict == verdict
