"""Requested against used, a namespace's page, and a batch pod's risk of eviction."""

import json
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from koordweb.accounts.credentials import create_token
from koordweb.kube import keys
from koordweb.monitoring import metrics
from tests.engine import builders as make
from tests.support import scene
from tests.support.mirrored import Mirrored
from tests.web.test_tables import rows

pytestmark = pytest.mark.django_db
API, PAGES, GIB = "/api/v1/clusters/test/", "/clusters/test/", 1024**3
GATES = "--feature-gates=BECPUEvict=true,BEMemoryEvict=true"


def replica(name, namespace, on, cpu="4", **more):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name[:-2]}-h", "controller": True}
    labels = {"pod-template-hash": "h"} | more.pop("labels", {})
    return make.pod(name, cpu, "4Gi", on=on, namespace=namespace, labels=labels, meta={"ownerReferences": [owner]})


def metric(node, pods, cpu="1", memory="1Gi", minutes_old=0):
    """`pods` has each one's use of CPU and memory, by `namespace/name`."""
    found = scene.metric(node, at=timezone.now() - timedelta(minutes=minutes_old))
    found["status"]["nodeMetric"]["nodeUsage"] = make.usage(cpu, memory)
    found["status"]["podsMetric"] = [
        dict(zip(("namespace", "name"), key.split("/"), strict=True), podUsage=make.usage(*used))
        for key, used in pods.items()
    ]
    return found


@pytest.fixture
def shop():
    manifests = [
        *scene.installation(),
        *(make.node(name, "32", labels={"example.com/pool": pool}) for name, pool in (("a", "big"), ("b", "small"))),
        *(replica(f"web-{n}", "shop", node) for n, node in enumerate("aab")),
        replica("db-0", "shop", "b", labels={keys.QUOTA_NAME: "stores"}),
        replica("ledger-0", "bank", "b", "16"),
        replica("huge-0", "shop", None, "99"),
        make.quota("stores", "1", "8"),
        make.quota("vaults", "1", "8"),
        make.make("ResourceQuota", "counts", namespace="shop", status={"hard": {"pods": "9"}, "used": {"pods": "5"}}),
        metric("a", {"shop/web-0": ("1",), "shop/web-1": ("5",)}),
        metric("b", {"bank/ledger-0": ("2",), "shop/gone": ("9",)}),
    ]
    return Mirrored().list(manifests).settle()


def listed(client, path):
    return {row["name"]: row for row in client.get(API + path).json()["results"]}


def test_idle_is_summed_by_pod_and_a_pod_without_a_metric_is_unknown(shop, api, signed_in):
    workloads, viewer = listed(api, "namespaces/shop/workloads/"), signed_in("viewer")

    assert workloads["web"]["cpu"] == {"requested": 12000, "measured": 8000, "used": 6000, "idle": 3000}
    assert (workloads["web"]["kind"], workloads["web"]["pods"], workloads["web"]["unmeasured"]) == ("Deployment", 3, 1)
    assert workloads["db"]["memory"] == {"requested": 4 * GIB, "measured": 0, "used": None, "idle": None}
    assert list(listed(api, "namespaces/")) == ["bank", "shop"]
    assert list(listed(api, "namespaces/?ordering=-memory.idle")) == ["shop", "bank"]
    assert [(name, pool["cpu"]["idle"]) for name, pool in listed(api, "pools/").items()] == [
        ("small", 14000),
        ("big", 3000),
    ]
    assert rows(viewer.get(PAGES + "namespaces/shop/?csv=workloads"))[-1][:9] == [
        *("db", "Deployment", "koord-prod", "1", "1", "4000", "0", "unknown", "unknown")
    ]
    assert rows(viewer.get(PAGES + "namespaces/?by=pool&sort=name&csv=pools"))[-1][0] == "small"
    assert "leaves the most idle" in viewer.get(PAGES + "namespaces/").text


def test_the_sums_follow_changes_and_an_old_metric_is_unknown(shop, api, monkeypatch):
    assert listed(api, "namespaces/")["bank"]["cpu"]["used"] == 2000

    shop.change(replica("ledger-0", "bank", "b"), exists=False).change(metric("a", {"shop/web-0": ("3",)})).settle()
    [(name, row)] = listed(api, "namespaces/").items()
    assert (name, row["cpu"]) == ("shop", {"requested": 16000, "measured": 4000, "used": 3000, "idle": 1000})

    later = timezone.now() + timedelta(minutes=16)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert listed(api, "namespaces/")["shop"]["cpu"] == {"requested": 16000, "measured": 0, "used": None, "idle": None}


def test_a_namespaces_page_has_what_waits_and_its_quotas(shop, signed_in):
    viewer = signed_in("viewer")
    page, report = viewer.get(PAGES + "namespaces/shop/").text, viewer.get(API + "namespaces/shop/").json()

    assert "pod waits for a node" in page and "/pods/shop/huge-0/" in page and "5 of 9" in page
    assert (report["pending"], [quota["name"] for quota in report["quotas"]]) == (1, ["stores"])
    assert "No pod waits" in viewer.get(PAGES + "namespaces/koordinator-system/").text
    assert viewer.get(PAGES + "namespaces/typo/").status_code == 404


