"""Remedies that change the cluster and leave the pod as it is."""

import json

import pytest

from koordweb.kube import keys
from tests.engine.builders import metric, node, owner, pod, quota, reservation, scheduler_config, topology
from tests.remedies.checking import Scene, applied
from tests.remedies.test_requests import PINNED

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
KUBELET = {"nodeInfo": {"kubeletVersion": "v1.34.0"}}

PARENT = {keys.QUOTA + "is-parent": "true"}


def within(name, **labels):
    return {"labels": {keys.QUOTA_NAME: name} | labels}


def annotation(manifest, remedy, key):
    return json.loads(applied([manifest], remedy.changes)[0]["metadata"]["annotations"][key])


def test_uncordoning_takes_the_cordons_taint_along():
    soft = {"key": "soft", "effect": "PreferNoSchedule"}
    cordoned = node(unschedulable=True, taints=[soft, CORDON])
    (remedy,) = Scene(cordoned, pod()).remedies().values()
    assert applied([cordoned], remedy.changes)[0]["spec"] == {"taints": [soft]}
    assert remedy.commands == ["kubectl uncordon node/a"]


def test_the_smallest_idle_reservation_that_makes_room_is_released():
    holds = reservation("small", "1"), reservation("enough", "2"), reservation("large", "4")
    remedy = Scene(node(), *holds, pod("p", "3")).remedies()["release-reservation"]
    assert remedy.text == "Delete the idle Reservation enough on a."
    assert remedy.cost == "The 2 cores of cpu that enough keeps for pods with app=owner will no longer be kept."


def test_a_reservation_in_use_is_never_released():
    scene = Scene(node(), reservation("r", "6"), owner("x", "1", on="a", inside="r"), pod("p", "3"))
    assert list(scene.remedies()) == ["lower-request"]


def test_the_apply_policy_is_changed_and_the_rest_of_the_annotation_kept():
    reserving = node(annotations={keys.NODE_RESERVATION: {"resources": {"memory": "8Gi"}, "by": "ops"}})
    remedy = Scene(reserving, pod("p", "1", "60Gi")).remedies()["change-apply-policy"]
    assert annotation(reserving, remedy, keys.NODE_RESERVATION) == {
        "resources": {"memory": "8Gi"},
        "by": "ops",
        "applyPolicy": "ReservedCPUsOnly",
    }
    assert "8 GiB of memory" in remedy.cost


def test_fewer_cpus_are_reserved_in_koordlets_copy_too_but_the_command_touches_only_the_node():
    reserved = {keys.NODE_RESERVATION: {"reservedCPUs": "0-2,8-10", "applyPolicy": "ReservedCPUsOnly"}}
    scene = Scene(node(cpu="16", annotations=reserved), topology(annotations=reserved), pod("p", "12", **PINNED))
    remedy = scene.remedies()["shrink-reserved-cpus"]
    assert remedy.text == "Give up CPUs 2,9-10 of a's reserved CPUs 0-2,8-10."
    assert [change.kind for change in remedy.changes] == ["Node", "NodeResourceTopology"]
    assert [command.split()[:4] for command in remedy.commands] == [["kubectl", "annotate", "--overwrite", "node/a"]]
    assert scene.after(remedy.changes[:1]).explanation("p").verdict == "blocked"


@pytest.mark.parametrize(("allocatable", "offered"), [("8", False), ("6", True)])
def test_the_apply_policy_is_changed_only_where_the_shared_pool_has_the_cpus(allocatable, offered):
    reserving = node(cpu=allocatable, annotations={keys.NODE_RESERVATION: {"reservedCPUs": "0-1"}})
    reserving["status"]["capacity"] = reserving["status"]["allocatable"] | {"cpu": "8"}
    remedies = Scene(reserving, pod("p", str(int(allocatable) - 1))).remedies()
    assert ("change-apply-policy" in remedies, "shrink-reserved-cpus" in remedies) == (offered, True)


def test_enough_cpus_are_given_up_to_leave_a_shared_pool():
    reserved = {keys.NODE_RESERVATION: {"reservedCPUs": "0-1,8-9", "applyPolicy": "ReservedCPUsOnly"}}
    around = node(cpu="16", annotations=reserved), topology(annotations=reserved)
    remedy = Scene(*around, pod("p", "14", **PINNED)).remedies()["shrink-reserved-cpus"]
    assert remedy.text == "Give up CPUs 1,8-9 of a's reserved CPUs 0-1,8-9."
    assert "shrink-reserved-cpus" not in Scene(*around, pod("p", "16", **PINNED)).remedies()


