"""Gangs that are placed by network topology."""

import random

import pytest

from koordweb.engine.explain.pending import explain, waiting
from koordweb.engine.scheduling import slots
from koordweb.kube import gojson
from koordweb.kube.gangs import NETWORK_INDEX, NETWORK_SELECTOR, NETWORK_SPEC
from tests.engine.builders import HOST, REQUIRED, ZONE, Cluster, component, make, node, pod, scheduler_config
from tests.engine.test_gangs import GANG, members

LAYERS = [
    {"topologyLayer": "Spine", "labelKey": ["spine"]},
    {"topologyLayer": "Block", "labelKey": ["block"], "parentTopologyLayer": "Spine"},
    {"topologyLayer": "NodeTopologyLayer", "parentTopologyLayer": "Block"},
]
NETWORK = make("ClusterNetworkTopology", "default", spec={"networkTopologySpec": LAYERS})


def nodes(**cpus):
    """Node `xa1` is in block `xa` of spine `x`."""
    return [node(name, str(cpu), labels={"spine": name[0], "block": name[:2], ZONE: "z"}) for name, cpu in cpus.items()]


def gathered(count, cpu="1", layer="Block", multiple=0, annotations=None, **options):
    spec = {"gatherStrategy": [{"layer": layer, "strategy": "MustGather", "podCountMultiple": multiple}]}
    return members(count, cpu, annotations={NETWORK_SPEC: spec} | (annotations or {}), **options)


def chosen(cluster, pods):
    return [explanation.chosen for explanation in cluster.explain_all(*pods)]


def test_a_gang_that_no_block_holds_is_told_which_comes_nearest():
    cluster = Cluster(NETWORK, *nodes(xa1=2, xa2=1, xb1=2), node("stray"))

    ours = cluster.explain_all(*gathered(4))[0]

    assert ours.headline == (
        "Gang default/g cannot start: its 4 members must share one Block, and the nearest, xa, could take 3."
    )
    assert ours.message == (
        "0/4 nodes are available: no candidate topology nodes can accommodate job, desiredOfferSlot: 4, "
        "topology topologyNode Block/xa: 3;topology topologyNode Block/xb: 2, "
        "0/4 nodes are available: 3 Insufficient cpu.."
    )
    (spine,) = ours.gang.network.tree.children
    assert [(d.name, d.slots, d.is_nearest) for d in spine.children] == [("xa", 3, True), ("xb", 2, False)]
    assert (spine.slots, ours.gang.network.nodes_outside) == (5, 1)
    assert chosen(cluster, gathered(4, layer="Spine")) == ["xa1", "xa1", "xa2", "xb1"]


@pytest.mark.parametrize(("release", "expected"), [("v1.7", "xa1"), ("v1.8", "ya1")])
def test_ancestors_break_ties_since_v1_8(release, expected):
    cluster = Cluster(NETWORK, *nodes(xa1=2, xb1=1, ya1=2), release=release)
    assert chosen(cluster, gathered(2)) == [expected] * 2


def test_a_gang_joins_the_pods_with_its_selector():
    near = {NETWORK_SELECTOR: "model"}
    cluster = Cluster(NETWORK, *nodes(xa1=2, ya1=8), pod("peer", on="ya1", annotations=near))
    assert chosen(cluster, gathered(2, annotations=near)) == ["ya1"] * 2


def test_each_domain_takes_a_multiple():
    cluster = Cluster(NETWORK, *nodes(xa1=3, xa2=3))
    per_node = {"gatherStrategy": [{"layer": "NodeTopologyLayer", "podCountMultiple": 2}]}
    assert chosen(cluster, members(4, "1", annotations={NETWORK_SPEC: per_node})) == ["xa1", "xa1", "xa2", "xa2"]
    assert "multiples" in cluster.explain_all(*members(3, "1", annotations={NETWORK_SPEC: per_node}))[0].headline


def test_spare_members_need_room_too():
    assert Cluster(NETWORK, *nodes(xa1=2)).explain_all(*gathered(3, needs=2))[0].cause == "network-short"


def test_the_plan_ignores_sizes_once_it_has_counted():
    small, large = gathered(2, needs=3, annotations={NETWORK_INDEX: "0"}), gathered(1, "2", needs=3, start=2)
    ours = Cluster(NETWORK, *nodes(xa1=2, xa2=1)).explain_all(*small, *large)[0]
    assert (ours.verdict, ours.gang.blocking_member.name) == ("blocked", "g-2")
    assert "its gang's network plan sends it to xa2" in [cause.reason for cause in ours.causes]


