"""Stock plugins, where their rules differ by version or lie beyond the recordings."""

import pytest

from koordweb.kube import keys
from tests.engine.builders import (
    HOST,
    REQUIRED,
    ZONE,
    Cluster,
    container,
    make,
    node,
    pod,
    reservation,
    scheduler_config,
)

STOCK = {"schedulerName": "default-scheduler"}
HINT = keys.SCHEDULING + "scheduling-hint"
SIDECAR = container("1", name="side", restartPolicy="Always", ports=[{"hostPort": 80}])


def named(*names):
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]}]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def term(app, key=HOST, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}} | more


def test_every_blocker_is_listed_with_its_amounts_though_only_the_first_is_reported():
    cluster = Cluster(node(taints=[{"key": "team", "effect": "NoSchedule"}]), pod("r", "6", on="a"))
    (row,) = cluster.explain(pod(cpu="3")).nodes
    assert row.reasons == ["node(s) had untolerated taint(s)"]
    assert [blocker.code for blocker in row.blockers] == ["untolerated-taint", "insufficient-resource"]
    (amount,) = row.blockers[1].amounts
    assert (amount.asked, amount.free, amount.short) == (3000, 2000, 1000)


def test_nodes_are_ranked_nearest_miss_first():
    explanation = Cluster(node("a", "2"), node("b", "7", unschedulable=True), node("c", "6")).explain(pod(cpu="7500m"))
    assert [row.name for row in explanation.nodes] == ["c", "a", "b"]
    assert explanation.headline == (
        "No node can take it: it asks for 7.5 cores of cpu, and no node that it may use is that large: "
        "the largest offers 6 cores; "
        "on c, the nearest miss, it is short by 1.5 cores."
    )


def test_the_main_cause_is_what_rules_out_the_nodes_that_the_pod_is_meant_for():
    cluster = Cluster(node("a", "2"), node("b"), node("c"))
    assert cluster.explain(pod(cpu="3", nodeSelector={HOST: "a"})).cause == "insufficient-resource"
    assert cluster.explain(pod(cpu="3", nodeSelector={HOST: "z"})).cause == "node-affinity"


def test_a_large_cluster_still_names_its_roomiest_node():
    cluster = Cluster(*(node(f"n{i:03}", "6" if i == 77 else "4") for i in range(120)))
    explanation = cluster.explain(pod(cpu="7"))
    assert "on n077 it is short by 1 core" in explanation.headline
    assert (len(explanation.nodes), explanation.nodes[0].name) == (100, "n077")


def test_sidecars_are_refused_before_v1_8():
    assert "SidecarContainers" in Cluster(node(), release="v1.7").reasons(pod(initContainers=[SIDECAR]))[0]
    assert Cluster(node()).reasons(pod(initContainers=[SIDECAR])) == []


@pytest.mark.parametrize(("version", "verdict"), [("v1.33.4", "fits"), ("v1.34.0", "blocked")])
@pytest.mark.parametrize(
    ("resident", "asking"),
    [
        ({"initContainers": [SIDECAR]}, {"containers": [container(ports=[{"hostPort": 80}])]}),
        ({"resources": {"requests": {"cpu": "8"}}}, {"cpu": "1"}),
    ],
)
def test_kube_scheduler_counts_residents_by_its_own_version(version, verdict, resident, asking):
    cluster = Cluster(node(), pod("r", on="a", **resident), api_version=version)
    assert cluster.verdict(pod(**asking, **STOCK)) == verdict


def test_kube_scheduler_sees_neither_kind_of_reservation():
    reserved = node(annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "2"}}})
    cluster = Cluster(reserved, reservation(template={"labels": {"app": "web"}}))
    assert cluster.verdict(pod(cpu="8", affinity={"podAntiAffinity": {REQUIRED: [term("web")]}}, **STOCK)) == "fits"
    assert cluster.verdict(pod(cpu="4001m")) == "blocked"


def test_only_koord_scheduler_renames_deprecated_resources():
    cluster, asks = Cluster(node(offers={keys.BATCH_CPU: "1000"})), {"koordinator.sh/batch-cpu": "500"}
    assert (cluster.verdict(pod(asks=asks)), cluster.verdict(pod(asks=asks, **STOCK))) == ("fits", "blocked")