def test_a_reserved_count_is_lowered():
    scene = Scene(node(annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "4"}}}), pod("p", "5"))
    assert scene.remedies()["shrink-reserved-cpus"].text == "Reserve 3 instead of 4 CPUs on a."


@pytest.mark.parametrize(("release", "percent"), [("v1.8", 86), ("v1.5", 76)])
def test_a_load_threshold_is_raised_just_enough_and_the_others_stay_in_force(release, percent):
    busy = node(annotations={"node.alpha.kubernetes.io/ttl": "0"}, status=KUBELET)
    remedy = Scene(busy, metric(cpu="6"), pod("p", "1"), release=release).remedies()["raise-load-threshold"]
    assert annotation(busy, remedy, keys.USAGE_THRESHOLDS) == {"usageThresholds": {"cpu": percent, "memory": 95}}
    assert "node.alpha.kubernetes.io/ttl" in applied([busy], remedy.changes)[0]["metadata"]["annotations"]


def test_a_node_without_annotations_is_given_some():
    bare = node()
    del bare["metadata"]["annotations"]
    assert "raise-load-threshold" in Scene(bare, metric(cpu="6"), pod("p", "1")).remedies()


def test_no_threshold_is_raised_to_where_it_protects_nothing():
    assert Scene(node(), metric(cpu="7900m"), pod("p", "1")).remedies() == {}


def test_an_expired_metric_calls_for_restarting_koordlet():
    advice = Scene(node(), metric(age=999), scheduler_config(), pod("p", "1")).advice()["p"]
    assert (advice.remedies, advice.suggestions) == ([], ["Restart koordlet on a, where the NodeMetric has expired."])


def test_a_quotas_max_is_raised_with_its_parents():
    quotas = quota("org", "0", "4", labels=PARENT), quota("team", "0", "3", parent="org")
    remedy = Scene(node(), *quotas, pod("p", "5", **within("team"))).remedies()["raise-quota"]
    assert remedy.text == (
        "Raise quota org's max cpu by 1 core to 5 cores. Raise quota team's max cpu by 2 cores to 5 cores."
    )


def test_a_quota_is_not_raised_where_its_webhook_would_refuse_the_write():
    under_a_leaf = quota("org", "0", "8"), quota("team", "0", "3", parent="org")
    assert list(Scene(node(), *under_a_leaf, pod("p", "5", **within("team"))).remedies()) == ["lower-request"]


def test_a_higher_min_names_who_loses_by_it():
    quotas = quota("ours", "2", "8"), quota("theirs", "2", "8")
    pods = pod("p", "5", **within("ours")), pod("x", "7", **within("theirs"))
    remedy = Scene(node(), *quotas, *pods).remedies()["raise-quota"]
    assert remedy.text == "Raise quota ours's min cpu by 3 cores to 5 cores."
    assert remedy.cost == "Other quotas lose runtime: theirs (1 core of cpu)."


def test_a_protected_pod_may_borrow_or_have_the_min_raised():
    scene = Scene(node(), quota("team", "3", "8"), pod("p", "5", **within("team", **{keys.PREEMPTIBLE: "false"})))
    assert list(scene.remedies()) == ["lower-request", "allow-preemption", "raise-quota"]


def test_a_key_is_added_to_a_lone_quota_but_never_in_a_tree_where_the_webhook_refuses_it():
    others = node(), quota("other", "0", {"cpu": "8", "memory": "8Gi"}), pod("p", "1", "1Gi", **within("team"))
    lone = Scene(*others, quota("team", "0", "4"), release="v1.5").remedies()["raise-quota"]
    assert [operation["path"] for operation in lone.changes[0].patch] == ["/spec/max/memory"]

    tree = quota("org", "0", "4"), quota("team", "0", "4", parent="org")
    advice = Scene(*others, *tree, release="v1.5").advice()["p"]
    assert advice.remedies == []
    assert advice.suggestions[0].startswith("Recreate its tree of quotas with memory in every max.")


@pytest.mark.parametrize("release", ["v1.5", "v1.6", "v1.7", "v1.8"])
def test_a_quota_is_raised_under_the_deprecated_name_that_it_has(release):
    old = "koordinator.sh/batch-cpu"
    tree = quota("org", {}, {old: "1000"}, labels=PARENT), quota("team", {}, {old: "1000"}, parent="org")
    subject = pod("p", asks={keys.BATCH_CPU: "2000"}, **within("team"))
    remedy = Scene(node(offers={keys.BATCH_CPU: "8000"}), *tree, subject, release=release).remedies()["raise-quota"]
    assert [raised["spec"]["max"] for raised in applied(tree, remedy.changes)] == [{old: "2000"}] * 2
