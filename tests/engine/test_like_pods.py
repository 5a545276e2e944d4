"""Counting replicas without scoring gives what placing them one after another does."""

import random

import pytest
from msgspec.structs import replace

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.explain.pending import with_objects
from koordweb.engine.scheduling.replicas import LikePods
from koordweb.engine.state.deadline import never
from koordweb.engine.whatif.placing import place
from koordweb.kube import keys
from koordweb.kube.pods import Pod
from tests.engine import builders as b
from tests.engine.random_clusters import RandomCluster
from tests.engine.test_recordings import RECORDINGS, cluster_of, load, offered


def figures(state):
    return [(node.requested, node.load, node.cpus) for node in state.ledgers]


def counted(pod, count, state):
    """None where each needs a whole cycle."""
    pods = [replace(pod, metadata=replace(pod.metadata, name=f"{pod.name}-{n}")) for n in range(count)]
    state = with_objects(state, pods)
    first = cycle_state(pods[0], state)
    if not (alike := first and LikePods.of(pods, first)):
        return None
    in_turn, filled, scored = state.fork(), state.fork(), state.fork()
    placed = next((n for n, pod in enumerate(pods) if not place(pod, in_turn)), count)
    assert (alike.may_all_fit or placed < count) and (alike.is_ordered or alike.fitting == placed), pod.name
    assert alike.place(filled, never, scores=False) == alike.place(scored, never, scores=True) == placed
    assert scored.ledgers == in_turn.ledgers, pod.name
    assert not alike.fill_every_node or figures(filled) == figures(in_turn), pod.name
    return placed


@pytest.mark.parametrize("seed", range(24))
def test_as_many_fit_as_when_each_takes_its_turn(seed):
    chance = random.Random(seed)
    if seed % 6 == 0:
        generated = RandomCluster(seed, probes=30)
        state, probes = b.Cluster(*generated.objects).state, generated.probes
    else:
        recording = load(chance.choice(RECORDINGS))
        state, probes = cluster_of(recording).state, [m for probe in recording["probes"][:8] for m in offered(probe)]
    for pod in (found for found in b.read(probes) if isinstance(found, Pod)):
        counted(pod, chance.choice([3, 12, 30]), state)


@pytest.mark.parametrize(
    ("stored", "options", "fitting"),
    [
        ([], {}, 16),
        ([b.metric("a", "2")], {}, 11),
        ([b.quota("q", "2", "5")], {"labels": {keys.QUOTA_NAME: "q"}}, 5),
        ([b.quota("q", "2", "5")], {"labels": {keys.QUOTA_NAME: "q", keys.PREEMPTIBLE: "false"}}, 2),
        ([b.pod("nominee", "3", status={"nominatedNodeName": "a"})], {}, 13),
        ([b.metric("a", "2", pods=[("p-3", b.usage("1"), "koord-prod")])], {}, None),
        ([b.reservation()], {"labels": {"app": "owner"}}, None),
    ],
)
def test_load_quotas_and_nominees_are_counted(stored, options, fitting):
    state = b.Cluster(b.node("a"), b.node("b"), *stored).state

    assert counted(*b.read([b.pod("p", "1", **options)]), 20, state) == fitting


@pytest.mark.parametrize(("key", "fitting"), [(b.HOST, 2), (b.ZONE, 1)])
def test_replicas_that_keep_apart_take_a_domain_each(key, fitting):
    apart = {"podAntiAffinity": {b.REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": "w"}}}]}}
    state = b.Cluster(*(b.node(name, labels={b.ZONE: "z"}) for name in "ab")).state

    assert counted(*b.read([b.pod(labels={"app": "w"}, affinity=apart)]), 5, state) == fitting
