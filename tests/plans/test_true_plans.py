"""On clusters of every kind, each step of a plan holds when the cluster is analysed anew."""

import random
from itertools import combinations

import pytest

from koordweb.engine.plans.planner import make_plan, review
from tests.engine.builders import read
from tests.plans.checking import built, carry_out, planned, question
from tests.plans.clusters import big, constrained, fragmented, gang, owned, replicas


@pytest.mark.parametrize("seed", range(4))
def test_plans_hold_under_spread_anti_affinity_pinned_cpus_quotas_and_reservations(seed):
    objects, chance = constrained(seed), random.Random(seed)
    backlog = [pod for n in range(5) for pod in replicas(chance, f"new{n}", 3, chance.choice(["6", "8", "12"]))]

    start = planned([*objects, *gang(3, "12")], "start", "train-0")
    remove, add = planned(objects, "remove"), planned([*objects, *backlog], "add")

    assert start.bound <= start.count and start.moves and len(start.placements) == 3
    assert 0 < remove.count <= remove.bound
    assert 0 < add.bound <= add.count


@pytest.mark.parametrize(
    ("goal", "options"),
    [("start", {"fill": 0.6, "members": 2}), ("remove", {"fill": 0.5}), ("add", {"fill": 0.9, "backlog": 20})],
)
def test_a_gpu_cluster_gives_one_plan_whatever_the_order_of_its_objects(goal, options):
    objects, asked = read(fragmented(1, 20, **options)), question(goal, "train-0")

    plan = make_plan(built(objects), asked)

    assert plan.count and plan == make_plan(built(objects[::-1]), asked)
    assert {step.state for step in review(built(objects), asked, plan)[0].steps} == {"holds"}
    carry_out(built(objects), plan)


@pytest.mark.parametrize("seed", range(20))
def test_with_room_elsewhere_the_moves_are_the_fewest_of_all_and_the_bound_is_no_higher(seed):
    chance, names = random.Random(seed), "abc"
    pods = [(f"{on}-{n}", on, chance.randint(1, 4)) for on in names for n in range(3)]
    size, count = chance.randint(5, 9), chance.randint(2, 3)
    objects = [*map(big, names, ["12"] * 3), *(big(f"spare{n}", "4") for n in range(9)), *gang(count, str(size))]

    plan = planned([*objects, *(owned(name, str(cpu), on=on) for name, on, cpu in pods)], "start", "train-0")

    def starts(leaving):
        return sum((12 - sum(p[2] for p in pods if p[1] == on and p not in leaving)) // size for on in names) >= count

    fewest = next(n for n in range(10) if any(map(starts, combinations(pods, n))))
    assert plan.bound <= fewest == plan.count


@pytest.mark.parametrize("goal", ["start", "remove", "add"])
def test_a_search_that_is_cancelled_at_any_point_gives_a_true_plan_or_none(goal):
    objects = read(
        fragmented(2, 12, 0.9 if goal == "add" else 0.5, members=2 * (goal == "start"), backlog=16 * (goal == "add"))
    )
    asked, calls, progress = question(goal, "train-0"), [], []
    whole = make_plan(built(objects), asked, (), lambda: calls.append(1), lambda done, total: progress.append(done))

    plans = []
    for limit in (0, len(calls) // 3, len(calls) // 2, len(calls) - 2):
        left = iter(range(limit))
        plans.append(plan := make_plan(built(objects), asked, (), lambda left=left: next(left, None) is None))
        carry_out(built(objects), plan)

    assert whole.found and not whole.stopped_early and progress
    assert plans[0].stopped_early and not plans[0].found and plans[-1].found
