import pytest

from koordweb.engine.findings import unchecked
from tests.engine import builders as b
from tests.findings.clusters import DAY, aged, codes, machine, manager_config, only, running
from tests.support.worded import worded


def joined(name, seconds=DAY, **options):
    node = machine(name, **options)
    node["metadata"] |= aged(seconds)
    return node


WELL = [joined("well"), b.metric("well"), b.topology("well")]


def test_a_metric_past_the_nodes_degrade_time():
    silent = [joined("a"), b.topology(), b.metric(age=20 * 60)]

    assert "from 2026-03-01 11:40 UTC, more than the 15 minutes" in only("metric-stale", *silent).evidence
    assert codes(*silent, manager_config({"enable": True, "degradeTimeMinutes": 30})) == []
    assert codes(joined("a"), b.topology(), b.metric(age=5 * 60)) == []


@pytest.mark.parametrize(
    ("code", "objects", "evidence"),
    [
        ("metric-missing", [b.topology()], "no NodeMetric"),
        ("metric-missing", [b.topology(), b.make("NodeMetric", "a")], "never been filled in"),
        ("topology-missing", [b.metric()], "no NodeResourceTopology"),
        ("topology-missing", [b.metric(), b.make("NodeResourceTopology", "a")], "lists no CPUs"),
    ],
)
def test_a_node_that_lacks_what_the_others_have(code, objects, evidence):
    found = only(code, *WELL, joined("a"), *objects)

    assert evidence in found.evidence
    assert "spec.nodeName=a" in found.fix
    assert codes(*WELL, joined("a", 60), *objects) == []


def test_no_report_is_expected_of_a_node_that_is_down_or_runs_no_koordlet():
    down = joined("down")
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    others = [joined("w", labels={"kubernetes.io/os": "windows"}), joined("v", labels={"type": "virtual-kubelet"})]

    assert codes(*WELL, down, b.metric("down", age=DAY), *others) == []


def test_a_kind_that_is_absent_altogether_is_unchecked_and_no_finding():
    assert codes(joined("a"), joined("b")) == []
    assert "No NodeMetric was found" in " ".join(worded(unchecked(b.Cluster(joined("a")).state)))
    assert "NodeMetric" not in " ".join(worded(unchecked(b.Cluster(*WELL).state)))


def test_another_agents_topologies_do_not_make_koordlets_missing():
    assert codes(joined("a"), joined("b"), b.make("NodeResourceTopology", "a")) == []


def test_what_could_not_be_read_is_unchecked_and_no_finding():
    forbidden = {"unread": {"NodeMetric": "Forbidden.", "NodeResourceTopology": "Forbidden."}}
    garbled = [*WELL, joined("a"), b.topology(), b.make("NodeMetric", "a", status={"updateTime": "soon"})]

    assert codes(*WELL, joined("a"), **forbidden) == codes(*garbled) == []
    for cluster in (b.Cluster(*WELL, **forbidden), b.Cluster(*garbled)):
        assert "Not every NodeMetric could be read" in worded(unchecked(cluster.state))[0]


def test_koordlet_being_down_everywhere_is_one_finding():
    only("component-down", *WELL, joined("a"), b.metric(age=DAY), running("koordlet", ready=0))


def test_a_topology_of_another_size_than_the_node():
    assert "counts 32 CPUs" in only("topology-stale", b.node(cpu="32"), b.topology()).evidence
    assert codes(b.node(cpu="16"), b.topology()) == []
