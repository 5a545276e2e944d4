"""Remedies for a tried workload aim at all of its replicas."""

import random

import pytest
from msgspec.structs import replace

from koordweb.engine.remedies import advise_replicas
from koordweb.engine.scheduling.replicas import LikePods
from koordweb.kube import keys
from tests.engine import builders as b
from tests.remedies.checking import applied
from tests.support.worded import worded

APART = {"podAntiAffinity": {b.REQUIRED: [{"topologyKey": b.HOST, "labelSelector": {"matchLabels": {"app": "w"}}}]}}


def advice(stored, manifest, count):
    def replicate(pod):
        return [replace(pod, metadata=replace(pod.metadata, name=pod.name + "x" * at)) for at in range(count)]

    return worded(advise_replicas(*b.read([manifest]), replicate, b.Cluster(*stored).state))


def fitting(manifests, count):
    """Places the last so many times, on a cluster that is read anew each time."""
    *stored, pod = manifests
    for placed in range(count):
        if not (nodes := b.Cluster(*stored).open_nodes(pod)):
            return placed
        named = pod["metadata"] | {"name": f"placed-{placed}"}
        stored.append(pod | {"metadata": named, "spec": pod["spec"] | {"nodeName": min(nodes)}})
    return count


@pytest.mark.parametrize(
    ("stored", "pod", "count", "first"),
    [
        ([b.node("a"), b.node("b")], b.pod("p", "3"), 6, "Lower its cpu request from 3 cores to 2.666 cores."),
        ([b.node()], b.pod("p", "9"), 2, "Lower its cpu request from 9 cores to 4 cores."),
        ([b.node()], b.pod(labels={"app": "w"}, affinity=APART), 3, "Drop its required anti-affinity"),
        ([b.node(), b.quota("q", "2", "2")], b.pod("p", "1", labels={keys.QUOTA_NAME: "q"}), 5, "Raise quota q's max"),
    ],
)
def test_each_remedy_makes_room_for_every_replica(stored, pod, count, first):
    remedies = advice(stored, pod, count).remedies

    assert fitting([*stored, pod], count) < count
    assert remedies[0].text.startswith(first)
    for remedy in remedies:
        assert remedy.text.endswith(f" All {count} replicas then fit.")
        assert fitting(applied([*stored, pod], remedy.changes), count) == count


def tight_cluster(chance):
    """Each node has at most one replica more to give, by one fix or another."""
    for name in "abcde":
        held = chance.choice([{}, {keys.NODE_RESERVATION: {"resources": {"cpu": "2"}}}])
        yield b.node(name, chance.choice("468"), annotations=held, unschedulable=chance.random() < 0.2)
        yield from chance.choice([[], [b.reservation(f"on-{name}", on=name)], [b.metric(name, "1")]])


@pytest.mark.parametrize("seed", range(4))
def test_counting_replicas_gives_the_advice_that_placing_each_does(seed, monkeypatch):
    stored, pod = list(tight_cluster(random.Random(seed))), b.pod("p", "2")
    questions = [(stored, pod, fitting([*stored, pod], 20) + more) for more in (2, 3, 16)]
    counted = [advice(*question) for question in questions]

    monkeypatch.setattr(LikePods, "of", lambda *_: None)

    assert counted == [advice(*question) for question in questions]
    assert any(found.remedies for found in counted)


def test_replicas_that_all_fit_need_no_advice():
    found = advice([b.node()], b.pod("p", "2"), 4)
    assert (found.remedies, found.suggestions, found.stopped_early) == ([], [], False)


def test_where_nothing_makes_room_for_all_a_remedy_says_how_far_it_goes():
    found = advice([b.node()], b.pod("p", "9"), 50)
    assert [remedy.text for remedy in found.remedies] == [
        "Lower its cpu request from 9 cores to 8 cores. Only 1 of the 50 replicas then fits."
    ]
    assert found.suggestions == ["Add nodes with room for 50 more pods, each of 9 cores of cpu."]
    assert advice([b.node()], b.pod("p", "8"), 50).remedies == []
