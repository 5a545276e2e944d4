"""A plan follows the cluster."""

import pytest

from koordweb.engine.plans.plan import PLAN_KEY, Question
from koordweb.engine.plans.planner import make_plan, review
from tests.engine.builders import ago, node, pod, read, reservation
from tests.plans.checking import built, question
from tests.plans.clusters import big, budget, owned

A, B, X, JOB = big("a"), node("b", "4"), owned("x-0", "4", on="a"), pod("job", "8")
MOVED, LATER = owned("x-1", "4", on="b"), {"creationTimestamp": ago(-60)}
FENCED = big("a", taints=[{"key": PLAN_KEY, "value": "p", "effect": "NoSchedule"}])


def states(asked, before, after, tried=()):
    plan = make_plan(built(before), asked, tried)
    return [step.state for step in review(built(after), asked, plan, tried)[0].steps]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([FENCED, B, X, JOB, reservation("move", "4", on="b", labels={PLAN_KEY: "p"})], ["holds", "holds"]),
        ([A, B, MOVED, JOB], ["done", "holds"]),
        ([A, B, MOVED, pod("job", "8", on="a")], ["done", "done"]),
        ([A, B, X, JOB, pod("rival", "1", on="b")], ["broken", "broken"]),
        ([A, B, X, JOB, budget("x", 0)], ["broken", "broken"]),
        ([A, B, MOVED, JOB, pod("rival", "1", on="a")], ["done", "broken"]),
        ([A, B, X], ["holds", "broken"]),
        ([A, X, JOB], ["broken", "broken"]),
    ],
)
def test_the_steps_of_a_start(after, expected):
    assert states(question("start"), [A, B, X, JOB], after) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [([A, B, MOVED], "holds"), ([B, MOVED], "done"), ([A, B, MOVED, pod("late", "1", on="a")], "broken")],
)
def test_a_removal(after, expected):
    assert states(question("remove"), [A, B, X], after) == ["done", expected]


def test_a_node_that_has_joined_stands_for_a_copy():
    joined = big("fresh")
    joined["metadata"] |= LATER

    assert states(question("add"), [A, X, JOB], [A, X, JOB, joined]) == ["done", "holds"]


def test_a_tried_pod_is_done_once_its_real_one_runs():
    real = pod("job-7d9f-abcde", "8", on="a", meta=LATER)

    assert states(Question("start"), [A, B, X], [A, B, MOVED], read([JOB])) == ["done", "holds"]
    assert states(Question("start"), [A, B, X], [A, B, MOVED, real], read([JOB])) == ["done", "done"]
