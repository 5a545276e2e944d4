"""Why not this Reservation?"""

import jsonpatch
import pytest

from koordweb.kube import keys
from tests.support import scene
from tests.support.mirrored import Mirrored

WEB = {"app": "web"}


def wanting(**affinity):
    return {"annotations": {keys.RESERVATION_AFFINITY: affinity}}


@pytest.fixture
def why_not(api):
    def run(pod=None, cpu="1", reservation=None, others=()):
        held = scene.reservation("hold", "2", "a", "web", "Restricted")
        held = jsonpatch.apply_patch(
            held, [{"op": "add", "path": p, "value": v} for p, v in (reservation or {}).items()]
        )
        asking = scene.pod("p", cpu, **{"labels": WEB} | (pod or {}))
        Mirrored().list([*scene.installation(), scene.node("a", "4"), scene.node("b"), held, asking, *others]).settle()
        return api.get("/api/v1/clusters/test/pods/default/p/reservations/hold/").json()

    return run


@pytest.mark.parametrize(
    ("case", "code", "pod_side", "reservation_side"),
    [
        ({"pod": {"schedulerName": "default-scheduler"}}, "scheduler", "default-scheduler", "koord-scheduler"),
        ({"reservation": {"/status/phase": "Failed"}}, "available", "", "Failed"),
        ({"pod": {"labels": {"app": "api"}}}, "owner", "app=api", "app=web"),
        ({"pod": {"labels": {"app": "api"}, "on": "b"}}, "owner", "app=api", "app=web"),
        ({"pod": {"labels": WEB | {keys.RESERVATION_IGNORED: "true"}}}, "ignored", "reservation-ignored", ""),
        ({"pod": {"annotations": {keys.RESERVATION_AFFINITY: "{"}}}, "annotations", "not valid JSON", ""),
        ({"pod": wanting(name="other")}, "name", "other", "hold"),
        ({"reservation": {"/spec/unschedulable": True}}, "schedulable", "", "unschedulable"),
        (
            {"pod": wanting(), "reservation": {"/spec/taints": [{"key": "team", "effect": "NoSchedule"}]}},
            "taints",
            "tolerates none",
            "team:NoSchedule",
        ),
        (
            {"pod": wanting(reservationSelector={"tier": "gold"}), "reservation": {"/metadata/labels/tier": "tin"}},
            "selector",
            "tier=gold",
            "tier=tin",
        ),
        ({"pod": {"annotations": {keys.EXACT_MATCH: {"resourceNames": ["cpu"]}}}}, "exact", "1 core", "2 cores"),
        ({"pod": {"only_on": "b"}}, "node-selected", "hostname=b", "hostname=a"),
        ({"cpu": "3"}, "room-inside", "3 cores", "2 cores left, 1 core short"),
        ({"cpu": "5", "reservation": {"/spec/allocatePolicy": "Aligned"}}, "room-on-node", "5 cores", "1 core short"),
        ({"others": [scene.node("a") | {"spec": {"unschedulable": True}}]}, "node-accepts", "", "unschedulable"),
    ],
)
def test_the_failing_test_is_given_with_the_values_on_both_sides(why_not, case, code, pod_side, reservation_side):
    match = why_not(**case)

    [check] = [check for check in match["checks"] if check["code"] == code]
    assert (match["outcome"], match["failed"]) == ("refused", code)
    assert pod_side in check["pod"] and reservation_side in check["reservation"]


@pytest.mark.parametrize(
    ("pod", "outcome"),
    [
        ({}, "usable"),
        ({"on": "a", "annotations": scene.inside("hold")}, "inside"),
        ({"resourceClaims": [{"name": "gpu"}]}, "unknown"),
    ],
)
def test_outcomes_without_a_failure(why_not, pod, outcome):
    assert why_not(pod)["outcome"] == outcome
