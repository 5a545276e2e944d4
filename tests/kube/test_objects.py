import msgspec
import pytest

from koordweb.kube.classes import classify
from koordweb.kube.kinds import concerns_koordinator
from koordweb.kube.meta import Unreadable
from koordweb.kube.quantity import amounts
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import Requirement, Taint, Toleration
from tests.engine.builders import config_map, container, pod, read

SIDECAR = container("500m", name="side", restartPolicy="Always")


def millicores(manifest, **formula):
    return amounts(pod_requests(read([manifest])[0], **formula))["cpu"]


def test_a_sidecar_counts_beside_later_init_containers():
    manifest = pod(cpu="1", initContainers=[SIDECAR, container("1200m", name="init")], overhead={"cpu": "100m"})
    assert millicores(manifest) == 1800
    assert millicores(manifest, sidecars=False) == 1300


def test_pod_level_requests_replace_the_containers():
    manifest = pod(cpu="1", resources={"requests": {"cpu": "3"}})
    assert (millicores(manifest), millicores(manifest, pod_level=False)) == (3000, 1000)


@pytest.mark.parametrize(
    ("spec", "reason", "counted"), [("1", "", 2000), ("3", "Deferred", 3000), ("3", "Infeasible", 2000)]
)
def test_a_resized_pod_counts_with_the_most_that_it_may_hold(spec, reason, counted):
    status = {
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert millicores(pod(cpu=spec, on="a", status=status), resized=True) == counted


@pytest.mark.parametrize(
    ("options", "classes"),
    [
        ({}, ("koord-batch", "BE")),
        ({"cpu": "1"}, ("koord-prod", "LS")),
        ({"cpu": "1", "memory": "1Gi", "limits": {"cpu": "1", "memory": "1Gi"}}, ("koord-prod", "LSR")),
        ({"priority": 9000, "labels": {"koordinator.sh/qosClass": "BE"}}, ("koord-prod", "BE")),
        ({"cpu": "1", "priority": 7999}, ("koord-mid", "LS")),
        ({"cpu": "1", "priority": 5500, "labels": {"koordinator.sh/priority-class": "batch"}}, ("koord-prod", "LS")),
    ],
)
def test_classes(options, classes):
    found = classify(read([pod(**options)])[0])
    assert (found.priority_class, found.qos_class) == classes


def test_environment_arguments_and_foreign_annotations_are_dropped():
    private = container("1", env=[{"name": "TOKEN", "value": "hunter2"}], args=["hunter2"])
    manifest = pod(containers=[private], annotations={"kubectl.kubernetes.io/last-applied-configuration": "hunter2"})
    assert b"hunter2" not in msgspec.json.encode(read([manifest]))


def test_a_malformed_object_says_what_is_wrong_and_keeps_its_node():
    (found,) = read([pod(cpu="lots", on="a")])
    assert isinstance(found, Unreadable)
    assert found.node == "a"
    assert "Expected a quantity" in found.problem


def test_only_koordinators_config_maps_are_kept():
    maps = read([config_map("other", secret="x"), config_map("ack-slo-config", "kube-system")])
    assert [concerns_koordinator(found) for found in maps] == [False, True]


@pytest.mark.parametrize(
    ("operator", "values", "value", "accepted"),
    [("NotIn", ["a"], None, True), ("Gt", ["4"], "10", True), ("Gt", ["4"], "x", False), ("Sometimes", [], "a", False)],
)
def test_requirements(operator, values, value, accepted):
    assert Requirement("key", operator, values).accepts(value) is accepted


def test_tolerations():
    taint = Taint("team", "a", "NoSchedule")
    assert Toleration(operator="Exists").covers(taint)
    assert not Toleration("team", value="b").covers(taint)
    assert not Toleration("team", "Exists", effect="NoExecute").covers(taint)
