from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import DAY, aged, codes, findings, manager_config, only


def batch_pods():
    return [b.pod(f"job-{i}", on="a", asks={keys.BATCH_CPU: "2000"}, meta=aged(DAY - i)) for i in range(3)]


def test_batch_pods_above_what_the_node_now_offers():
    found = only("batch-oversold", b.node(offers={keys.BATCH_CPU: "3000"}), *batch_pods())

    assert "6 cores of batch CPU, and the node now offers 3 cores" in found.evidence
    assert "newest first: default/job-2 and default/job-1." in found.evidence
    assert codes(b.node(offers={keys.BATCH_CPU: "6000"}), *batch_pods()) == []


def test_batch_pods_on_a_node_where_colocation_was_switched_off():
    found = only("batch-oversold", b.node(), manager_config({"enable": False}), *batch_pods())
    assert ("publishes none" in found.evidence, "switched off" in found.fix) == (True, True)


def test_a_published_figure_that_lags_is_no_finding():
    assert codes(b.node(offers={keys.BATCH_CPU: "1"}), b.metric(), manager_config()) == []


def test_pods_that_default_scheduler_put_into_the_node_reservation():
    node = b.node(annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "2"}}})
    found = only("reserved-capacity-oversold", node, b.pod(cpu="7", on="a", schedulerName="default-scheduler"))

    assert "1 core over the 6 cores allocatable after the 2 cores that the node reserves" in found.evidence
    assert "default-scheduler" in found.fix
    assert codes(node, b.pod(cpu="6", on="a", schedulerName="default-scheduler")) == []


def test_pods_that_took_what_a_reservation_keeps():
    held = [b.node(), b.reservation(cpu="4"), b.owner("inside", "1", on="a", inside="r")]

    assert "(r) keep 3 cores more" in only("reserved-capacity-oversold", *held, b.pod(cpu="5", on="a")).evidence
    assert codes(*held, b.pod(cpu="4", on="a")) == []


def test_an_overflow_that_the_scheduler_does_not_see():
    held = [b.node(), b.reservation(cpu="2"), b.owner("inside", "5", on="a", inside="r")]

    assert "more than was reserved" in findings(*held, b.pod(cpu="6", on="a"))[0].evidence
    assert codes(*held, b.pod(cpu="3", on="a")) == []


def test_a_used_single_reservation_keeps_nothing_more():
    held = [b.node(), b.reservation(cpu="4", allocateOnce=False), b.owner("inside", "1", on="a", inside="r")]
    assert codes(*held, b.pod(cpu="7", on="a")) == ["reserved-capacity-oversold"]

    held[1]["spec"]["allocateOnce"] = True
    assert codes(*held, b.pod(cpu="7", on="a")) == []
