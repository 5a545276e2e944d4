"""The one sentence that an operator reads first."""

from koordweb.engine.explain.causes import CAUSES, intended_nodes, ruled_out
from koordweb.engine.explain.explanations import Blocker
from koordweb.engine.explain.ranking import near_miss
from koordweb.engine.framework.outcomes import Rejection, Shortfall
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.kube.units import humanize


def fits(cycle: Cycle) -> str:
    total = cycle.state.cluster.size
    sentence = f"It fits on {cycle.fitting.bit_count():,} of {total:,} node{'s' * (total != 1)} now"
    if traps := (cycle.passed_filter & ~cycle.passed).bit_count():
        return f"{sentence}, but the scheduler may keep choosing {traps} more, and then fail there."
    return f"{sentence}."


def unknown(unchecked: list[str]) -> str:
    return f"koordweb cannot tell whether it fits. {unchecked[0].rstrip('.')}."


def blocked(cycle: Cycle) -> str:
    """A clause, to follow "No node can take it" or the like."""
    if cycle.rejections:
        return rejected(cycle.rejections[0].outcome)
    if not (intended := intended_nodes(cycle)):
        return CAUSES["no-nodes"]
    (code, _, reason), nodes = next(iter(ruled_out(cycle).items()))
    phrase = (
        f"too little {reason.removeprefix('Insufficient ')} is free"
        if code == "insufficient-resource"
        else CAUSES[code]
    )
    count, total = (nodes & intended).bit_count(), intended.bit_count()
    where = (
        f"{count:,} of the {total:,} nodes"
        if count < total
        else f"all {total:,} nodes"
        if total > 1
        else "the only node"
    )
    clause = f"{phrase} on {where}" + ("" if intended == cycle.state.cluster.everyone else " that it may use")
    node, is_nearest = near_miss(cycle, intended)
    lacks = list(dict.fromkeys(map(_lack, node.blockers)))
    if lacks == [phrase]:
        return clause if count == total else f"{clause}, and other causes rule out the rest"
    place = f"on {node.name}" + (", the nearest miss," if is_nearest and total > 1 else "")
    more = f", with {len(lacks) - 2} more blocker{'s' * (len(lacks) > 3)}" if len(lacks) > 2 else ""
    return f"{clause}; {place} {' and '.join(lacks[:2])}{more}"


def rejected(rejection: Rejection, asks: str = "it asks") -> str:
    evidence = rejection.evidence
    if rejection.code.startswith("gang-"):
        return "g" + evidence.facts[0][1:]
    if rejection.code.startswith("quota-"):
        amount, kind = evidence.amounts[0], " within its min" if rejection.code == "quota-min-exceeded" else ""
        used, allowed = (humanize(amount.resource, value) for value in (amount.used, amount.capacity))
        return (
            f"quota {evidence.objects[0].name} allows {allowed} of {amount.resource}{kind} with {used} in use, "
            f"and {asks} for {humanize(amount.resource, amount.asked)}"
        )
    if rejection.code == "no-matching-reservation":
        return CAUSES[rejection.code]
    if rejection.code in ("malformed-annotation", "scheduling-gated"):
        return rejection.reason if rejection.is_error else f"it is {rejection.reason}"
    return f"{CAUSES[rejection.code]} ({rejection.reason})"


def _lack(blocker: Blocker) -> str:
    if not blocker.amounts or blocker.code in ("spread-skew", "too-many-pods"):
        return CAUSES[blocker.code]
    amount = blocker.amounts[0]
    if blocker.code == "load-over-threshold":
        return f"expected {amount.resource} usage is {humanize(amount.resource, amount.short)} over the load threshold"
    holder = f"{amount.within.kind} {amount.within.name}" if amount.within else "it"
    return f"{holder} is short by {_quantity(amount)}"


def _quantity(amount: Shortfall) -> str:
    text = humanize(amount.resource, amount.short)
    if " " in text:
        return text if amount.resource == "cpu" else f"{text} of {amount.resource}"
    return f"{text} {amount.resource.removesuffix('s') if amount.short == 1 else amount.resource}"
