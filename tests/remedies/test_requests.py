import pytest

from koordweb.kube import keys
from koordweb.kube.keys import BATCH_CPU, GPU_CORE, GPU_MEMORY_RATIO, GPU_SHARED
from tests.engine.builders import container, metric, node, pod, reservation, topology
from tests.engine.test_device_topology import H100, HONOR, holder, machine
from tests.engine.test_devices import DEVICE, PLENTY, holding
from tests.engine.test_recordings import RECORDINGS
from tests.remedies.checking import Scene, applied

PINNED = {"labels": {keys.QOS_CLASS: "LSR"}, "priority": 9500}
WHOLE_CORES = {keys.CPU_BIND_POLICY: "FullPCPUsOnly"}


def lowered(*cluster, subject, code="lower-request"):
    """The subject's spec, once the remedy is applied."""
    return applied([subject], Scene(*cluster, subject).remedies()[code].changes)[0]["spec"]


def resources(spec, field="containers"):
    return [each["resources"] for each in spec[field]]


def test_a_request_is_lowered_to_what_the_roomiest_node_has():
    scene = Scene(node("a"), node("b"), pod("x", "5", on="a"), pod("y", "2750m", on="b"), pod("p", "6"))
    remedy = scene.remedies()["lower-request"]
    assert (remedy.text, remedy.opens) == ("Lower its cpu request from 6 cores to 5.25 cores.", 1)
    assert remedy.cost == "It takes nothing from other workloads. The pod is left with 87% of what it asked for."


def test_memory_is_lowered_to_whole_mebibytes():
    remedy = Scene(node(memory="10G"), pod("p", "1", "12Gi")).remedies()["lower-request"]
    assert remedy.text == "Lower its memory request from 12 GiB to 9,536 MiB."


def test_a_limit_follows_only_where_it_equalled_the_request():
    subject = pod("p", "10", "80Gi", limits={"cpu": "10000m", "memory": "90Gi"})
    assert resources(lowered(node(), subject=subject)) == [
        {"requests": {"cpu": "8", "memory": "64Gi"}, "limits": {"cpu": "8", "memory": "90Gi"}}
    ]


def test_the_largest_container_gives_way_and_overhead_is_left_alone():
    containers = [container("100m", name="proxy"), container("9")]
    initial = [container("200m", name="logs", restartPolicy="Always"), container("12", name="setup")]
    subject = pod("p", containers=containers, initContainers=initial, overhead={"cpu": "250m"})
    spec = lowered(node(), subject=subject)
    assert [each["requests"]["cpu"] for each in resources(spec)] == ["100m", "7450m"]
    assert [each["requests"]["cpu"] for each in resources(spec, "initContainers")] == ["200m", "7550m"]


def test_equal_containers_share_the_cut_to_the_last_millicore():
    subject = pod("p", containers=[container("4", name=name) for name in "xyz"])
    assert sorted(r["requests"]["cpu"] for r in resources(lowered(node(), subject=subject))) == [
        "2666m",
        "2667m",
        "2667m",
    ]


def test_a_node_that_takes_whole_cores_is_not_missed():
    cluster = node("a", "13", labels=WHOLE_CORES), topology("a"), node("b", "10500m")
    assert resources(lowered(*cluster, subject=pod("p", "14")))[0]["requests"] == {"cpu": "12"}


def test_a_request_that_numa_admission_takes_is_found_above_those_that_it_refuses():
    """Up to v1.5 the zones are chosen before they are tried."""
    (path,) = (path for path in RECORDINGS if path.parts[-2:] == ("v1.5", "four-zones.json.gz"))
    assert Scene.recorded(path).remedies("lsr-10")["lower-request"].text.endswith("from 10 cores to 9 cores.")


@pytest.mark.parametrize(
    ("labels", "asked", "rounded"), [({}, "500m", "1"), (WHOLE_CORES, "3", "4"), (WHOLE_CORES, "500m", "2")]
)
def test_cpu_is_rounded_up_to_what_can_be_pinned(labels, asked, rounded):
    spec = lowered(node(labels=labels), topology(), subject=pod("p", asked, **PINNED), code="round-cpu")
    assert resources(spec)[0]["requests"] == {"cpu": rounded}


def test_a_gpu_share_is_lowered_in_core_and_memory_alike():
    share = {GPU_CORE: "200", GPU_MEMORY_RATIO: "200", GPU_SHARED: "2"}
    cluster = node(offers=PLENTY), DEVICE, pod("x", on="a", annotations=holding(30))
    spec = lowered(*cluster, subject=pod("p", asks=share, limits=share))
    one_card = {GPU_CORE: "100", GPU_MEMORY_RATIO: "100", GPU_SHARED: "1"}
    assert resources(spec) == [{"requests": one_card, "limits": one_card}]


def test_a_limit_that_inflates_the_load_estimate_is_lowered():
    spec = lowered(node(), metric(), subject=pod("p", "1", limits={"cpu": "8"}), code="lower-limit")
    assert resources(spec)[0]["limits"] == {"cpu": "1"}


@pytest.mark.parametrize("used", ["8", "7500m"])
def test_no_request_is_cut_to_less_than_a_tenth(used):
    advice = Scene(node(), pod("x", used, on="a"), pod("p", "6")).advice()["p"]
    assert (advice.remedies, advice.suggestions) == ([], ["Add a node with room for 6 cores of cpu."])


def test_a_deep_cut_ranks_below_a_change_to_the_cluster():
    scene = Scene(node("a", "2"), node("b", unschedulable=True), pod("p", "6"))
    assert list(scene.remedies()) == ["uncordon-node", "lower-request"]


def test_a_pending_reservation_is_lowered_in_its_template():
    (change,) = Scene(node(), reservation("r", "9", on=None)).remedies("r")["lower-request"].changes
    assert change.patch == [
        {"op": "add", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": "8"}
    ]


def test_batch_cpu_stays_a_plain_count():
    spec = lowered(node(offers={BATCH_CPU: "2000"}), subject=pod("p", asks={BATCH_CPU: "3k"}))
    assert resources(spec)[0]["requests"] == {BATCH_CPU: "2000"}


def test_gpus_that_are_not_linked_are_lowered_to_a_set_that_is():
    fragmented = (*machine(labels=H100 | HONOR), holder(0, 1, 4, 5))
    subject = pod(asks={keys.GPU: "400"})
    assert resources(lowered(*fragmented, subject=subject))[0]["requests"] == {keys.GPU: "200"}
