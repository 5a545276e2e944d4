"""Following a real API server."""

import threading
from contextlib import closing, contextmanager
from itertools import count

import pytest
from django.db import connection

from koordweb.inventory import mirror
from koordweb.inventory.clusters import source_of
from koordweb.inventory.models import Cluster, MirroredObject
from koordweb.inventory.sync import follow
from koordweb.jobs.leases import stopping
from koordweb.kube.kinds import KINDS
from koordweb.sources import live
from koordweb.sources.connection import Connection
from koordweb.sources.feeds import Feed
from tests.support import scene
from tests.support.control_plane import started_control_plane
from tests.support.mirrored import lease_for
from tests.support.programs import eventually

pytestmark = pytest.mark.django_db(transaction=True)
_leases = count()


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with started_control_plane(tmp_path_factory.mktemp("plane")) as plane:
        scene.create_all(plane, scene.five_situations())
        yield plane


def cluster_of(plane):
    return Cluster.objects.create(name="test", origin="live", kubeconfig=str(plane.kubeconfig()))


@contextmanager
def following(cluster):
    """Yields the feeds that had to be listed."""
    listed = []

    def run():
        while not stopping.is_set():
            with closing(source_of(cluster)) as source:
                list_feed = source.list
                source.list = lambda feed, list_feed=list_feed: listed.append(feed.name) or list_feed(feed)
                follow(Cluster.objects.get(pk=cluster.pk), source, lease_for(next(_leases)))
        connection.close()

    Cluster.objects.filter(pk=cluster.pk).update(synced_at=None)
    thread = threading.Thread(target=run)
    thread.start()
    try:
        eventually(lambda: Cluster.objects.get(pk=cluster.pk).synced_at and all(f.settled for f in cluster.feeds.all()))
        yield listed
    finally:
        stopping.set()
        thread.join()
        stopping.clear()


def names(cluster, kind):
    return {key.partition("/")[2] for key in mirror.rows_of(cluster).filter(kind=kind).values_list("key", flat=True)}


def test_every_page_of_every_kind_is_mirrored(plane, monkeypatch):
    monkeypatch.setattr(live, "PAGE_SIZE", 3)
    cluster = cluster_of(plane)

    with following(cluster):
        assert {feed.kind for feed in cluster.feeds.all()} == set(KINDS)
        for kind in ("Node", "Pod", "Reservation", "NodeMetric", "NodeResourceTopology", "Deployment"):
            assert names(cluster, kind) == {item["metadata"]["name"] for item in plane.get(kind)["items"]}


@pytest.mark.parametrize(("page_bytes", "later_limit"), [(live._PAGE_BYTES, 4), (1, 1)])
def test_later_pages_are_larger_unless_their_objects_are(plane, monkeypatch, page_bytes, later_limit):
    monkeypatch.setattr(live, "PAGE_SIZE", 1)
    monkeypatch.setattr(live, "_PAGE_BYTES", page_bytes)
    limits, fetch = [], Connection.fetch
    monkeypatch.setattr(Connection, "fetch", lambda *a, **k: limits.append(a[2]["limit"]) or fetch(*a, **k))

    with closing(source_of(cluster_of(plane))) as source:
        batches = list(source.list(Feed(KINDS["Pod"])))

    listed = [item["metadata"]["name"] for item in plane.get("Pod")["items"]]
    assert [[pod.name for pod, _ in batch.changes] for batch in batches] == [[name] for name in listed]
    assert [bool(batch.cursor) for batch in batches] == [False] * (len(listed) - 1) + [True]
    assert limits[0] == 1 and set(limits[1:]) == {later_limit}


def test_private_values_are_never_stored(plane):
    secretive = scene.pod("secretive", "1", annotations={"kubectl.kubernetes.io/last-applied-configuration": "hunter2"})
    secretive["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["--key=hunter2"]}
    plane.create(secretive)
    plane.create(scene.manifest("ConfigMap", "other", "koordinator-system", data={"password": "hunter2"}))
    plane.create(scene.deployment("koord-descheduler", "--password", "hunter2", "--feature-gates=A=true"))
    cluster = cluster_of(plane)

    with following(cluster):
        stored = b"".join(map(bytes, MirroredObject.objects.values_list("body", flat=True)))

    assert b"secretive" in stored and b"--feature-gates=A=true" in stored
    assert b"hunter2" not in stored


def test_a_heartbeat_is_no_change(plane):
    cluster = cluster_of(plane)
    with following(cluster):
        revision = Cluster.objects.get().revision
        beat = {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]}
        version = plane.patch("Node", "classes", {"status": beat}, subresource="/status")["metadata"]["resourceVersion"]

        eventually(lambda: int(cluster.feeds.get(name="nodes").cursor) >= int(version))
        assert Cluster.objects.get().revision == revision


def test_the_next_slice_goes_on_from_the_cursors(plane):
    cluster = cluster_of(plane)
    with following(cluster):
        plane.create(scene.pod("leaves", "1"))
        eventually(lambda: "leaves" in names(cluster, "Pod"))
    plane.delete("Pod", "leaves", "default")

    with following(cluster) as listed:
        eventually(lambda: "leaves" not in names(cluster, "Pod"))

    assert "pods" not in listed


def test_an_expired_cursor_is_replaced_by_a_list_that_reveals_deletions(plane):
    cluster = cluster_of(plane)
    plane.create(scene.pod("vanishes", "1"))
    with following(cluster):
        assert "vanishes" in names(cluster, "Pod")
    plane.delete("Pod", "vanishes", "default")
    cluster.feeds.filter(name="nodemetrics").update(cursor="1")
    cluster.feeds.filter(name="pods").update(schema_hash="older")

    with following(cluster) as listed:
        eventually(lambda: "vanishes" not in names(cluster, "Pod") and "nodemetrics" in listed)


def test_a_malformed_object_does_not_stop_the_others(plane):
    broken = scene.reservation("broken", "2", None, "web")
    broken["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2 cores"
    plane.create(broken)
    cluster = cluster_of(plane)

    with following(cluster):
        assert "Reservation broken could not be read: Expected a quantity" in str(
            mirror.find(cluster, "Reservation", "broken")
        )
        assert "for-web" in names(cluster, "Reservation")


def test_config_is_followed_to_the_namespace_that_the_manager_names(plane):
    cluster = cluster_of(plane)
    plane.create(scene.manifest("Namespace", "elsewhere"))
    plane.create(scene.colocation_config("elsewhere"))
    with following(cluster):
        assert mirror.find(cluster, "ConfigMap", "slo-controller-config", "elsewhere") is None

        plane.delete("Deployment", "koord-manager", "koordinator-system")
        plane.create(scene.deployment("koord-manager", "--config-namespace", "elsewhere", namespace="elsewhere"))

        eventually(lambda: mirror.find(cluster, "ConfigMap", "slo-controller-config", "elsewhere"))
