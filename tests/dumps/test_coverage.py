"""What an incomplete dump says that it cannot answer."""

import copy
import json
from collections import Counter
from datetime import datetime

import pytest

from koordweb.cli.main import main
from koordweb.kube import keys
from koordweb.kube.kinds import KINDS
from koordweb.sources.dumps import Standing
from tests.dumps.samples import ITEMS, YAML, as_json, raw_reply, read
from tests.engine.builders import Cluster
from tests.engine.test_recordings import RECORDINGS, load
from tests.support import scene

POD_GROUP = "pod-group.scheduling.sigs.k8s.io"
CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
NETWORK_SPEC = "gang.scheduling.koordinator.sh/network-topology-spec"
TRACELESS = ("PodDisruptionBudget", "ResourceQuota", "ResourceClaimTemplate")


def real_cluster():
    pinned = scene.pod("db", "2", on="classes", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-1"}})
    pinned["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pinned["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "db"}]
    claim = scene.manifest("PersistentVolumeClaim", "data", "default", spec={"volumeName": "disk"})
    koordlet = scene.manifest("DaemonSet", "koordlet", "koordinator-system", status={"numberReady": 6})
    pinned["metadata"]["labels"] |= {
        keys.QUOTA_NAME: "team",
        POD_GROUP: "db",
        "koordinator.sh/enable-colocation": "true",
    }
    pinned["metadata"]["annotations"] |= {
        keys.LIMIT_RANGER: "set: cpu",
        NETWORK_SPEC: '{"gatherStrategy":[{"layer":"a"}]}',
    }
    pinned["metadata"].setdefault("ownerReferences", []).extend({"kind": kind, "name": "any"} for kind in CONTROLLERS)
    pinned["spec"] |= {"overhead": {"cpu": "1"}, "resourceClaims": [{"name": "gpu"}]}
    pinned["spec"]["priorityClassName"], claim["spec"]["storageClassName"] = "high", "fast"
    items = [
        *copy.deepcopy(ITEMS),
        pinned,
        claim,
        koordlet,
        scene.pod("scheduler", "1", on="classes", labels={"koord-app": "koord-scheduler"}),
        scene.manifest("PersistentVolume", "disk", spec={"csi": {"driver": "disks"}}),
        scene.manifest("CSINode", "classes", spec={"drivers": [{"name": "disks", "allocatable": {"count": 8}}]}),
        scene.manifest("CSIDriver", "disks", spec={"storageCapacity": True}),
    ]
    held = {item["kind"] for item in items}
    items += [scene.manifest(kind, "any", "default") for kind in KINDS if kind not in held]
    for node in (item for item in items if item["kind"] == "Node"):
        node["status"]["nodeInfo"] = {"kubeletVersion": "v1.31.4"}
        node["status"]["allocatable"][keys.GPU_CORE] = "100"
    return items


def without(kind, items):
    return as_json([item for item in items if item["kind"] != kind])


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"Node", *TRACELESS}))
def test_a_kind_that_the_cluster_evidently_has_is_missing(kind):
    assert read(as_json(real_cluster())).unread == {}
    assert list(read(without(kind, real_cluster())).unread) == [kind]


@pytest.mark.parametrize(("labels", "is_missing"), [([], True), ([{keys.QOS_CLASS: "BE"}, {}], True), ([{}], False)])
def test_a_labelled_namespace_points_to_profiles_unless_its_pods_show_none(labels, is_missing):
    namespace = scene.manifest("Namespace", "default", labels={"koordinator.sh/enable-colocation": "true"})
    pods = [scene.pod(f"p{number}", "1", on="a", labels=own) for number, own in enumerate(labels)]

    assert ("ClusterColocationProfile" in read(as_json([scene.node("a"), namespace, *pods])).unread) == is_missing


def test_a_kind_that_left_no_trace_is_assumed_empty_and_named():
    dump = read(as_json(ITEMS))

    assert dump.unread == {} and " devices," in dump.assumptions[0]