def test_pods_that_cannot_be_listed_give_no_zeros(api):
    Mirrored().list([make.node()]).trouble("Pod", "forbidden").settle()

    pools = api.get(API + "pools/").json()

    assert (pools["results"], bool(pools["incomplete"])) == ([], True)
    assert api.get(API + "namespaces/default/").status_code == 409


def test_a_team_gets_its_own_namespace_only(shop):
    team = Client(headers={"Authorization": f"Bearer {create_token('shop', 'viewer', namespaces=['shop'])}"})

    assert list(listed(team, "namespaces/")) == ["shop"]
    real, guessed = (team.get(f"{API}namespaces/{name}/workloads/") for name in ("bank", "typo"))
    assert (real.status_code, real.json()) == (404, guessed.json())
    assert team.get(API + "pools/").status_code == 403


def test_pending_pods_are_split_into_a_bounded_number_of_series(shop, api, monkeypatch):
    for name, namespace in (("x-0", "bank"), ("x-1", "bank"), ("x-0", "zoo")):
        shop.change(replica(name, namespace, None, "99", labels={keys.QUOTA_NAME: "vaults"}))
    shop.settle()
    monkeypatch.setattr(metrics, "_MOST_SPLIT", 1)

    assert [line for line in api.get("/metrics").text.splitlines() if line.startswith(SPLIT)] == [
        'koordweb_pending_pods_by_namespace{cluster="test",namespace="bank"} 2.0',
        'koordweb_pending_pods_by_namespace{cluster="test",namespace="(other)"} 2.0',
        'koordweb_pending_pods_by_quota{cluster="test",quota="vaults"} 3.0',
        'koordweb_pending_pods_by_quota{cluster="test",quota="(other)"} 1.0',
    ]


SPLIT = ("koordweb_pending_pods_by_namespace", "koordweb_pending_pods_by_quota")
SATISFACTION = {"cpuEvictBESatisfactionLowerPercent": 60, "cpuEvictBESatisfactionUpperPercent": 70}


def batch_node(thresholds, gates=GATES, used=("2", "2"), **node_usage):
    """10 cores and 100 GiB, with two batch pods that ask for 4 cores each. `big` uses more memory."""
    config = scene.colocation_config()
    config["data"]["resource-threshold-config"] = json.dumps(thresholds)
    koordlet = scene.deployment("koordlet", gates) | {"kind": "DaemonSet"}
    pods = [
        make.pod(name, on="a", asks={keys.BATCH_CPU: 4000}, labels={keys.QOS_CLASS: "BE"}) for name in ("big", "small")
    ]
    usage = metric(
        "a", {"default/big": (used[0], "5Gi"), "default/small": (used[1], "1Gi")}, **{"cpu": "4"} | node_usage
    )
    Mirrored().list([config, koordlet, make.node("a", "10", "100Gi"), *pods, usage]).settle()


def on(**settings):
    return {"clusterStrategy": {"enable": True, **settings}}


@pytest.mark.parametrize(
    ("thresholds", "options", "risks"),
    [
        (on(), {"memory": "50Gi"}, ("low", "low")),
        (on(), {"memory": "69Gi"}, ("near", "near")),
        (on(), {"memory": "73Gi"}, ("high", "near")),
        (on(), {"memory": "74Gi"}, ("high", "high")),
        (on(), {"memory": "90Gi", "minutes_old": 16}, ("unknown", "unknown")),
        (on(), {"memory": "90Gi", "gates": "--feature-gates=AllAlpha=true,BEMemoryEvict=false"}, ("off", "off")),
        (
            on() | {"nodeStrategies": [{"nodeSelector": {}, "memoryEvictThresholdPercent": 99}]},
            {"memory": "90Gi"},
            ("low", "low"),
        ),
        ({}, {"memory": "90Gi"}, ("off", "off")),
        (on(memoryEvictThresholdPercent="70"), {}, ("unknown", "unknown")),
        # Others use 2.5 of the 6.5 cores below the ceiling, which leaves half of what the two request.
        (on(**SATISFACTION), {"cpu": "6.5", "used": ("1", "3")}, ("near", "high")),
        (on(**SATISFACTION), {"cpu": "4.5", "used": ("1", "1")}, ("near", "near")),
    ],
)
def test_a_batch_pods_risk_follows_koordlets_rules(api, thresholds, options, risks):
    batch_node(thresholds, **options)

    assert tuple(api.get(f"{API}pods/default/{name}/eviction/").json()["risk"] for name in ("big", "small")) == risks


def test_a_batch_pod_at_risk_says_so_on_its_page(signed_in):
    batch_node(on(), memory="73Gi")

    page = signed_in("viewer").get(PAGES + "pods/default/big/").text

    assert "This pod is at risk" in page and "The node uses 73% of its memory, and eviction starts at 70%." in page
