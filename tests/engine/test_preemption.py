import random

import pytest

from koordweb.engine.scheduling import victims
from koordweb.kube import keys
from tests.engine.builders import Cluster, ago, make, metric, node, owner, pod, quota, reservation, topology
from tests.engine.test_gangs import members

URGENT = pod(cpu="4", priority=100)


def test_only_the_victims_that_cannot_be_put_back_are_named():
    residents = [pod(name, "2500m", on="a", priority=rank) for name, rank in (("x", 1), ("y", 2), ("z", 3))]
    cluster = Cluster(node(), node("b"), pod("peer", "8", on="b", priority=100), *residents)
    found = cluster.explain(URGENT).preemption
    assert (found.helps, found.plugin) == (True, "Coscheduling")
    assert [(e.node, [victim.name for victim in e.victims]) for e in found.nodes] == [("a", ["y", "x"])]


def test_a_pod_that_may_not_preempt_gets_no_answer():
    cluster = Cluster(node(), pod("low", "8", on="a"))
    assert cluster.explain(pod(cpu="4", priority=100, preemptionPolicy="Never")).preemption is None


@pytest.mark.parametrize(("release", "helps"), [("v1.8", False), ("v1.6", True)])
def test_protecting_labels_mean_nothing_to_default_preemption(release, helps):
    cluster = Cluster(node(), pod("low", "8", on="a", labels={keys.PREEMPTIBLE: "false"}), release=release)
    assert cluster.explain(URGENT).preemption.helps is helps


@pytest.mark.parametrize(
    "objects",
    [[pod("low", "8", on="a"), metric(cpu="7")], [reservation(cpu="8"), owner("low", "8", on="a", inside="r")]],
    ids=["load stays", "the Reservation stays"],
)
def test_eviction_frees_neither_load_nor_reserved_room(objects):
    assert Cluster(node(), *objects).explain(URGENT).preemption.helps is False


@pytest.mark.parametrize(("release", "helps"), [("v1.6", True), ("v1.5", False)])
def test_eviction_frees_pinned_cpus_since_v1_6(release, helps):
    holder = pod("low", "1", on="a", annotations={keys.RESOURCE_STATUS: {"cpuset": "0-13"}})
    cluster = Cluster(node(labels={keys.CPU_BIND_POLICY: "FullPCPUsOnly"}), topology(), holder, release=release)
    assert cluster.explain(URGENT).preemption.helps is helps


@pytest.mark.parametrize(
    ("release", "helps", "plugin"), [("v1.6", True, "ElasticQuota"), ("v1.8", False, "Coscheduling")]
)
def test_only_the_quotas_own_preemption_gets_a_pod_under_it(release, helps, plugin):
    labels = {keys.QUOTA_NAME: "q"}
    cluster = Cluster(node(), quota("q", "5", "5"), pod("low", "3", on="a", labels=labels), release=release)
    found = cluster.explain(pod(cpu="4", priority=100, labels=labels)).preemption
    assert (found.helps, found.plugin) == (helps, plugin)


def budget(left, name="db", **spec):
    spec = {"selector": {"matchLabels": {"app": "db"}}} | spec
    return make("PodDisruptionBudget", name, spec=spec, status={"disruptionsAllowed": left})


def evictions(found):
    return [(eviction.node, [victim.name for victim in eviction.victims]) for eviction in found.nodes]


DB_AND_WEB = pod("db", "4", on="a", priority=1, labels={"app": "db"}), pod("web", "4", on="a", priority=2)


def test_a_budget_steers_until_v1_6_and_is_broken_since():
    before, since = (
        Cluster(node(), budget(0), *DB_AND_WEB, release=release).explain(URGENT).preemption
        for release in ("v1.6", "v1.8")
    )
    assert (evictions(before), before.nodes[0].broken_budgets) == ([("a", ["web"])], [])
    assert (evictions(since), [b.name for b in since.nodes[0].broken_budgets]) == ([("a", ["db"])], ["db"])
    assert since.detail.endswith("break PodDisruptionBudget default/db: Coscheduling evicts without regard to budgets.")
    assert "break" not in Cluster(node(), budget(1), *DB_AND_WEB).explain(URGENT).preemption.detail


def test_an_empty_selector_steers_nothing_and_is_still_broken():
    found = Cluster(node(), budget(0, selector={}), *DB_AND_WEB, release="v1.6").explain(URGENT).preemption
    assert evictions(found) == [("a", ["db"])] and "never forbids" in found.detail


def test_unread_budgets_are_mentioned_and_leave_the_choice_open():
    cluster = Cluster(node(), *DB_AND_WEB, release="v1.6", unread={"PodDisruptionBudget": "They may not be listed."})
    found = cluster.explain(URGENT).preemption
    assert (found.helps, found.chosen) == (True, None) and found.notes[0].endswith("They may not be listed.")


@pytest.mark.parametrize(("age", "chosen"), [(60, "b"), (600, None), (6000, "a")])
def test_the_younger_pod_goes_and_a_tie_is_said(age, chosen):
    low = [pod(on, "8", on=on, status={"startTime": ago(seconds)}) for on, seconds in (("a", 600), ("b", age))]
    found = Cluster(node(), node("b"), *low, release="v1.6").explain(URGENT).preemption
    assert (found.chosen, len(found.notes)) == (chosen, chosen is None)


@pytest.mark.parametrize(("priorities", "chosen"), [((1, 1), "b"), ((1, 3), None), ((3, 3), "a")])
def test_coscheduling_goes_by_the_first_pods_priority_and_not_by_their_number(priorities, chosen):
    on_b = [pod(f"b{i}", "4", on="b", priority=rank) for i, rank in enumerate(priorities)]
    cluster = Cluster(node(), node("b"), pod("a", "8", on="a", priority=2), *on_b)
    assert cluster.explain(pod(cpu="8", priority=100)).preemption.chosen == chosen


def test_coscheduling_clears_a_whole_node_for_members_that_cannot_share_it():
    low = [pod(f"{on}{i}", cpu, on=on) for on in "ab" for i, cpu in enumerate(("2", "6"))]
    found = Cluster(node(), node("b"), *low).explain_all(*members(2, "6", priority=5))[0].preemption
    assert evictions(found) == [("a", ["a0", "a1"]), ("b", ["b1"])]


@pytest.mark.parametrize("seed", range(12))
def test_sums_name_the_victims_that_running_filter_does(seed, monkeypatch):
    rng = random.Random(seed)
    sizes = ((f"{rng.randint(1, 20)}00m", f"{rng.randint(1, 16)}Gi", rng.randint(0, 3)) for _ in range(12))
    low = [
        pod(f"p{i}", cpu, memory, on="abc"[i % 3], priority=rank, labels={"app": rng.choice(["db", "web"])})
        for i, (cpu, memory, rank) in enumerate(sizes)
    ]
    nodes = [node(name, offers={"pods": "4"}) for name in "abc"]
    cluster, urgent = (
        Cluster(*nodes, *low, budget(1), release=rng.choice(["v1.6", "v1.8"])),
        pod("u", "5", "40Gi", priority=3),
    )
    by_sums = cluster.explain(urgent).preemption
    monkeypatch.setattr(victims, "_FIT_CODES", ())

    assert by_sums.nodes and cluster.explain(urgent).preemption == by_sums
