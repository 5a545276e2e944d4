"""How many nodes are left after each plugin, in the scheduler's order."""

from collections import defaultdict

from koordweb.engine.explain.explanations import FunnelStep
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.messages import Message, verbatim


def funnel(cycle: Cycle) -> list[FunnelStep]:
    """Only the plugins that are the first to refuse some node."""
    left = cycle.state.cluster.everyone
    if rejection := cycle.rejection:
        reason = verbatim(rejection.outcome.reason)
        return [FunnelStep(rejection.plugin, rejection.outcome.stage, left.bit_count(), 0, [reason])]
    refused: dict[tuple[str, str], NodeSet] = defaultdict(int)
    reasons: dict[tuple[str, str], dict[Message, None]] = defaultdict(dict)
    for narrowing in cycle.narrowings:
        refused[narrowing.plugin, Stage.PRE_FILTER] |= ~narrowing.outcome.nodes
        reasons[narrowing.plugin, Stage.PRE_FILTER][narrowing.outcome.description] = None
    for by, nodes in cycle.first_failures:
        refused[by.plugin, by.outcome.stage] |= nodes
        reasons[by.plugin, by.outcome.stage][verbatim(by.outcome.summary or by.outcome.reason)] = None
    steps = []
    for key, nodes in refused.items():
        lost, left = left & nodes, left & ~nodes
        steps.append(FunnelStep(*key, lost.bit_count(), left.bit_count(), list(reasons[key])))
    return [step for step in steps if step.refused]