@pytest.mark.parametrize("key", [HOST, ZONE])
def test_members_that_repel_each_other_count_once_on_a_node(key):
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"job": "g"}}}]}}
    pods = gathered(3, labels={"job": "g"}, affinity=apart)
    assert Cluster(NETWORK, *nodes(xa1=8, xa2=8)).explain_all(*pods)[0].gang.network.tree.slots == 2


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([], "no ClusterNetworkTopology named default"),
        ([make("ClusterNetworkTopology", "default", spec={"networkTopologySpec": LAYERS[::2]})], "one chain"),
        ([NETWORK, component()], "without --enable-network-topology-manager"),
        ([NETWORK, scheduler_config()], "awareNetworkTopology is off"),
    ],
)
def test_a_scheduler_that_cannot_plan_blocks_the_gang(objects, words):
    ours = Cluster(*objects, *nodes(xa1=8)).explain_all(*gathered(2))[0]
    assert ours.cause == "network-missing" and words in ours.headline


def test_the_flag_may_stand_without_a_value():
    scheduler = component("koord-scheduler", "v1.8.0", "--enable-network-topology-manager", "--token=secret")
    assert chosen(Cluster(NETWORK, scheduler, *nodes(xa1=8)), gathered(2)) == ["xa1"] * 2


@pytest.mark.parametrize(("release", "spec"), [("v1.6", {}), ("v1.8", "{not json")])
def test_a_spec_that_the_scheduler_does_not_read_changes_nothing(release, spec):
    ours = Cluster(node(), release=release).explain_all(*members(2, annotations={NETWORK_SPEC: spec}))[0]
    assert (ours.verdict, ours.gang.network) == ("fits", None)


def test_what_the_plan_needs_and_lacks_makes_it_unknown():
    unread = Cluster(*nodes(xa1=8), unread={"ClusterNetworkTopology": "It may not be listed."})
    assert unread.explain_all(*gathered(2))[0].unchecked == ["It may not be listed."]

    stored = Cluster(NETWORK, *nodes(xa1=8), *gathered(2))
    for member in waiting(stored.state):
        member.metadata.annotations[NETWORK_SPEC] = gojson.NOT_KEPT
    assert explain(waiting(stored.state)[0], stored.state).verdict == "unknown"

    together = {GANG + "groups": ["default/g", "default/h"]}
    mixed = *gathered(1, annotations=together), *members(1, gang="h", annotations=together)
    assert Cluster(NETWORK, *nodes(xa1=8)).explain_all(*mixed)[0].verdict == "unknown"


def test_it_preempts_within_one_domain():
    low = [pod(f"low-{on}-{i}", "1", on=on, priority=i) for on in ("xa1", "xa2", "xb1") for i in range(2)]
    cluster = Cluster(NETWORK, *nodes(xa1=2, xa2=2, xb1=2), *low)

    found = cluster.explain_all(*gathered(3, priority=9))[0].preemption

    victims = [victim.name for eviction in found.nodes for victim in eviction.victims]
    assert (found.helps, victims) == (True, ["low-xa1-1", "low-xa1-0", "low-xa2-0"])
    assert cluster.explain_all(*gathered(5, priority=9))[0].preemption.helps is False


@pytest.mark.parametrize("seed", range(12))
def test_sums_count_the_slots_that_trying_each_member_does(seed, monkeypatch):
    rng = random.Random(seed)
    objects = nodes(**{f"x{block}{i}": rng.randint(1, 6) for block in "ab" for i in range(3)})
    objects[0]["spec"]["unschedulable"], objects[1]["status"]["allocatable"]["pods"] = True, "2"
    pods = [
        member
        for start in (0, 3, 6)
        for member in gathered(3, str(rng.randint(1, 3)), needs=9, start=start, memory=f"{rng.randint(1, 30)}Gi")
    ]
    by_sums = Cluster(NETWORK, *objects).explain_all(*pods)[0]
    monkeypatch.setattr(slots, "_takes_only_requests", lambda state: False)

    assert Cluster(NETWORK, *objects).explain_all(*pods)[0] == by_sums


def test_the_network_is_not_blamed_where_no_node_takes_a_member():
    ours = Cluster(NETWORK, *nodes(xa1=8)).explain_all(*gathered(2, nodeSelector={"gpu": "x"}))[0]
    assert (ours.cause, ours.rejections) == ("node-affinity", [])
    assert "node selector or affinity" in ours.headline and "no candidate topology nodes" in ours.message
