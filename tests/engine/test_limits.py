"""What koordweb assumes, what it leaves unchecked, and how it compares itself with the scheduler."""

import re
from pathlib import Path

import pytest

from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.explain.pending import agreement
from koordweb.kube import keys
from tests.engine.builders import (
    MUST_RESERVE,
    Cluster,
    component,
    config_map,
    metric,
    node,
    owner,
    pod,
    scheduler_config,
)

ROOT = Path(__file__).parents[2]
STOCK = {"schedulerName": "default-scheduler"}
TAINTED = node(taints=[{"key": "k", "effect": "NoSchedule"}], status={"nodeInfo": {"kubeletVersion": "v1.30.2-eks"}})


@pytest.mark.parametrize(("tag", "judged_as"), [("v1.3.0", "v1.5"), ("v2.0.0", "v1.8"), ("latest", "v1.8")])
def test_every_answer_says_when_a_release_is_assumed(tag, judged_as):
    cluster = Cluster(node(), scheduler_config(), component(tag=tag), component("koord-manager", tag), release="")
    (said,) = cluster.explain(pod()).assumptions
    assert said.endswith(f"judged as {judged_as}.")
    assert any("koord-manager" in text for text in cluster.nodes["a"].assumptions)


def test_a_known_installation_assumes_nothing():
    cluster = Cluster(node(), scheduler_config(), component(), component("koord-manager"), release="")
    assert cluster.explain(pod()).assumptions == cluster.nodes["a"].assumptions == []


def test_without_the_api_servers_version_the_kubelets_is_assumed():
    assumed = Cluster(TAINTED).explain(pod(**STOCK))
    assert "taint {k: }" in assumed.message
    assert any("kubelets' 1.30.2" in text for text in assumed.assumptions)
    assert "taint(s)" in Cluster(TAINTED, api_version="v1.34.3").explain(pod(**STOCK)).message


def test_on_alibabas_edition_the_default_scheduler_has_koordinators_plugins():
    edition = config_map("ack-slo-config", "kube-system", colocation_config={"enable": True})
    cluster = Cluster(node(), metric(cpu="7"), edition)
    explanation = cluster.explain(pod(cpu="1", **STOCK))
    assert explanation.cause == "load-over-threshold"
    assert any("approximate" in text for text in explanation.assumptions)
    assert cluster.nodes["a"].computed[keys.BATCH_CPU] == 4200


@pytest.mark.parametrize(("release", "verdict"), [("v1.7", "fits"), ("v1.6", "unknown")])
def test_a_label_names_the_scheduler_since_v1_7(release, verdict):
    relabelled = pod(schedulerName="volcano", labels={keys.SCHEDULER_NAME: "koord-scheduler"})
    assert Cluster(node(), release=release).verdict(relabelled) == verdict


@pytest.mark.parametrize("scheduler", ["koord-scheduler", "volcano"])
def test_a_gate_blocks_whoever_the_scheduler_is(scheduler):
    explanation = Cluster(node()).explain(pod(schedulerName=scheduler, schedulingGates=[{"name": "x"}]))
    assert (explanation.verdict, explanation.cause, explanation.message) == ("blocked", "scheduling-gated", None)


@pytest.mark.parametrize(
    ("objects", "options", "word"),
    [
        ([], {"resourceClaims": [{"name": "gpu"}]}, "dynamic resource allocation"),
        ([scheduler_config(filters=["Mystery"])], {}, "Mystery"),
        ([scheduler_config(extenders=[{"filterVerb": "filter"}])], {}, "extender"),
        ([config_map("koord-scheduler-config", koord_scheduler_config="profiles: 3")], {}, "could not be read"),
        ([pod("garbled", "lots", on="a")], {}, "garbled"),
    ],
)
def test_what_is_unchecked_turns_fits_into_unknown_and_leaves_a_sure_refusal(objects, options, word):
    cluster = Cluster(node(), *objects)
    explanation = cluster.explain(pod(cpu="1", **options))
    assert (explanation.verdict, explanation.fitting_nodes, explanation.nodes[0].fits) == ("unknown", None, None)
    assert word in explanation.unchecked[0]
    assert cluster.verdict(pod(cpu="9", **options)) == "blocked"


def test_an_extender_concerns_only_pods_that_ask_for_its_resources():
    config = scheduler_config(extenders=[{"filterVerb": "filter", "managedResources": [{"name": "x.io/widget"}]}])
    assert Cluster(node(), config).verdict(pod(cpu="1")) == "fits"


def test_doubt_about_one_node_leaves_the_others_sure():
    explanation = Cluster(node(), node("b"), metric(cpu="lots")).explain(pod(cpu="1"))
    assert (explanation.verdict, explanation.fitting_nodes, explanation.unchecked) == ("fits", 1, [])


def test_an_unreadable_node_might_have_had_room():
    assert Cluster(node(), node("b", "lots")).verdict(pod(cpu="9")) == "unknown"


@pytest.mark.parametrize(
    ("kind", "asking"),
    [
        ("Reservation", owner(annotations=MUST_RESERVE, meta={"ownerReferences": [{"kind": "DaemonSet"}]})),
        (
            "NodeResourceTopology",
            pod(cpu="1", labels={keys.QOS_CLASS: "LSR"}, meta={"ownerReferences": [{"kind": "DaemonSet"}]}),
        ),
        ("NodeMetric", pod(cpu="1")),
        ("ConfigMap", pod(cpu="1")),
        ("Pod", pod(cpu="9")),
    ],
)
def test_a_refusal_that_rests_on_an_unread_kind_is_not_sure(kind, asking):
    objects = [node(), metric(cpu="7")]
    assert Cluster(*objects).verdict(asking) == "blocked"
    explanation = Cluster(*objects, unread={kind: "It may not be listed."}).explain(asking)
    assert (explanation.verdict, explanation.unchecked) == ("unknown", ["It may not be listed."])


def told(message, cpu="9"):
    return pod(cpu=cpu, status={"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]})


def test_the_recorded_message_is_compared_and_never_believed():
    shortage = "0/1 nodes are available: 1 Insufficient cpu. preemption: not eligible."
    explanations = Cluster(node()).explain_all(
        told(shortage), told(shortage, cpu="1"), told(shortage.replace("cpu", "memory")), told("binding failed"), rows=0
    )
    assert [e.recorded.agrees for e in explanations] == [True, False, False, None]
    assert explanations[1].verdict == "fits"
    assert (agreement(explanations).agreeing, agreement(explanations).compared) == (1, 3)


def test_the_docs_list_exactly_the_codes_that_plugins_use():
    sources = "".join(path.read_text() for path in (ROOT / "koordweb" / "engine").rglob("*.py"))
    assert set(re.findall(r'(?:Failure|[rR]ejection|_failure)\(\s*"([a-z-]+)",', sources)) <= CAUSES.keys()
    assert [code for code in CAUSES if sources.count(f'"{code}"') < 2] == []
    table = (ROOT / "docs" / "causes.md").read_text().partition("## Cause codes")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([a-z-]+)` ", table, re.MULTILINE) == list(CAUSES)
