"""Which node a pod is given. The recordings and the real kube-scheduler hold the figures that they can."""

import random

import pytest

from koordweb.engine.explain.node_comparison import compare_nodes
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.engine.scheduling.scoring import Ranking
from koordweb.kube import keys
from koordweb.kube.gangs import NETWORK_SELECTOR
from tests.engine import builders as b
from tests.engine.builders import HOST, ZONE, Cluster, make, metric, node, owner, pod, reservation
from tests.support.worded import worded

WEB = {"app": "web"}


def configured(*scorers, extenders=(), percentage=None, **arguments):
    profile = {
        "schedulerName": "koord-scheduler",
        "percentageOfNodesToScore": percentage,
        "plugins": {"score": {"enabled": [{"name": name} for name in scorers]}},
        "pluginConfig": [{"name": plugin, "args": args} for plugin, args in arguments.items()],
    }
    return b.config_map(
        "koord-scheduler-config", koord_scheduler_config={"profiles": [profile], "extenders": extenders}
    )


def scores(cluster, manifest, plugin):
    return {row.name: row.scores[plugin] for row in cluster.explain(manifest).nodes if row.fits}


def controlled(uid="uid"):
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid, "controller": True}
    return {"labels": WEB, "meta": {"ownerReferences": [reference]}}


def test_the_best_node_comes_first_and_the_summary_says_why():
    cluster = Cluster(node("a"), node("b"), pod("busy", "4", "1Gi", on="a"))

    told = cluster.explain(pod(cpu="1", memory="1Gi"))

    assert ([row.name for row in told.nodes], told.chosen, told.choice.is_certain) == (["b", "a"], "b", True)
    assert told.choice.summary == [
        "b scores highest, with 578.",
        "b is 76 ahead of a: it gains 26 from NodeResourcesFit, 26 from NodeNUMAResource and "
        "24 from NodeResourcesBalancedAllocation.",
    ]


def test_a_plain_verdict_scores_nothing():
    told = Cluster(node("a"), node("b")).explain(pod(cpu="1"), rows=0)

    assert (told.verdict, told.choice) == ("fits", None)


@pytest.mark.parametrize(("percentage", "sampled"), [(None, 100), (90, 108), (100, None)])
def test_a_tie_and_a_sample_are_said(percentage, sampled):
    cluster = Cluster(configured(percentage=percentage), *(node(f"n{i:03}") for i in range(120)))

    choice = cluster.explain(pod(cpu="1")).choice

    assert (choice.node, choice.tied, choice.sampled, choice.is_certain) == ("n000", 120, sampled, False)
    assert "120 nodes tie" in choice.summary[0]
    assert any("stops at" in text for text in choice.summary) == bool(sampled)


@pytest.mark.parametrize(
    ("objects", "settings", "left_out"),
    [
        ([configured("Homemade")], {}, "plugin Homemade"),
        ([configured(extenders=[{"prioritizeVerb": "rank"}])], {}, "extender"),
        ([], {"unread": {"Service": "The services are forbidden."}}, "services are forbidden"),
        ([], {"unread": {"ReplicaSet": "The replicasets are forbidden."}}, "replicasets are forbidden"),
    ],
)
def test_what_the_scores_leave_out_casts_doubt_on_the_choice_but_not_on_the_verdict(objects, settings, left_out):
    told = Cluster(node("a"), node("b", "16"), *objects, **settings).explain(pod(cpu="1", **controlled()))

    assert (told.verdict, told.chosen, told.choice.is_certain) == ("fits", "b", False)
    assert left_out in " ".join(told.choice.unchecked)


