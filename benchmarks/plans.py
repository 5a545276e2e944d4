"""Each goal of the planner, on a generated GPU cluster that is fragmented."""

import time

from benchmarks.figures import Report
from koordweb.engine.plans.planner import make_plan
from tests.plans.checking import built, question
from tests.plans.clusters import fragmented

_NODES = 1523


def measure(report: Report) -> None:
    for goal, most_seconds, objects in (
        ("start", 5, fragmented(1, _NODES, 0.7, members=16)),
        ("remove", 30, fragmented(1, _NODES, 0.55)),
        ("add", 30, fragmented(1, _NODES, 0.9, backlog=1000)),
    ):
        started = time.process_time()
        plan = make_plan(built(objects), question(goal, "train-0"))
        note = f"{_NODES:,} nodes; count {plan.count}, bound {plan.bound}"
        report.add(f"plan {goal}: CPU time", time.process_time() - started, "s", most_seconds, note)
