"""Races, refusals, lost connections and crashes: nothing is lost, and the log says what happened."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from koordweb.sources.live import LiveSource
from tests.edits.rig import reserving


@pytest.mark.django_db(transaction=True)
def test_of_two_editors_racing_one_wins_and_the_other_is_told(rig, monkeypatch):
    etag, both_have_read, annotate_node = (
        rig.editor.get(rig.url())["ETag"],
        threading.Barrier(2),
        LiveSource.annotate_node,
    )
    editors = {cpus: rig.client("editor", cpus) for cpus in ("0-1", "2-3")}

    def patch_together(*arguments):
        both_have_read.wait(30)
        annotate_node(*arguments)

    def edit(cpus):
        try:
            return rig.put({"reservedCPUs": cpus}, etag=etag, client=editors[cpus])
        finally:
            connection.close()

    monkeypatch.setattr(LiveSource, "annotate_node", patch_together)
    with ThreadPoolExecutor(2) as pool:
        answers = {
            answer.status_code: (cpus, answer.json())
            for cpus, answer in zip(editors, pool.map(edit, editors), strict=True)
        }
    (won, _), (lost, told) = answers[200], answers[412]
    rig.sync()
    rig.work()

    assert rig.reserved() == won
    assert (told["current"], told["yours"]) == (reserving(won), reserving(lost))
    assert set(rig.log("actor", "outcome")) == {(f"token {won}", "applied"), (f"token {lost}", "conflict")}


def test_a_heartbeat_between_the_read_and_the_patch_is_no_conflict(rig, around_patch):
    heartbeat = {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]}}
    around_patch(rig.name, before=lambda: rig.plane.patch("Node", rig.name, heartbeat, subresource="/status"))

    assert rig.put({"reservedCPUs": "0"}).status_code == 200
    assert (rig.reserved(), rig.log("outcome")) == ("0", [("applied",)])


def test_a_refusal_by_rbac_shows_in_the_preview_the_answer_and_the_log(rigged):
    rig = rigged(user="limited")

    check = rig.put({"reservedCPUs": "0"}, "dry_run=true").json()["server_check"]
    response = rig.put({"reservedCPUs": "0"})

    assert (check["state"], "cannot patch" in check["detail"]) == ("refused", True)
    assert (response.status_code, "`patch` on nodes" in response.json()["detail"]) == (403, True)
    assert (rig.annotations(), rig.log("outcome", "detail")) == ({}, [("failed", response.json()["detail"])])


def test_a_server_that_is_down_beforehand_is_a_plain_failure(rig, relay):
    etag = rig.editor.get(rig.url())["ETag"]
    relay(rig).close()

    response = rig.put({"reservedCPUs": "0"}, etag=etag)

    assert (response.status_code, response.json()["code"]) == (502, "cluster_error")
    assert rig.put({"reservedCPUs": "0"}, "dry_run=true", etag="").json()["server_check"]["state"] == "unreachable"
    assert (rig.annotations(), rig.log("outcome")) == ({}, [("failed",)])


@pytest.mark.parametrize(("lost", "reserved", "outcome"), [("reply", "0", "applied"), ("request", None, "failed")])
def test_a_server_that_goes_mid_write_leaves_the_entry_open_until_it_is_back(
    rig, relay, around_patch, lost, reserved, outcome
):
    line = relay(rig)
    around_patch(rig.name, before=lambda: setattr(line, "lose", lost))

    response = rig.put({"reservedCPUs": "0"})
    rig.age_entries(60)
    rig.work()

    assert (response.status_code, response.json()["code"]) == (502, "outcome_unknown")
    assert rig.log("id", "outcome") == [(response.json()["change"], "pending")]

    line.lose = None
    rig.work()
    rig.sync()
    rig.work()
    assert (rig.reserved(), rig.log("outcome")) == (reserved, [(outcome,)])


@pytest.mark.parametrize(
    ("moment", "early", "late"), [("after", "applied", "applied"), ("before", "pending", "failed")]
)
def test_a_crash_is_resolved_but_not_while_the_patch_could_still_land(rig, around_patch, moment, early, late):
    around_patch(rig.name, **{moment: sys.exit})
    with pytest.raises(SystemExit):
        rig.put({"reservedCPUs": "0"})

    outcomes = rig.log("outcome")
    for seconds in (10, 30):
        rig.age_entries(seconds)
        rig.work()
        outcomes += rig.log("outcome")

    assert outcomes == [("pending",), (early,), (late,)]


@pytest.mark.parametrize(("was_seen", "outcome"), [(True, "applied"), (False, "unknown")])
def test_a_crash_followed_by_another_edit_is_not_guessed_at(rig, around_patch, was_seen, outcome):
    around_patch(rig.name, after=sys.exit)
    with pytest.raises(SystemExit):
        rig.put({"reservedCPUs": "0"})
    if was_seen:
        rig.sync()
    rig.annotate(reserving("9"))
    rig.sync()

    rig.age_entries(60)
    rig.work()

    assert rig.log("origin", "outcome") == [("koordweb", outcome), ("outside", "applied")]


@pytest.mark.parametrize(
    ("moment", "heartbeat", "retyped", "outcome"),
    [("before", None, "0", "failed"), ("before", "1", "0", "failed"), ("after", "1", "5", "applied")],
)
def test_a_crashed_edit_is_told_apart_from_the_next_one(rig, around_patch, moment, heartbeat, retyped, outcome):
    around_patch(rig.name, **{moment: sys.exit})
    with pytest.raises(SystemExit):
        rig.put({"reservedCPUs": "0"})
    rig.annotate({"example.com/heartbeat": heartbeat})
    rig.put({"reservedCPUs": retyped})
    rig.sync()

    rig.age_entries(10)
    rig.work()

    assert rig.log("outcome") == [(outcome,), ("applied",)]
