"""What a real API server and each release's koord-manager made of new pods."""

import gzip
import json
from pathlib import Path

import pytest

from koordweb.kube.quantity import exact
from tests.admission.trying import answer
from tests.engine.builders import Cluster

DEFAULTS = {"schedulerName": "default-scheduler", "priority": 0, "preemptionPolicy": "PreemptLowerPriority"}


def comparable(flat):
    """A recording has a pod's metadata and spec in one, and a container's resources in the container."""
    containers = {
        (group, own["name"], side): exact(own.get("resources", own).get(side, {}))
        for group in ("containers", "initContainers")
        for own in flat.get(group, ())
        for side in ("requests", "limits")
    }
    plain = {name: flat.get(name) or DEFAULTS.get(name) for name in (*DEFAULTS, "priorityClassName", "nodeSelector")}
    tolerations = {tuple(sorted(toleration.items())) for toleration in flat["tolerations"]}
    texts = flat.get("labels", {}), flat.get("annotations", {})
    return plain, texts, containers, tolerations, exact(flat.get("overhead", {}))


@pytest.mark.parametrize("release", ["v1.5", "v1.6", "v1.7", "v1.8"])
def test_pods_are_admitted_and_refused_as_recorded(release):
    recording = json.loads(gzip.decompress((Path(__file__).parent / f"recordings/{release}.json.gz").read_bytes()))
    probes = [probe for probe in recording["probes"] if probe["object"]["kind"] == "Pod"]
    cluster = Cluster(*recording["cluster"]["items"], release="")

    trials = answer(cluster, *(probe["object"] for probe in probes), each=True).workloads

    assert {"refused" in probe for probe in probes} == {True, False}
    for probe, trial in zip(probes, trials, strict=True):
        ours = trial.explanation
        assert (ours.cause == "admission-refused") == ("refused" in probe), (probe, ours.headline)
        if "refused" in probe:
            assert (ours.admitted, ours.choice) == (None, None)
        else:
            assert comparable(ours.admitted["metadata"] | ours.admitted["spec"]) == comparable(probe["admitted"])
