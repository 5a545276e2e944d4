"""The API server forgets, restarts, refuses and breaks off."""

from itertools import pairwise

import pytest

from koordweb.inventory import readers
from koordweb.inventory.models import Cluster, MirroredObject
from koordweb.sources import live
from tests.faults.checks import add_pod
from tests.faults.proxy import PREFIX, answer, cut_short, go_silent, hold, started_proxy
from tests.support import scene
from tests.support.programs import eventually, free_port


def compact(plane):
    """etcd forgets everything before a change made for the purpose."""
    for _ in range(2):
        add_pod(plane)
    revision = plane.get("Pod")["metadata"]["resourceVersion"]
    request, anonymous = {"revision": revision, "physical": True}, {"Authorization": None}
    assert plane.http.post(f"{plane.etcd_url}/v3/kv/compaction", json=request, headers=anonymous, timeout=30).ok


def has_pod(name):
    return MirroredObject.objects.filter(key=f"default/{name}").exists()


def test_a_410_in_a_watch_reveals_pods_deleted_and_recreated_in_the_gap(rig, plane, proxy):
    deleted, recreated = add_pod(plane), add_pod(plane)
    rig.start().converges()
    gap = proxy.inject(hold, "pods", "watch")
    proxy.drop_watches("pods")
    eventually(lambda: gap.hits)
    for name in (deleted, recreated):
        plane.delete("Pod", name, "default")
    add_pod(plane, recreated)
    compact(plane)

    with proxy.lock:
        proxy.heal()
        proxy.inject(hold, "pods", "continue")
    rig.every_page_says("The pods are being listed again.")
    assert has_pod(deleted) and has_pod("pinned")

    proxy.heal()
    rig.converges()
    assert len(proxy.seen("pods", "list")) == 2

    # And once more, while it is watched.
    plane.delete("Pod", recreated, "default")
    add_pod(plane, recreated)
    rig.converges()


def test_a_410_in_the_middle_of_a_list_starts_it_again(rig, plane, proxy):
    deleted = add_pod(plane)
    proxy.inject(hold, "pods", "continue")
    rig.start()
    eventually(lambda: has_pod(deleted))
    rig.every_page_says("No data yet")

    plane.delete("Pod", deleted, "default")
    compact(plane)
    proxy.heal()

    rig.converges()
    assert len(proxy.seen("pods", "list")) == 2


def test_a_restart_of_the_api_server(rig, plane):
    doomed = plane.create(scene.node("doomed"))["metadata"]["name"]
    rig.start(server=plane.url, **{"certificate-authority": str(plane.certificate)}).converges()

    plane.kill_apiserver()
    try:
        rig.every_page_says(f"The API server at {plane.url} cannot be reached")
    finally:
        plane.start_apiserver()
    plane.delete("Node", doomed)
    add_pod(plane)

    rig.converges()


