import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster, component, node, pod, quota, scheduler_config


def member(name, of, cpu, **options):
    return pod(name, cpu, labels={keys.QUOTA_NAME: of}, **options)


def test_a_quota_can_refuse_below_its_min_and_shows_why():
    cluster = Cluster(
        node("a", "12"),
        quota("x", "12", "12"),
        quota("y", "12", "12"),
        member("r", "y", "1", on="a"),
        member("w", "y", "20"),
    )
    explanation = cluster.explain(member("p", "x", "7"))
    line = explanation.quota.levels[0].resources["cpu"]
    assert (line.pool, line.min, line.guaranteed, line.demand, line.runtime) == (12000, 12000, 6000, 7000, 6000)
    assert (
        explanation.headline
        == "No node is tried: quota x allows 6 cores of cpu with 0 cores in use, and it asks for 7 cores."
    )
    assert explanation.message == (
        "0/1 nodes are available: Insufficient quotas, quotaName: x, runtime: cpu:6, used: <empty>, "
        "pod's request: cpu:7, exceedDimensions: [cpu]."
    )


def test_a_pending_pod_is_in_demand_once_and_a_tried_one_only_for_itself():
    waiting = member("w", "x", "3")
    answers = Cluster(node(), quota("x", "0", "100"), waiting).explain_all(
        waiting, member("p", "x", "3"), member("q", "x", "1")
    )
    assert [answer.quota.levels[0].resources["cpu"].demand for answer in answers] == [3000, 6000, 4000]


def test_a_parent_limits_its_children():
    cluster = Cluster(node(), quota("org", "2", "4"), quota("team", "1", "8", parent="org"))
    explanation = cluster.explain(member("p", "team", "5"))
    assert [(level.name, level.resources["cpu"].runtime) for level in explanation.quota.levels] == [
        ("org", 4000),
        ("team", 4000),
    ]
    assert explanation.cause == "quota-exceeded"


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (quota("shop", "1", "1", namespace="shop"), "blocked"),
        (quota("shop", "1", "1", namespace="other"), "fits"),
        (quota("x", "1", "1", annotations={keys.QUOTA + "namespaces": ["shop"]}), "blocked"),
    ],
)
def test_an_unlabelled_pod_finds_its_quota_by_namespace(found, verdict):
    assert Cluster(node(), found).verdict(pod(cpu="2", namespace="shop")) == verdict


def test_with_the_default_quota_disabled_only_the_label_counts():
    gated = component("koord-scheduler", "v1.8.0", "--feature-gates=DisableDefaultQuota=true")
    cluster = Cluster(node(), quota("default", "1", "1"), gated)
    assert (cluster.verdict(pod(cpu="2")), cluster.verdict(member("p", "default", "2"))) == ("fits", "blocked")


@pytest.mark.parametrize(("release", "verdict"), [("v1.8", "fits"), ("v1.5", "blocked")])
def test_a_resource_that_only_another_quota_limits(release, verdict):
    widget = {"x.io/widget": "1"}
    cluster = Cluster(node(offers=widget), quota("x", "1", "8"), quota("y", {}, widget), release=release)
    assert cluster.verdict(member("p", "x", "1", asks=widget)) == verdict


def test_the_default_quotas_weight_overflows_in_favour_of_the_others():
    cluster = Cluster(node("a", "10"), quota("x", "0", "10"), pod("plain", "9"))
    assert cluster.verdict(member("p", "x", "10")) == "fits"


def test_minimums_can_be_left_unscaled():
    objects = [node(), quota("x", "8", "8"), quota("y", "8", "8"), member("w", "y", "8")]
    assert Cluster(*objects).verdict(member("p", "x", "5")) == "blocked"
    assert (
        Cluster(*objects, scheduler_config(ElasticQuota={"enableMinQuotaScale": False})).verdict(member("p", "x", "5"))
        == "fits"
    )


@pytest.mark.parametrize(
    "objects",
    [
        [quota("x", "1", "1", parent="y"), quota("y", "1", "1", parent="x")],
        [quota("x", "1", "1"), component("koord-scheduler", "v1.8.0", "--feature-gates", "MultiQuotaTree=true")],
    ],
)
def test_a_quota_that_cannot_be_worked_out_concerns_only_its_own_pods(objects):
    cluster = Cluster(node(), *objects)
    assert (cluster.verdict(member("p", "x", "2")), cluster.verdict(pod(cpu="2"))) == ("unknown", "fits")