@pytest.mark.parametrize(
    ("release", "options", "message"),
    [
        (
            "v1.8",
            {"affinity": named("gone")},
            "0/2 nodes are available: 2 node(s) didn't satisfy plugin(s) [NodeAffinity].",
        ),
        ("v1.7", {"affinity": named("gone")}, 'nodeinfo not found for node name "gone"'),
        ("v1.8", {"affinity": named("a", "b")}, "0/2 nodes are available: pod affinity terms conflict."),
        (
            "v1.8",
            {"affinity": named("a"), "annotations": {HINT: {"nodeNames": ["b"]}}},
            "0/2 nodes are available: node(s) didn't satisfy plugin(s) [NodeAffinity SchedulingHint] simultaneously.",
        ),
    ],
)
def test_narrowing_to_nothing(release, options, message):
    assert Cluster(node(), node("b"), release=release).explain(pod(**options)).message == message


@pytest.mark.parametrize(("release", "nodes"), [("v1.8", ["b"]), ("v1.7", ["a", "b"])])
def test_the_internal_scheduling_hint(release, nodes):
    hinted = pod(annotations={f"internal.{HINT}": {"nodeNames": ["b"]}})
    assert Cluster(node(), node("b"), release=release).open_nodes(hinted) == nodes


def test_plugin_arguments_come_from_the_profile():
    added = {
        REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["b"]}]}]}
    }
    config = scheduler_config(
        NodeAffinity={"addedAffinity": added}, NodeResourcesFit={"ignoredResourceGroups": ["x.io"]}
    )
    assert Cluster(node(), node("b"), config).open_nodes(pod(asks={"x.io/thing": "1"})) == ["b"]


def nominee(name="n", cpu="6", to="a", **options):
    return pod(name, cpu, priority=10, status={"nominatedNodeName": to}, **options)


def test_a_nominee_holds_its_place_against_equal_and_lower_priorities_but_not_itself():
    cluster = Cluster(node(), node("b"), nominee(), nominee("m", to="b"))
    assert [cluster.verdict(pod(cpu="3", priority=p)) for p in (9, 10, 11)] == ["blocked", "blocked", "fits"]
    assert cluster.open_nodes(nominee()) == ["a"]
    assert cluster.explain(pod(cpu="3")).nodes[0].blockers[0].objects[0].name == "n"


def test_a_nominee_repels_only_from_its_own_node_and_attracts_nobody():
    zoned = [node(name, labels={ZONE: "x"}) for name in "ab"]
    cluster = Cluster(*zoned, nominee(labels={"app": "web"}))
    assert cluster.open_nodes(pod(affinity={"podAntiAffinity": {REQUIRED: [term("web", ZONE)]}})) == ["b"]
    assert cluster.open_nodes(pod(affinity={"podAffinity": {REQUIRED: [term("web", ZONE)]}})) == []


def test_spread_counts_only_live_pods_of_the_same_revision():
    def web(name, revision, **options):
        return pod(name, labels={"app": "web", "rev": revision}, **options)

    leaving = web("leaving", "2", on="a", meta={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    cluster = Cluster(node(), node("b"), web("old", "1", on="a"), leaving)
    constraint = term("web", whenUnsatisfiable="DoNotSchedule")
    assert cluster.open_nodes(web("p", "2", topologySpreadConstraints=[constraint])) == ["b"]
    constraint["matchLabelKeys"] = ["rev"]
    assert cluster.open_nodes(web("p", "2", topologySpreadConstraints=[constraint])) == ["a", "b"]


def test_a_namespace_selector_needs_the_namespaces():
    objects = [node(), node("b"), pod("r", on="a", namespace="shop", labels={"app": "web"})]
    near = pod(affinity={"podAffinity": {REQUIRED: [term("web", namespaceSelector={"matchLabels": {"team": "t"}})]}})
    assert Cluster(*objects, make("Namespace", "shop", labels={"team": "t"})).open_nodes(near) == ["a"]
    assert Cluster(*objects).verdict(near) == "unknown"
