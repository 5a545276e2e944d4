"""LoadAwareScheduling, on a node of ten cores whose threshold is 65%."""

import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster, ago, metric, node, pod, scheduler_config, usage

P95 = {"usageThresholds": {"cpu": 65}, "usageAggregationType": "p95"}
HISTORY = [{"duration": "5m", "usage": {"p95": usage("3")}}, {"duration": "30m", "usage": {"p95": usage("4")}}]


def settled(name="r", cpu="2", since=600, **options):
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": ago(since)} for kind in ("PodScheduled", "Initialized")
    ]
    return pod(name, cpu, on="a", status={"conditions": conditions}, **options)


def load(*objects, release="v1.8", annotations=None, **arguments):
    """What the scheduler takes the node's load to be, in millicores, as an oversized prod pod is told."""
    cluster = Cluster(
        node("a", "10", annotations=annotations),
        scheduler_config(LoadAwareScheduling=arguments),
        *objects,
        release=release,
    )
    (row,) = cluster.explain(pod(cpu="100")).nodes
    (blocker,) = (found for found in row.blockers if found.code == "load-over-threshold")
    return blocker.amounts[0].used


def test_the_percentage_is_rounded_half_up():
    cluster = Cluster(node("a", "10"), metric(cpu="5699m"))
    assert cluster.verdict(pod(cpu="1")) == "fits"
    (blocker,) = Cluster(node("a", "10"), metric(cpu="5700m")).explain(pod(cpu="1")).nodes[0].blockers
    assert (blocker.amounts[0].short, blocker.facts[0]) == (
        1,
        "Usage of cpu would be 66%; the threshold is 65%, from the scheduler's configuration",
    )


@pytest.mark.parametrize(
    ("since", "arguments", "expected"),
    [
        (600, {}, 1000),
        (30, {}, 2200),
        (600, {"estimatedSecondsAfterPodScheduled": 900}, 2200),
        (600, {"estimatedSecondsAfterPodScheduled": 900, "estimatedSecondsAfterInitialized": 60}, 1000),
    ],
)
def test_a_fresh_pod_counts_with_its_estimate(since, arguments, expected):
    assert load(settled(since=since), metric(pods=[("r", usage("500m"), "")]), **arguments) == expected


@pytest.mark.parametrize(("allowed", "expected"), [(True, 2000), (False, 2700)])
def test_a_pod_may_scale_its_own_estimate_if_allowed(allowed, expected):
    resident = settled(annotations={keys.SCHEDULING + "load-estimated-scaling-factors": {"cpu": 50}})
    assert load(resident, metric(), allowCustomizeEstimation=allowed) == expected


@pytest.mark.parametrize(
    ("release", "rank", "system", "expected"),
    [
        ("v1.8", "koord-prod", False, 500),
        ("v1.8", "koord-prod", True, 1500),
        ("v1.8", "", False, 1700),
        ("v1.6", "", True, 500),
    ],
)
def test_prod_load(release, rank, system, expected):
    reported = metric(cpu="9", pods=[("r", usage("500m"), rank), ("low", usage("4"), "koord-batch")])
    arguments = {"prodUsageThresholds": {"cpu": 50}, "prodUsageIncludeSys": system}
    assert load(settled(), settled("low", priority=5000), reported, release=release, **arguments) == expected


@pytest.mark.parametrize(
    ("release", "duration", "history", "expected"),
    [
        ("v1.8", "5m", HISTORY, 3000),
        ("v1.8", "0s", HISTORY, 4000),
        ("v1.8", "0s", [], 1000),
        ("v1.8", "1h", HISTORY, 1700),
        ("v1.6", "1h", HISTORY, 0),
    ],
)
def test_aggregated_load(release, duration, history, expected):
    reported = metric(aggregated=history, pods=[("r", usage("500m"), "")])
    assert (
        load(settled(), reported, release=release, aggregated=P95 | {"usageAggregatedDuration": duration}) == expected
    )


def test_usage_is_compared_with_the_unamplified_size():
    amplified = node("a", "20", annotations={keys.RAW_ALLOCATABLE: {"cpu": "10"}})
    assert Cluster(amplified, metric(cpu="7")).verdict(pod(cpu="1")) == "blocked"


@pytest.mark.parametrize(("cpu", "verdict"), [("6449m", "fits"), ("6450m", "blocked")])
def test_v1_5_compares_reported_usage_alone_and_fails_on_reaching_the_threshold(cpu, verdict):
    assert Cluster(node("a", "10"), metric(cpu=cpu), release="v1.5").verdict(pod(cpu="9")) == verdict


@pytest.mark.parametrize(
    ("version", "arguments", "reasons"),
    [
        ("v1", {}, ["node(s) nodeMetric expired"]),
        ("v1", {"enableScheduleWhenNodeMetricsExpired": True}, []),
        ("v1", {"filterExpiredNodeMetrics": False}, ["node(s) cpu usage exceed threshold"]),
        ("v1beta3", {"filterExpiredNodeMetrics": False}, ["node(s) nodeMetric expired"]),
    ],
)
def test_an_old_metric(version, arguments, reasons):
    config = scheduler_config(version=version, LoadAwareScheduling=arguments)
    assert Cluster(node(), metric(cpu="7", age=180), config, release="v1.7").reasons(pod(cpu="1")) == reasons
