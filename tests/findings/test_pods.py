import pytest

from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import aged, alibaba, codes, only

CLUSTER = [b.node(), b.scheduler_config()]
WHOLE_CORES = {keys.RESOURCE_SPEC: {"preferredCPUBindPolicy": "FullPCPUs"}}
LSR = {keys.QOS_CLASS: "LSR"}
GANG = "gang.scheduling.koordinator.sh/"


@pytest.mark.parametrize("on", ["a", None])
@pytest.mark.parametrize(
    ("code", "written", "sound", "words"),
    [
        ("class-label-mistyped", {"labels": {keys.QOS_CLASS: "lsr"}}, {"labels": LSR}, "Write LSR."),
        (
            "class-label-mistyped",
            {"labels": {keys.PRIORITY_CLASS: "batch"}},
            {"labels": {keys.PRIORITY_CLASS: "koord-batch", keys.PRIORITY: "1"}},
            "Write koord-batch.",
        ),
        ("class-label-mistyped", {"labels": {"koordinator.sh/qos-class": "LS"}}, {"labels": {"qos": "x"}}, "Rename"),
        ("class-label-mistyped", {"annotations": LSR}, {"annotations": LSR, "labels": LSR}, "a label"),
        (
            "be-pod-ordinary-resources",
            {"labels": {keys.QOS_CLASS: "BE"}, "cpu": "1"},
            {"labels": {keys.QOS_CLASS: "BE"}},
            keys.BATCH_CPU,
        ),
        ("annotation-ignored", {"annotations": WHOLE_CORES}, {"annotations": WHOLE_CORES, "labels": LSR}, "=LSR"),
        (
            "annotation-ignored",
            {"annotations": {keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": "FullPCPU"}}, "labels": LSR},
            {"annotations": WHOLE_CORES | {keys.RESOURCE_STATUS: {"cpuset": "0,8"}}},
            "Write FullPCPUs.",
        ),
        (
            "annotation-ignored",
            {"annotations": {keys.RESERVATION_AFFINITY: {"selector": {}}}},
            {"annotations": {keys.RESERVATION_AFFINITY: {"reservationSelector": {}}}},
            "reservationSelector",
        ),
        (
            "wrong-scheduler",
            {"annotations": b.MUST_RESERVE, "schedulerName": "default-scheduler"},
            {"schedulerName": "default-scheduler", "labels": {keys.QOS_CLASS: "LS"}},
            "schedulerName: koord-scheduler",
        ),
    ],
)
def test_a_pod_that_does_not_get_what_it_says(on, code, written, sound, words):
    found = only(code, *CLUSTER, b.pod(on=on, **written))

    assert (found.kind, found.namespace, found.name, found.node) == ("Pod", "default", "p", on or "")
    assert words in found.fix
    assert codes(*CLUSTER, b.pod(on=on, **sound)) == []
    assert codes(*CLUSTER, b.pod(on=on, status={"phase": "Succeeded"}, **written)) == []


def test_a_misspelt_scheduler_but_not_somebody_elses():
    assert "koord-scheduler" in only("wrong-scheduler", *CLUSTER, b.pod(schedulerName="kord-scheduler")).fix
    assert codes(*CLUSTER, b.pod(schedulerName="volcano", annotations=b.MUST_RESERVE)) == []


@pytest.mark.parametrize(
    "installed", [[], [alibaba(), b.scheduler_config()], [b.scheduler_config(name="default-scheduler")]]
)
def test_default_scheduler_is_not_wrong_where_it_may_be_koordinators(installed):
    assert codes(b.node(), *installed, b.pod(annotations=b.MUST_RESERVE, schedulerName="default-scheduler")) == []


def test_a_gang_whose_members_give_no_minimum():
    def members(minimum, age=3600):
        written = {GANG + "name": "g", GANG + "min-available": minimum}
        return [b.pod(f"m{i}", annotations=written, meta=aged(age)) for i in range(2)]

    assert "default/g" in only("gang-undefined", *CLUSTER, *members("three")).evidence
    assert codes(*CLUSTER, *members("3")) == codes(*CLUSTER, *members("three", age=5)) == []


def test_a_gang_whose_pod_group_is_missing():
    member = b.pod(labels={"pod-group.scheduling.sigs.k8s.io": "g"}, meta=aged(3600))

    assert "no PodGroup" in only("gang-undefined", *CLUSTER, member, b.make("PodGroup", "other")).evidence
    assert codes(*CLUSTER, member, b.make("PodGroup", "g")) == codes(*CLUSTER, member) == []


@pytest.mark.parametrize(
    "foreign",
    [{"labels": {"scheduling.x-k8s.io/pod-group": "g"}}, {"annotations": {"scheduling.k8s.io/group-name": "g"}}],
)
def test_a_gang_of_another_schedulers(foreign):
    assert "no gang" in only("gang-label-ignored", *CLUSTER, b.pod(on="a", **foreign)).evidence
    assert codes(*CLUSTER, b.pod(on="a", schedulerName="volcano", **foreign)) == []
