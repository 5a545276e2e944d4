"""koordweb against a real kube-scheduler, on seeded random clusters."""

from functools import partial

import pytest

from tests.engine.builders import Cluster
from tests.engine.random_clusters import RandomCluster
from tests.support.programs import eventually, program, running


@pytest.fixture(params=range(4), ids="seed {}".format)
def generated(request, control_plane, tmp_path):
    """The scheduler starts after the objects exist, so it has seen them all before its first attempt."""
    scheduler, cluster = program("kube-scheduler"), RandomCluster(request.param, probes=80)
    cluster.objects = [control_plane.create(manifest) for manifest in cluster.objects]
    flags = [f"--kubeconfig={control_plane.kubeconfig()}", "--leader-elect=false", "--secure-port=0"]
    with running([scheduler, *flags], tmp_path / "scheduler.log"):
        yield cluster
    for found in cluster.objects:
        control_plane.delete(found["kind"], found["metadata"]["name"], found["metadata"].get("namespace", ""))


def once_tried(control_plane, name):
    found = control_plane.get("Pod", name, "default")
    return found if found["spec"].get("nodeName") or found["status"].get("conditions") else None


def test_kube_scheduler_says_what_koordweb_says(control_plane, generated):
    version = control_plane.call("GET", "/version")["gitVersion"]
    cluster = Cluster(*generated.objects, api_version=version)
    ours = {explanation.name: explanation for explanation in cluster.explain_all(*generated.probes)}
    blocked = [probe for probe in generated.probes if ours[probe["metadata"]["name"]].verdict == "blocked"]
    assert len(blocked) >= 10

    for probe in blocked:
        control_plane.create(probe)
    for name in (probe["metadata"]["name"] for probe in blocked):
        tried = eventually(partial(once_tried, control_plane, name))
        control_plane.delete("Pod", name, "default")
        assert "nodeName" not in tried["spec"], ours[name].message
        assert tried["status"]["conditions"][0]["message"].startswith(ours[name].message + " ")

    # A delayed claim would wait for a volume controller, and none runs.
    others = [probe for probe in generated.probes if probe not in blocked and "late-" not in str(probe)]
    assert others
    for probe in others:
        allowed = Cluster(*generated.objects, api_version=version).open_nodes(probe)
        if allowed:
            control_plane.create(probe)
            generated.objects.append(eventually(partial(once_tried, control_plane, probe["metadata"]["name"])))
            assert generated.objects[-1]["spec"].get("nodeName") in allowed, generated.objects[-1]["status"]
