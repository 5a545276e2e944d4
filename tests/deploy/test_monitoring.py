"""/healthz, /readyz and /metrics."""

import re
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from koordweb.accounts.credentials import create_token
from koordweb.inventory.models import Cluster
from koordweb.monitoring.metrics import GAUGES
from tests.support import scene
from tests.support.mirrored import Mirrored
from tests.support.programs import ROOT


def scrape(client):
    response = client.get("/metrics")
    assert response.status_code == 200
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def values(samples, name, *labels):
    return {tuple(s.labels[label] for label in labels): s.value for s in samples if s.name == f"koordweb_{name}"}


def names(samples):
    return {sample.name.removeprefix("koordweb_") for sample in samples}


def waiting_since(time):
    pod = scene.pod("old", "999")
    pod["metadata"]["creationTimestamp"] = f"{time:%Y-%m-%dT%H:%M:%SZ}"
    return pod


def test_without_its_database_the_server_is_alive_but_not_ready(client, api):
    def gone(*_):
        raise OperationalError("the server at db.internal has gone")

    assert [client.get(path).text for path in ("/healthz", "/readyz")] == ["ok\n"] * 2
    with connection.execute_wrapper(gone):
        answers = [api.get(path) for path in ("/healthz", "/readyz", "/metrics")]

    assert [answer.status_code for answer in answers] == [200, 503, 503]
    assert answers[1].text == "The database cannot be used.\n"


def test_the_server_is_not_ready_until_the_database_is_migrated(client, db):
    MigrationRecorder(connection).record_unapplied("edits", "0001_initial")

    assert client.get("/readyz").status_code == 503


def test_metrics_need_a_token_and_a_sign_in_will_not_do(mirrored, signed_in, api):
    for caller in (Client(), signed_in("admin"), Client(headers={"Authorization": "Bearer kw_wrong"})):
        refused = caller.get("/metrics")
        assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")
    assert api.post("/metrics").status_code == 405


def test_a_token_sees_only_its_clusters_whatever_they_are_called(mirrored, api):
    name = 'a "b"\\c\n{d}/e'
    Mirrored(name)
    limited = Client(headers={"Authorization": f"Bearer {create_token('one', 'viewer', 'test')}"})

    assert values(scrape(api), "cluster_ready", "cluster") == {("test",): 1, (name,): 0}
    assert {sample.labels.get("cluster", "test") for sample in scrape(limited)} == {"test"}


def test_the_figures_are_the_clusters(mirrored, api):
    with_cards = scene.node("with-cards", "0")
    with_cards["status"]["allocatable"]["nvidia.com/gpu"] = "4"
    mirrored.change(with_cards).change(waiting_since(timezone.now() - timedelta(hours=2))).settle()
    Cluster.objects.update(synced_at=timezone.now() - timedelta(hours=1))
    samples = scrape(api)
    findings = api.get("/api/v1/clusters/test/findings/").json()["count"]

    assert names(samples) == {*GAUGES, "build_info"}
    assert values(samples, "sync_age_seconds") == {(): pytest.approx(3600, abs=60)}
    assert values(samples, "sync_errors", "reason") == {("failing",): 0, ("forbidden",): 0, ("job",): 0}
    assert (values(samples, "nodes"), values(samples, "pending_pods")) == ({(): 7}, {(): 5})
    assert values(samples, "gpus") == values(samples, "gpus_free") == {(): 4}
    assert values(samples, "pending_pods_by_cause", "verdict", "cause") == {
        ("blocked", "insufficient-resource"): 2,
        ("blocked", "not-enough-cpus"): 1,
        ("blocked", "reservation-too-small"): 1,
        ("fits", ""): 1,
    }
    oldest = values(samples, "oldest_pending_pod_age_seconds", "cause")
    assert oldest["insufficient-resource",] == pytest.approx(7200, abs=60)
    assert sum(values(samples, "findings", "code", "severity").values()) == findings > 0
    assert values(samples, "reserved_idle", "resource", "unit")["cpu", "core"] == 2


def test_what_is_unknown_has_no_series(db, api):
    mirrored = Mirrored()
    assert names(scrape(api)) == {"build_info", "cluster_info", "cluster_ready", "sync_errors"}

    mirrored.list(scene.five_situations()).trouble("Pod", "forbidden").settle()
    samples = scrape(api)

    assert values(samples, "sync_errors", "reason")["forbidden",] == 1
    assert [name for name in names(samples) if "pending" in name or "idle" in name] == []
    assert 0 not in values(samples, "findings", "code").values()


def test_a_cluster_from_a_file_has_no_sync_and_its_pods_do_not_age(mirrored, api):
    captured_at = timezone.now().replace(microsecond=0) - timedelta(days=30)
    mirrored.change(waiting_since(captured_at - timedelta(minutes=1))).settle()
    Cluster.objects.update(captured_at=captured_at)
    samples = scrape(api)

    assert names(samples).isdisjoint({"sync_age_seconds", "results_age_seconds", "sync_errors"})
    assert values(samples, "oldest_pending_pod_age_seconds", "cause")["insufficient-resource",] == 60


def test_a_scrape_makes_a_few_queries_for_each_cluster(mirrored, api, django_assert_max_num_queries):
    with django_assert_max_num_queries(10):
        scrape(api)


def test_the_docs_list_every_metric():
    listed = re.findall(r"^\| `koordweb_(\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)

    assert sorted(listed) == sorted({*GAUGES, "build_info"})
