"""GPUs on pages, in the API and in metrics, and their absence from a cluster that has none."""

import pytest

from koordweb.analysis.history.samples import figures_of
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message
from koordweb.web.templatetags.figures import amounts
from koordweb.wording import say
from tests.api.furnished import Furnished
from tests.web.test_tables import rows

pytestmark = pytest.mark.django_db
API = "/api/v1/clusters/demo/"


def test_the_demos_gpus_are_in_plain_sight(signed_in, api):
    demo, viewer = Furnished(), signed_in("viewer")

    def nodes(query):
        return [node["name"] for node in viewer.get(f"{API}nodes/?{query}").json()["results"]]

    page, total = viewer.get("/clusters/demo/gpus/").text, viewer.get(API + "gpus/").json()["total"]
    assert (total["cards"], total["free"], total["free_cards"]) == (24, 12, 11)
    assert total["jobs"][0] == {"gpus_each": 5, "pods": 1}
    assert "12 GPUs" in page and "50% taken" in page and "/pods/platform/transcriber-000840/" in page
    held = ["compute-0008", "A100", "6", "yes", "50", "Pod", "platform", "transcriber-000840", "50"]
    assert held in rows(viewer.get("/clusters/demo/gpus/?csv=gpu-cards"))
    [drawn] = viewer.get(API + "gpus/nodes/?name=0008").json()["results"]
    assert [card["taken_percent"] for card in drawn["cards"]] == [100, 100, 100, 0, 100, 0, 50, 0]

    assert nodes("gpus=free&ordering=free_gpus") == ["compute-0008", "compute-0012", "compute-0004"]
    assert (len(nodes("gpus=none")), nodes("gpus=full"), nodes("gpu_model=T4")) == (9, [], [])
    assert nodes("taken=gpu:25-50") == ["compute-0004"]
    assert "3.5 of 8" in viewer.get("/clusters/demo/nodes/").text
    assert "Requested GPUs" in viewer.get("/clusters/demo/history/").text
    assert figures_of(demo.results.analysis.totals)["gpu_requested"] == 1200
    assert 'koordweb_gpu_cards_free{cluster="demo",model="A100"} 11.0' in api.get("/metrics").text


def test_a_cluster_without_gpus_shows_none_of_it(mirrored, signed_in, api):
    viewer = signed_in("viewer")
    for path in ("?by=zone&heat=gpu", "nodes/", "nodes/?csv=nodes", "history/", "history/?csv=samples"):
        shown = viewer.get(f"/clusters/test/{path}").text.partition('<div id="term-')[0]
        assert "GPU" not in shown and "gpu:" not in shown, path
    assert "No node of this cluster has a GPU." in viewer.get("/clusters/test/gpus/").text
    metrics = api.get("/metrics").text
    assert "koordweb_nodes{" in metrics and "koordweb_gpus{" not in metrics


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ({keys.GPU_CORE: 800, keys.GPU_MEMORY_RATIO: 800}, "8 GPUs"),
        ({keys.GPU_CORE: 50, keys.GPU_MEMORY_RATIO: 25, keys.GPU_SHARED: 1}, "0.5 GPU"),
        ({keys.CPU: 2000, "nvidia.com/gpu": 1}, "2 cores of cpu and 1 GPU"),
        ({keys.GPU_CORE: 30, keys.GPU_MEMORY: 2**33}, "0.3 GPU and 8 GiB of GPU memory"),
    ],
)
def test_a_card_is_named_once_and_in_gpus(asked, written):
    size = [Amount(*pair) for pair in asked.items()]

    assert say(Message("suggestion.add-node", size=size)) == f"Add a node with room for {written}."
    assert amounts(asked).count("GPU") == written.count("GPU")
