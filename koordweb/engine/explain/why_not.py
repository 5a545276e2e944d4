"""Why a pod does not use a Reservation: each test that the scheduler makes, with the values on both sides."""

from collections.abc import Iterator, Sequence

from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.matches import ANY, Check, Match
from koordweb.engine.framework import matching
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Shortfall
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import reserve_pod_info, scheduler_requests
from koordweb.engine.ledger.reservations import ReservationInfo, reservation_info
from koordweb.engine.plugins.reservation import room
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.engine.state.cluster_state import ClusterState, unbound
from koordweb.kube import gojson, keys
from koordweb.kube.messages import Amount, Message, Reference, Value, verbatim
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import Owner, Reservation, ReservationAffinity
from koordweb.kube.selectors import CORDON, NodeSelectorTerm, untolerated
from koordweb.kube.units import cards_once


def why_not(pod: Pod, reservation: Reservation, cluster: ClusterState) -> Match:
    """A pod that has a node is judged as if it were being scheduled again now."""
    ledger, info = _located(reservation, cluster)
    result = Match(pod.namespace, pod.name, reservation.name, "inside", Message("why-not.inside"), None, [])
    if f"{pod.namespace}/{pod.name}" in info.assigned:
        return result
    if pod.node:
        cluster = cluster.fork()
        cluster.delete(pod)
        cluster.apply(pod := unbound(pod))
        ledger, info = _located(reservation, cluster)
    result.checks = list(_checks(pod, reservation, info, ledger, cluster))
    if failed := next((check for check in result.checks if check.passed is False), None):
        result.outcome, result.failed = "refused", failed.code
        sides = zip(("why-not.pod", "why-not.reservation"), failed.sides, strict=True)
        parts = [Message(f"why-not.failed-{failed.code}"), *(Message(who, side=side) for who, side in sides if side)]
        result.headline = Message("common.paragraph", parts=parts)
    elif unknown := next((check for check in result.checks if check.passed is None), None):
        result.outcome, result.headline = "unknown", Message("why-not.unknown", doubts=unknown.reservation)
    else:
        result.outcome, result.headline = "usable", Message("why-not.usable")
    return result


def _located(reservation: Reservation, cluster: ClusterState) -> tuple[Ledger | None, ReservationInfo]:
    ledger = cluster.ledger(reservation.node) if reservation.node in cluster.positions else None
    for info in ledger.reservations if ledger else ():
        if info.name == reservation.name and not info.namespace:
            return ledger, info
    release = cluster.installation.scheduler.release
    return None, reservation_info(reservation, reserve_pod_info(reservation, release.upstream), release)


def _check(
    code: str, passed: bool | None, pod: Message, reservation: Message, amounts: Sequence[Shortfall] = ()
) -> Check:
    return Check(code, Message(f"why-not.test-{code}"), passed, pod, reservation, amounts)


def _side(name: str, /, **values: Value) -> Message:
    """What the pod, or the Reservation, brings to a check."""
    return Message(f"why-not.{name}", **{key: Message("why-not.none") if v == [] else v for key, v in values.items()})


def _checks(
    pod: Pod, reservation: Reservation, info: ReservationInfo, ledger: Ledger | None, cluster: ClusterState
) -> Iterator[Check]:
    release, scheduler = cluster.installation.scheduler.release, cluster.installation.scheduler_name(pod)
    able = [name for name, known in cluster.installation.profiles.items() if "Reservation" in known.prefilters]
    yield _check("scheduler", scheduler in able, _side("scheduled-by", name=scheduler), _side("known-to", names=able))
    place = "unplaced" if not reservation.node else "placed" if ledger or reservation.phase != "Available" else "gone"
    phase = _side(place, phase=reservation.phase, node=Reference("Node", reservation.node))
    yield _check("available", ledger is not None, ANY, phase)
    yield _check("matchable", not info.unmatchable, ANY, _side("as-is", text=info.unmatchable or _side("it-does")))
    if release.knows_reservation_options and pod.metadata.labels.get(keys.RESERVATION_IGNORED) == "true":
        yield _check("ignored", False, _side("labelled", key=keys.RESERVATION_IGNORED), ANY)
    yield _owner_check(pod, info.owners)
    try:
        affinity, exact_names = matching.wishes(pod.metadata.annotations, release)
    except gojson.Malformed as error:
        yield _check("annotations", False, verbatim(str(error)), ANY)
        return
    yield from _affinity_checks(affinity, info, ledger, release.tolerates_unschedulable_reservations)
    requests = scheduler_requests(pod, release.upstream)
    if exact_names:
        asked, held = ({n: side[n] for n in exact_names if n in side} for side in (requests, info.allocatable))
        test, is_exact = _side("test-exact", resources=exact_names), matching.is_exact(info, requests, exact_names)
        yield Check("exact", test, is_exact, _amounts("asks", asked), _amounts("holds", held))
    if ledger and (profile := profile_named(scheduler, cluster)):
        state = CycleState(pod, cluster, profile, cluster.named([ledger.name]))
        yield from _node_checks(state, info, ledger, affinity is not None)


