"""16 cores and 64Gi, less kubelet's share, with one pod that requests 4 cores and uses 1.5."""

import pytest

from koordweb.kube import keys
from tests.engine.builders import Cluster, component, config_map, metric, node, pod, topology, usage

PREDICTION = {"prodReclaimableMetric": {"resource": usage("2")}}


def cluster(*objects, config=None, published=None, labels=None, web=None, reported=None, release="v1.8"):
    allocatable = {"cpu": "15500m", "memory": "62Gi"} | (published or {})
    return Cluster(
        node("a", "16", labels=labels, status={"allocatable": allocatable}),
        pod("web", "4", "8Gi", on="a", **(web or {})),
        metric("a", "2500m", "7Gi", pods=[("web", usage("1500m", "6Gi"), "")], **(reported or {})),
        config_map("slo-controller-config", colocation_config={"enable": True} | (config or {})),
        *objects,
        release=release,
    )


def batch_cpu(*objects, **options):
    return cluster(*objects, **options).nodes["a"].reclaimed[keys.BATCH_CPU]


def test_the_terms_add_up_to_the_result():
    found = batch_cpu()
    terms = {term.code: term.amount for term in found.terms}
    assert terms == {"capacity": 16000, "safety_margin": -6400, "reserved": -1000, "pods": -1500}
    assert found.computed == 7100
    assert cluster().nodes["a"].computed[keys.BATCH_MEMORY] == 36077725287


def test_each_setting_names_its_origin():
    entry = {"name": "all", "nodeSelector": {}, "memoryReclaimThresholdPercent": 70}
    detail = cluster(config={"nodeConfigs": [entry]}, labels={keys.NODE + "cpu-reclaim-ratio": "0.58"}).detail()
    assert detail.computed[keys.BATCH_CPU] == 6620
    names = ("cpuReclaimThresholdPercent", "memoryReclaimThresholdPercent", "enable", "degradeTimeMinutes")
    assert [detail.settings[name].origin.split()[0] for name in names] == [
        "label",
        "nodeConfigs",
        "ConfigMap",
        "default",
    ]


@pytest.mark.parametrize(("release", "mid_cpu"), [("v1.8", 4800), ("v1.7", 7500), ("v1.5", 2000)])
def test_mid_by_release(release, mid_cpu):
    config = {"midUnallocatedPercent": 50, "midCPUThresholdPercent": 30}
    assert cluster(config=config, reported=PREDICTION, release=release).nodes["a"].computed[keys.MID_CPU] == mid_cpu


def test_static_mid_by_label():
    found = cluster(config={"midReclaimMode": "static"}, labels={keys.NODE + "mid-static-cpu-reserved-ratio": "0.2"})
    assert found.nodes["a"].computed[keys.MID_CPU] == 3200


@pytest.mark.parametrize(("published", "normal"), [("7100", True), ("6500", True), ("6400", False), (None, False)])
def test_a_gap_within_the_update_threshold_is_normal(published, normal):
    assert batch_cpu(published=published and {keys.BATCH_CPU: published}).gap_is_normal is normal


def test_each_zone_has_a_figure_of_its_own():
    on_zone_0 = {"annotations": {keys.RESOURCE_STATUS: {"numaNodeResources": [{"node": 0}]}}}
    reclaimed = cluster(topology(), web=on_zone_0).nodes["a"].reclaimed
    assert [zone.computed for zone in reclaimed[keys.BATCH_CPU].zones] == [2800, 4300]
    assert [zone.computed for zone in reclaimed[keys.BATCH_MEMORY].zones] == [14817637172, 21260088116]


def test_a_pod_without_a_metric_counts_in_zones_even_where_the_node_skips_it():
    found = batch_cpu(topology(), pod("new", "2", on="a"), config={"cpuCalculatePolicy": "maxUsageRequest"})
    assert (found.computed, [zone.computed for zone in found.zones]) == (4600, [1300, 1300])


@pytest.mark.parametrize(
    ("objects", "options", "state", "normal"),
    [
        ([], {"config": {"enable": False}}, "disabled", True),
        ([], {"reported": {"age": 901}, "published": {keys.BATCH_CPU: "7100"}}, "stale", False),
        ([], {"config": {"degradeTimeMinutes": 0}}, "unknown", None),
        ([component("koord-manager", "v1.8.0", "--noderesource-plugins=-MidResource")], {}, "plugin-off", None),
    ],
)
def test_no_figure_is_not_zero(objects, options, state, normal):
    found = batch_cpu(*objects, **options)
    assert (found.state, found.computed, found.gap_is_normal) == (state, None, normal)