def pending(message, **more):
    condition = {"type": "PodScheduled", "status": "False", "message": message}
    return scene.pod("waiting", "1", **more) | {"status": {"conditions": [condition]}}


CLAIMING = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.mark.parametrize(
    ("pod", "missing"),
    [
        (pending("0/1 nodes are available: 1 Insufficient cpu.", **CLAIMING), ["PersistentVolumeClaim"]),
        (pending('0/1 nodes are available: persistentvolumeclaim "data" not found.', **CLAIMING), []),
        (pending("", labels={POD_GROUP: "job"}), ["PodGroup"]),
        (pending("gang has not init, gangName: default/job", labels={POD_GROUP: "job"}), []),
        (pending("0/1 nodes are available: 2 Reservation(s) matched owner total"), ["Reservation"]),
        (pending("0/1 nodes are available: Insufficient quotas, quotaName: team"), ["ElasticQuota"]),
        (pending("", priorityClassName="system-node-critical"), []),
    ],
)
def test_the_scheduler_tells_what_exists_from_what_a_pod_asks_for(pod, missing):
    assert list(read(as_json([scene.node("a"), pod])).unread) == missing


@pytest.mark.parametrize("kind", ["Reservation", "Device", "NodeResourceTopology", "NodeMetric", "ConfigMap"])
def test_no_recorded_verdict_is_turned_round_by_leaving_out_a_kind(kind):
    verdicts = Counter()
    for recording in map(load, RECORDINGS):
        items = recording["cluster"]["items"]
        if any(item["kind"] == kind for item in items) and (unread := read(without(kind, items)).unread):
            assert read(as_json(items)).unread == {}
            rest = [item for item in items if item["kind"] != kind]
            cluster = Cluster(*rest, release="", now=datetime.fromisoformat(recording["at"]), unread=unread)
            for probe in (probe for probe in recording["probes"] if "object" in probe):
                verdict = cluster.explain(probe["object"]).verdict
                assert verdict in ("unknown", "fits" if any(n["fits"] for n in probe["nodes"].values()) else "blocked")
                verdicts[verdict] += 1
            if verdicts["unknown"]:
                return
    pytest.fail(f"No recording rests on {kind}: {verdicts}")


def test_pods_of_one_namespace_raise_a_doubt():
    assert "Without -A" in read(as_json(real_cluster())).assumptions[-1]


def test_an_empty_list_that_names_its_kind_is_known_to_be_empty():
    dump = read(without("Pod", real_cluster()), json.dumps(raw_reply("Pod", [])).encode())

    assert dump.coverage["Pod"].standing is Standing.HELD and dump.unread == {}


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


def test_figures_that_rest_on_a_missing_kind_are_unknown():
    card = {"gpu": [{"minor": 0, "resources": {keys.GPU_CORE: "100"}}]}
    given = {keys.DEVICE_ALLOCATED: card, keys.RESOURCE_STATUS: {"cpuset": "0-1"}}
    node = scene.node("a")
    node["metadata"]["labels"][keys.CPU_BIND_POLICY] = "FullPCPUsOnly"
    items = [node, scene.pod("trainer", "2", on="a", annotations=given)]

    detail = Cluster(*items, unread=read(as_json(items)).unread).detail()

    assert (detail.resources["cpu"].free, [device.healthy for device in detail.devices]) == (None, [None])


@pytest.mark.parametrize("spec", [{}, {"priorityClassName": "high"}])
def test_a_tried_pod_is_unknown_while_priority_classes_are_missing(spec, tmp_path, capsys):
    (tmp_path / "dump").write_bytes(as_json([scene.node("a"), scene.pod("old", "1", on="a", priorityClassName="high")]))
    (tmp_path / "new").write_text(json.dumps(scene.pod("new", "1", **spec)))

    main(["analyze", str(tmp_path / "dump"), "--try", str(tmp_path / "new"), "-o", "json"])

    (explanation,) = json.loads(capsys.readouterr().out)["pending"]
    assert explanation["verdict"] == "unknown" and "no priorityclasses" in explanation["unchecked"][0]
