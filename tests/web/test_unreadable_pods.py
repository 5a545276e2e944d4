"""A pod that cannot be read may be pending."""

import pytest

from tests.support import scene
from tests.support.mirrored import Mirrored


@pytest.mark.parametrize("page", ["", "pending/", "pending/?by=cause"])
def test_no_page_says_that_every_pod_has_a_node(signed_in, page):
    cluster, viewer = Mirrored().list([scene.node("a")]).settle(), signed_in("viewer")
    assert "Every pod has a node." in viewer.get(f"/clusters/test/{page}").text

    cluster.list([scene.node("a"), scene.pod("bad", "two")]).settle()

    text = viewer.get(f"/clusters/test/{page}").text
    assert "Every pod has a node." not in text and "may be pending" in text


def test_the_metrics_and_the_history_count_it(api):
    Mirrored().list([scene.node("a"), scene.pod("bad", "two"), scene.pod("big", "99")]).settle()

    metrics = api.get("/metrics").text

    assert 'koordweb_pending_pods{cluster="test"} 2.0' in metrics
    assert 'koordweb_pending_pods_by_cause{cause="unread",cluster="test",verdict="unknown"} 1.0' in metrics
    assert api.get("/api/v1/clusters/test/history/").json()["results"][0]["pending"] == 2
