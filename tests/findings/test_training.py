import pytest

from koordweb.kube.devices import ALLOCATE_HINT, PARTITIONS
from koordweb.kube.gangs import NETWORK_SPEC
from tests.engine import builders as b
from tests.findings.clusters import codes, only


def gathering(strategy):
    return {NETWORK_SPEC: {"gatherStrategy": [{"layer": "BlockLayer", "strategy": strategy}]}}


def device(*scores):
    table = {"2": [{"minors": [2 * at, 2 * at + 1], "allocationScore": score} for at, score in enumerate(scores)]}
    return b.make(
        "Device", "a", annotations={PARTITIONS: table | {"4": [{"minors": [0, 1, 2, 3], "allocationScore": 7}]}}
    )


@pytest.mark.parametrize("holder", [lambda **given: b.make("PodGroup", "g", **given), b.pod])
def test_a_gathering_that_the_scheduler_does_not_read(holder):
    preferring, requiring = (holder(annotations=gathering(word)) for word in ("PreferGather", "MustGather"))

    assert "PreferGather for 'BlockLayer'" in only("prefer-gather-ignored", b.node(), preferring).evidence
    assert codes(b.node(), requiring) == []
    assert "v1.6 does not read" in only("network-topology-ignored", b.node(), requiring, release="v1.6").evidence


@pytest.mark.parametrize("on", [None, "a"])
def test_a_switch_is_never_kept_to_one_pod(on):
    def hinted(policy):
        return b.pod(on=on, annotations={ALLOCATE_HINT: {"rdma": {"exclusivePolicy": policy}, "gpu": None}})

    assert "PCIeLevel for rdma" in only("pcie-exclusivity-ignored", b.node(), hinted("PCIeLevel")).evidence
    assert codes(b.node(), hinted("DeviceLevel")) == []


def test_partitions_of_one_size_with_different_scores():
    found = only("partition-scores-reversed", b.node(), device(10, 1))

    assert (found.kind, found.node) == ("Device", "a")
    assert "of 2 GPUs, those with allocationScore 1 are tried before those with 10" in found.evidence
    assert codes(b.node(), device(3, 3)) == codes(b.node(), device(10, 1), release="v1.5") == []
