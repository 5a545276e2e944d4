"""What an incomplete dump says that it cannot answer."""

import copy
import json

import pytest

from koordweb.kube import keys
from tests.dumps.samples import ITEMS, YAML, as_json, raw_reply, read
from tests.support import scene


def real_cluster():
    pinned = scene.pod("db", "2", on="classes", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-1"}})
    pinned["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pinned["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "db"}]
    claim = scene.manifest("PersistentVolumeClaim", "data", "default", spec={"volumeName": "disk"})
    koordlet = scene.manifest("DaemonSet", "koordlet", "koordinator-system", status={"numberReady": 6})
    items = [*copy.deepcopy(ITEMS), pinned, claim, scene.manifest("PersistentVolume", "disk"), koordlet]
    for node in (item for item in items if item["kind"] == "Node"):
        node["status"]["nodeInfo"] = {"kubeletVersion": "v1.31.4"}
    return items


def without(kind, items):
    return as_json([item for item in items if item["kind"] != kind])


@pytest.mark.parametrize(
    "kind",
    [
        "Pod",
        "NodeMetric",
        "ConfigMap",
        "NodeResourceTopology",
        "PersistentVolumeClaim",
        "PersistentVolume",
        "DaemonSet",
    ],
)
def test_a_kind_that_the_cluster_evidently_has_is_missing(kind):
    assert read(as_json(real_cluster())).unread == {}
    assert list(read(without(kind, real_cluster())).unread) == [kind]


def test_any_other_absent_kind_is_assumed_empty_and_named():
    for dump, plural in (
        (read(without("Reservation", real_cluster())), "reservations"),
        (read(without("Pod", ITEMS)), "pods"),
    ):
        assert dump.unread == {}
        assert f" {plural}," in dump.assumptions[0]


def test_pods_of_one_namespace_raise_a_doubt():
    assert "Without -A" in read(as_json(real_cluster())).assumptions[-1]


def test_an_empty_list_that_names_its_kind_is_known_to_be_empty():
    dump = read(without("Pod", real_cluster()), json.dumps(raw_reply("Pod", [])).encode())

    assert dump.unread == {} and " pods," not in dump.assumptions[0]


def test_a_paged_reply_needs_its_last_page():
    first = json.dumps(raw_reply("Pod", ITEMS, resourceVersion="5", **{"continue": "token"})).encode()
    last = json.dumps(raw_reply("Pod", [], resourceVersion="5")).encode()

    assert "last page of the pods" in read(without("Pod", ITEMS), first).unread["Pod"]
    assert read(without("Pod", ITEMS), last, first).unread == {}


def test_yaml_that_ends_in_mid_line_raises_a_doubt_unless_its_list_is_closed():
    assert "cut short" in str(read(b"kind: Node\nmetadata:\n  name: node-1").assumptions)
    assert "cut short" not in str(read(YAML.rstrip()).assumptions)


def test_kinds_that_are_not_read_are_named():
    theirs = scene.manifest("PodGroup", "job", "default") | {"apiVersion": "scheduling.volcano.sh/v1beta1"}

    dump = read(as_json([*ITEMS, theirs, scene.manifest("Pdo", "typo")]))

    assert dump.assumptions[-1].endswith("does not read: Pdo, PodGroup of scheduling.volcano.sh/v1beta1.")
