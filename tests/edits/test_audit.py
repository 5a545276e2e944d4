"""The audit log: changes made elsewhere, koordlet's report, undo, and that it cannot be edited."""

import json

import pytest

from koordweb.edits.models import Change, Sighting, Uneditable
from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from tests.edits.rig import BASE, reserving
from tests.support import scene


def story(rig):
    rig.sync()
    rig.work()
    assert not Sighting.objects.exists()
    return [
        (origin, *(text and json.loads(text)["reservedCPUs"] for text in (diff[0]["before"], diff[0]["after"])))
        for origin, diff in rig.log("origin", "diff")
    ]


def test_a_first_list_a_heartbeat_and_a_replaced_node_are_no_changes(rigged):
    rig = rigged(reserving("0"))
    rig.annotate({"example.com/beat": "1"})
    assert story(rig) == []

    rig.plane.delete("Node", rig.name)
    rig.plane.create(scene.node(rig.name, annotations=reserving("1")))
    assert story(rig) == []


def test_our_patch_appears_once_and_one_made_outside_as_such(rig):
    rig.put({"reservedCPUs": "0"})
    assert story(rig) == [("koordweb", None, "0")]

    rig.annotate(reserving("1"))
    assert story(rig) == [("koordweb", None, "0"), ("outside", "0", "1")]


def test_changes_that_the_sync_saw_all_at_once_are_told_apart(rig):
    rig.annotate(reserving("1"))
    rig.put({"reservedCPUs": "2"})
    rig.put({"reservedCPUs": "3"})
    rig.annotate({keys.NODE_RESERVATION: None})

    assert story(rig) == [
        ("outside", None, "1"),
        ("koordweb", "1", "2"),
        ("koordweb", "2", "3"),
        ("outside", "3", None),
    ]


def test_an_event_from_before_our_patch_is_not_taken_for_a_revert(rig):
    rig.annotate(reserving("1"))
    late = rig.plane.get("Node", rig.name)
    rig.put({"reservedCPUs": "2"})
    rig.add(late)
    rig.work()

    assert story(rig) == [("outside", None, "1"), ("koordweb", "1", "2")]


def test_a_change_waits_for_koordlet_and_so_does_a_removal(rig):
    states = []
    for body in ({"reservedCPUs": "0-1"}, {}):
        rig.put(body)
        states.append(rig.log("koordlet"))
        rig.koordlet()
        states.append(rig.log("koordlet"))

    assert states == [
        [("waiting",)],
        [("reported",)],
        [("superseded",), ("waiting",)],
        [("superseded",), ("reported",)],
    ]


def test_undo_restores_the_exact_text_once(rigged):
    original = {keys.NODE_RESERVATION: '{ "reservedCPUs": "0" }'}
    rig = rigged(original)
    change = int(rig.put({"reservedCPUs": "1"})["Koordweb-Change"])
    rig.put({"cpuset": "9"}, part="system-qos")

    assert (
        rig.post(f"changes/{change}/undo/?dry_run=true").json()["diff"][0]["after"] == original[keys.NODE_RESERVATION]
    )
    assert rig.reserved() == "1"
    undo = rig.post(f"changes/{change}/undo/").json()

    assert (undo["undoes"], undo["outcome"]) == (change, "applied")
    assert rig.annotations() == original | {keys.SYSTEM_QOS: '{"cpuset":"9"}'}
    assert rig.post(f"changes/{change}/undo/").status_code == 409


def test_undo_keeps_a_newer_value_and_a_refused_attempt_cannot_be_undone(rig):
    change = rig.put({"reservedCPUs": "1"})["Koordweb-Change"]
    rig.annotate(reserving("2"))

    refused = rig.post(f"changes/{change}/undo/").json()

    assert (refused["code"], refused["current"], rig.reserved()) == ("conflict", reserving("2"), "2")
    assert rig.post(f"changes/{refused['change']}/undo/").json()["code"] == "wrong_state"


def test_the_log_is_filtered_and_paged_in_a_fixed_number_of_queries(rig, django_assert_max_num_queries):
    for cpu in range(6):
        rig.put({"reservedCPUs": str(cpu)})
    rig.put({"cpuset": "9"}, part="system-qos", etag='"old"')

    with django_assert_max_num_queries(10):
        page = rig.get("changes/?page_size=5")

    assert (page["count"], len(page["results"]), page["results"][0]["outcome"]) == (7, 5, "conflict")
    queries = ("outcome=applied", "annotation=system-qos", "node=other", "since=2999-01-01T00:00:00Z", "bulk=1")
    assert [len(rig.log(query=query)) for query in queries] == [6, 1, 0, 0, 0]
    assert rig.editor.get(f"{BASE}/changes/?outcome=fine").status_code == 400


def test_it_cannot_be_edited_and_outlives_the_cluster(rig, signed_in):
    rig.put({"reservedCPUs": "0"}, "reason=kept")
    change, admin = Change.objects.get(), signed_in("admin")

    for attempt in (change.save, change.delete, Change.objects.all().delete, lambda: Change.objects.update(reason="")):
        with pytest.raises(Uneditable):
            attempt()
    assert admin.post(f"/admin/edits/change/{change.pk}/delete/", {"post": "yes"}).status_code == 403
    assert admin.post("/admin/edits/change/add/").status_code == 403
    assert rig.editor.delete(f"{BASE}/changes/{change.pk}/").status_code == 405
    Cluster.objects.all().delete()
    assert Change.objects.get().reason == "kept"
