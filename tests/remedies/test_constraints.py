"""Remedies that loosen what a pod demands."""

import json

import pytest

from koordweb.kube import keys
from tests.engine.builders import HOST, MUST_RESERVE, REQUIRED, ZONE, node, pod, reservation, topology
from tests.remedies.checking import Scene, applied
from tests.remedies.test_requests import PINNED

WEB = {"app": "web"}
TAINT = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
DAEMON = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "controller": True}]}


def needing(*terms):
    listed = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in term]} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}


def beside(field, *apps):
    return {field: {REQUIRED: [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": a}}} for a in apps]}}


def spread(**options):
    hard = {"topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": WEB}}
    return {"labels": WEB, "topologySpreadConstraints": [hard | {"maxSkew": 1} | options]}


def changed(code, *cluster, subject):
    return applied([subject], Scene(*cluster, subject).remedies()[code].changes)[0]


@pytest.mark.parametrize("own", [[], [{"key": "other", "operator": "Exists", "tolerationSeconds": 5}]])
def test_a_toleration_joins_those_that_the_pod_has(own):
    result = changed("add-toleration", node(taints=[TAINT]), subject=pod(**{"tolerations": own} if own else {}))
    assert result["spec"]["tolerations"] == [*own, TAINT | {"operator": "Equal"}]


def test_a_broken_node_is_to_be_mended_and_not_tolerated():
    advice = Scene(node(taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]), pod()).advice()["p"]
    assert advice.remedies == []
    assert "node.kubernetes.io/not-ready" in advice.suggestions[0]


def test_only_the_unmet_part_of_a_selector_is_dropped():
    subject = pod(nodeSelector={"example.com/disk": "ssd", HOST: "a"})
    assert changed("drop-node-selector", node(), subject=subject)["spec"]["nodeSelector"] == {HOST: "a"}


def test_a_selector_for_another_processor_is_kept():
    advice = Scene(node(), pod(nodeSelector={"kubernetes.io/arch": "arm64"})).advice()["p"]
    assert advice.remedies == []
    assert advice.suggestions == ["Add a node with room for one pod, labelled kubernetes.io/arch=arm64."]


def test_the_nearest_term_of_node_affinity_loses_what_the_node_lacks():
    subject = pod(affinity=needing(["x", "y", "z"], ["x", HOST, "y"]))
    assert changed("drop-node-affinity", node(), subject=subject)["spec"]["affinity"] == needing(
        ["x", "y", "z"], [HOST]
    )


def test_node_affinity_goes_rather_than_be_left_with_an_empty_term():
    assert changed("drop-node-affinity", node(), subject=pod(affinity=needing(["x"])))["spec"]["affinity"] == {
        "nodeAffinity": {}
    }


def test_a_daemon_is_not_sent_to_another_node():
    assert Scene(node(), pod(affinity=needing(["x"]), meta=DAEMON)).remedies() == {}


@pytest.mark.parametrize(
    ("code", "field", "kept"),
    [("drop-pod-affinity", "podAffinity", "web"), ("drop-pod-anti-affinity", "podAntiAffinity", "db")],
)
def test_only_the_pod_affinity_term_in_the_way_is_dropped(code, field, kept):
    result = changed(code, node(), pod("x", on="a", labels=WEB), subject=pod(affinity=beside(field, "web", "db")))
    assert result["spec"]["affinity"] == beside(field, kept)


def test_max_skew_is_raised_no_further_than_needed():
    zones = node("a", labels={ZONE: "1"}), node("b", "0", labels={ZONE: "2"})
    running = (pod(name, on="a", labels=WEB) for name in "xy")
    remedy = Scene(*zones, *running, pod("p", "1", **spread())).remedies()["relax-spread"]
    assert remedy.text == f"Raise maxSkew from 1 to 3 in its spread over {ZONE}."


def test_a_spread_over_a_missing_label_becomes_a_preference():
    (constraint,) = changed("relax-spread", node(), subject=pod(**spread(minDomains=2)))["spec"][
        "topologySpreadConstraints"
    ]
    assert (constraint["whenUnsatisfiable"], "minDomains" in constraint) == ("ScheduleAnyway", False)


def test_a_required_bind_policy_becomes_a_preferred_one_and_other_annotations_stay():
    wishes = {"RequiredCPUBindPolicy": "SpreadByPCPUs", "preferredCPUExclusivePolicy": "PCPULevel"}
    subject = pod("p", "10", annotations={keys.RESOURCE_SPEC: wishes, "team": "a"}, **PINNED)
    annotations = changed("relax-bind-policy", node(cpu="16"), topology(), subject=subject)["metadata"]["annotations"]
    assert annotations["team"] == "a"
    assert json.loads(annotations[keys.RESOURCE_SPEC]) == {
        "preferredCPUBindPolicy": "SpreadByPCPUs",
        "preferredCPUExclusivePolicy": "PCPULevel",
    }


def test_a_pod_may_give_up_its_numa_policy():
    subject = pod("p", "10", annotations={keys.NUMA_TOPOLOGY_SPEC: {"numaTopologyPolicy": "SingleNUMANode"}})
    assert list(Scene(node(cpu="16"), topology(), subject).remedies()) == ["drop-numa-policy", "lower-request"]


def test_without_a_topology_the_pod_is_unpinned_or_koordlet_checked():
    scene = Scene(node(), pod("p", "2", **PINNED))
    assert list(scene.remedies()) == ["unpin-cpus"]
    assert scene.advice()["p"].suggestions == ["Check koordlet on a, where no valid CPU topology is reported."]


@pytest.mark.parametrize(
    ("code", "subject"),
    [
        ("remove-gates", pod(schedulingGates=[{"name": "example.com/queue"}])),
        ("drop-reservation-affinity", pod(annotations=MUST_RESERVE)),
        ("drop-scheduling-hint", pod(annotations={keys.SCHEDULING + "scheduling-hint": {"nodeNames": ["b"]}})),
        ("drop-node-name", reservation("p", on=None, template={"nodeName": "b"})),
    ],
)
def test_what_holds_a_pod_back_is_removed(code, subject):
    full = node("b", "0", offers={"pods": "0"})
    assert list(Scene(node("a"), full, subject).remedies()) == [code]
