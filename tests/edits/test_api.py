"""Reading and writing one annotation through the API."""

import json

import pytest

from koordweb.kube import keys
from tests.edits.rig import BASE, reserving


def test_a_write_is_normalised_and_touches_nothing_else(rigged):
    untouched = {"example.com/other": "kept", keys.SYSTEM_QOS: '{ "cpuset": "14, 15" }'}
    rig = rigged(untouched | {keys.NODE_RESERVATION: '{"RESERVEDCPUS":"0","note":"why","old":1}'})

    response = rig.put({"reservedCPUs": "8, 0 - 3,", "resources": {"memory": "4 Gi"}, "old": None}, "reason=dpdk")

    written = {"resources": {"memory": "4Gi"}, "reservedCPUs": "0-3,8", "note": "why"}
    assert (response.status_code, response.json()) == (200, written)
    assert rig.annotations() == untouched | {keys.NODE_RESERVATION: json.dumps(written, separators=(",", ":"))}
    assert rig.log("id", "actor", "reason") == [(int(response["Koordweb-Change"]), "token editor", "dpdk")]


def test_a_get_just_after_a_write_has_the_new_value_and_etag(rig):
    absent = rig.editor.get(rig.url("system-qos"))
    written = rig.put({"cpuset": "4-5", "cpusetExclusive": False}, part="system-qos")
    again = rig.editor.get(rig.url("system-qos"))

    assert (absent.json(), again.json()) == ({}, {"cpuset": "4-5", "cpusetExclusive": False})
    assert absent["ETag"] != written["ETag"] == again["ETag"]

    removed = rig.editor.delete(rig.url("system-qos"), headers={"If-Match": f"W/{again['ETag']}"})
    assert (removed.json(), removed["ETag"], rig.annotations()) == ({}, absent["ETag"], {})


def test_a_write_needs_the_current_etag(rig):
    answers = [rig.put({"reservedCPUs": "0"}, etag=etag) for etag in ("", "*", '"old"')]

    assert [(answer.status_code, answer.json()["code"]) for answer in answers] == [
        (428, "precondition_required"),
        (428, "precondition_required"),
        (412, "precondition_failed"),
    ]
    assert rig.annotations() == {}


def test_what_koordinator_would_misread_is_refused_with_the_cause(rig):
    cases = [
        ({"resources": {"cpu": "1C"}}, "resources.cpu", "is not a quantity"),
        ({"resources": {"cpu": -1}}, "resources.cpu", "is negative"),
        ({"resources": {"cpu": "17"}}, "resources.cpu", "more cpu than"),
        ({"resources": {"memory": "4000m"}}, "resources.memory", "Write Mi"),
        ({"resources": {"memory": 4}}, "resources.memory", "counts bytes"),
        ({"resources": {"memory": "4096"}}, "resources.memory", "counts bytes"),
        ({"resources": {"ephemeral-storage": "0.5"}}, "resources.ephemeral-storage", "counts bytes"),
        ({"resources": {"hugepages-2Mi": "512"}}, "resources.hugepages-2Mi", "counts bytes"),
        ({"resources": {keys.MID_CPU: "2"}}, f"resources.{keys.MID_CPU}", "counts millicores"),
        ({"resources": {"CPU": "1"}}, "resources.CPU", "no resource named CPU"),
        ({"resources": {keys.BATCH_CPU: "1"}}, f"resources.{keys.BATCH_CPU}", "ignores"),
        ({"resources": "2"}, "resources", "Write an object"),
        ({"reservedCPUs": "3-1"}, "reservedCPUs", "runs backwards"),
        ({"reservedCPUs": "0 1"}, "reservedCPUs", "neither a CPU id nor a range"),
        ({"reservedCPUs": 3}, "reservedCPUs", "one string"),
        ({"reservedCPUs": "14-17"}, "reservedCPUs", "has no CPU 16-17"),
        ({"reservedCPUs": "0-1", "resources": {"cpu": "6"}}, "resources.cpu", "would ignore this"),
        ({"reservedCPUs": "0", "applyPolicy": "default"}, "applyPolicy", "is no policy"),
        ({"applyPolicy": "ReservedCPUsOnly"}, "applyPolicy", "needs something to apply to"),
        ({"reserved_cpus": "0"}, "reserved_cpus", "would ignore this key"),
        ({"cpu": "2"}, "cpu", "would ignore this key"),
        ({"note": "x" * 20_000}, "body", "at most"),
    ]
    for body, field, cause in cases:
        response = rig.put(body, "confirm=true")
        assert (response.status_code, response.json()["code"]) == (400, "invalid"), body
        assert cause in response.json()["fields"][field][0]
    assert "without quotes" in rig.put({"cpuset": "1", "cpusetExclusive": "no"}, part="system-qos").json()["detail"]
    assert (rig.annotations(), rig.log()) == ({}, [])