def test_a_default_constraint_refuses_only_what_a_service_or_a_controller_selects():
    defaults = [{"topologyKey": HOST, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    config = configured(PodTopologySpread={"defaultingType": "List", "defaultConstraints": defaults})
    objects = config, node("a"), node("b"), pod("first", on="a", labels=WEB)
    service = make("Service", "web", spec={"selector": WEB})

    assert Cluster(*objects).open_nodes(pod(labels=WEB)) == ["a", "b"]
    assert Cluster(*objects, service).open_nodes(pod(labels=WEB)) == ["b"]
    assert Cluster(*objects).open_nodes(pod(**controlled(uid=""))) == ["b"], "a workload that is only tried"
    assert Cluster(*objects, unread={"Service": "Forbidden."}).verdict(pod(labels=WEB)) == "unknown"


def test_the_reservation_with_the_lowest_order_beats_a_fuller_one():
    nodes = node("a"), node("b"), node("c"), reservation("snug", "2", on="a")
    ordered = reservation("loose", "4", on="b", labels={keys.RESERVATION_ORDER: "1"})

    plain = scores(Cluster(*nodes, reservation("loose", "4", on="b")), owner(cpu="2"), "Reservation")
    assert plain == {"a": 500_000, "b": 250_000, "c": 0}
    assert scores(Cluster(*nodes, ordered), owner(cpu="2"), "Reservation") == {"b": 500_000, "a": 50_000, "c": 0}


@pytest.mark.parametrize(
    ("arguments", "age", "score"),
    [
        ({}, 10, (39 + 73) // 2),
        ({}, 400, 0),
        ({"dominantResourceWeight": 2}, 10, (39 + 73 + 2 * 39) // 4),
        ({"scoreAccordingProdUsage": True}, 10, (89 + 98) // 2),
        ({"aggregated": {"scoreAggregationType": "p95"}}, 10, (14 + 48) // 2),
    ],
)
def test_load_is_scored_in_the_mode_of_the_profile(arguments, age, score):
    """The pod is expected to use 850m of 8 CPUs, and 0.7Gi of 64Gi."""
    p95 = [{"duration": "5m", "usage": {"p95": b.usage("6", "32Gi")}}]
    reported = metric("a", "4", "16Gi", age=age, aggregated=p95)
    cluster = Cluster(node("a"), reported, configured("LoadAwareScheduling", LoadAwareScheduling=arguments))

    assert scores(cluster, pod(cpu="1", memory="1Gi", priority=9500), "LoadAwareScheduling") == {"a": score}


def test_fit_plus_packs_one_resource_and_scarce_resources_are_avoided():
    widget = "example.com/widget"
    mixed = {widget: {"type": "MostAllocated", "weight": 3}, "cpu": {"type": "LeastAllocated", "weight": 1}}
    plugins = {"NodeResourcesFitPlus": {"resources": mixed}, "ScarceResourceAvoidance": {"resources": [widget]}}
    cluster = Cluster(configured(*plugins, **plugins), node("a", offers={widget: "4"}), node("b"))

    assert scores(cluster, pod(cpu="2", asks={widget: "1"}), "NodeResourcesFitPlus") == {"a": (3 * 25 + 75) // 4}
    assert scores(cluster, pod(cpu="2"), "ScarceResourceAvoidance") == {"b": 100, "a": 50}


def test_a_network_selector_draws_a_pod_to_its_peers_and_then_to_their_block():
    layers = [
        {"topologyLayer": "BlockLayer", "labelKey": ["block"]},
        {"topologyLayer": "NodeTopologyLayer", "parentTopologyLayer": "BlockLayer"},
    ]
    job = {"annotations": {NETWORK_SELECTOR: "job"}}
    cluster = Cluster(
        make("ClusterNetworkTopology", "default", spec={"networkTopologySpec": layers}),
        *(node(name, labels={"block": block}) for name, block in zip("abc", "xyy", strict=True)),
        pod("peer", on="c", **job),
    )

    assert scores(cluster, pod(**job), "Coscheduling") == {"c": 100, "b": 50, "a": 0}


def test_a_running_pod_is_scored_without_itself_and_set_against_any_node():
    running = pod("web", "6", "1Gi", on="a")
    cluster = Cluster(node("a"), node("b", "16"), node("tiny", "1"), running)

    def told(rival):
        return worded(compare_nodes(b.read([running])[0], cluster.state, rival))

    assert [each.name for each in told("").nodes] == ["b", "a"]
    assert "ahead of a" in told("").summary[-1]
    assert told("tiny").summary[-1] == "tiny is not scored, since it cannot take the pod: Insufficient cpu."
    assert told("gone").summary[-1] == "The cluster has no node 'gone'."


def test_a_nominated_pod_goes_to_its_node_whatever_the_scores():
    nominated = pod(cpu="1", status={"nominatedNodeName": "a"})
    cluster = Cluster(node("a"), node("b", "64"), nominated)
    state = CycleState(b.read([nominated])[0], cluster.state, cluster.installation.profiles["koord-scheduler"])

    assert bind(cluster.state.fork(), state, run_cycle(state).fitting).node == cluster.explain(nominated).chosen == "a"


@pytest.mark.parametrize(("seed", "release"), [(0, "v1.5"), (1, "v1.8")])
def test_pods_in_a_row_land_where_scoring_every_node_afresh_would_put_them(seed, release):
    """Binding keeps scores from one pod to the next, and passes over nodes that cannot win."""
    chance, objects = random.Random(seed), []
    choice = chance.choice
    for name in (f"n{i:03}" for i in range(100)):
        objects += [node(name, choice(["8", "9", "12"]), labels={ZONE: choice("xyz")}), metric(name, choice("123"))]
        objects += [pod(f"{name}-{i}", choice([None, "1"]), choice([None, "8Gi"]), on=name) for i in range(2)]
        if chance.random() < 0.1:
            objects += [reservation(f"r-{name}", "2", on=name), owner(f"o-{name}", "1", on=name, inside=f"r-{name}")]
    built = Cluster(*objects, release=release)
    cluster, profile, placed = built.state.fork(), built.installation.profiles["koord-scheduler"], []
    for row in range(10):
        size, kind = (choice([None, "500m", "2"]), choice([None, "4Gi"])), choice([{}, controlled(uid="")])
        for replica in range(5):
            labels = {"labels": {"app": "owner"}} if not kind and chance.random() < 0.4 else {}
            state = CycleState(b.read([pod(f"p{row}-{replica}", *size, **kind, **labels)])[0], cluster, profile)
            fitting = run_cycle(state).fitting
            afresh = Ranking(state, fitting)
            best, _ = max(cluster.each(fitting), key=lambda placed: sum(afresh.scores_on(placed[0]).values()))
            placed.append(bind(cluster, state, fitting))
            assert placed[-1].node == cluster.name_at(best)
            if chance.random() < 0.3:
                cluster.delete(placed.pop())


def test_absurd_amounts_lose_no_node():
    absurd = (pod(f"on-{name}", "-900", on=name) for name in "ab")
    cluster = Cluster(configured(), node("a"), node("b"), *absurd)

    assert cluster.open_nodes(pod(cpu="1")) == ["a", "b"]
