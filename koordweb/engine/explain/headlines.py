"""The one sentence that an operator reads first."""

from koordweb.engine.explain.causes import CAUSES, intended_nodes, ruled_out
from koordweb.engine.explain.explanations import Blocker, NodeVerdict
from koordweb.engine.explain.ranking import lack_of, near_miss
from koordweb.engine.explain.root_causes import RootCause, Shortage
from koordweb.engine.framework.outcomes import Rejection, Shortfall
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference, Value, verbatim
from koordweb.kube.units import counts_gpus, gpu_percent, unit_of


def fits(cycle: Cycle) -> Message:
    traps = (cycle.passed_filter & ~cycle.passed).bit_count()
    count, total = cycle.fitting.bit_count(), cycle.state.cluster.size
    return Message("headline.fits-with-traps" if traps else "headline.fits", count=count, total=total, traps=traps)


def unknown(unchecked: list[Message]) -> Message:
    return Message("headline.unknown", why=unchecked[0])


def blocked(cycle: Cycle, shortage: Shortage | None = None) -> Message:
    if cycle.rejections:
        return not_tried(cycle.rejections[0].outcome)
    return Message("headline.no-node", why=ruled_out_by(cycle, shortage))


def not_tried(rejection: Rejection) -> Message:
    return Message("headline.not-tried", why=_rejected(rejection))


def gang_blocked(cycle: Cycle, gang: Reference, placed: int, needed: int, shortage: Shortage | None) -> Message:
    """`cycle` is that of the member for which no place is left."""
    pod, rejection = cycle.state.pod, cycle.rejections[0].outcome if cycle.rejections else None
    if rejection and rejection.code.startswith("quota-") and placed:
        code = "headline.gang-over-min" if rejection.code == "quota-min-exceeded" else "headline.gang-over-quota"
        return Message(code, gang=gang, placed=placed, needed=needed, asking=placed + 1, **_quota(rejection))
    # A pod that is only tried was never created, and has no page.
    member = Reference("Pod", pod.name, pod.namespace) if pod.metadata.creation_timestamp else pod.name
    why = _rejected(rejection) if rejection else ruled_out_by(cycle, shortage, after_others=placed > 0)
    return Message("headline.gang-blocked", gang=gang, placed=placed, needed=needed, member=member, why=why)


def with_root(headline: Message, shortage: Shortage | None, root: RootCause | None) -> Message:
    """Followed by who has the room, and by what lies behind the cause."""
    parts = [headline]
    if shortage and (holder := shortage.holder) and holder.kind in ("reservations", "namespace"):
        amount = _rounded(shortage.resource, holder.amount)
        parts.append(Message(f"shortage.held-by-{holder.kind}", amount=amount, objects=holder.objects))
    parts += [root.text] if root else []
    return Message("common.paragraph", parts=parts) if parts[1:] else headline


def ruled_out_by(cycle: Cycle, shortage: Shortage | None, *, after_others: bool = False) -> Message:
    if not (intended := intended_nodes(cycle)):
        return CAUSES["no-nodes"]
    main, nodes = next(iter(ruled_out(cycle).items()))
    count, total = (intended if shortage else nodes & intended).bit_count(), intended.bit_count()
    share = "some" if count < total else "all" if total > 1 else "one"
    among = "" if intended == cycle.state.cluster.everyone else "-intended"
    where = Message(f"headline.nodes-{share}{among}", count=count, total=total)
    if among and main.code in ("untolerated-taint", "node-cordoned") and count == total:
        where = Message(f"shortage.nodes-{share}-suited", total=total)
    if shortage and shortage.kind == "not-offered":
        return Message(f"shortage.not-offered{among}", resource=shortage.resource)
    node, is_nearest = near_miss(cycle)
    lacks, named = _lacks(node), Reference("Node", node.name)
    if shortage:
        kind: str = shortage.kind
        kind = "stranded" if kind == "scattered" and shortage.most_free >= shortage.asked else kind
        kind = "taken-by-gang" if kind == "taken" and after_others else kind
        kind = "all-taken" if kind == "taken" and not shortage.free else kind
        kind += among if kind == "too-large" else ""
        why = Message(f"shortage.{kind}", nodes=where, **_figures(shortage))
        if len(lacks) == 1 and (total == 1 or kind == "all-taken"):
            return why
        code = "shortage.nearest" if is_nearest and total > 1 else "shortage.example"
        if lacks[2:]:
            # Only two are named, and one must be the shortage that the sentence is about.
            lacks = _lacks(node, first=lack_of("insufficient-resource", shortage.resource))
        return Message(code, why=why, node=named, lacks=lacks[:2])
    cause = CAUSES[main.code]
    if main.code == "insufficient-resource":
        cause = Message("headline.too-little", resource=main.resource)
    if lacks == [cause]:
        return Message("headline.everywhere" if count == total else "headline.in-part", cause=cause, nodes=where)
    more = len(lacks[2:])
    if is_nearest and total > 1:
        code = "headline.nearest-and-more" if more else "headline.nearest"
    else:
        code = "headline.example-and-more" if more else "headline.example"
    return Message(code, cause=cause, nodes=where, node=named, lacks=lacks[:2], more=more)


def _figures(shortage: Shortage) -> dict[str, Value]:
    room = {n: _rounded(shortage.resource, getattr(shortage, n)) for n in ("largest", "offered", "free", "most_free")}
    return {"asked": Amount(shortage.resource, shortage.asked), **room}


def _rounded(resource: str, value: int, *, up: bool = False) -> Amount:
    """Above a core, to a tenth. Room goes down and a lack `up`, so that too little never reads as enough."""
    if unit_of(resource) == "millicores" and value > 1000:
        value += -value % 100 if up else -(value % 100)
    return Amount(resource, value)


def _lacks(node: NodeVerdict, first: str = "") -> list[Message]:
    """A shortage that two plugins report is named once."""
    lacks: dict[str | Message, Message] = {}
    for blocker in node.blockers:
        lack = _lack(blocker)
        lacks.setdefault(lack_of(blocker.code, blocker.amounts[0].resource if blocker.amounts else "") or lack, lack)
    return [lacks[key] for key in sorted(lacks, key=lambda key: key != first)]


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
        over = _rounded(amount.resource, amount.short, up=True)
        return Message("headline.over-threshold", resource=amount.resource, short=over)
    if holder := amount.within:
        return Message("headline.holder-short", kind=holder.kind, holder=holder, short=_quantity(amount))
    return Message("headline.node-short", short=_quantity(amount))


def _quantity(amount: Shortfall) -> Amount | Message:
    resource, short = amount.resource, _rounded(amount.resource, amount.short, up=True)
    if counts_gpus(resource):
        # Under one name, so that a card which is asked for under two is missed once.
        return Amount(keys.GPU, gpu_percent(*short))
    if unit_of(resource):
        return short if resource == keys.CPU else Message("headline.measure", amount=short, resource=resource)
    return Message(
        "headline.count", amount=short, resource=resource.removesuffix("s") if short.value == 1 else resource
    )
