import pytest

from koordweb.kube import keys
from koordweb.kube.keys import GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, GPU_SHARED, RDMA
from tests.engine.builders import MUST_RESERVE, Cluster, make, node, owner, pod, reservation

WHOLE = {GPU_CORE: "100", GPU_MEMORY_RATIO: "100", GPU_MEMORY: "16Gi"}
PLENTY = dict.fromkeys((GPU, GPU_CORE, GPU_MEMORY_RATIO, GPU_SHARED, RDMA, keys.FPGA, "amd.com/gpu"), "9k") | {
    GPU_MEMORY: "1Ti"
}
DEVICE = make(
    "Device",
    "a",
    spec={
        "devices": [
            *(
                {"type": "gpu", "minor": minor, "health": True, "resources": WHOLE, "topology": {"nodeID": 0}}
                for minor in (0, 1)
            ),
            *({"type": "rdma", "minor": minor, "health": True, "resources": {RDMA: "100"}} for minor in (0, 1)),
        ]
    },
)


def holding(percent, minor=0):
    share = {GPU_CORE: percent, GPU_MEMORY_RATIO: percent, GPU_MEMORY: 2**34 * percent // 100}
    return {keys.DEVICE_ALLOCATED: {"gpu": [{"minor": minor, "resources": share}]}}


def cluster(*objects, labels=None, **settings):
    return Cluster(node(offers=PLENTY, labels=labels), DEVICE, *objects, **settings)


@pytest.mark.parametrize(
    ("asks", "reasons"),
    [
        ({GPU: "100"}, []),
        ({"amd.com/gpu": "2"}, ["Insufficient GPU Devices"]),
        ({GPU_SHARED: "2", GPU_MEMORY_RATIO: "80"}, []),
        ({GPU_SHARED: "2", GPU_MEMORY_RATIO: "100"}, ["Insufficient gpu devices"]),
        ({RDMA: "200"}, []),
        ({RDMA: "300"}, ["Insufficient rdma devices"]),
        ({keys.FPGA: "50"}, ["Insufficient fpga devices"]),
        ({RDMA: "150"}, [f"invalid resource unit {RDMA}: 150"]),
        ({GPU_CORE: "50"}, [f"invalid resource device requests: [{GPU_CORE}]"]),
        (
            {GPU_SHARED: "2", GPU_MEMORY_RATIO: "81"},
            [f"invalid resource device requests: [{GPU_MEMORY_RATIO} {GPU_SHARED}]"],
        ),
    ],
)
def test_requests_beside_a_pod_with_most_of_one_card(asks, reasons):
    assert cluster(pod("r", on="a", annotations=holding(60))).reasons(pod(asks=asks)) == reasons


@pytest.mark.parametrize(("release", "verdict"), [("v1.8", "fits"), ("v1.5", "blocked")])
def test_v1_5_derives_the_ratio_from_the_memory_and_checks_both(release, verdict):
    ratio_only = {"gpu": [{"minor": minor, "resources": {GPU_MEMORY_RATIO: 60}} for minor in (0, 1)]}
    resident = pod("r", on="a", annotations={keys.DEVICE_ALLOCATED: ratio_only})
    assert cluster(resident, release=release).verdict(pod(asks={GPU_MEMORY: "8Gi"})) == verdict


@pytest.mark.parametrize(
    ("release", "memory", "taken", "verdict"),
    [
        ("v1.5", "32Gi", 0, "fits"),
        ("v1.5", "32Gi", 1, "blocked"),
        ("v1.5", "24Gi", 0, "blocked"),
        ("v1.5", "48Gi", 0, "blocked"),
        ("v1.6", "32Gi", 0, "blocked"),
    ],
)
def test_v1_5_spreads_memory_that_comes_to_whole_cards(release, memory, taken, verdict):
    found = cluster(*[pod("r", on="a", annotations=holding(10))] * taken, release=release)
    assert found.verdict(pod(asks={GPU_MEMORY: memory, GPU_CORE: "200"})) == verdict


@pytest.mark.parametrize(
    ("release", "annotations", "verdict"),
    [
        ("v1.8", holding(100), "fits"),
        ("v1.8", holding(100) | {keys.SCHEDULING_HINT: {"extensions": {"DeviceShare": {}}}}, "unknown"),
        ("v1.7", {keys.DEVICE_ALLOCATED: "gpu 0"}, "blocked"),
        ("v1.6", {keys.DEVICE_ALLOCATED: "gpu 0"}, "fits"),
    ],
)
def test_a_pending_pod_that_already_names_a_taken_card(release, annotations, verdict):
    found = cluster(pod("r", on="a", annotations=holding(100)), release=release)
    assert found.verdict(pod(asks={GPU: "100"}, annotations=annotations)) == verdict


def test_a_reserved_card_is_its_owners_and_counts_once():
    held = reservation(cpu="2", policy="Restricted", annotations=holding(80))
    found = cluster(
        held,
        owner("first", on="a", inside="r", annotations=holding(30)),
        pod("other", on="a", annotations=holding(100, 1)),
    )
    assert [found.verdict(pod(asks={GPU: percent})) for percent in ("20", "21")] == ["fits", "blocked"]
    assert found.reasons(owner(cpu="1", asks={GPU: "50"}, annotations=MUST_RESERVE)) == []
    assert found.reasons(owner(cpu="1", asks={GPU: "51"}, annotations=MUST_RESERVE)) == [
        "Reservation(s) Insufficient GPU Devices"
    ]
    assert found.reasons(owner(cpu="1", asks={GPU: "70"})) == []


def test_a_model_that_cannot_be_shared():
    found = cluster(labels={keys.NODE + "gpu-vendor": "huawei", keys.NODE + "gpu-model": "Ascend-310P3-300I-DUO"})
    assert (found.explain(pod(asks={GPU: "50"})).cause, found.verdict(pod(asks={GPU: "100"}))) == (
        "gpu-not-shareable",
        "fits",
    )
