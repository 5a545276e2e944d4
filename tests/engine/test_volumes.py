"""Volume rules that the comparison with kube-scheduler does not reach."""

import pytest

from tests.engine.builders import HOST, Cluster, make, node, pod


def claim(name="c", volume="v", meta=None, annotations=None, phase="Bound", **spec):
    annotations = ({"pv.kubernetes.io/bind-completed": "yes"} if volume else {}) | (annotations or {})
    spec |= {"volumeName": volume}
    return make("PersistentVolumeClaim", name, annotations=annotations, meta=meta, spec=spec, status={"phase": phase})


def volume(name="v", **spec):
    return make("PersistentVolume", name, spec={"csi": {"driver": "d", "volumeHandle": name}} | spec)


def mounting(name="c", pod_name="p", **options):
    return pod(pod_name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}], **options)


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([], 'persistentvolumeclaim "c" not found'),
        ([claim(phase="Lost")], 'persistentvolumeclaim "c" bound to non-existent persistentvolume "v"'),
        ([claim(meta={"deletionTimestamp": "2026-01-01T00:00:00Z"})], 'persistentvolumeclaim "c" is being deleted'),
        ([claim(volume="")], "pod has unbound immediate PersistentVolumeClaims"),
        ([claim()], 'persistentvolume "v" not found'),
    ],
)
def test_an_unusable_claim_turns_the_pod_away(objects, reason):
    assert Cluster(node(), *objects).reasons(mounting()) == [reason]


def test_an_ephemeral_claim_must_exist_and_be_the_pods_own():
    asking = pod(volumes=[{"name": "data", "ephemeral": {}}])
    owned = claim("p-data", meta={"ownerReferences": [{"uid": "p", "controller": True}]})
    assert "waiting for ephemeral volume controller" in Cluster(node()).reasons(asking)[0]
    assert "pod is not owner" in Cluster(node(), claim("p-data"), volume()).reasons(asking)[0]
    assert Cluster(node(), owned, volume()).reasons(asking) == []


@pytest.mark.parametrize(
    ("release", "tail"),
    [
        ("v1.7", "1 Insufficient cpu."),
        ("v1.8", "1 Insufficient cpu, 1 node(s) didn't match PersistentVolume's node affinity."),
    ],
)
def test_a_local_volume_narrows_the_nodes_only_before_v1_8(release, tail):
    required = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["a"]}]}]}
    cluster = Cluster(node("a", "1"), node("b"), claim(), volume(nodeAffinity={"required": required}), release=release)
    assert cluster.explain(mounting(cpu="2")).message == f"0/2 nodes are available: {tail}"


def test_a_delayed_claim_that_has_chosen_its_node_stays_there():
    late = make("StorageClass", "late", provisioner="d", volumeBindingMode="WaitForFirstConsumer")
    chosen = claim(volume="", storageClassName="late", annotations={"volume.kubernetes.io/selected-node": "b"})
    assert Cluster(node(), node("b"), late, chosen).open_nodes(mounting()) == ["b"]


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ({"iscsi": {"iqn": "x"}}, "blocked"),
        ({"iscsi": {"iqn": "x", "readOnly": True}}, "fits"),
        ({"awsElasticBlockStore": {"volumeID": "x", "readOnly": True}}, "blocked"),
    ],
)
def test_readers_may_share_an_inline_disk_unless_it_is_ebs(source, verdict):
    volumes = [{"name": "data"} | source]
    assert Cluster(node(), pod("r", on="a", volumes=volumes)).verdict(pod(volumes=volumes)) == verdict


@pytest.mark.parametrize(("release", "verdict"), [("v1.7", "fits"), ("v1.8", "blocked")])
def test_a_lingering_attachment_counts_against_the_limit_since_v1_8(release, verdict):
    limit = make("CSINode", "a", spec={"drivers": [{"name": "d", "allocatable": {"count": 1}}]})
    attached = make("VolumeAttachment", "x", spec={"nodeName": "a", "source": {"persistentVolumeName": "old"}})
    assert (
        Cluster(node(), limit, attached, claim(), volume(), volume("old"), release=release).verdict(mounting())
        == verdict
    )


def test_a_forbidden_claim_is_not_a_missing_one():
    cluster = Cluster(node(), unread={"PersistentVolumeClaim": "Claims may not be listed."})
    assert cluster.explain(mounting()).unchecked == ["Claims may not be listed."]
    assert (cluster.verdict(mounting()), cluster.verdict(pod())) == ("unknown", "fits")
