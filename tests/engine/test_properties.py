"""What holds for any cluster."""

import copy
import gc
import json
import weakref

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from koordweb.engine.config.installation import Installation
from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.explain.pending import explain_all
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import Ledgers, reading
from koordweb.engine.state.levels import Levels
from koordweb.engine.state.nodesets import node_set
from koordweb.kube import keys
from koordweb.kube.messages import restored, stored
from tests.engine import builders as b
from tests.engine.test_recordings import RECORDINGS, cluster_of, load, offered

recordings = st.sampled_from(RECORDINGS).map(load)


def probes_of(recording):
    return [manifest for probe in recording["probes"] for manifest in offered(probe)]


def answers(state, probes, rows=100):
    return sorted(explain_all(b.read(probes), state, rows), key=lambda explanation: explanation.name)


@settings(max_examples=25)
@given(recordings, st.randoms(use_true_random=True))
def test_the_order_of_input_never_matters(recording, random):
    items, probes = recording["cluster"]["items"], probes_of(recording)
    ordered, shuffled = cluster_of(recording), cluster_of(recording, random.sample(items, len(items)))
    assert shuffled.nodes == ordered.nodes
    assert answers(shuffled.state, random.sample(probes, len(probes))) == answers(ordered.state, probes)


@settings(max_examples=40)
@given(recordings)
def test_stored_ledgers_give_the_same_answers(recording):
    cluster, probes = cluster_of(recording), probes_of(recording)
    ledgers = restored(stored(cluster.state.ledgers), list[Ledger])
    installation = restored(stored(cluster.installation), Installation)
    assert installation == cluster.installation
    again = ClusterState.of(cluster.objects, installation, cluster.now, ledgers)
    assert answers(again, probes) == answers(cluster.state, probes)


@settings(max_examples=25)
@given(recordings)
def test_leaving_out_the_node_table_changes_nothing_else(recording):
    state, probes = cluster_of(recording).state, probes_of(recording)
    full = [msgspec.structs.replace(e, nodes=[], funnel=[], preemption=None) for e in answers(state, probes)]
    # Only a gang's round scores nodes on the way to its verdict.
    full = [msgspec.structs.replace(e, choice=None, chosen=e.gang and e.chosen) for e in full]
    assert answers(state, probes, rows=0) == full
    assert {cause.code for explanation in full for cause in explanation.causes} <= CAUSES.keys()


def test_an_index_outlives_a_change_of_every_ledger_that_leaves_its_field_alone():
    calls = []

    @reading("labels")
    def pool(ledger):
        calls.append(ledger.name)
        return [ledger.labels["pool"]]

    def loaded(cpu, pools):
        return Ledgers(Ledger(f"{n:03}", {"pool": pools.get(n, "a")}, {"cpu": cpu}, {}, {}, {}, []) for n in range(100))

    first, second, third = loaded(1, {}), loaded(2, {5: "b"}), loaded(3, {5: "b", 6: "c"})
    first.groups(pool)
    second.inherit(first)
    third.inherit(second)
    calls.clear()

    assert third.groups(pool) == {"a": third.everyone ^ 0b1100000, "b": 1 << 5, "c": 1 << 6}
    assert set(calls) == {"005", "006"}


def reloaded(earlier, ledgers, anew):
    state = ClusterState(ledgers, anew.objects, anew.installation, anew.now, lambda names: {})
    state.inherit(earlier)
    return state


