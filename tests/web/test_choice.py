"""Why one node beats another, on a pod's page and in the API."""

import pytest

from tests.engine.builders import node, pod
from tests.support.mirrored import Mirrored

POD = "/clusters/test/pods/default"


@pytest.fixture
def cluster(db):
    running, waiting = pod("runs", "2", "1Gi", on="small"), pod("waits", "1", "1Gi")
    return Mirrored().list([node("small", "4"), node("large", "32"), node("tiny", "500m"), running, waiting]).settle()


def test_the_api_sets_a_running_pods_node_against_the_best(cluster, api):
    choice = api.get(f"/api/v1{POD}/runs/choice/?node=tiny").json()

    assert (choice["node"], [each["name"] for each in choice["nodes"]]) == ("large", ["large", "small"])
    assert all(each["total"] == sum(each["scores"].values()) for each in choice["nodes"])
    assert "ahead of small" in choice["summary"][-2] and "Insufficient cpu" in choice["summary"][-1]


def test_a_running_pod_is_scored_only_when_asked_and_a_waiting_one_at_once(cluster, signed_in):
    viewer = signed_in("viewer")

    def page(path):
        return viewer.get(f"{POD}/{path}").content.decode()

    assert "Why this node?" in page("runs/") and "scores highest" not in page("runs/")
    assert "scores highest" in page("runs/?node=")
    assert "scores highest" in page("waits/")
    assert "no node &#x27;&lt;b&gt;&#x27;" in page("waits/?node=<b>")
