"""What each goal asks for, what may move for it, and what is said where there is no plan."""

import pytest

from koordweb.engine.plans.planner import make_plan
from koordweb.kube import keys
from koordweb.kube.gangs import NETWORK_SPEC
from tests.engine.builders import HOST, ZONE, ago, make, metric, node, pod, quota, reservation, topology
from tests.engine.test_network_plans import NETWORK
from tests.plans.checking import built, moved, planned, question, reasons
from tests.plans.clusters import GANG, apart, big, budget, gang, gpu_node, gpu_pod, owned
from tests.support.worded import worded

SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def in_the_way(*objects):
    """The job needs all of `a`, and `b` has room for a pod of 4 cores."""
    return [big("a"), node("b", "4"), pod("job", "8"), *objects]


@pytest.mark.parametrize(
    ("blocker", "code"),
    [
        (pod("x", "4", on="a"), "bare"),
        (owned("x", "4", on="a", kind="DaemonSet"), "node-bound"),
        (owned("x", "4", on="a", kind="Node"), "node-bound"),
        (owned("x", "4", on="a", priority=2_000_000_000), "critical"),
        (owned("x", "4", on="a", annotations={GANG + "name": "g"}), "gang"),
        (owned("x", "4", on="a", annotations={keys.EVICTION_COST: "2147483647"}), "marked"),
        (owned("x", "4", on="a", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}), "marked"),
        (owned("x", "4", on="a", annotations={"karpenter.sh/do-not-disrupt": "true"}), "marked"),
        (owned("x", "4", on="a", volumes=SCRATCH), "local-data"),
        (owned("x", "4", on="a", volumes=[{"name": "v", "hostPath": {"path": "/v"}}]), "local-data"),
        (owned("x", "4", on="a", schedulerName="volcano"), "scheduler"),
    ],
)
def test_a_pod_that_may_not_move_is_named(blocker, code):
    plan = planned(in_the_way(blocker), "start")

    assert not plan.found
    assert [(o.code, o.about.name) for o in plan.obstacles if o.nodes == ["a"]] == [(code, "x")]
    assert planned(in_the_way(blocker), "remove").remove == ["a"] * (code == "node-bound")


@pytest.mark.parametrize(
    "options",
    [
        {"exclude_namespaces": ("default",)},
        {"exclude_labels": ("app in (x,y)",)},
        {"exclude_nodes": ("b",)},
        {"max_moves": 0},
        {"allow_local_data": False},
    ],
)
@pytest.mark.parametrize("goal", ["start", "remove"])
def test_the_user_says_what_may_move(goal, options):
    objects = in_the_way(owned("x", "4", on="a", volumes=SCRATCH))

    assert moved(planned(objects, goal, allow_local_data=True)) == [("x", "b")]
    refused = planned(objects, goal, **{"allow_local_data": True} | options)
    assert not refused.found and refused.obstacles


@pytest.mark.parametrize(
    ("budgets", "said"),
    [
        ([budget("x", 0)], "PodDisruptionBudget default/x allows no disruption."),
        ([budget("x", 1)], "PodDisruptionBudget default/x allows only 1 disruption."),
        ([budget("x", 5), budget("x", 5, "y")], "more than one PodDisruptionBudget selects it: x and y."),
    ],
)
@pytest.mark.parametrize("goal", ["start", "remove"])
def test_a_budget_in_the_way_is_named(goal, budgets, said):
    objects = in_the_way(owned("x-0", "2", on="a"), owned("x-1", "2", on="a"))

    assert planned([*objects, budget("x", 2)], goal).found
    assert said in " ".join(reasons(planned([*objects, *budgets], goal)))


@pytest.mark.parametrize(
    "precious",
    [
        {"priority": 10},
        {"annotations": {keys.DELETION_COST: "5"}},
        {"annotations": {keys.EVICTION_COST: "5"}},
        {"status": {"startTime": ago(9000)}},
    ],
)
@pytest.mark.parametrize("name", ["w", "y"])
def test_among_equally_few_moves_the_least_disruptive_wins(name, precious):
    objects = in_the_way(owned("x", "4", on="a"), big(name), owned(name, "4", on=name, **precious))

    assert [move.name for move in planned(objects, "start").moves] == ["x"]