@settings(max_examples=30)
@given(recordings, st.randoms(use_true_random=True))
def test_a_reloaded_state_answers_like_a_snapshot_built_anew(recording, random):
    items, probes = list(recording["cluster"]["items"]), probes_of(recording)
    state = cluster_of(recording).state
    for _ in range(3):
        answers(state, random.sample(probes, len(probes) // 2))
        for gone in random.sample([item for item in items if item["kind"] not in ("Node", "Deployment")], 1):
            items.remove(gone)
        anew = cluster_of(recording, items).state
        kept = [old if old == new else new for old, new in zip(state.ledgers, anew.ledgers, strict=True)]
        state = reloaded(state, kept, anew)
    assert answers(state, probes) == answers(anew, probes)


@settings(max_examples=25)
@given(recordings)
def test_a_snapshot_is_freed_without_the_collector(recording):
    state, probes = cluster_of(recording).state, probes_of(recording)
    gc.disable()
    try:
        answers(state, probes, rows=0)
        watched = weakref.ref(state)
        del state
        assert watched() is None
    finally:
        gc.enable()


def test_a_reloaded_state_looks_again_only_at_the_ledgers_that_changed():
    state, seen = b.Cluster(*map(b.node, "abcd")).state, []

    def pods(ledger):
        seen.append(ledger.name)
        return len(ledger.pods)

    state.levels(pods)
    seen.clear()
    for name in "bc":
        changed = b.Cluster(b.node(name), b.pod("p", on=name)).state.ledgers[0]
        ledgers = [changed if ledger.name == name else ledger for ledger in state.ledgers]
        state = reloaded(state, ledgers, state)

    assert (state.levels(pods).below(1), seen) == (state.named("ad"), ["b", "c"])


@settings(max_examples=15)
@given(st.randoms(use_true_random=True), st.integers(1, 40))
def test_a_short_node_table_is_the_start_of_the_whole_one(random, rows):
    nodes = [b.node(f"n{i:03}", str(random.randint(1, 9)), labels={"pool": random.choice("ab")}) for i in range(120)]
    state = b.Cluster(*nodes).state
    probes = [b.pod("p", "10"), b.pod("q", "10", nodeSelector={"pool": "a"}), b.pod("r", "1", nodeSelector={"x": "y"})]
    assert [e.nodes for e in answers(state, probes, rows)] == [e.nodes[:rows] for e in answers(state, probes, 120)]


amounts = st.none() | st.integers(-5, 50)


@given(st.lists(amounts, min_size=1, max_size=100), st.integers(-6, 51), st.data())
def test_levels_agree_with_a_plain_loop(levels, asked, data):
    positions = st.integers(0, len(levels) - 1)
    among = data.draw(st.sets(positions))
    index = Levels(dict(enumerate(levels)))
    for patch in data.draw(st.lists(st.dictionaries(positions, amounts), max_size=2)):
        index, levels = index.updated(patch), [patch.get(i, level) for i, level in enumerate(levels)]
    limited = {i: level for i, level in enumerate(levels) if level is not None}
    most = max((limited[i] for i in among & limited.keys()), default=None)
    assert index.below(asked) == node_set(i for i, level in limited.items() if level < asked)
    assert index.roomiest(node_set(among)) == node_set(i for i in among & limited.keys() if limited[i] == most)


PIN = {"cpuset": "0,8", "numaNodeResources": [{"node": 0, "resources": {"cpu": "2"}}]}
GPU = {"gpu": [{"minor": 0, "resources": {keys.GPU_CORE: "50", keys.GPU_MEMORY_RATIO: "50"}}]}
GANG = "gang.scheduling.koordinator.sh/"
OF_NODES = {
    keys.NODE_RESERVATION: {"resources": {"cpu": "1"}, "reservedCPUs": "1", "applyPolicy": "Default"},
    keys.SYSTEM_QOS: {"cpuset": "2", "cpusetExclusive": True},
    keys.AMPLIFICATION_RATIO: {"cpu": 1.5, "memory": 1.1},
    keys.RAW_ALLOCATABLE: {"cpu": "16"},
    keys.USAGE_THRESHOLDS: {
        "prodUsageThresholds": {"cpu": 90},
        "aggregatedUsage": {
            "usageThresholds": {"cpu": 80},
            "usageAggregationType": "p95",
            "usageAggregatedDuration": "5m",
        },
    },
    keys.COLOCATION_STRATEGY: {"cpuReclaimThresholdPercent": 70, "degradeTimeMinutes": 5, "resourceDiffThreshold": 0.2},
    keys.THIRD_PARTY_ALLOCATIONS: {"allocations": [{"priority": "koord-batch", "resources": {keys.BATCH_CPU: "1"}}]},
    keys.KUBELET_CPU_POLICY: {"policy": "static", "reservedCPUs": "3", "options": {"full-pcpus-only": "false"}},
    keys.POD_CPU_ALLOCS: [{"uid": "u", "cpuset": "4", "managedByKubelet": True}],
    keys.CPU_TOPOLOGY: {"detail": [{"id": i, "core": i % 8, "socket": 0, "node": i % 8 // 4} for i in range(16)]},
}
OF_PODS = {
    keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": "FullPCPUs"},
    keys.NUMA_TOPOLOGY_SPEC: {"numaTopologyPolicy": "Restricted", "singleNUMANodeExclusive": "Preferred"},
    keys.RESERVATION_AFFINITY: {"reservationSelector": {b.HOST: "a"}, "tolerations": [{"operator": "Exists"}]},
    keys.EXACT_MATCH: {"resourceNames": ["storage"]},
    keys.SCHEDULING + "scheduling-hint": {"nodeNames": ["a"]},
    keys.SCHEDULING + "load-estimated-scaling-factors": {"cpu": 50},
    GANG + "name": "g",
    GANG + "min-available": "1",
    GANG + "groups": ["default/g"],
}
OF_HOLDERS = {keys.RESOURCE_STATUS: PIN, keys.DEVICE_ALLOCATED: GPU, keys.RESTRICTED_OPTIONS: {"resources": ["cpu"]}}
OF_QUOTAS = {keys.QUOTA + "shared-weight": {"cpu": "2"}, keys.QUOTA + "namespaces": ["default"]}
SHARE = {keys.GPU_CORE: "20", keys.GPU_MEMORY_RATIO: "20"}
CARD = {"type": "gpu", "health": True, "resources": dict.fromkeys(SHARE, "100") | {keys.GPU_MEMORY: "16Gi"}}
ANNOTATED = [
    b.node("a", "16", offers=dict.fromkeys(SHARE, "100"), annotations=OF_NODES),
    b.topology(annotations=OF_NODES),
    b.reservation(cpu="4", annotations=OF_HOLDERS),
    b.owner("resident", "2", on="a", inside="r", annotations=OF_HOLDERS),
    b.quota("team", "8", "16", annotations=OF_QUOTAS),
    b.owner("p", "2", asks=SHARE, priority=9000, labels={keys.QOS_CLASS: "LSR"}, annotations=OF_PODS),
]
SETTING = [
    b.metric(),
    b.make("Device", "a", spec={"devices": [CARD]}),
    b.config_map("slo-controller-config", colocation_config={"enable": True}),
    b.scheduler_config(LoadAwareScheduling={"allowCustomizeEstimation": True}),
]
odd_values = st.sampled_from(
    [None, True, -1, 0, 2**63, -(2**63), 10**40, 1e308, 0.5, "", "x", "\ud800", "9e99", "-4", "0-4096", [], {}, [[]]]
)


def spoiled(value, data):
    """The same JSON, with one value somewhere inside replaced."""
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 5)) == 0:
        return data.draw(odd_values)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = spoiled(value[key], data)
    return value


@settings(max_examples=300)
@given(st.data(), st.sampled_from(["v1.5", "v1.8"]))
def test_no_malformed_annotation_raises_or_stops_the_rest(data, release):
    manifests = copy.deepcopy(ANNOTATED)
    annotations = data.draw(st.sampled_from(manifests))["metadata"]["annotations"]
    key = data.draw(st.sampled_from(sorted(annotations)))
    if annotations[key][0] in "[{" and data.draw(st.integers(0, 4)):
        annotations[key] = json.dumps(spoiled(json.loads(annotations[key]), data))
    else:
        annotations[key] = data.draw(st.text(max_size=8))
    cluster = b.Cluster(*manifests, *SETTING, b.node("sound"), release=release)
    explanations = cluster.explain_all(
        manifests[-1], b.pod("bystander", namespace="other", nodeSelector={b.HOST: "sound"})
    )
    assert explanations[1].verdict == "fits"
    assert msgspec.json.encode([explanations, cluster.detail()])
    assert restored(stored(cluster.state.ledgers), list[Ledger]) == cluster.state.ledgers
