"""The one sentence that an operator reads first."""

from koordweb.engine.causes import CAUSES
from koordweb.engine.cycle import Cycle
from koordweb.engine.outcomes import Rejection, Shortfall
from koordweb.engine.ranking import near_miss
from koordweb.engine.reports.explanations import Blocker, Cause
from koordweb.kube.units import humanize


def fits(cycle: Cycle) -> str:
    total = len(cycle.attempt.snapshot.ledgers)
    sentence = f"It fits on {cycle.fitting.bit_count()} of {total} node{'s' * (total != 1)} now"
    if traps := (cycle.passed_filter & ~cycle.passed).bit_count():
        return f"{sentence}, but the scheduler may keep choosing {traps} more where it fails only after Filter."
    return f"{sentence}."


def unknown(unchecked: list[str]) -> str:
    return f"koordweb cannot tell whether it fits. {unchecked[0].rstrip('.')}."


def blocked(cycle: Cycle, causes: list[Cause]) -> str:
    """A clause, to follow "No node can take it" or the like."""
    if cycle.rejections:
        return rejected(cycle.rejections[0].outcome)
    if not causes:
        return CAUSES["no-nodes"]
    main, total = causes[0], len(cycle.attempt.snapshot.ledgers)
    where = (
        f"{main.nodes} of {total} nodes"
        if main.nodes < total
        else f"all {total} nodes"
        if total > 1
        else "the only node"
    )
    phrase = CAUSES[main.code]
    if main.code == "insufficient-resource":
        phrase = f"too little {main.reason.removeprefix('Insufficient ')} is free"
    node, is_nearest = near_miss(cycle)
    lacks = [_lack(blocker) for blocker in node.blockers]
    if not any(blocker.amounts for blocker in node.blockers) and main.nodes == total:
        return f"{phrase} on {where}"
    place = f"on {node.name}" + (", the nearest miss," if is_nearest and total > 1 else "")
    more = f", and {len(lacks) - 2} more" if len(lacks) > 2 else ""
    return f"{phrase} on {where}; {place} {' and '.join(dict.fromkeys(lacks[:2]))}{more}"


def rejected(rejection: Rejection) -> str:
    evidence = rejection.evidence
    if rejection.code.startswith("gang-"):
        return "g" + evidence.facts[0][1:]
    if rejection.code.startswith("quota-"):
        amount, kind = evidence.amounts[0], " within its min" if rejection.code == "quota-min-exceeded" else ""
        used, allowed = (humanize(amount.resource, value) for value in (amount.used, amount.capacity))
        return (
            f"quota {evidence.objects[0].name} allows {allowed} of {amount.resource}{kind}, {used} is in use, "
            f"and it asks for {humanize(amount.resource, amount.asked)}"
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
    return f"{text} of {amount.resource}" if " " in text else f"{text} {amount.resource}"
