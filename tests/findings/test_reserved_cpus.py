import json

import pytest

from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import codes, commands, followed, machine, only

RESERVATION, QOS = keys.NODE_RESERVATION, keys.SYSTEM_QOS
KUBELET = {keys.KUBELET_CPU_POLICY: {"policy": "static", "reservedCPUs": "0,8"}}


def reported(node, **more):
    """The node, and its topology once koordlet has passed the annotations on."""
    topology = b.topology(**more)
    metadata = topology["metadata"]
    metadata["annotations"] = reported_annotations(node["metadata"]["annotations"], metadata["annotations"])
    return node, topology


def reserving(allocatable="14", **reservation):
    return machine(allocatable=allocatable, annotations={RESERVATION: reservation})


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ({"reservedCPUs": "0,8"}, {"reservedCPUs": "0,8", "applyPolicy": "ReservedCPUsOnly"}),
        ({"resources": {"cpu": "2"}}, {"resources": {"cpu": "2"}, "applyPolicy": "ReservedCPUsOnly"}),
        ({"reservedCPUs": "0-1,8-9"}, {"reservedCPUs": "1,9"}),
        ({"reservedCPUs": "0,8", "resources": {"memory": "4Gi"}}, {"resources": {"memory": "4Gi"}}),
        ({"resources": {"cpu": "6"}}, {"reservedCPUs": "1-2,9-10"}),
    ],
)
def test_cpus_that_kubelet_has_deducted_already(written, mended):
    found = only("double-deduction", *reported(reserving(**written), annotations=KUBELET))
    after = followed(found, reserving(**written))

    assert "Both name CPUs 0,8" in found.evidence
    assert json.loads(after["metadata"]["annotations"][RESERVATION]) == mended
    assert codes(*reported(after, annotations=KUBELET)) == []


def test_without_kubelets_ids_only_equal_amounts_are_suspect():
    assert "amounts are equal" in only("double-deduction", reserving(reservedCPUs="0-1")).evidence
    assert codes(reserving(reservedCPUs="0-3")) == []


def test_other_cpus_than_kubelets_are_no_double_deduction():
    assert codes(*reported(reserving(reservedCPUs="1,9"), annotations=KUBELET)) == []


def test_amplification_does_not_hide_what_kubelet_deducts():
    written = {RESERVATION: {"reservedCPUs": "0,8"}, keys.RAW_ALLOCATABLE: {"cpu": "14"}}
    only("double-deduction", *reported(machine(allocatable="28", annotations=written), annotations=KUBELET))


@pytest.mark.parametrize(("key", "field"), [(RESERVATION, "reservedCPUs"), (QOS, "cpuset")])
def test_cpus_that_do_not_exist(key, field):
    node = machine(annotations={key: {field: "14-17"}})
    found = only("reserved-cpus-nonexistent", *reported(node))

    assert "has CPUs 0-15" in found.evidence
    assert "lists 16-17" in found.evidence
    assert codes(*reported(followed(found, node))) == []


def pinned(cpuset):
    return b.pod("db", "2", on="a", annotations={keys.RESOURCE_STATUS: {"cpuset": cpuset}})


@pytest.mark.parametrize(("key", "field"), [(RESERVATION, "reservedCPUs"), (QOS, "cpuset")])
def test_cpus_that_a_pod_is_pinned_to(key, field):
    cluster = reported(machine(annotations={key: {field: "0-1"}}))
    found = only("reserved-cpus-pinned", *cluster, pinned("1-2"))

    assert "Pod default/db is pinned to reserved CPUs 1 " in found.evidence
    assert commands(found) == [["kubectl", "delete", "pod/db", "--namespace=default"]]
    assert codes(*cluster, pinned("2-3")) == []


def test_shared_system_qos_cpus_may_be_pinned():
    node = machine(annotations={QOS: {"cpuset": "0-1", "cpusetExclusive": False}})
    assert codes(*reported(node), pinned("1-2")) == []


def sharing(cpu, qos_class="LS", **annotations):
    return b.pod("web", cpu, on="a", labels={keys.QOS_CLASS: qos_class} if qos_class else {}, **annotations)


@pytest.mark.parametrize(
    "written", [{QOS: {"cpuset": "0-13"}}, {RESERVATION: {"reservedCPUs": "0-13", "applyPolicy": "ReservedCPUsOnly"}}]
)
def test_a_shared_pool_that_is_smaller_than_its_pods_request(written):
    node = machine(annotations=written)
    cluster = reported(node)

    assert (
        "which has 2 CPUs for pods that request 12 cores" in only("shared-pool-short", *cluster, sharing("12")).evidence
    )
    assert "which has no CPU" in only("shared-pool-short", *cluster, sharing("1"), pinned("14-15")).evidence
    assert codes(*cluster, sharing("2")) == codes(node, sharing("12")) == []
    # Under kubelet's static policy, koordlet moves only the pods that are labelled LS.
    assert codes(*cluster, sharing("12", "")) == codes(*reported(node, annotations=KUBELET), sharing("12")) != []
    assert codes(*reported(node, annotations=KUBELET), sharing("12", "")) == []


def test_system_pods_and_numa_bound_pods_have_pools_of_their_own():
    cluster = reported(machine(annotations={QOS: {"cpuset": "0-2,8-10"}}))

    def bound_to(zone):
        status = {"numaNodeResources": [{"node": zone, "resources": {"cpu": "4"}}]}
        return sharing("4", annotations={keys.RESOURCE_STATUS: status})

    assert "System QoS pool, which has 6 CPUs" in only("shared-pool-short", *cluster, sharing("7", "SYSTEM")).evidence
    assert "NUMA node 0, which has 2 CPUs" in only("shared-pool-short", *cluster, bound_to(0)).evidence
    assert codes(*cluster, bound_to(1)) == codes(*cluster, sharing("6", "SYSTEM")) == []


def test_an_amplified_cpu_serves_more_requests():
    written = {QOS: {"cpuset": "0-7"}, keys.AMPLIFICATION_RATIO: {"cpu": 2}}
    cluster = reported(machine(allocatable="32", annotations=written))

    assert codes(*cluster, sharing("16")) == []
    assert "amplified by 2" in only("shared-pool-short", *cluster, sharing("17")).evidence


def test_cpus_that_kubelet_has_pinned():
    given = [{"namespace": "x", "name": "static", "uid": "u", "cpuset": "1", "managedByKubelet": True}]
    cluster = reported(reserving("16", reservedCPUs="0-1"), annotations={keys.POD_CPU_ALLOCS: given})
    assert "x/static" in only("reserved-cpus-pinned", *cluster).evidence


@pytest.mark.parametrize(
    "written",
    [{RESERVATION: {"reservedCPUs": "0-1"}}, {RESERVATION: {"resources": {"cpu": "2"}}}, {QOS: {"cpuset": "4"}}],
)
def test_cpus_that_koordlet_has_not_passed_on_or_not_given_back(written):
    node, topology = reported(machine(annotations=written))

    assert "withholds no CPU" in only("reserved-cpus-unreported", node, b.topology()).evidence
    assert "is not set" in only("reserved-cpus-unreported", machine(), topology).evidence
    assert codes(node, topology) == []
    assert codes(node) == []


def test_a_reservation_of_the_whole_node():
    found = only("node-fully-reserved", *reported(reserving("16", resources={"cpu": "500"})))

    assert "all 16 cores" in found.evidence
    assert codes(*reported(reserving("16", resources={"cpu": "500m"}))) == []