def _owner_check(pod: Pod, owners: list[Owner]) -> Check:
    named, labels = Reference("Pod", pod.name, pod.namespace), _labels(pod.metadata.labels)
    controllers = [f"{owner.kind} {owner.name}" for owner in pod.metadata.owner_references]
    identity = _side("controlled" if controllers else "bare", pod=named, labels=labels, controllers=controllers)
    is_versioned = any(owner.object and owner.object.api_version for owner in owners)
    wanted = _side(
        "versioned" if is_versioned else "owned" if owners else "unowned", owners=[owner.described for owner in owners]
    )
    return _check("owner", any(owner.accepts(pod.metadata) for owner in owners), identity, wanted)


def _affinity_checks(
    affinity: ReservationAffinity | None, info: ReservationInfo, ledger: Ledger | None, tolerable: bool
) -> Iterator[Check]:
    if affinity and affinity.name:
        yield _check("name", affinity.name == info.name, _side("names", name=affinity.name), verbatim(info.name))
        return
    tolerant = bool(affinity and tolerable and not untolerated([CORDON], affinity.tolerations))
    side = _side("unschedulable" if info.unschedulable else "schedulable")
    yield _check("schedulable", tolerant or not info.unschedulable, _side("tolerant") if tolerant else ANY, side)
    if affinity is None:
        return
    if info.taints:
        tolerated = _side("tolerates", keys=[own.key or _side("everything") for own in affinity.tolerations])
        taints = _side("tainted", taints=list(map(str, info.taints)))
        yield _check("taints", not untolerated(info.taints, affinity.tolerations), tolerated, taints)
    terms = affinity.required.reservation_selector_terms if affinity.required else []
    if affinity.reservation_selector or affinity.required:
        labels = (ledger.labels if ledger else {}) | info.labels
        needs, has = _selector_sides(affinity.reservation_selector, terms, labels)
        yield _check("selector", matching.selects(affinity, info.name, labels), needs, _side("has-labels", labels=has))


def _node_checks(state: CycleState, info: ReservationInfo, ledger: Ledger, required: bool) -> Iterator[Check]:
    spec, position, node = state.pod.spec, state.cluster.positions[ledger.name], Reference("Node", ledger.name)
    terms = spec.required_nodes.node_selector_terms if spec.required_nodes else []
    if spec.node_selector or terms:
        needs, has = _selector_sides(spec.node_selector, terms, ledger.labels)
        side = _side("node-has-labels", node=node, labels=has)
        yield _check("node-selected", bool(state.selected >> position & 1), needs, side)
    asked = _amounts("asks", state.requests)
    yield _check("resources", room.is_tried(state, info, required), asked, _amounts("holds", info.allocatable))
    left = _amounts("has-left", {name: max(0, info.remaining(name)) for name in info.allocated})
    if info.policy == "Restricted":
        short = room.reservation_test(state, info, state.requests)
        yield _check("room-inside", not short, asked, _lacks("lacks", short) if short else left, short)
    matched = state.matching.matched.get(position, [])
    if info not in matched:
        return
    short = room.node_test(state, ledger, matched, info)
    yield _check("room-on-node", not short, asked, _lacks("node-lacks", short) if short else left, short)
    cycle = run_cycle(state)
    others = [by for by in cycle.refusals if by.outcome.nodes >> position & 1 and by.plugin != "Reservation"]
    reasons = [_side("reason", reason=by.outcome.reason, plugin=by.plugin) for by in cycle.rejections]
    reasons += [_side("reason", reason=by.outcome.reason, plugin=by.plugin) for by in others]
    if reasons:
        yield _check("node-accepts", False, asked, _side("node-refuses", node=node, reasons=reasons))
    elif doubts := [doubt.text for doubt in cycle.unchecked if doubt.nodes >> position & 1]:
        yield _check("node-accepts", None, asked, Message("common.paragraph", parts=doubts))
    else:
        yield _check("node-accepts", True, asked, _side("on-node", node=node))


def _labels(labels: dict[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in labels.items()]


def _selector_sides(
    wanted: dict[str, str], terms: list[NodeSelectorTerm], labels: dict[str, str]
) -> tuple[Message, list[Value]]:
    """What a selector needs, and the values of the labels that it reads."""
    needs = "needs-both" if wanted and terms else "needs-labels" if wanted else "needs-terms" if terms else "no-terms"
    read = dict.fromkeys((*wanted, *(requirement.key for term in terms for requirement in term.match_expressions)))
    values: list[Value] = [f"{key}={labels[key]}" if key in labels else _side("no-label", key=key) for key in read]
    return _side(needs, labels=_labels(wanted), terms=list(map(str, terms))), values


def _amounts(side: str, amounts: Amounts) -> Message:
    each = [_side("amount", resource=r, amount=Amount(r, n)) for r, n in cards_once(amounts).items()]
    return _side(side, amounts=each)


def _lacks(side: str, shortfalls: list[Shortfall]) -> Message:
    amounts = ((s.resource, Amount(s.resource, s.free), Amount(s.resource, s.short)) for s in shortfalls)
    named = cards_once({shortfall.resource: shortfall.short for shortfall in shortfalls})
    amounts = (each for each in amounts if each[0] in named)
    return _side(side, each=[_side("shortfall", resource=r, free=free, short=short) for r, free, short in amounts])
