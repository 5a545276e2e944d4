"""One edit on many nodes."""

import json
import sys
from importlib import import_module

import pytest
from django.contrib.auth.models import User
from django.db.migrations.loader import MigrationLoader
from django.test import Client
from django.utils import timezone

from koordweb.accounts.credentials import create_token
from koordweb.accounts.models import Grant, Token
from koordweb.edits.models import BulkEdit
from koordweb.inventory.models import Cluster
from koordweb.jobs.scheduling import revoke_leases
from koordweb.kube import keys
from tests.edits.rig import BASE, pinned_pod, reserving
from tests.support import scene

WANTED = {"reservation": {"reservedCPUs": "0-1"}}


def start(rig, query="", **body):
    response = rig.post(f"bulk-edits/?{query}", {"nodes": rig.names, "wave_size": 2} | WANTED | body)
    assert response.status_code == 202, response.text
    return f"bulk-edits/{response.json()['id']}/"


def undo(rig, edit):
    response = rig.post(f"{edit}undo/")
    assert response.status_code == 202, response.text
    return f"bulk-edits/{response.json()['id']}/"


def states(rig, edit, runs=0):
    for _ in range(runs):
        rig.work()
    report = rig.get(edit)
    return report["state"], [node["state"] for node in report["nodes"]]


def reserved(rig):
    return [rig.reserved(name) for name in rig.names]


def test_it_runs_in_waves_and_is_undone_as_a_whole(rigged):
    rig = rigged(reserving("9"), nodes=4)
    rig.annotate(reserving("0-1"), rig.names[1])
    rig.sync()
    edit = start(rig, "reason=rollout")

    assert states(rig, edit) == ("running", ["waiting", "unchanged", "waiting", "waiting"])
    assert states(rig, edit, 1) == ("running", ["applied", "unchanged", "applied", "waiting"])
    assert rig.get("bulk-edits/")["results"][0]["progress"] == {"applied": 2, "unchanged": 1, "waiting": 1}
    assert rig.post(f"{edit}undo/").status_code == 409
    assert states(rig, edit, 1) == ("done", ["applied", "unchanged", "applied", "applied"])
    assert reserved(rig) == ["0-1"] * 4
    assert rig.log("reason", query=f"bulk={rig.get(edit)['id']}") == [("rollout",)] * 3

    assert states(rig, undo(rig, edit), 2) == ("done", ["applied"] * 3)
    assert reserved(rig) == ["9", "0-1", "9", "9"]
    assert "nothing to undo" in rig.post(f"{edit}undo/").json()["detail"]


@pytest.mark.parametrize(
    ("mishap", "state", "cause"),
    [
        (lambda rig, name: rig.annotate(reserving("5"), name), "conflict", "Someone else"),
        (lambda rig, name: rig.plane.delete("Node", name), "failed", "not found"),
        (lambda rig, name: rig.add(pinned_pod("db", name, "1")), "failed", "since the preview"),
        (lambda rig, name: rig.add(pinned_pod("db", name, "2-15")), "failed", "leaves no CPU"),
    ],
    ids=["rival", "deleted", "pinned", "emptied"],
)
def test_it_halts_on_a_failure_and_undo_covers_only_what_was_written(rigged, mishap, state, cause):
    rig = rigged(nodes=4)
    edit = start(rig, "confirm=true")
    mishap(rig, rig.names[2])

    assert states(rig, edit, 3) == ("halted", ["applied", "applied", state, "skipped"])
    assert rig.names[2] in rig.get(edit)["detail"] and cause in rig.get(edit)["nodes"][2]["detail"]
    del rig.names[2]
    assert reserved(rig) == ["0-1", "0-1", None]

    assert states(rig, undo(rig, edit), 1) == ("done", ["applied"] * 2)
    assert reserved(rig) == [None] * 3


def test_its_undo_leaves_alone_what_someone_changed_since(rigged):
    rig = rigged(nodes=2)
    edit = start(rig)
    rig.work()
    rig.annotate(reserving("5"))

    assert states(rig, undo(rig, edit), 1) == ("partial", ["conflict", "applied"])
    assert reserved(rig) == ["5", None]


