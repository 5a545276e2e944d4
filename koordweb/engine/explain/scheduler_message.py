"""The scheduler's own wording of a failed cycle."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from koordweb.engine.framework.outcomes import EVERY_NODE, Stage
from koordweb.engine.framework.per_node import BY_RESERVATION
from koordweb.engine.scheduling.cycle import By, Cycle
from koordweb.engine.state.nodesets import NodeSet, members

NO_NODES = "no nodes available to schedule pods"


def message(cycle: Cycle) -> str | None:
    """What the cluster's release writes when no node passes Filter, up to its preemption tail."""
    cluster, rejection = cycle.state.cluster, cycle.rejection and cycle.rejection.outcome
    if cycle.passed_filter or (rejection and rejection.stage in (Stage.PRE_ENQUEUE, Stage.PERMIT)):
        return None
    if not cluster.size:
        return NO_NODES
    if rejection and rejection.is_error:
        return rejection.reason
    counts = Counter[str]()
    for by, nodes in cycle.first_failures:
        counts[by.outcome.reason] += nodes.bit_count()
    if cycle.state.upstream.counts_narrowed_nodes and (left_out := cluster.everyone & ~cycle.candidates):
        counts[narrowed_reason(cycle)] = left_out.bit_count()
    sentence = _sentence(cycle, rejection.reason + rejection.sequel if rejection else _histogram(counts))
    return " ".join(filter(None, (sentence, ", ".join(_reservation_items(cycle)))))


def naming(cycle: Cycle, pod: str) -> str | None:
    """The message of a cycle whose rejection ends with the pod's name, as Coscheduling's do."""
    by = cycle.rejection
    named = by and By(by.plugin, replace(by.outcome, sequel=f", podName: {pod}"))
    return message(replace(cycle, rejection=named))


def summary(cycle: Cycle) -> str | None:
    """The first sentence in one wording for all releases, counting each reason once per node."""
    cluster = cycle.state.cluster
    if cycle.passed:
        return None
    if not cluster.size:
        return NO_NODES
    if cycle.rejection:
        return _sentence(cycle, f"{cluster.size} {cycle.rejection.outcome.reason}")
    by_reason: dict[str, NodeSet] = defaultdict(int)
    for by, nodes in cycle.first_failures:
        by_reason[by.outcome.summary or by.outcome.reason] |= nodes
    return _sentence(cycle, _histogram({reason: nodes.bit_count() for reason, nodes in by_reason.items()}))


def narrowed_reason(cycle: Cycle) -> str:
    return f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(by.plugin for by in cycle.narrowings))}]"


def _sentence(cycle: Cycle, body: str) -> str:
    return f"0/{cycle.state.cluster.size} nodes are available:" + (f" {body}." if body else "")


def _histogram(counts: Mapping[str, int]) -> str:
    # Sorted as strings, so "10 …" comes before "2 …".
    return ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items()))


def _reservation_items(cycle: Cycle) -> list[str]:
    matching = cycle.state.matching
    rejection = cycle.rejection and cycle.rejection.outcome
    if (matching.affinity is None and not matching.owned) or (rejection and rejection.stage == Stage.BEFORE_PRE_FILTER):
        return []
    items = list(matching.remarks)
    if cycle.state.release.knows_reservation_options and not matching.ignores:
        items += [(f"for node reason that {reason}", count) for reason, count in sorted(_node_reasons(cycle).items())]
    return [f"{count} {BY_RESERVATION}{text}" for text, count in (*items, ("matched owner total", len(matching.owned)))]


def _node_reasons(cycle: Cycle) -> Counter[str]:
    """For each reason that is the node's fault, how many matched Reservations it keeps the pod from."""
    matched, counts = cycle.state.matching.matched, Counter[str]()
    alike: list[tuple[NodeSet, list[str]]] = [(cycle.state.matching.nodes, [])]
    if cycle.rejection:
        causes = [(EVERY_NODE, cycle.rejection.outcome.reason + cycle.rejection.outcome.sequel)]
    else:
        causes = [(nodes, by.outcome.reason) for by, nodes in cycle.first_failures]
        causes += [(~cycle.candidates, narrowed_reason(cycle))] if cycle.state.upstream.counts_narrowed_nodes else []
    for refused, reason in causes:
        split = (((nodes & refused, [*said, reason]), (nodes & ~refused, said)) for nodes, said in alike)
        alike = [part for parts in split for part in parts if part[0]]
    for nodes, reasons in alike:
        if of_node := [reason for reason in reasons if not reason.startswith(BY_RESERVATION)]:
            rest = sum(max(0, len(matched[position]) - (len(reasons) - len(of_node))) for position in members(nodes))
            for reason in of_node if rest else ():
                counts[reason] += rest
    return counts