def test_a_watch_that_goes_silent_is_given_up(rig, plane, proxy, monkeypatch):
    rig.start().converges()
    monkeypatch.setattr(live, "_WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(live, "_GRACE_SECONDS", 0.3)
    proxy.inject(go_silent, "pods", "watch", times=1)
    proxy.inject(hold, "pods", "watch")
    proxy.drop_watches("pods")
    add_pod(plane)

    eventually(lambda: len(proxy.seen("pods", "watch")) > 2)
    rig.every_page_says(f"The pods are not being followed. The API server at {proxy.url} has gone silent")

    monkeypatch.setattr(live, "_GRACE_SECONDS", 10)
    proxy.heal()
    rig.converges()


@pytest.mark.parametrize("cleanly", [True, False])
def test_a_reply_cut_short_loses_nothing(rig, plane, proxy, cleanly):
    # The API server compresses only what is large.
    ballast = {"ballast": "x" * 200_000}
    plane.patch("Node", "classes", {"metadata": {"annotations": ballast}})
    cuts = [proxy.inject(cut_short(cleanly), *where) for where in (("nodes", "list"), ("pods", "continue"))]
    rig.start()
    eventually(lambda: all("cut short" in rig.feed(name).detail for name in ("nodes", "pods")))
    rig.page_says("The nodes could not be read.")
    assert all(cut.hits for cut in cuts)
    proxy.heal()
    plane.patch("Node", "classes", {"metadata": {"annotations": dict.fromkeys(ballast)}})
    rig.converges()

    proxy.inject(cut_short(cleanly), "pods", "watch", times=1)
    proxy.inject(hold, "pods", "watch")
    proxy.drop_watches("pods")
    eventually(lambda: len(proxy.seen("pods", "watch")) == 2)
    add_pod(plane)
    eventually(lambda: len(proxy.seen("pods", "watch")) == 3)
    rig.page_says("cut short")

    proxy.heal()
    rig.converges()
    assert len(proxy.seen("pods", "list")) == 1


def test_a_429_is_waited_out_wherever_it_comes(rig, proxy):
    places = [("version", "list"), ("nodes", "list"), ("pods", "continue"), ("reservations", "watch")]
    for place in places:
        proxy.inject(answer(429, Retry_After=1), *place, times=1)

    rig.start().converges()

    for place in places:
        refused, retried = eventually(lambda place=place: len(seen := proxy.seen(*place)) > 1 and seen[:2])
        assert retried.at - refused.at >= 1
    assert len(proxy.seen("pods", "list")) == 1


def test_5xx_answers_are_retried_ever_more_slowly(rig, plane, proxy):
    rig.start().converges()
    proxy.requests.clear()
    proxy.inject(answer(503))
    proxy.drop_watches()
    add_pod(plane)

    rig.page_says("The cluster is not being followed. The API server answered 503: Service Unavailable.")
    rig.every_page_says("Stale: updated")
    for place in (("version", "list"), ("pods", "watch")):
        tries = eventually(lambda place=place: len(seen := proxy.seen(*place)) > 5 and seen[:6])
        pauses = [later.at - earlier.at for earlier, later in pairwise(tries)]
        assert all(pause >= 0.025 * 2**number for number, pause in enumerate(pauses))

    proxy.heal()
    rig.converges()
    assert proxy.seen("pods", "list") == []


def test_a_brief_403_or_404_drops_no_rows(rig, proxy, monkeypatch):
    rig.start().converges()
    monkeypatch.setattr(readers, "RECHECK_SECONDS", 60)
    fingerprint, asked = Cluster.objects.get().fingerprint, len(proxy.seen("namespaces", "list"))
    gone = proxy.inject(answer(404), "reservations")
    for resource in ("pods", "namespaces", "version"):
        proxy.inject(answer(403), resource)
    proxy.drop_watches()
    eventually(lambda: gone.hits > 1 and len(proxy.seen("namespaces", "list")) > asked + 1)

    rig.page_says("The API server answered 403")
    assert has_pod("pinned") and Cluster.objects.get().fingerprint == fingerprint
    proxy.heal()
    rig.converges()
    assert [len(proxy.seen(name, "list")) for name in ("pods", "reservations")] == [1, 1]


def test_a_crd_that_is_installed_and_then_removed(rig, plane):
    rig.start().converges()
    rig.page_says("its CRD is not installed", path="")

    plane.install_crd("Device")
    plane.create(scene.manifest("Device", "classes", spec={"devices": []}))
    rig.converges()

    plane.call("DELETE", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/devices.scheduling.koordinator.sh")
    eventually(lambda: rig.feed("devices").state == "absent")
    rig.converges()


def test_the_address_is_wrong_is_put_right_and_then_changes(rig, plane, proxy):
    rig.start(server=f"https://127.0.0.1:{free_port()}")
    rig.page_says("cannot be reached")
    rig.every_page_says("Still catching up with the cluster")

    rig.configure(server=proxy.url.removesuffix(PREFIX))
    rig.page_says("Is the address, with its path, an API server's?")

    rig.configure()
    rig.converges()

    # What it names next may be another cluster, to which the cursors mean nothing.
    with started_proxy(plane) as elsewhere:
        rig.configure(server=elsewhere.url)
        proxy.drop_watches("pods")

        eventually(lambda: elsewhere.seen("nodes", "list") and elsewhere.seen("pods", "list"))
        rig.converges()
