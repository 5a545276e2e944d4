"""A card counts once, and under every name, whichever name a pod asked for."""

import pytest

from koordweb.kube.keys import GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO
from tests.engine.builders import Cluster, node, owner, pod, reservation
from tests.engine.test_devices import DEVICE, holding

NVIDIA, GIB = "nvidia.com/gpu", 1 << 30
TWO_CARDS = node(offers={NVIDIA: "2", GPU: "200", GPU_CORE: "200", GPU_MEMORY_RATIO: "200", GPU_MEMORY: "32Gi"})
ONE_LEFT = [1, 100, 100, 100, 16 * GIB]


def share(percent):
    return dict.fromkeys((GPU_CORE, GPU_MEMORY_RATIO), str(percent))


def free(*objects):
    lines = Cluster(TWO_CARDS, *objects).nodes["a"].resources
    return [lines[name].free for name in (NVIDIA, GPU, GPU_CORE, GPU_MEMORY_RATIO, GPU_MEMORY)]


@pytest.mark.parametrize(
    "asks", [{NVIDIA: "1"}, {GPU: "100"}, share(100), {GPU_MEMORY_RATIO: "100"}, {GPU_MEMORY: "16Gi"}]
)
def test_a_whole_card_is_gone_under_every_name(asks):
    assert free(DEVICE, pod(on="a", asks=asks, annotations=holding(100))) == ONE_LEFT
    assert free(DEVICE, pod(on="a", asks=asks)) == ONE_LEFT
    assert free(pod(on="a", asks=asks)) == ONE_LEFT


@pytest.mark.parametrize(("minors", "whole"), [((0, 0), 1), ((0, 1), 0)])
def test_a_card_that_is_partly_taken_is_no_whole_card(minors, whole):
    pods = (pod(f"p{n}", on="a", asks=share(25), annotations=holding(25, minor)) for n, minor in enumerate(minors))
    assert free(DEVICE, *pods) == [whole, 150, 150, 150, 24 * GIB]


def test_a_reservations_card_is_not_idle_once_its_pod_has_it_under_another_name():
    held = reservation("r", asks={GPU_CORE: "100", GPU_MEMORY_RATIO: "100"}, annotations=holding(100))
    inside = owner("x", on="a", inside="r", asks={NVIDIA: "1"}, annotations=holding(100))

    assert free(DEVICE, held) == free(DEVICE, held, inside) == ONE_LEFT
    assert Cluster(TWO_CARDS, DEVICE, held, inside).detail().reservations[0].idle[GPU_CORE] == 0
