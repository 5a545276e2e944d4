"""Free cards, the largest job that could start, and the GPU that the usual pods cannot use."""

import pytest

from koordweb.engine.reports.gpu_room import Job, cards_on, gpu_room
from koordweb.kube import keys
from tests.engine.builders import Cluster, make, node, owner, pod, reservation
from tests.engine.test_devices import WHOLE, holding
from tests.engine.test_gpu_figures import NVIDIA, share


def machine(name, cards, model="A100", pool="train", down=(), annotations=None, labels=None, **options):
    listed = [{"type": "gpu", "minor": n, "health": n not in down, "resources": WHOLE} for n in range(cards)]
    offers = {NVIDIA: str(cards), **share(100 * cards)}
    named = {keys.NODE + "gpu-model": model, "karpenter.sh/nodepool": pool}
    device = make("Device", name, spec={"devices": listed}, annotations=annotations, labels=labels)
    return node(name, offers=offers, labels=named, **options), device


def user(name, on, minor, percent=100, cpu="1"):
    return pod(name, cpu, on=on, asks=share(percent), annotations=holding(percent, minor))


def room(*objects, **settings):
    return gpu_room(Cluster(*objects, **settings).state)


def test_free_cards_and_jobs_by_model_and_pool():
    found = room(
        *machine("a", 4),
        *machine("b", 4, down=[3]),
        *machine("c", 2, "T4", "serve"),
        node("plain"),
        user("whole", "a", 0),
        user("part", "b", 0, 30),
    )

    assert [(g.model, g.pool, g.nodes, g.cards, g.unhealthy, g.free, g.free_cards) for g in found.groups] == [
        ("A100", "train", 2, 7, 1, 5.7, 5),
        ("T4", "serve", 1, 2, 0, 2, 2),
    ]
    assert found.total.jobs == [Job(3, 1), Job(2, 3), Job(1, 3)]
    assert found.groups[1].jobs[0] == Job(2, 1)


def test_the_largest_job_is_one_that_the_scheduler_would_place():
    pairs = {keys.SCHEDULING + "gpu-partitions": {"1": [{"minors": [n]} for n in range(4)], "2": [{"minors": [0, 1]}]}}
    linked = machine("a", 4, annotations=pairs, labels={keys.NODE + "gpu-partition-policy": "Honor"})
    cordoned, tainted = (
        machine("b", 8, unschedulable=True),
        machine("c", 1, taints=[{"key": NVIDIA, "effect": "NoSchedule"}]),
    )

    found = room(*linked, *cordoned, *tainted, user("p", "a", 0)).total

    assert (found.free_cards, found.jobs) == (12, [Job(1, 2)])


@pytest.mark.parametrize(
    ("waiting", "unusable"),
    [
        # Free are 0.3, 1 and 1. The two that run cannot use the 0.3.
        (share(30), (0.3 + 0.3 + 0) / 3),
        (share(200), (0.3 + 0.3 + 0.3) / 3),
        (share(300), (0.3 + 0.3 + 2.3) / 3),
        (share(30) | {"cpu": "7"}, (0.3 + 0.3 + 2.3) / 3),
        ({"cpu": "100"}, (0.3 + 0.3) / 2),
    ],
)
def test_unusable_is_what_a_usual_pod_cannot_use_on_average(waiting, unusable):
    found = room(*machine("a", 4), user("whole", "a", 0), user("most", "a", 1, 70), pod("w", asks=waiting)).total

    assert (found.free, found.unusable) == (2.3, pytest.approx(unusable, abs=0.005))


def test_a_node_without_a_device_has_the_cards_that_it_offers():
    state = Cluster(node(offers={NVIDIA: "4"}), pod("p", on="a", asks={NVIDIA: "3"})).state
    [drawn] = cards_on(state, ["a"])

    assert [[holder.object.name for holder in card.holders] for card in drawn.cards] == [["p"], ["p"], ["p"], []]
    assert [card.minor for card in drawn.cards[:3]] == [None] * 3
    assert gpu_room(state).total.jobs == [Job(1, 1)]


def test_a_reservation_and_its_pod_hold_one_card():
    held = reservation("r", asks=share(100), annotations=holding(100))
    inside = owner("x", on="a", inside="r", asks=share(50), annotations=holding(50))

    assert room(*machine("a", 2), held, inside).total.free == 1


def test_what_is_free_is_unknown_without_the_pods():
    cluster = Cluster(*machine("a", 2), unread={"Pod": "Forbidden."})
    found = gpu_room(cluster.state).total

    assert (found.cards, found.free, found.free_cards, found.unusable, found.jobs) == (2, None, None, None, [])
    assert cluster.nodes["a"].gpus.free is None
    assert [card.taken_percent for card in next(cards_on(cluster.state, ["a"])).cards] == [None, None]