@pytest.mark.parametrize("is_synced", [False, True])
def test_the_preview_of_its_undo_does_the_same(rigged, is_synced):
    rig = rigged(reserving("9"), nodes=3)
    edit = start(rig, wave_size=3)
    rig.work()
    etag = rig.post(f"{edit}undo/?dry_run=true")["ETag"]
    rig.annotate(reserving("5"))
    rig.annotate(reserving("9"), rig.names[1])
    if is_synced:
        rig.sync()
        rig.work()

    preview = rig.post(f"{edit}undo/?dry_run=true").json()

    assert (preview["selected"], preview["changing"], preview["changed_since"]) == (3, 1, 1)
    assert [(len(node["diff"]), node["changed_since"]) for node in preview["groups"][0]["nodes"]] == [
        (0, reserving("5")),
        (0, None),
        (1, None),
    ]
    for recipe in (*preview["commands"], preview["manifest"]):
        assert [name in recipe for name in rig.names] == [False, False, True]
    assert rig.post(f"{edit}undo/", If_Match=etag).status_code == 412
    assert states(rig, undo(rig, edit), 1) == ("partial", ["conflict", "unchanged", "applied"])


def test_it_changes_only_the_fields_that_it_is_given(rigged):
    own = {"resources": {"memory": "4Gi", "pods": 2}, "applyPolicy": "ReservedCPUsOnly", "note": "why"}
    system_qos = '{"CPUSET":"4","cpusetExclusive":false}'
    rig = rigged({keys.NODE_RESERVATION: json.dumps(own), keys.SYSTEM_QOS: system_qos})

    def after(**body):
        assert states(rig, start(rig, **body), 1)[0] == "done"
        rig.sync()
        return json.loads(rig.annotations().get(keys.NODE_RESERVATION, "null"))

    assert after() == own | {"reservedCPUs": "0-1"}
    assert after(reservation={"reservedCPUs": None}) == after(reservation={}) == own
    assert after(reservation={"resources": {"pods": None, "cpu": "1"}})["resources"] == {"memory": "4Gi", "cpu": "1"}
    assert after(reservation={"resources": None, "note": None}) == {"applyPolicy": "ReservedCPUsOnly"}
    assert rig.annotations()[keys.SYSTEM_QOS] == system_qos
    assert after(reservation=None, system_qos={"cpuset": "5"}) is None
    assert rig.annotations()[keys.SYSTEM_QOS] == '{"cpuset":"5","cpusetExclusive":false}'


def test_a_field_that_it_would_keep_may_not_void_those_that_it_is_given(rig):
    for own, cause in (
        ('{"resources":{"cpu":"6"}}', "would ignore this amount, 6"),
        ('{"resources":{"memory":"4GB"}}', "cannot read a field that the node would keep"),
        ('{"resources":{"memory":"4Gi"},}', "its fields cannot be kept"),
    ):
        rig.annotate({keys.NODE_RESERVATION: own})
        rig.sync()
        assert cause in rig.post("bulk-edits/", {"nodes": rig.names} | WANTED).json()["fields"][rig.name][0]


@pytest.mark.parametrize(
    ("by", "mishap", "cause"),
    [
        ("token", lambda: Token.objects.filter(name="ci").delete(), "revoked"),
        ("token", lambda: Token.objects.filter(name="ci").update(expires_at=timezone.now()), "expired"),
        ("token", lambda: Grant.objects.all().delete(), "may no longer edit"),
        ("session", lambda: Grant.objects.update(role="viewer"), "may no longer edit"),
        ("session", lambda: User.objects.update(is_active=False), "may no longer edit"),
        ("session", lambda: User.objects.all().delete(), "deleted"),
    ],
)
def test_it_halts_before_the_next_node_once_its_starter_may_not_edit(
    rigged, signed_in, around_patch, by, mishap, cause
):
    rig, client = rigged(nodes=2), signed_in("editor")
    if by == "token":
        client = Client(headers={"Authorization": f"Bearer {create_token('ci', 'editor', owner=User.objects.get())}"})
    number = client.post(f"{BASE}/bulk-edits/", {"nodes": rig.names} | WANTED, "application/json").json()["id"]
    around_patch(rig.name, after=mishap)

    assert states(rig, f"bulk-edits/{number}/", 2) == ("halted", ["applied", "skipped"])
    assert (reserved(rig), cause in rig.get(f"bulk-edits/{number}/")["detail"]) == (["0-1", None], True)


def test_a_bulk_edit_from_before_starters_were_stored_is_given_its_starter(rigged, signed_in):
    rig, client = rigged(nodes=3), signed_in("editor")
    gone = rig.client("editor", "gone")
    for name, who in zip(rig.names, (rig.editor, client, gone), strict=True):
        who.post(f"{BASE}/bulk-edits/", {"nodes": [name]} | WANTED, "application/json")
    Token.objects.filter(name="gone").delete()
    BulkEdit.objects.update(user=None, token=None)

    state = MigrationLoader(None).project_state(("edits", "0002_starter"))
    import_module("koordweb.edits.migrations.0003_find_starters").find_starters(state.apps, None)
    rig.work()

    assert reserved(rig) == ["0-1", "0-1", None]