def test_a_slip_in_the_request_never_writes(rigged):
    rig = rigged(reserving("0"))
    headers = {"If-Match": rig.editor.get(rig.url())["ETag"]}

    answers = [
        rig.editor.put(rig.url(), "", "application/json", headers=headers),
        rig.editor.put(rig.url(), "[" * 100_000, "application/json", headers=headers),
        *(rig.put(body) for body in (None, "text", [], {"note": "\ud800"})),
        *(rig.put({"reservedCPUs": "1"}, query) for query in ("dryrun=true", "dry_run=maybe")),
    ]

    assert [answer.status_code for answer in answers] == [400] * 8
    assert rig.reserved() == "0"


@pytest.mark.parametrize(
    ("broken", "shown"),
    [("{broken\0", "{broken\0"), ('{"cpuset":"1","cpusetExclusive":1}', dict)],
    ids=["json", "type"],
)
def test_a_broken_annotation_is_shown_repaired_and_can_be_restored(rigged, broken, shown):
    rig = rigged({keys.SYSTEM_QOS: broken})

    assert rig.editor.get(rig.url("system-qos")).json() == (json.loads(broken) if shown is dict else shown)
    change = rig.put({"cpuset": "1", "cpusetExclusive": True}, part="system-qos")["Koordweb-Change"]
    assert rig.annotations() == {keys.SYSTEM_QOS: '{"cpuset":"1","cpusetExclusive":true}'}

    assert rig.post(f"changes/{change}/undo/").status_code == 200
    assert rig.annotations() == {keys.SYSTEM_QOS: broken}


def test_writing_what_is_there_writes_nothing(rigged):
    rig = rigged({keys.NODE_RESERVATION: '{ "applyPolicy": "Default", "reservedCPUs": "0" }'})

    assert rig.put({"reservedCPUs": "0", "applyPolicy": "Default"}).status_code == 200
    assert rig.log() == []


@pytest.mark.parametrize(
    ("role", "allow_writes", "advice"), [("viewer", True, "the editor role"), ("editor", False, "--allow-writes")]
)
def test_viewers_and_read_only_clusters_get_previews_only(rigged, role, allow_writes, advice):
    rig = rigged(allow_writes=allow_writes)
    client, body = rig.client(role, "guest"), {"reservedCPUs": "0-1"}
    many = json.dumps({"nodes": rig.names, "reservation": body})

    preview = rig.put(body, "dry_run=true", etag="", client=client).json()
    refusals = [rig.put(body, client=client), client.post(f"{BASE}/bulk-edits/", many, "application/json")]

    assert preview["amounts"]["schedulable"]["cpu"] == {"before": 16000, "after": 14000}
    assert preview["server_check"]["state"] == "skipped"
    assert client.post(f"{BASE}/bulk-edits/?dry_run=true", many, "application/json").json()["changing"] == 1
    assert [(answer.status_code, advice in answer.json()["detail"]) for answer in refusals] == [(403, True)] * 2
    assert (rig.annotations(), rig.log()) == ({}, [])


def test_what_does_not_exist_is_not_found(rig):
    paths = ("nodes/nowhere/reservation/", f"changes/{10**30}/", "bulk-edits/7/")

    assert [rig.editor.get(f"{BASE}/{path}").status_code for path in paths] == [404] * 3