def test_a_pod_with_no_place_gets_one_by_a_further_move():
    objects = [big("a"), node("b", "5"), node("c", "2"), owned("x", "4", on="a"), owned("y", "2", on="b")]

    assert moved(planned([*objects, pod("job", "8")], "start")) == [("y", "c"), ("x", "b")]
    assert moved(planned(objects, "remove")) == [("y", "c"), ("x", "b")]


@pytest.mark.parametrize(
    ("blocker", "job", "more"),
    [
        ({}, {"affinity": apart("x")}, []),
        ({"affinity": apart("job")}, {}, []),
        ({}, {}, [metric("a", "15", pods=[("x", {"resources": {"cpu": "14"}}, "koord-prod")])]),
        (
            {"annotations": {keys.RESOURCE_STATUS: {"cpuset": "0-7"}}},
            {
                "labels": {keys.QOS_CLASS: "LSR"},
                "annotations": {keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": "FullPCPUs"}},
            },
            [topology("a")],
        ),
    ],
)
def test_a_pod_is_moved_that_is_in_the_way_by_more_than_its_size(blocker, job, more):
    pods = [owned("w", "1", on="a"), owned("x", "1", on="a", **blocker), owned("y", "1", on="a")]
    waiting = owned("job", "6", "1Gi", nodeSelector={"pool": "big"}, **job)

    assert moved(planned([big("a", "16"), node("b"), *pods, waiting, *more], "start")) == [("x", "b")]


def test_a_reservation_is_started_and_its_owner_may_use_one():
    objects = [big("a"), node("b", "4"), owned("x", "4", on="a")]

    assert moved(planned([*objects, reservation("r", "8", on=None)], "start", "r", "Reservation")) == [("x", "b")]
    owner = pod("job", "8", labels={"app": "owner"})
    plan = planned([*objects, reservation("r", "4", policy=""), owner], "start")
    assert (moved(plan), plan.bound) == ([("x", "b")], 1)


def test_a_gang_gets_room_for_its_minimum():
    objects = [big("a"), big("b"), big("c"), *(owned(f"x-{on}", "2", on=on) for on in "abc")]

    plan = planned([*objects, *gang(3, "8", minimum=2)], "start", "train", "Gang")

    assert (plan.headline, plan.bound, len(plan.placements)) == ("Moving 2 pods would start Gang default/train.", 2, 2)


def test_a_gang_that_must_share_a_block_gets_room_in_one():
    nodes = [big(name, labels={"spine": "s", "block": name[0]}) for name in ("a1", "a2", "b1", "b2")]
    counts = {"a1": 1, "a2": 3, "b1": 1, "b2": 2}
    pods = [owned(f"{on}-{n}", "1", on=on) for on, count in counts.items() for n in range(count)]
    spec = {NETWORK_SPEC: {"gatherStrategy": [{"layer": "Block", "strategy": "MustGather"}]}}

    plan = planned([NETWORK, *nodes, *pods, *gang(2, "8", annotations=spec)], "start", "train-0")

    assert (plan.count, plan.bound, sorted(p.to for p in plan.placements)) == (3, 3, ["b1", "b2"])


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        (
            [pod("job", "8"), owned("y", "4", on="b")],
            "It asks for 8 cores of cpu, and all nodes together have 4 cores free.",
        ),
        ([pod("job", "8", labels={keys.QUOTA_NAME: "q"}), quota("q", "1", "2")], "Insufficient quotas"),
        (gang(1, "8", name="job", minimum=2), "members"),
    ],
)
def test_what_no_move_mends_is_said(objects, said):
    plan = planned(
        [big("a"), node("b", "4"), owned("x", "4", on="a"), *objects], "start", objects[0]["metadata"]["name"]
    )

    assert not plan.found and said in " ".join(reasons(plan))


