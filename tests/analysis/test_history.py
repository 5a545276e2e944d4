from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from koordweb import wording
from koordweb.analysis.history import batch, pods
from koordweb.analysis.models import BatchHistory, PodRecord, TotalsSample
from koordweb.inventory.models import Cluster
from tests.support import scene

ROOT = "/api/v1/clusters/test/history"
CREATED = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=10)


def waiting(name="late", cpu="7", **more):
    pod = scene.pod(name, cpu, only_on="counted-once", **more)
    pod["metadata"]["creationTimestamp"] = CREATED.isoformat()
    return pod


@pytest.fixture
def changes(api):
    return lambda: [c["text"] for c in api.get(f"{ROOT}/nodes/classes/").json()["results"] if "cpu" in c["resource"]]


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (
            scene.pod("big", "4", on="classes"),
            "batch-cpu fell by 4 cores, because default/big arrived without a metric",
        ),
        (
            scene.metric("classes", {"burstable": "500m"}),
            "batch-cpu rose by 1.5 cores, because default/burstable uses less",
        ),
        (
            scene.colocation_config(cpuReclaimThresholdPercent=70),
            "rose by 1.6 cores, because the safety margin changed",
        ),
        (scene.colocation_config(enable=False), "batch-cpu was withdrawn. Colocation is switched off"),
    ],
)
def test_a_batch_change_names_the_term_that_moved(mirrored, changes, change, text):
    if change["kind"] == "NodeMetric":
        # It was made when the tests were collected, which may be long ago.
        change["status"]["updateTime"] = scene.metric("classes")["status"]["updateTime"]
    mirrored.change(change).settle()

    [recorded] = changes()
    assert text in recorded


def test_small_drifts_are_recorded_only_once_they_add_up(mirrored, changes):
    mirrored.change(scene.metric("classes", {"burstable": "2200m"})).settle()
    assert changes() == []

    mirrored.change(scene.metric("classes", {"burstable": "2400m"})).settle()
    assert changes() == ["batch-cpu fell by 0.4 cores, because default/burstable uses more."]


def test_a_kind_that_cannot_be_read_is_no_change_and_loses_no_history(mirrored, changes, api):
    mirrored.change(scene.pod("big", "4", on="classes")).settle()
    before = list(BatchHistory.objects.order_by("node").values())

    mirrored.trouble("Pod", "forbidden").settle().trouble("Node", "forbidden").settle()

    assert list(BatchHistory.objects.order_by("node").values()) == before
    assert api.get(f"{ROOT}/pods/").json()["count"] == 0


def test_a_node_keeps_only_its_last_changes_and_none_once_it_has_gone(mirrored, changes):
    for step in range(batch.MOST_CHANGES + 2):
        mirrored.change(scene.metric("classes", {"burstable": str(step % 2)})).settle()
    assert len(changes()) == batch.MOST_CHANGES

    mirrored.change(scene.node("classes"), exists=False).settle()
    assert not BatchHistory.objects.filter(node="classes").exists()


def test_a_bound_pod_keeps_its_last_blocked_summary_and_its_wait(mirrored, api):
    mirrored.change(waiting()).settle()
    mirrored.change(scene.reservation("for-web", "2", "counted-once", "web"), exists=False).settle()
    assert mirrored.results.pending().get(name="late").equivalence.verdict == "fits"
    bound = waiting(on="counted-once")
    scheduled = (CREATED + timedelta(minutes=7)).isoformat()
    bound["status"]["conditions"] = [{"type": "PodScheduled", "status": "True", "lastTransitionTime": scheduled}]

    mirrored.change(bound).settle()

    [wait] = api.get(f"{ROOT}/pods/").json()["results"]
    assert (wait["name"], wait["node"], wait["waited_seconds"]) == ("late", "counted-once", 420)
    assert "1 Insufficient cpu" in wait["summary"]


def test_a_link_to_a_pod_that_has_gone_opens_for_seven_days(mirrored, signed_in):
    mirrored.change(waiting()).settle().change(waiting(), exists=False).settle()
    viewer, link = signed_in("viewer"), "/clusters/test/pods/default/late/"

    assert "went without getting a node" in viewer.get(link).text
    assert "1 Insufficient cpu" in viewer.get(link).text
    PodRecord.objects.update(ended_at=timezone.now() - timedelta(days=7, minutes=1))
    assert viewer.get(link).status_code == 404


def test_history_is_worded_when_shown_and_outlives_its_codes(mirrored, signed_in, api, changes, monkeypatch):
    mirrored.change(scene.pod("big", "4", on="classes")).change(waiting()).settle()
    mirrored.change(waiting(), exists=False).settle()
    first = changes(), api.get(f"{ROOT}/pods/").json()["results"][0]["headline"]
    area, _, name = PodRecord.objects.get().report.headline.code.partition(".")

    monkeypatch.setattr(wording, "template", wording.template.__wrapped__)

    def released(template):
        """As a later release would show them. With no template, it has dropped both codes."""
        for words, code in ((wording.catalogue("history"), "fell-unmetered"), (wording.catalogue(area), name)):
            monkeypatch.setitem(words, code, template) if template else monkeypatch.delitem(words, code)
        return changes(), api.get(f"{ROOT}/pods/").json()["results"][0]["headline"]

    page = signed_in("viewer").get("/clusters/test/nodes/classes/").text
    assert 'because <a href="/clusters/test/pods/default/big/">default/big</a> arrived' in page
    assert released("New.") == (["New."], "New.")
    assert released("{a_new_value}") == released(None) == first


def test_over_the_limit_the_pods_that_were_never_blocked_go_first(mirrored, monkeypatch):
    monkeypatch.setattr(pods, "MOST_RECORDS", 2)
    for name, cpu in (("blocked", "7"), ("quick-1", "1"), ("quick-2", "1")):
        mirrored.change(waiting(name, cpu)).settle().change(waiting(name, cpu), exists=False).settle()

    assert set(PodRecord.objects.values_list("key", flat=True)) == {"default/blocked", "default/quick-2"}


def test_totals_are_sampled_once_a_period_and_not_while_out_of_touch(mirrored, api):
    [sample] = api.get(f"{ROOT}/").json()["results"]
    assert (sample["nodes"], sample["pending"], sample["cpu_allocatable"], sample["cpu_requested"]) == (
        6,
        4,
        76000,
        7000,
    )

    mirrored.trouble("Node", "failing").settle(timezone.now() + timedelta(hours=1))
    assert TotalsSample.objects.count() == 1

    Cluster.objects.update(synced_at=timezone.now() + timedelta(days=8))
    mirrored.settle()
    assert TotalsSample.objects.get().at > timezone.now()
