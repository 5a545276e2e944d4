import msgspec

from koordweb.analysis.totals import NodeFigures, add_up
from koordweb.kube import keys
from tests.engine import builders as b

COLOCATION = b.config_map("slo-controller-config", colocation_config={"enable": True})


def figures(*manifests):
    written = list(b.Cluster(*manifests).nodes.values())
    return msgspec.json.decode(msgspec.json.encode(written), type=list[NodeFigures])


def test_nodes_with_different_resources_add_up():
    gpu = {"example.com/gpu": "2"}
    nodes = [b.node("a", "8"), b.node("b", "4", offers=gpu), b.node("c", "2")]
    manifests = [*nodes, b.pod("p", "1", on="a"), b.pod("q", "3", on="b", asks=gpu), COLOCATION, b.metric("a")]

    sums, batch = add_up(figures(*manifests)), b.Cluster(*manifests).nodes["a"].computed[keys.BATCH_CPU]

    assert (sums.nodes, sums.resources["cpu"].free, sums.resources["example.com/gpu"].free) == (3, 10_000, 0)
    assert sum(requests["cpu"] for requests in sums.requested_by_class.values()) == 4000
    assert (sums.computed[keys.BATCH_CPU].amount, sums.computed[keys.BATCH_CPU].nodes) == (batch, 1)


def test_a_sum_with_an_unknown_part_is_unknown():
    sums = add_up(figures(b.node("a"), b.node("b"), b.pod("unreadable", "lots", on="b")))

    assert (sums.resources["cpu"].allocatable, sums.resources["cpu"].free) == (16_000, None)
    assert sums.requested_by_class is None
