"""Every form in which people bring a dump gives the same objects."""

import gzip
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from koordweb.kube.nodes import Node
from koordweb.sources.documents import read_documents
from koordweb.sources.dumps import read_dump
from tests.dumps.samples import (
    CAPTURED,
    CLEAN,
    ITEMS,
    JSON,
    YAML,
    as_json,
    as_tar,
    as_yaml,
    as_zip,
    kept,
    listed,
    raw_reply,
    read,
)
from tests.support import scene

REPLIES = [raw_reply(kind, ITEMS) for kind in dict.fromkeys(item["kind"] for item in ITEMS)]
READY = {"type": "Ready", "status": "True", "lastTransitionTime": None}
HALVES = ITEMS[:9], ITEMS[9:]
FILES = {f"a/{n}.json": json.dumps(item).encode() for n, item in enumerate(ITEMS)}
LOGS = (
    b"==== START logs for container c of pod a/b ====\n"
    b'{"kind": "Node", "metadata": {"name": "logged"}}\n\xff\x00 ---\n'
    b'==== END logs for container x of pod a/b ====\n{"cut'
    b"==== END logs for container c of pod a/b ====\n"
)
FORMS = {
    "yaml": YAML,
    "compact json": json.dumps(listed(ITEMS), separators=(",", ":")).encode(),
    "json lines": "\n".join(map(json.dumps, ITEMS)).encode(),
    "a bare array": json.dumps(ITEMS).encode(),
    "an array of Lists": json.dumps([listed(half) for half in HALVES]).encode(),
    "a List of Lists": as_json(REPLIES),
    "raw replies in a row": "".join(map(json.dumps, REPLIES)).encode(),
    "raw replies with the kind last": "".join(json.dumps(reply, sort_keys=True) for reply in REPLIES).encode(),
    "raw replies in yaml": yaml.safe_dump_all(REPLIES).encode(),
    "json between logs": LOGS.join(json.dumps(reply).encode() + b"\n" for reply in REPLIES) + LOGS,
    "yaml between logs": (LOGS + b"---\n").join(yaml.safe_dump(reply).encode() for reply in REPLIES),
    "json with a warning": b"Warning: v1 Endpoints is deprecated\n" + JSON,
    "appended json": b"".join(map(as_json, HALVES)),
    "appended yaml": b"".join(map(as_yaml, (*HALVES, []))),
    "a repeated key": YAML.replace(b"\n  metadata:\n", b"\n  metadata:\n    name: overwritten\n"),
    "a large object": as_json([ITEMS[0] | {"padding": "x" * 300_000}, *ITEMS[1:]]),
    "yaml documents": yaml.safe_dump_all(ITEMS, explicit_start=True, explicit_end=True).encode(),
    "flow yaml": yaml.safe_dump(listed(ITEMS), default_flow_style=True).encode(),
    "bare timestamps": YAML.replace(b"'2024", b"2024").replace(b"Z'", b"Z"),
    "utf-16 json": JSON.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 yaml": b"\xfe\xff" + YAML.decode().replace("\n", "\r\n").encode("utf-16-be"),
    "joined files with marks": b"".join(b"\xef\xbb\xbf" + as_yaml(half) for half in HALVES),
    "joined json with marks": b"".join(b"\xef\xbb\xbf" + as_json(half) for half in HALVES),
    "nulls": JSON.replace(b'"labels": {}', b'"labels": null'),
    "twice": JSON + JSON,
    "gzip": gzip.compress(JSON),
    "appended gzip": b"".join(gzip.compress(as_yaml(half)) for half in HALVES),
    "zip": as_zip(FILES),
    "tar": as_tar(FILES),
    "tar.gz of gzip": as_tar({"a.yaml.gz": gzip.compress(YAML)}, "w:gz"),
    "zip in tar": as_tar({"a.zip": as_zip(FILES)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_objects_and_time(form):
    dump = read(FORMS[form])

    assert len(CLEAN) == len(ITEMS)
    assert (kept(dump), dump.captured_at, dump.unread) == (CLEAN, CAPTURED, {})
    assert dump.bad_objects == dump.skipped_files == []


def test_a_folder_names_the_files_that_hold_no_objects(tmp_path):
    others = {
        "README.md": b"# Notes\n\nRun this: `kubectl get`: it has\napiVersion: v1\n",
        "values.yaml": b"replicas: 2\n",
        "package.json": b'{"name": "x"}',
        "empty.json": b"",
        "shot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "._a.json": b"\0\5\x16\7\0\2\0\0Mac OS X \xff",
        "default/web/logs.txt": b'{"kind": "Node", "metadata": {"name": "logged"}}',
        "refused.json": b'{"apiVersion": "v1", "kind": "Status", "code": 403}',
    }
    for name, content in (FILES | others).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to(tmp_path)

    dump = read_dump([str(tmp_path)])

    assert (kept(dump), dump.bad_objects) == (CLEAN, [])
    assert {skipped.file for skipped in dump.skipped_files} == {str(tmp_path / name) for name in (*others, "loop")}


@pytest.mark.parametrize("pack", [as_tar, as_zip])
def test_nothing_is_written_where_an_archive_says(pack, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    assert kept(read(pack({"../escaped.json": JSON, str(tmp_path / "absolute.json"): JSON}))) == CLEAN
    assert list(tmp_path.rglob("*")) == [tmp_path / "here"]


def test_unquoted_text_stays_as_written():
    text = b"""
kind: Node
metadata:
  name: 1001
  labels: {version: 1.10, gpu: yes, octal: 0123, exp: 1e3, sign: =, day: 2024-01-01, none: , nil: ~x, 7: 12:30}
spec:
  unschedulable: yes
  taints: [{key: spot, value: true, effect: NoSchedule}]
status:
  allocatable: {cpu: 0.5, pods: 110}
  conditions: [{type: Ready, status: True}]
"""
    (node,) = read(text).objects

    assert (node.name, node.spec.unschedulable, node.spec.taints[0].value, node.ready) == ("1001", True, "true", True)
    assert list(node.metadata.labels.values()) == ["1.10", "yes", "0123", "1e3", "=", "2024-01-01", "", "~x", "12:30"]
    assert node.status.allocatable == {"cpu": 0.5, "pods": 110}


def test_a_manifest_has_the_scalars_that_kubectl_reads():
    text = b"a: [0x10, 010, 0o10, 1_000, 1e3, -.5, n, On, ~, 12:30, 2024-01-01, =, '1', !!str 1, !!int '1', !Ref x]"

    assert read_documents(text) == [
        {"a": [16, 8, 8, 1000, 1000.0, -0.5, False, True, None, "12:30", "2024-01-01", "=", "1", "1", 1, "x"]}
    ]


def test_anchors_and_merges_are_followed():
    text = b"- &a {kind: Node, metadata: {name: a}, status: {capacity: {cpu: 2}}}\n- {<<: *a, metadata: {name: b}}\n"

    assert [(node.name, node.status.capacity) for node in read(text).objects] == [("a", {"cpu": 2}), ("b", {"cpu": 2})]


def node(cpu, **metadata):
    written = scene.node("a", cpu)
    return written | {"metadata": written["metadata"] | metadata}


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (node("1", resourceVersion="99"), node("2", resourceVersion="100")),
        (
            node("1", uid="first", resourceVersion="9", creationTimestamp="2024-01-01T00:00:00Z"),
            node("2", uid="second", creationTimestamp="2024-01-02T00:00:00Z"),
        ),
        (node("many"), node("2")),
    ],
)
def test_of_two_copies_the_later_counts_in_either_order(older, newer):
    for first, second in ((older, newer), (newer, older)):
        assert [found.status.capacity["cpu"] for found in read(as_json([first]), as_yaml([second])).objects] == ["2"]


def test_bad_objects_are_named_with_their_files_and_the_rest_is_read():
    bad = [
        scene.pod("bad", "two", on="classes"),
        {"metadata": {"name": "kindless"}},
        7,
        scene.node(""),
        scene.node("a\0"),
    ]
    latin = as_json([scene.pod("latin", "1", labels={"a": "CAFE"})]).replace(b"CAFE", b"caf\xe9")

    dump = read(as_zip({"good.json": JSON, "bad.json": as_json(bad), "latin.json": latin}))

    assert [str(skipped).partition(": Expected")[0] for skipped in dump.bad_objects[:-1]] == [
        "dump:bad.json: Pod default/bad could not be read",
        "dump:bad.json: Node without a name could not be read: it has no name",
        "dump:bad.json: Node a could not be read: Kubernetes allows no such name or namespace",
        "dump:bad.json: An item named kindless has no kind, so it was left out",
        "dump:bad.json: An item has no kind, so it was left out",
    ]
    assert re.match("dump:latin.json: Pod default/latin could not be read: .*UTF-8", str(dump.bad_objects[-1]))
    assert kept(dump).items() >= CLEAN.items()


@pytest.mark.parametrize(
    ("more", "hour"),
    [
        ({"metadata": {"name": "a", "deletionTimestamp": "2024-03-01T15:00:00Z"}}, 12),
        ({"kind": "Reservation", "spec": {"expires": "2024-03-01T15:00:00Z"}}, 12),
        ({"kind": "NodeMetric", "status": {"updateTime": "2999-01-01T00:00:00Z"}}, 12),
        ({"status": {"conditions": [READY | {"lastHeartbeatTime": "2024-03-01T16:00:00+03:00"}]}}, 13),
        ({"status": {"conditions": [READY | {"lastProbeTime": 0, "lastUpdateTime": "2024-03-01T13:00:00Z"}]}}, 13),
        ({"kind": "Lease", "spec": {"renewTime": "2024-03-01T14:00:00.000000Z"}}, 14),
    ],
)
def test_the_capture_time_is_the_newest_timestamp_that_is_no_deadline(more, hour):
    extra = {"kind": "Node", "metadata": {"name": "a"}} | more

    assert read(as_json([*ITEMS, extra])).captured_at == CAPTURED.replace(hour=hour)


def test_an_export_of_format_1_stays_readable():
    dump = read_dump([str(Path(__file__).with_name("export-format-1.json"))])

    (found,) = dump.by_kind["Node"]
    assert isinstance(found, Node) and (found.status.allocatable["cpu"], found.is_annotated) == ("8", True)
    assert [(pod.name, pod.node) for pod in dump.by_kind["Pod"]] == [("web", "a"), ("big", ""), ("odd", "a")]
    assert dump.by_kind["Deployment"][0].tag == "v1.7.0"
    assert (dump.captured_at, dump.api_version) == (datetime(2026, 1, 31, 9, 30, tzinfo=UTC), "v1.31.4")
    assert "Grant list on reservations" in dump.unread["Reservation"]
    assert "did not read devices" in dump.unread["Device"]
    assert dump.unread.keys().isdisjoint({"Node", "Pod", "PodGroup", "Deployment", "NodeMetric"})
    assert "Pod default/odd could not be read" in dump.bad_objects[0].problem
