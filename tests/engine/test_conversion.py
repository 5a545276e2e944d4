"""Ledgers that are converted to another release, or to other settings, equal those that are built under them."""

import random
from itertools import permutations

import pytest
from msgspec.structs import replace

from koordweb.engine.config.installation import read_installation
from koordweb.engine.config.releases import RELEASES
from koordweb.engine.ledger import conversion
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.classes import BATCH, PROD
from koordweb.kube.objects import Objects
from koordweb.sources.demo.cluster import DemoCluster, as_object
from tests.engine import builders as b
from tests.engine.test_recordings import RECORDINGS, cluster_of, load

NAMES = [release.name for release in RELEASES.values()]
LOAD_SETTINGS = (
    {"usageThresholds": {"cpu": 40, "memory": 80}},
    {"usageThresholds": {"cpu": 0, "memory": 80}},
    {"usageThresholds": {"cpu": 50}},
    {"prodUsageThresholds": {"cpu": 30}},
    {"prodUsageThresholds": {"cpu": 45}, "scoreAccordingProdUsage": True},
    {"prodUsageIncludeSys": True, "prodUsageThresholds": {"cpu": 30}},
    {"aggregated": {"usageThresholds": {"cpu": 55}, "usageAggregationType": "p95"}},
    {"aggregated": {"usageThresholds": {"cpu": 70}, "usageAggregationType": "p95"}},
    {"aggregated": {"scoreAggregationType": "p95", "scoreAggregatedDuration": "5m"}},
    {"estimatedScalingFactors": {"cpu": 20}},
    {"estimatedSecondsAfterPodScheduled": 900},
    {"resourceWeights": {"cpu": 3}},
    {"resourceWeights": {"cpu": 3, "memory": 1}},
    {"nodeMetricExpirationSeconds": 5},
)


def state_of(objects, release, now=b.NOW):
    return ClusterState.of(objects, read_installation(objects, koordinator=release), now)


def assert_every_pair_converts(objects, now=b.NOW):
    states = {name: state_of(objects, name, now) for name in NAMES}
    for old, new in permutations(NAMES, 2):
        converted = states[old].fork()
        converted.judge_as(new)
        assert converted.ledgers == states[new].ledgers, (old, new)


def odd_node(name, chance):
    """Each thing that releases read differently is on about one node in eight, so that it is often the only one."""

    def rarely(value, otherwise=None):
        return value if chance.random() < 0.125 else otherwise

    own = rarely({keys.USAGE_THRESHOLDS: {"usageThresholds": {"cpu": chance.choice([0, 30]), "pods": 5}}}, {})
    labels = {keys.NODE + "gpu-model": "H100", keys.NODE + "gpu-vendor": rarely("other", "nvidia")}
    yield b.node(name, "16", labels=labels, annotations=own | rarely({keys.AMPLIFICATION_RATIO: {"cpu": 1.5}}, {}))
    yield b.topology(name, {keys.NODE_RESERVATION: {"reservedCPUs": rarely("0-3,8-11", "0,5")}})
    yield from rarely([b.make("Device", name, spec={"devices": [{"type": "gpu", "minor": 0, "health": True}]})], ())
    spec = rarely({"initContainers": [b.container("1", name="side", restartPolicy="Always")]}, {})
    spec |= rarely({"resources": {"requests": {"cpu": "3"}}}, {})
    since = {"type": "PodScheduled", "status": "True", "lastTransitionTime": b.ago(chance.choice([20, 600, 600, 9999]))}
    resized = rarely([{"name": "main", "resources": {"requests": {"cpu": "5"}}}], [])
    status = {"conditions": [since], "containerStatuses": resized}
    yield b.owner(name, "2", on=name, inside=name, limits={"cpu": "4"}, status=status, **spec)
    options = rarely({"taints": [{"key": "own", "effect": "NoSchedule"}]}, {})
    options |= rarely({"annotations": {keys.NODE_RESERVATION: {"resources": {"cpu": "1"}}}}, {})
    template = rarely({"resources": {"requests": {"memory": "1Gi"}}})
    yield b.reservation(name, rarely("1", "6"), on=name, template=template, **options)
    spans = [{"duration": d, "usage": rarely({}, {"p95": b.usage(rarely("1", "6"))})} for d in ("5m", "30m")]
    yield b.metric(
        name,
        rarely("1", "5"),
        pods=rarely([], [(name, b.usage("1500m"), rarely(BATCH, PROD))]),
        aggregated=rarely([], spans),
        hostApplicationMetric=[{"name": "agent", "usage": b.usage("1"), "priority": rarely("", PROD)}],
    )


def odd_cluster(seed, *more):
    chance = random.Random(seed)
    return Objects(b.read([*more, *(manifest for n in range(40) for manifest in odd_node(f"n{n}", chance))]))


def test_the_demo_converts_between_any_two_releases():
    demo = DemoCluster(24, b.NOW)
    assert_every_pair_converts(Objects(as_object(m) for kind in b.KINDS for m in demo.manifests(kind, b.NOW, {})))


@pytest.mark.parametrize("seed", range(8))
def test_recorded_clusters_convert_between_any_two_releases(seed):
    for path in random.Random(seed).sample(RECORDINGS, 4):
        cluster = cluster_of(load(path))
        assert_every_pair_converts(cluster.objects, cluster.now)


@pytest.mark.parametrize("seed", range(len(LOAD_SETTINGS)))
def test_odd_nodes_convert_between_any_two_releases(seed):
    assert_every_pair_converts(odd_cluster(seed, b.scheduler_config(LoadAwareScheduling=LOAD_SETTINGS[seed])))


@pytest.mark.parametrize("seed", range(4))
def test_odd_nodes_convert_to_other_load_settings(seed):
    state = state_of(odd_cluster(seed), NAMES[seed])
    for settings in ({}, *LOAD_SETTINGS, {}, LOAD_SETTINGS[0], LOAD_SETTINGS[9]):
        config = b.scheduler_config(LoadAwareScheduling=settings)
        state.apply(*b.read([config]))
        assert state.ledgers == state_of(odd_cluster(seed, config), NAMES[seed]).ledgers, settings


def plain_state(fetched):
    objects = Objects(b.read([b.node(), b.topology(), b.metric(), b.reservation(), b.scheduler_config()]))
    built = state_of(objects, "v1.8")

    def lookup(names):
        fetched.extend(names)
        return objects.by_node

    return ClusterState(built.ledgers, built.objects, built.installation, b.NOW, lookup)


def test_a_plain_node_is_not_fetched():
    state = plain_state(fetched := [])
    for name in NAMES:
        state.judge_as(name)
    state.apply(*b.read([b.scheduler_config(LoadAwareScheduling=LOAD_SETTINGS[0])]))

    assert (fetched, state.ledger("a").load["koord-scheduler"].ordinary.gauges["cpu"].threshold) == ([], 40)


def test_a_difference_that_nobody_has_classified_has_the_ledger_rebuilt(monkeypatch):
    state = plain_state([])
    old = state.installation
    new = replace(old, manager=replace(old.manager, release=replace(old.manager.release, orders_profiles=False)))
    assert conversion.Conversion(old, new).of(state.ledger("a")) is state.ledger("a")

    monkeypatch.setattr(conversion, "IN_NO_LEDGER", conversion.IN_NO_LEDGER - {"orders_profiles"})

    assert conversion.Conversion(old, new).of(state.ledger("a")) is None
    assert conversion.Conversion(old, replace(old, manager_plugins=[])).of(state.ledger("a")) is None
