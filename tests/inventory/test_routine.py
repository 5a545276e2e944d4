"""Routine reports wait for company, and nothing else waits for them."""

from datetime import timedelta

import pytest

from koordweb.inventory.inbox import Events, FeedError
from koordweb.inventory.models import Cluster, FeedState
from koordweb.inventory.routine import RoutineReports, seconds_held
from koordweb.kube import keys
from koordweb.sources.base import Batch
from koordweb.sources.demo.cluster import as_object
from tests.support import scene
from tests.support.mirrored import Mirrored

pytestmark = pytest.mark.django_db
LARGE, SMALL = (seconds_held([FeedState(kind="Node", objects_listed=nodes)]) for nodes in (5000, 20))


def offering(**amounts):
    node = scene.node("a")
    node["status"]["allocatable"].update(amounts)
    return node


def zoned(resource, amount):
    resources = {"cpu": "16", resource: amount}
    zone = {"name": "node-0", "resources": [{"name": name, "allocatable": own} for name, own in resources.items()]}
    return scene.topology("a") | {"zones": [zone]}


@pytest.fixture
def cluster():
    return Mirrored().list([scene.node("a"), zoned(keys.BATCH_CPU, "1"), scene.metric("a")])


def event(cluster, manifest, exists=True):
    return Events(cluster.feeds[manifest["kind"]], Batch([(as_object(manifest), exists)], "2"))


@pytest.mark.parametrize(
    ("manifest", "exists", "waits"),
    [
        (scene.metric("a", {"web": "2"}), True, True),
        (scene.node("a"), True, True),
        (offering(**{keys.BATCH_CPU: "500"}), True, True),
        (zoned(keys.BATCH_CPU, "2"), True, True),
        (scene.metric("a"), False, False),
        (offering(cpu="8"), True, False),
        (scene.node("a", annotations={keys.NODE_RESERVATION: {"reservedCPUs": "0"}}), True, False),
        (scene.node("new"), True, False),
        (zoned("cpu", "8"), True, False),
        (scene.pod("web", "1", on="a"), True, False),
    ],
)
def test_only_what_is_routine_waits(cluster, manifest, exists, waits):
    routine, news = RoutineReports(cluster.cluster), [event(cluster, manifest, exists)]

    assert (routine.sift(news), routine.release()) == (([], news) if waits else (news, []))


def test_no_cursor_or_change_overtakes_a_report_of_its_feed(cluster):
    routine, nodes = RoutineReports(cluster.cluster), cluster.feeds["Node"]
    metric, beat = event(cluster, scene.metric("a")), event(cluster, scene.node("a"))
    bookmark, smaller = Events(nodes, Batch(cursor="3")), event(cluster, offering(cpu="8"))
    expired = FeedError(metric.feed, FeedState.State.LISTING, "")

    assert routine.sift([bookmark]) == [bookmark]
    assert routine.sift([metric, beat]) + routine.sift([bookmark]) == []
    assert routine.sift([smaller]) == [beat, bookmark, smaller]
    assert routine.sift([expired]) == [metric, expired]
    assert routine.since is None


def test_reports_wait_only_in_a_large_cluster_and_a_few_join_another_change(cluster):
    routine, report = RoutineReports(cluster.cluster), event(cluster, scene.metric("a"))
    routine.sift([report] * 20)
    assert [routine.are_due(*case) for case in ((SMALL, False), (LARGE, True), (LARGE, False))] == [True, True, False]

    routine.sift([report] * 200)
    assert not routine.are_due(LARGE, pass_is_due=True)

    routine.since -= timedelta(seconds=LARGE)
    assert routine.are_due(LARGE, pass_is_due=False)


def test_the_data_is_as_old_as_the_oldest_report_held(cluster):
    routine = RoutineReports(cluster.cluster)
    routine.sift([event(cluster, scene.metric("a"))])

    cluster.writer.heartbeat(routine.since)

    assert Cluster.objects.get().synced_at == routine.since
