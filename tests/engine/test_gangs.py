import pytest

from koordweb.engine.explain.pending import explain, waiting
from koordweb.kube import keys
from tests.engine.builders import MUST_RESERVE, Cluster, make, metric, node, pod, quota, reservation, topology
from tests.support.worded import worded

GANG = "gang.scheduling.koordinator.sh/"


def members(count, cpu="3", *, needs=None, gang="g", start=0, annotations=None, **options):
    declared = {GANG + "name": gang, GANG + "min-available": str(needs or count)} | (annotations or {})
    return [pod(f"{gang}-{i}", cpu, annotations=declared, **options) for i in range(start, start + count)]


def verdicts(cluster, *manifests):
    return {explanation.verdict for explanation in cluster.explain_all(*manifests)}


def test_members_that_fit_alone_may_not_fit_together():
    state = Cluster(node(), *members(3)).state
    explanation = worded(explain(waiting(state)[0], state))
    gang = explanation.gang
    assert (gang.name, gang.needed, gang.present, gang.placed, gang.blocking_member.name) == (
        "default/g",
        3,
        3,
        2,
        "g-2",
    )
    assert (explanation.verdict, explanation.message) == ("blocked", "0/1 nodes are available: 1 Insufficient cpu.")
    assert explanation.headline.startswith("Gang default/g cannot start: 2 of the 3 members")


def test_the_minimum_is_enough():
    assert verdicts(Cluster(node()), *members(3, needs=2)) == {"fits"}


def test_an_incomplete_gang_says_how_many_exist():
    first, second = Cluster(node(), release="v1.6").explain_all(*members(2, needs=3))
    assert first.headline == "No node is tried: gang default/g has 2 of the 3 members that it needs."
    assert second.message == (
        "0/1 nodes are available: gang child pod not collect enough, gangName: default/g, podName: default/g-1."
    )
    silent = Cluster(node()).explain(members(1, needs=3)[0])
    assert (silent.cause, silent.message) == ("gang-incomplete", None)


def test_a_labelled_gang_needs_its_pod_group():
    labelled, group = (
        pod(labels={"pod-group.scheduling.sigs.k8s.io": "g"}),
        make("PodGroup", "g", spec={"minMember": 1}),
    )
    assert Cluster(node()).explain(labelled).cause == "gang-undefined"
    assert Cluster(node(), group).verdict(labelled) == "fits"
    assert Cluster(node(), unread={"PodGroup": "PodGroups may not be listed."}).verdict(labelled) == "unknown"


@pytest.mark.parametrize("release", ["v1.6", "v1.8"])
def test_the_gangs_of_a_group_start_together(release):
    together = {GANG + "groups": ["default/g", "default/h"]}
    cluster, first = Cluster(node(), release=release), members(1, annotations=together)
    assert cluster.explain(first[0]).cause == "gang-incomplete"
    assert verdicts(cluster, *first, *members(1, gang="h", annotations=together)) == {"fits"}
    assert verdicts(cluster, *first, *members(2, gang="h", annotations=together)) == {"blocked"}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("once-satisfied", ["fits", "fits"]),
        ("waiting-and-running", ["fits", "blocked"]),
        ("only-waiting", ["blocked"] * 2),
    ],
)
def test_what_a_bound_member_counts_for(policy, expected):
    def verdict(needs):
        options = {"needs": needs, "annotations": {GANG + "match-policy": policy}}
        cluster = Cluster(node(), *members(1, on="a", **options))
        (found,) = verdicts(cluster, *members(2, start=1, **options))
        return found

    assert [verdict(2), verdict(3)] == expected


CARD = {"type": "gpu", "health": True, "resources": {keys.GPU_MEMORY_RATIO: "100"}}


@pytest.mark.parametrize(
    ("objects", "options", "cause"),
    [
        ([quota("q", "7", "7")], {"labels": {keys.QUOTA_NAME: "q"}}, "quota-exceeded"),
        ([metric(cpu="35")], {}, "load-over-threshold"),
        ([topology("a", {keys.SYSTEM_QOS: {"cpuset": "0-7"}})], {"labels": {keys.QOS_CLASS: "LSR"}}, "not-enough-cpus"),
        (
            [make("Device", "a", spec={"devices": [CARD, CARD | {"minor": 1}]})],
            {"asks": {keys.GPU_MEMORY_RATIO: "60"}},
            "insufficient-devices",
        ),
        (
            [reservation(cpu="7", policy="Restricted")],
            {"labels": {"app": "owner"}, "annotations": MUST_RESERVE},
            "reservation-too-small",
        ),
    ],
)
def test_each_member_counts_against_the_next(objects, options, cause):
    cluster = Cluster(node("a", "64", offers={keys.GPU_MEMORY_RATIO: "200"}), *objects)
    assert verdicts(cluster, *members(2, **options)) == {"fits"}
    assert {explanation.cause for explanation in cluster.explain_all(*members(3, **options))} == {cause}


def test_members_that_are_placed_on_trial_are_no_usage_of_their_quota():
    cluster = Cluster(node("a", "64"), quota("q", "7", "7"), pod("old", "1", on="a", labels={keys.QUOTA_NAME: "q"}))

    explanation = cluster.explain_all(*members(3, labels={keys.QUOTA_NAME: "q"}))[0]

    (amount,) = explanation.rejections[0].amounts
    assert (explanation.quota.levels[0].resources["cpu"].used, amount.used, amount.asked) == (1000, 1000, 9000)
    assert explanation.headline.endswith("allows 7 cores of cpu with 1 core in use, and 3 of them ask for 9 cores.")


def test_members_waiting_at_permit_are_not_counted_twice():
    waiting_members = members(2, status={"nominatedNodeName": "a"})
    assert verdicts(Cluster(node(), *waiting_members), *waiting_members) == {"fits"}


def test_a_packing_that_depends_on_the_order_is_unknown():
    cluster = Cluster(node("a", "6"), node("b", "4"))
    assert verdicts(cluster, *members(1, "4", needs=3), *members(2, "3", needs=3, start=1)) == {"unknown"}
    assert verdicts(cluster, *members(1, "5", needs=3), *members(2, "3", needs=3, start=1)) == {"blocked"}


@pytest.mark.parametrize(("count", "helps"), [(2, True), (3, False)])
def test_preemption_must_make_room_for_the_whole_gang(count, helps):
    cluster = Cluster(node(), pod("low", "7", on="a"))
    assert cluster.explain_all(*members(count, priority=5))[0].preemption.helps is helps


def test_unlike_members_are_blocked_once_every_arrangement_has_failed():
    """Each size fits by itself, and so does their sum."""
    cluster = Cluster(node("a", "7"), node("b", "7"))
    assert verdicts(cluster, *members(2, "5", needs=3), *members(1, "3", needs=3, start=2)) == {"blocked"}


@pytest.mark.parametrize(("spare", "matters"), [("1", False), ("9", True)])
def test_a_spare_member_that_cannot_fit_spoils_some_rounds(spare, matters):
    ours = Cluster(node()).explain_all(*members(2, needs=2), *members(1, spare, needs=2, start=2))[0]
    assert (ours.verdict, ours.gang.order_matters) == ("fits", matters)