def test_what_cannot_be_checked_is_said_and_not_relied_on():
    objects = in_the_way(owned("x", "4", on="a"))

    unread = worded(make_plan(built(objects, unread={"PodDisruptionBudget": "Forbidden."}), question("start")))
    doubted = worded(make_plan(built(objects, unread={"Reservation": "Forbidden."}), question("start")))

    assert unread.found and "PodDisruptionBudgets were not checked" in unread.unchecked[0]
    assert not doubted.found and doubted.unchecked == ["Forbidden."]


def test_shares_are_put_together_to_free_a_node():
    shares = [gpu_pod("x", 1, 40, [0], "b"), gpu_pod("y", 1, 40, [0], "c"), gpu_pod("z", 1, 100, [0], "a")]

    plan = planned(
        [*gpu_node("a", 8, 1), *gpu_node("b", 8, 1, "small"), *gpu_node("c", 8, 1, "small"), *shares], "remove"
    )

    assert (plan.remove, plan.bound, len(plan.moves)) == (["a"], 1, 2)


def test_a_node_that_is_marked_or_holds_a_reservation_stays():
    marked = big("a", annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})

    plan = planned([marked, big("b"), big("c"), reservation(on="b")], "remove")

    assert (plan.remove, [(o.code, o.nodes) for o in plan.obstacles]) == (
        ["c"],
        [("marked", ["a"]), ("reservation", ["b"])],
    )


def test_a_copy_carries_its_daemon_sets_and_its_reservation():
    full = [big("a", "10", annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "1"}}}), pod("x", "8", on="a")]
    objects = [*full, owned("agent", "1", on="a", kind="DaemonSet"), *(pod(f"p{n}", "3") for n in range(6))]

    plan = planned([*objects, pod("huge", "9")], "add")

    assert plan.headline == "Adding 3 nodes would place 6 of 7 pending pods."
    assert reasons(plan) == [
        "Pod default/huge would stay pending, even on a new node. The scheduler would say: Insufficient cpu."
    ]


def test_each_pod_gets_the_kind_of_node_that_it_needs_and_room_that_is_free_is_used():
    nodes = [big("a", labels={ZONE: "x"}), big("b", labels={ZONE: "y"}), pod("x", "8", on="a"), pod("y", "6", on="b")]

    plan = planned([*nodes, pod("p", "8", nodeSelector={ZONE: "y"}), pod("q", "2")], "add")

    assert {p.name: p.to for p in plan.placements} == {"p": "b-copy-1", "q": "b"}
    assert [(new.name, new.like) for new in plan.add] == [("b-copy-1", "b")]


def test_no_node_is_added_for_a_gang_that_cannot_start():
    capped = gang(3, "8", labels={keys.QUOTA_NAME: "q"})
    objects = [big("a"), pod("x", "8", on="a"), quota("q", "16", "16"), *capped, *gang(1, "8", name="few", minimum=2)]

    plan = planned([*objects, make("Namespace", "default"), pod("p", "8")], "add")

    assert ([p.name for p in plan.placements], plan.count) == (["p"], 1)
    assert sorted(o.code for o in plan.obstacles) == ["gang", "no-place"]


def test_a_new_node_counts_as_a_domain_for_the_pods_that_go_to_the_present_ones():
    rule = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule"}
    spread = {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]}
    objects = [big("a"), owned("web-0", "4", on="a", **spread), owned("web-1", "1", **spread), pod("p", "6")]

    assert {p.name: p.to for p in planned(objects, "add").placements} == {"web-1": "a-copy-1", "p": "a-copy-1"}


def test_a_moved_pod_keeps_off_a_members_node_where_it_would_take_the_members_card():
    def member(*arguments, annotations, **options):
        return owned(*arguments, annotations={GANG + "name": "train", GANG + "min-available": "2"}, **options)

    nodes = [*gpu_node("a", 8, 3), *gpu_node("b", 8, 2), *gpu_node("c", 64, 1)]
    halves = [gpu_pod("stays", 1, 50, [0], "a", pod), gpu_pod("x", 1, 50, [0], "b")]
    members = [gpu_pod(f"train-{n}", 1, 100, [0, 1], build=member) for n in range(2)]

    plan = planned([*nodes, *halves, *members], "start", "train", "Gang")

    assert (moved(plan), plan.obstacles) == ([("x", "c")], [])
