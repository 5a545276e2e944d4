"""The one sentence that an operator reads first."""

from koordweb.engine.explain.causes import CAUSES, intended_nodes, ruled_out
from koordweb.engine.explain.explanations import Blocker
from koordweb.engine.explain.ranking import near_miss
from koordweb.engine.framework.outcomes import Rejection, Shortfall
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference, Value, verbatim
from koordweb.kube.units import unit_of


def fits(cycle: Cycle) -> Message:
    traps = (cycle.passed_filter & ~cycle.passed).bit_count()
    count, total = cycle.fitting.bit_count(), cycle.state.cluster.size
    return Message("headline.fits-with-traps" if traps else "headline.fits", count=count, total=total, traps=traps)


def unknown(unchecked: list[Message]) -> Message:
    return Message("headline.unknown", why=unchecked[0])


def blocked(cycle: Cycle) -> Message:
    if cycle.rejections:
        return not_tried(cycle.rejections[0].outcome)
    return Message("headline.no-node", why=_ruled_out(cycle))


def not_tried(rejection: Rejection) -> Message:
    return Message("headline.not-tried", why=_rejected(rejection))


def gang_blocked(cycle: Cycle, gang: Reference, placed: int, needed: int) -> Message:
    """`cycle` is that of the member for which no place is left."""
    pod, rejection = cycle.state.pod, cycle.rejections[0].outcome if cycle.rejections else None
    if rejection and rejection.code.startswith("quota-") and placed:
        code = "headline.gang-over-min" if rejection.code == "quota-min-exceeded" else "headline.gang-over-quota"
        return Message(code, gang=gang, placed=placed, needed=needed, asking=placed + 1, **_quota(rejection))
    # A pod that is only tried was never created, and has no page.
    member = Reference("Pod", pod.name, pod.namespace) if pod.metadata.creation_timestamp else pod.name
    why = _rejected(rejection) if rejection else _ruled_out(cycle)
    return Message("headline.gang-blocked", gang=gang, placed=placed, needed=needed, member=member, why=why)


def _ruled_out(cycle: Cycle) -> Message:
    if not (intended := intended_nodes(cycle)):
        return CAUSES["no-nodes"]
    main, nodes = next(iter(ruled_out(cycle).items()))
    cause = CAUSES[main.code]
    if main.code == "insufficient-resource":
        cause = Message("headline.too-little", resource=main.resource)
    count, total = (nodes & intended).bit_count(), intended.bit_count()
    share = "some" if count < total else "all" if total > 1 else "one"
    among = "" if intended == cycle.state.cluster.everyone else "-intended"
    where = Message(f"headline.nodes-{share}{among}", count=count, total=total)
    node, is_nearest = near_miss(cycle, intended)
    lacks = list(dict.fromkeys(map(_lack, node.blockers)))
    if lacks == [cause]:
        return Message("headline.everywhere" if count == total else "headline.in-part", cause=cause, nodes=where)
    more = len(lacks[2:])
    if is_nearest and total > 1:
        code = "headline.nearest-and-more" if more else "headline.nearest"
    else:
        code = "headline.example-and-more" if more else "headline.example"
    return Message(code, cause=cause, nodes=where, node=Reference("Node", node.name), lacks=lacks[:2], more=more)


def _rejected(rejection: Rejection) -> Message:
    code = rejection.code
    if code in ("gang-incomplete", "gang-undefined"):
        fact = rejection.evidence.facts[0]
        has_minimum = fact.code == "gang.lacks-members"
        return Message("headline.lacks-members" if has_minimum else "headline.lacks-minimum", **fact.values)
    if code.startswith("quota-"):
        within_min = code == "quota-min-exceeded"
        return Message("headline.over-min" if within_min else "headline.over-quota", **_quota(rejection))
    if code == "no-matching-reservation":
        return CAUSES[code]
    if code in ("malformed-annotation", "scheduling-gated"):
        return verbatim(rejection.reason) if rejection.is_error else Message("headline.gated", reason=rejection.reason)
    return Message("headline.rejected", cause=CAUSES[code], reason=rejection.reason)


def _quota(rejection: Rejection) -> dict[str, Value]:
    amount = rejection.evidence.amounts[0]
    figures = {"allowed": amount.capacity, "used": amount.used, "asked": amount.asked}
    amounts = {name: Amount(amount.resource, value) for name, value in figures.items()}
    return {"quota": rejection.evidence.objects[0], "resource": amount.resource, **amounts}


def _lack(blocker: Blocker) -> Message:
    if blocker.code == "devices-apart":
        return blocker.facts[0]
    if not blocker.amounts or blocker.code in ("spread-skew", "too-many-pods"):
        return CAUSES[blocker.code]
    amount = blocker.amounts[0]
    if blocker.code == "load-over-threshold":
        return Message("headline.over-threshold", resource=amount.resource, short=Amount(amount.resource, amount.short))
    if holder := amount.within:
        return Message("headline.holder-short", kind=holder.kind, holder=holder, short=_quantity(amount))
    return Message("headline.node-short", short=_quantity(amount))


def _quantity(amount: Shortfall) -> Amount | Message:
    resource, short = amount.resource, Amount(amount.resource, amount.short)
    if unit_of(resource):
        return short if resource == keys.CPU else Message("headline.measure", amount=short, resource=resource)
    return Message(
        "headline.count", amount=short, resource=resource.removesuffix("s") if short.value == 1 else resource
    )
