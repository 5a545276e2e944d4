"""Partitions, hints, joint allocation and NUMA zones, where the recordings do not reach, and how refusals are told."""

import pytest

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.plugins.device_share import allocator
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.kube import gojson, keys
from koordweb.kube.devices import ALLOCATE_HINT, JOINT_ALLOCATE, PARTITION_SPEC, PARTITIONS
from koordweb.kube.keys import GPU, RDMA
from tests.engine.builders import Cluster, make, node, pod, read, scheduler_config, topology
from tests.engine.test_devices import PLENTY, WHOLE

H100 = {keys.NODE + "gpu-model": "H100"}
HONOR = {keys.NODE + "gpu-partition-policy": "Honor"}
ONE_ZONE = {keys.NUMA_TOPOLOGY_POLICY: "SingleNUMANode"}
SAME_PCIE = {JOINT_ALLOCATE: {"deviceTypes": ["gpu", "rdma"], "requiredScope": "SamePCIe"}}


def machine(name="a", labels=None, *, placed=True, **device):
    """Two zones of two switches. Each switch has two GPUs, and an RDMA card with two virtual functions."""

    def card(kind, minor, switch, resources, **more):
        place = {"topology": {"socketID": switch // 2, "nodeID": switch // 2, "pcieID": str(switch)}} if placed else {}
        return {"type": kind, "minor": minor, "health": True, "resources": resources} | place | more

    def groups(minor):
        return [{"labels": {"use": use}, "vfs": [{"busID": f"{minor}.{use}"}]} for use in ("b", "a")]

    cards = [card("gpu", minor, minor // 2, WHOLE, labels={"odd": str(minor % 2)}) for minor in range(8)]
    cards += [card("rdma", minor, minor, {RDMA: "100"}, vfGroups=groups(minor)) for minor in range(4)]
    device = make("Device", name, spec={"devices": cards}, **{k.removeprefix("device_"): v for k, v in device.items()})
    return node(name, "16", offers=PLENTY, labels=labels), topology(name), device


def holder(*gpus, rdma=(), percent=100, on="a"):
    given = {"gpu": [{"minor": minor, "resources": WHOLE} for minor in gpus]}
    given["rdma"] = [{"minor": minor, "resources": {RDMA: percent}} for minor in rdma]
    return pod(f"holder-{on}", on=on, annotations={keys.DEVICE_ALLOCATED: given})


def asking(gpus=0, rdma=0, annotations=None, name="p"):
    asks = {GPU: str(int(100 * gpus)), RDMA: str(rdma)}
    return pod(name, "1", asks=asks, annotations=annotations)


def hinted(gpus=0, amount=0, **hints):
    return asking(gpus, amount, {ALLOCATE_HINT: hints})


def answer(cluster, manifest):
    """The devices, or else the reasons."""
    (row,) = cluster.explain(manifest).nodes
    return row.devices if row.fits else row.reasons


@pytest.mark.parametrize(
    ("labels", "manifest", "told"),
    [
        (H100 | HONOR, asking(4), "4 GPUs are free, but no 4 are linked"),
        (H100, asking(2, 0, {PARTITION_SPEC: {"ringBusBandwidth": "1Gi"}}), "has a ring bandwidth of 1Gi"),
        ({}, hinted(4, gpu={"requiredTopologyScope": "NUMANode"}), "4 GPUs are free, but no 4 are in one NUMA zone"),
        ({}, hinted(3, gpu={"requiredTopologyScope": "PCIe"}), "4 GPUs are free, but no 3 are on one PCIe switch"),
        (ONE_ZONE, asking(3), "4 GPUs are free, but no 3 are in one NUMA zone"),
        ({}, asking(2, 1, SAME_PCIE), "3 RDMA devices are free, but the scheduler's pick is not on just the PCIe"),
    ],
)
def test_a_refusal_says_how_the_free_devices_are_apart(labels, manifest, told):
    explanation = Cluster(*machine(labels=labels), holder(0, 1, 4, 5, rdma=[1])).explain(manifest)
    assert (explanation.verdict, explanation.cause) == ("blocked", "devices-apart")
    assert told in explanation.headline


def test_one_reason_is_told_by_what_each_node_lacks():
    nodes = (*machine("a", H100 | HONOR), *machine("b", H100 | HONOR))
    explanation = Cluster(*nodes, holder(0, 4), holder(*range(5), on="b")).explain(asking(4))
    assert "2 Insufficient Partitioned GPU Devices" in explanation.message
    assert {row.name: row.blockers[0].code for row in explanation.nodes} == {
        "a": "devices-apart",
        "b": "insufficient-devices",
    }


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (hinted(2, gpu={"selector": {"matchLabels": {"odd": "1"}}}), {"gpu": [1, 3]}),
        (hinted(0, 3, rdma={"allocateStrategy": "RequestsAsCount"}), {"rdma": [0, 1, 2]}),
        (hinted(0, 4, rdma={"allocateStrategy": "RequestsAsCount"}), {"rdma": [0, 1, 2, 3]}),
        (
            hinted(0, 4, rdma={"allocateStrategy": "RequestsAsCount", "exclusivePolicy": "DeviceLevel"}),
            ["Insufficient rdma devices"],
        ),
        (hinted(0, 1, rdma={"vfSelector": {"matchLabels": {"use": "c"}}}), ["Insufficient rdma devices"]),
        (hinted(1, gpu={"vfSelector": {}}), ["Insufficient gpu VirtualFunctions"]),
        (hinted(1, gpu={"requiredTopologyScope": "Device"}), ["Insufficient Topology Scoped GPU Devices"]),
        (asking(1, 0, {PARTITION_SPEC: {}}), ["node(s) missing GPU Partition Table"]),
    ],
)
def test_hints(manifest, expected):
    assert answer(Cluster(*machine(), holder(rdma=[3], percent=1)), manifest) == expected


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        ({ALLOCATE_HINT: "["}, "invalid DeviceAllocateHint annotation, err: "),
        ({JOINT_ALLOCATE: {"deviceTypes": "gpu"}}, "invalid DeviceJointAllocate annotation, err: "),
        ({PARTITION_SPEC: {"ringBusBandwidth": "fast"}}, "invalid GPUPartitionSpec annotation, err: "),
        (
            {ALLOCATE_HINT: {"rdma": {"vfSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}}},
            "invalid VFSelector of DeviceHint, deviceType: rdma, err: ",
        ),
    ],
)
def test_a_malformed_annotation_turns_away_only_a_pod_that_asks_for_devices(annotations, reason):
    cluster = Cluster(*machine(labels=ONE_ZONE))
    assert cluster.reasons(asking(1, 0, annotations))[0].startswith(reason)
    assert cluster.verdict(asking(0, 0, annotations)) == "fits"


def test_the_lowest_score_comes_first_and_is_all_that_a_restricted_pod_accepts():
    table = {"2": [{"minors": [0, 7], "allocationScore": 9}, {"minors": [2, 5], "allocationScore": 1}]}
    linked = machine(annotations={PARTITIONS: table})
    restricted = asking(2, 0, {PARTITION_SPEC: {"allocatePolicy": "Restricted"}})
    assert answer(Cluster(*linked), asking(2)) == {"gpu": [2, 5]}
    assert answer(Cluster(*linked, holder(2)), asking(2)) == {"gpu": [0, 7]}
    assert answer(Cluster(*linked, holder(2)), restricted) == ["Insufficient Partitioned GPU Devices"]


@pytest.mark.parametrize(("release", "verdict"), [("v1.6", "fits"), ("v1.7", "blocked")])
def test_since_v1_7_another_vendors_model_has_no_built_in_table(release, verdict):
    labels = H100 | HONOR | {keys.NODE + "gpu-vendor": "other"}
    assert Cluster(*machine(labels=labels), release=release).verdict(asking(2)) == verdict


def test_a_well_planned_node_finds_out_only_at_reserve():
    trusted = machine(device_labels={keys.NODE + "secondary-device-well-planned": "true"})
    (row,) = Cluster(*trusted, holder(rdma=range(4))).explain(asking(1, 1, SAME_PCIE)).nodes
    assert (row.plugin, row.stage, row.reasons) == ("DeviceShare", "Reserve", ["Insufficient rdma devices"])


def test_devices_without_a_zone_are_hidden_from_numa_admission_unless_alignment_is_off():
    unplaced, off = machine(labels=ONE_ZONE, placed=False), {"disableDeviceNUMATopologyAlignment": True}
    assert answer(Cluster(*unplaced), asking(1)) == ["Insufficient gpu devices"]
    assert answer(Cluster(*unplaced, scheduler_config(DeviceShare=off)), asking(1)) == {"gpu": [0]}
    assert answer(Cluster(*machine(labels=ONE_ZONE)), asking(9)) == ["Insufficient NUMA Scoped Devices"]


def test_assumed_pods_take_their_cards_and_virtual_functions():
    cluster = Cluster(*machine(labels=ONE_ZONE)).state.fork()
    wants = {ALLOCATE_HINT: {"rdma": {"vfSelector": {"matchLabels": {"use": "a"}}}}}
    for manifest in read(asking(1, 1, wants, f"p{index}") for index in range(5)):
        state = CycleState(manifest, cluster, cluster.installation.profiles["koord-scheduler"])
        if passing := run_cycle(state).passed:
            bind(cluster, state, passing)
    given = [share for placed in cluster.ledger("a").pods for share in placed.devices]
    assert len({share.minor for share in given if share.type == "gpu"}) == 4
    assert sorted(function for share in given for function in share.functions) == ["0.a", "1.a", "2.a", "3.a"]


def test_nodes_that_are_alike_are_judged_once():
    cluster = Cluster(*(found for index in range(20) for found in machine(f"n{index}", H100 | HONOR | ONE_ZONE)))
    allocator._allocate.cache_clear()
    assert len(cluster.open_nodes(asking(2))) == 20
    # Each set of zones in Filter, and then Reserve.
    assert allocator._allocate.cache_info().misses == 4


def test_what_an_older_dump_did_not_keep_is_unknown():
    assert Cluster(*machine()).verdict(asking(1, 0, {ALLOCATE_HINT: gojson.NOT_KEPT})) == "unknown"
    older = machine(annotations={PARTITIONS: gojson.NOT_KEPT}, device_labels=HONOR)
    assert Cluster(*older).verdict(asking(1)) == "unknown"


def test_numa_admission_refuses_nothing_for_want_of_a_device_that_was_not_read():
    without_device = (*machine(labels=ONE_ZONE)[:2], holder(0))
    assert Cluster(*without_device, unread={"Device": "Forbidden"}).verdict(asking(1)) == "unknown"


def test_a_nodes_report_places_its_cards():
    detail = Cluster(*machine(labels=H100), holder(0, rdma=[3], percent=40)).detail()
    placed = {(d.type, d.minor): (d.numa_zone, d.pcie_switch, d.taken_percent) for d in detail.devices}
    assert [placed[slot] for slot in (("gpu", 0), ("gpu", 5), ("rdma", 3))] == [
        (0, "0", 100),
        (1, "2", 0),
        (1, "3", 40),
    ]
    assert [(s.minors, s.free) for s in detail.gpu_partitions.sets[1:3]] == [
        ([0, 1, 2, 3], False),
        ([4, 5, 6, 7], True),
    ]
