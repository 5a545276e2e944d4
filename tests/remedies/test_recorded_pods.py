"""Remedies for the pods that the real koord-scheduler refused."""

import re
from functools import cache

import pytest

from koordweb.engine.remedies.patches import patch_of
from koordweb.engine.remedies.resizing import MEBIBYTE, asked_by, resized
from koordweb.kube import keys
from tests.engine.builders import read
from tests.engine.test_recordings import RECORDINGS
from tests.remedies.checking import Scene, applied


@cache
def advised():
    """Each blocked subject, with its scene and its advice."""
    found = []
    for scene in map(Scene.recorded, RECORDINGS):
        advice = scene.advice()
        found += [(scene, name, advice[name]) for name in scene.blocked()]
    return found


def test_nine_in_ten_blocked_pods_get_a_remedy():
    remedied = sum(bool(advice.remedies) for _, _, advice in advised())
    assert len(advised()) > 500
    assert remedied >= 0.9 * len(advised())


def test_the_others_get_a_suggestion():
    assert [name for _, name, advice in advised() if not advice.remedies and not advice.suggestions] == []


def test_a_remedy_makes_its_pod_fit_on_as_many_nodes_as_it_says():
    """For every second pod, as each check reads its cluster anew."""
    for scene, name, advice in advised()[::2]:
        for remedy in advice.remedies:
            scene.check(name, remedy)


@pytest.mark.parametrize(("resource", "grids"), [(keys.CPU, (1, 1000, 2000)), (keys.MEMORY, (MEBIBYTE,))])
def test_no_larger_request_would_fit(resource, grids):
    """For cpu the next millicore, core and pair of cores, since a node may take only whole ones."""
    lone = [
        (scene, name, remedy)
        for scene, name, advice in advised()
        for remedy in advice.remedies
        if re.fullmatch(rf"Lower its {resource} request from \S+ \S+ to \S+ \S+\.", remedy.text)
    ]
    assert len(lone) > 10
    for scene, name, remedy in lone:
        (manifest,) = (manifest for manifest in scene.tried if manifest["metadata"]["name"] == name)
        before, after = read([manifest, *applied([manifest], remedy.changes)])
        lowered = -(-asked_by(after)[resource] // grids[0]) * grids[0]
        for larger in {(lowered // grid + 1) * grid for grid in grids}:
            (grown,) = applied([manifest], [patch_of(before, resized(before, resource, larger))])
            assert scene.cluster.explain(grown, rows=0).verdict != "fits", (remedy.text, larger)
