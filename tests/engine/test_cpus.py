import pytest

from koordweb.kube import keys
from tests.engine.builders import MUST_RESERVE, Cluster, node, owner, pod, reservation, topology

NOT_ENOUGH = "not enough cpus available to satisfy request"
WITHHELD = {
    keys.KUBELET_CPU_POLICY: {"reservedCPUs": "0,8"},
    keys.NODE_RESERVATION: {"reservedCPUs": "0-1"},
    keys.SYSTEM_QOS: {"cpuset": "4,12"},
    keys.POD_CPU_ALLOCS: [{"uid": "u", "cpuset": "2,10", "managedByKubelet": True}],
}


def pinned(cpu, required=None):
    spec = {keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": required}} if required else {}
    return pod(cpu=cpu, memory="1Gi", labels={keys.QOS_CLASS: "LSR"}, annotations=spec)


def test_the_reserved_sources_are_united():
    cpus = Cluster(node("a", "16"), topology(annotations=WITHHELD)).nodes["a"].cpus
    assert (cpus.reserved, cpus.free) == ("0-2,4,8,10,12", "3,5-7,9,11,13-15")


@pytest.mark.parametrize(
    ("cpu", "required", "stage", "reasons"),
    [
        ("8", "FullPCPUs", None, []),
        ("3", "FullPCPUs", "Filter", ["node(s) requested cpus not multiple cpus per core"]),
        ("10", "FullPCPUs", "Filter", [NOT_ENOUGH]),
        ("5", "SpreadByPCPUs", None, []),
        ("6", "SpreadByPCPUs", "Filter", [NOT_ENOUGH]),
        ("9", None, None, []),
        ("10", None, "Reserve", [NOT_ENOUGH]),
        ("1500m", None, "PreFilter", ["the requested CPUs must be integer"]),
    ],
)
def test_bind_policies(cpu, required, stage, reasons):
    (row,) = Cluster(node("a", "16"), topology(annotations=WITHHELD)).explain(pinned(cpu, required)).nodes
    assert (row.stage, row.reasons) == (stage, reasons)


def test_a_node_that_fails_only_at_reserve_is_a_warning_beside_one_that_fits():
    cluster = Cluster(node("a", "16"), topology(annotations=WITHHELD), node("b", "16"), topology("b"))
    assert "may keep choosing 1 more" in cluster.explain(pinned("10")).headline


def test_amplification():
    ratio, held = {keys.AMPLIFICATION_RATIO: {"cpu": 2}}, {keys.RESOURCE_STATUS: {"cpuset": "1-2,9-10"}}
    cluster = Cluster(node("a", "30", annotations=ratio), topology(), pod("r", "18", on="a", annotations=held))
    assert cluster.reasons(pinned("4")) == []
    assert cluster.reasons(pinned("5")) == cluster.reasons(pod(cpu="9")) == ["Insufficient amplified cpu"]
    garbled = Cluster(node(annotations={keys.AMPLIFICATION_RATIO: "2"}))
    assert garbled.reasons(pod(cpu="1")) == ["node(s) invalid CPU amplification ratio"]
    assert Cluster(node(annotations=ratio), topology(annotations={keys.CPU_TOPOLOGY: {}})).reasons(pod(cpu="1")) == [
        "node(s) invalid CPU Topology"
    ]


@pytest.mark.parametrize(
    ("release", "policy", "withheld", "stage", "reasons"),
    [
        ("v1.8", "Restricted", {}, None, []),
        ("v1.8", "Restricted", WITHHELD, "Filter", ["Unsatisfied NUMA cpu", "Unsatisfied NUMA memory"]),
        ("v1.8", "BestEffort", WITHHELD, "Reserve", ["Insufficient NUMA cpu"]),
        ("v1.7", "BestEffort", WITHHELD, "Filter", ["Insufficient NUMA cpu"]),
        ("v1.6", "BestEffort", WITHHELD, None, []),
        ("v1.5", "BestEffort", {}, "Filter", ["Insufficient NUMA cpu"]),
    ],
)
def test_ten_cores_on_two_zones_of_eight(release, policy, withheld, stage, reasons):
    cluster = Cluster(
        node("a", "16", labels={keys.NUMA_TOPOLOGY_POLICY: policy}), topology("a", withheld), release=release
    )
    (row,) = cluster.explain(pod(cpu="10", memory="1Gi")).nodes
    assert (row.stage, row.reasons) == (stage, reasons)


@pytest.mark.parametrize(("reported", "verdict"), [("PodLevel", "blocked"), ("ContainerLevel", "fits")])
def test_only_one_of_koordlets_topology_policies_has_an_effect(reported, verdict):
    cluster = Cluster(node("a", "16"), topology(topologyPolicies=[f"SingleNUMANode{reported}"]))
    assert cluster.verdict(pod(cpu="10")) == verdict


def test_zones_are_amplified_with_the_node():
    amplified = node(
        "a",
        "32",
        labels={keys.NUMA_TOPOLOGY_POLICY: "SingleNUMANode"},
        annotations={keys.AMPLIFICATION_RATIO: {"cpu": 2}},
    )
    cluster = Cluster(amplified, topology())
    assert (cluster.verdict(pod(cpu="16")), cluster.verdict(pod(cpu="17"))) == ("fits", "blocked")


def test_a_numa_policy_that_is_none_is_not_guessed_at():
    assert Cluster(node(labels={keys.NUMA_TOPOLOGY_POLICY: "None"}), topology()).verdict(pod(cpu="1")) == "unknown"


@pytest.mark.parametrize(("release", "for_owner"), [("v1.8", []), ("v1.5", [NOT_ENOUGH])])
def test_a_reservation_returns_its_cpus_to_owners(release, for_owner):
    holder = reservation(cpu="12", annotations={keys.RESOURCE_STATUS: {"cpuset": "1-6,9-14"}})
    whole_cores = node("a", "16", labels={keys.CPU_BIND_POLICY: "FullPCPUsOnly"})
    cluster = Cluster(
        whole_cores, topology("a", {keys.NODE_RESERVATION: {"reservedCPUs": "0,8"}}), holder, release=release
    )
    assert (cluster.reasons(pod(cpu="4")), cluster.reasons(owner(cpu="4"))) == ([NOT_ENOUGH], for_owner)


def test_a_restricted_reservation_pins_only_from_its_own_cpus():
    holder = reservation(cpu="4", policy="Restricted", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-3"}})
    cluster = Cluster(
        node("a", "16", labels={keys.CPU_BIND_POLICY: "SpreadByPCPUs"}),
        topology(),
        holder,
        *(owner("first", "1", on="a", inside="r", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-1"}}),),
    )
    assert cluster.reasons(owner(cpu="3", annotations=MUST_RESERVE)) == [f"Reservation(s) {NOT_ENOUGH}"]
    assert cluster.reasons(owner(cpu="3")) == []