def test_cancelling_stops_it_in_the_middle_of_a_wave(rigged, around_patch):
    rig = rigged(nodes=3)
    edit = start(rig)
    around_patch(rig.name, before=lambda: rig.post(f"{edit}cancel/"))

    assert states(rig, edit, 2) == ("cancelled", ["applied", "skipped", "skipped"])
    assert reserved(rig) == ["0-1", None, None]
    assert rig.post(f"{edit}cancel/").status_code == 409


def test_after_a_crash_it_waits_for_the_verdict_and_goes_on(rigged, around_patch):
    rig = rigged(nodes=2)
    edit = start(rig)
    around_patch(rig.name, after=sys.exit)
    with pytest.raises(SystemExit):
        rig.work()
    revoke_leases("work")

    assert states(rig, edit, 1) == ("running", ["pending", "waiting"])
    rig.age_entries(10)
    assert states(rig, edit, 2) == ("done", ["applied", "applied"])
    assert len(rig.log()) == 2


def test_it_halts_once_the_cluster_is_read_only(rig):
    edit = start(rig)
    Cluster.objects.update(allow_writes=False)

    assert (states(rig, edit, 1), rig.annotations()) == (("halted", ["skipped"]), {})


def test_the_preview_groups_by_topology_and_one_refusal_stops_the_start(rigged):
    rig = rigged(nodes=4)
    small = {"detail": [{"id": cpu, "core": cpu} for cpu in range(4)]}
    rig.add(scene.topology(rig.names[2], {keys.CPU_TOPOLOGY: small}))
    rig.mirrored.change(rig.topologies[rig.names[3]], exists=False).settle()
    body = {"nodes": rig.names, "system_qos": {"cpuset": "8"}}

    preview = rig.post("bulk-edits/?dry_run=true", body).json()

    assert [
        (group["topology"], len(group["nodes"]), group["server_check"]["state"]) for group in preview["groups"]
    ] == [
        ("16 CPUs, 8 cores, 1 socket, 1 NUMA zone; the first core has CPU 0,8", 2, "accepted"),
        ("4 CPUs, 4 cores, 1 socket, 1 NUMA zone; the first core has CPU 0", 1, "skipped"),
        ("No topology reported", 1, "accepted"),
    ]
    assert [warning["code"] for warning in preview["warnings"]] == ["no_topology"]
    assert (preview["changing"], preview["refused"], len(preview["commands"])) == (3, 1, 1)
    assert "has no CPU 8" in rig.post("bulk-edits/", body).json()["fields"][rig.names[2]][0]
    assert rig.get("bulk-edits/")["count"] == 0


def test_it_starts_only_when_confirmed_and_as_previewed(rig):
    rig.add(pinned_pod("db", rig.name, "1"))
    body = {"nodes": rig.names} | WANTED
    etag = rig.post("bulk-edits/?dry_run=true", body)["ETag"]
    assert rig.post("bulk-edits/", body, If_Match=etag).json()["code"] == "unconfirmed"

    rig.annotate(reserving("9"))
    rig.sync()

    assert rig.post("bulk-edits/?confirm=true", body, If_Match=etag).status_code == 412
    assert states(rig, start(rig, "confirm=true"), 1) == ("done", ["applied"])


def test_selectors_pick_what_the_api_server_picks(rigged):
    rig = rigged(nodes=3)
    for name, labels in zip(rig.names, ({"pool": "a", "gpu": ""}, {"pool": "b"}, {}), strict=True):
        rig.plane.patch("Node", name, {"metadata": {"labels": labels}})
    rig.sync()

    for selector in ("pool=a", "pool == b", "pool!=a", "pool in (a, b),!gpu", "pool notin (a)", "gpu", "gpu="):
        groups = rig.post("bulk-edits/?dry_run=true", {"selector": selector} | WANTED).json()["groups"]
        listed = rig.plane.call("GET", "/api/v1/nodes", params={"labelSelector": selector})["items"]
        picked = {node["metadata"]["name"] for node in listed} & set(rig.names)
        assert {node["node"] for node in groups[0]["nodes"]} == picked, selector


def test_a_vague_request_selects_nothing(rig):
    cases = [
        (WANTED, "either node names or a label selector"),
        ({"selector": "a=b,"} | WANTED, "is not a selector"),
        ({"selector": "a=b"} | WANTED, "No node of test"),
        ({"nodes": ["nowhere\0"]} | WANTED, "has no node"),
        ({"nodes": rig.names}, "Say what to set or remove"),
        ({"nodes": rig.names, "systemQos": {}}, "unknown field"),
        ({"nodes": rig.names, "wave_size": 0} | WANTED, "wave_size"),
    ]
    for body, cause in cases:
        response = rig.post("bulk-edits/", body)
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), json.dumps(body)
