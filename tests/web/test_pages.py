import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from tests.support import scene
from tests.support.mirrored import Mirrored

PAGES = ("", "nodes/", "nodes/classes/", "reservations/", "reservations/for-web/", "pending/", "pods/default/six/")


@pytest.fixture
def visit(signed_in):
    viewer = signed_in("viewer")
    return lambda path, **options: viewer.get(f"/clusters/test/{path}", **options)


def text(response):
    return " ".join(re.sub(r"<[^>]+>", " ", response.text).split())


@pytest.mark.parametrize("path", PAGES)
def test_a_page_shows_its_age_refreshes_itself_and_writes_nothing(mirrored, visit, path):
    with CaptureQueriesContext(connection) as queries:
        response = visit(path)

    assert re.search(r"Updated \d s ago", text(response))
    assert f'hx-get="/clusters/test/{path}"' in response.text
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_old_data_is_called_stale_with_the_cause(mirrored, visit):
    mirrored.trouble("Node", "failing", "The API server cannot be reached.").settle()
    Cluster.objects.update(synced_at=timezone.now() - timedelta(minutes=5))

    assert "This data is 5 min old. The nodes are not being followed. The API server cannot be reached." in text(
        visit("nodes/")
    )


def test_the_first_sync_shows_its_progress(visit):
    Mirrored()

    assert "pods Listing 0 so far" in text(visit("nodes/"))


def test_a_forbidden_list_is_not_drawn_as_an_empty_one(mirrored, visit):
    mirrored.trouble("Pod", "forbidden").trouble("Device", "absent", "Its CRD is not installed.").settle()

    assert "Every pod has a node" not in text(visit("pending/")) + text(visit(""))
    assert "unknown Pods" in text(visit(""))
    assert "The pods could not be read. The API server said no. Until that ends" in text(visit("history/"))
    assert "devices: Its CRD is not installed." in text(visit(""))


def test_text_from_the_cluster_stays_text(mirrored, visit):
    hostile = "<script>alert('节点')</script>"
    waiting = scene.pod("hostile", "99", labels={keys.QOS_CLASS: hostile})
    waiting["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "message": hostile}]}
    mirrored.change(scene.node("hostile", annotations={keys.NODE_RESERVATION: hostile})).change(waiting)
    mirrored.change(scene.reservation("hostile", "1", hostile, hostile)).settle()

    for path in ("nodes/hostile/", "pods/default/hostile/", "reservations/hostile/", "reservations/"):
        assert "&lt;script&gt;" in visit(path).text
        assert "<script>alert" not in visit(path).text


def test_a_node_says_when_koordlet_has_not_passed_its_annotation_on(mirrored, visit):
    mirrored.change(scene.topology("system-qos")).settle()

    assert "System QoS waiting for koordlet" in text(visit("nodes/system-qos/"))


def test_sorting_lives_in_the_url_and_puts_unknown_values_last(mirrored, visit):
    def order(sort):
        return re.findall(r'<th scope="row"><a [^>]+>([^<]+)', visit(f"nodes/?sort={sort}").text)

    assert order("-batch_cpu")[:3] == ["classes", "policy-cpus", "policy-default"]
    assert order("batch_cpu")[:3] == ["policy-cpus", "policy-default", "classes"]


@pytest.mark.parametrize("query", ["page=99", "page=x", "sort=nonsense", "apply_policy=x", "name=%00"])
def test_odd_queries_still_give_the_list(mirrored, visit, query):
    assert "1 to 6 of 6" in text(visit(f"nodes/?{query}"))


def test_an_open_page_learns_that_its_pod_has_gone(mirrored, visit):
    mirrored.change(scene.pod("web-0", "1"), exists=False).settle()

    refreshed = visit("pods/default/web-0/", headers={"HX-Request": "true"})

    assert (visit("pods/default/web-0/").status_code, refreshed.status_code) == (404, 200)
    assert "has no Pod default/web-0" in text(refreshed)
