"""Why a pod does not use a Reservation: each test that the scheduler makes, with the values on both sides."""

from collections.abc import Iterator

from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.matches import Check, Match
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
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import Reservation, ReservationAffinity
from koordweb.kube.selectors import CORDON, NodeSelectorTerm, untolerated
from koordweb.kube.units import humanize

_FAILURES = {
    "scheduler": "Its scheduler knows nothing of Reservations.",
    "available": "The Reservation holds no room.",
    "matchable": "The Reservation takes no more pods.",
    "ignored": "The pod ignores Reservations.",
    "owner": "The pod is not one of its owners.",
    "annotations": "The pod's reservation annotations are malformed.",
    "name": "The pod names another Reservation.",
    "schedulable": "The Reservation is closed to new pods.",
    "taints": "The pod does not tolerate its taints.",
    "selector": "The pod's reservation affinity does not select it.",
    "exact": "The pod wants an exact match, and this is none.",
    "node-selected": "The pod may not run on its node.",
    "resources": "It holds nothing that the pod asks for.",
    "room-inside": "The pod does not fit inside this Restricted Reservation.",
    "room-on-node": "The Reservation and its node have too little left.",
    "node-accepts": "Something else keeps the pod from its node.",
}


def why_not(pod: Pod, reservation: Reservation, cluster: ClusterState) -> Match:
    """A pod that has a node is judged as if it were being scheduled again now."""
    ledger, info = _hold(reservation, cluster)
    result = Match(pod.namespace, pod.name, reservation.name, "inside", "The pod is inside this Reservation.", None, [])
    if f"{pod.namespace}/{pod.name}" in info.assigned:
        return result
    if pod.node:
        cluster = cluster.fork()
        cluster.delete(pod)
        cluster.apply(pod := unbound(pod))
        ledger, info = _hold(reservation, cluster)
    result.checks = list(_checks(pod, reservation, info, ledger, cluster))
    if failed := next((check for check in result.checks if check.passed is False), None):
        result.outcome, result.failed = "refused", failed.code
        sides = (("The pod", failed.pod), ("The Reservation", failed.reservation))
        result.headline = " ".join(
            (_FAILURES[failed.code], *(f"{who}: {text}." for who, text in sides if text != "any"))
        )
    elif unknown := next((check for check in result.checks if check.passed is None), None):
        result.outcome, result.headline = "unknown", f"koordweb cannot tell. {unknown.reservation}"
    else:
        result.outcome, result.headline = "usable", "Nothing keeps the pod from this Reservation now."
    return result


def _hold(reservation: Reservation, cluster: ClusterState) -> tuple[Ledger | None, ReservationInfo]:
    ledger = cluster.ledger(reservation.node) if reservation.node in cluster.positions else None
    for info in ledger.reservations if ledger else ():
        if info.name == reservation.name and not info.namespace:
            return ledger, info
    release = cluster.installation.scheduler.release
    return None, reservation_info(reservation, reserve_pod_info(reservation, release.upstream), release)


def _checks(
    pod: Pod, reservation: Reservation, info: ReservationInfo, ledger: Ledger | None, cluster: ClusterState
) -> Iterator[Check]:
    release, scheduler = cluster.installation.scheduler.release, cluster.installation.scheduler_name(pod)
    profile = profile_named(scheduler, cluster)
    able = [name for name, known in cluster.installation.profiles.items() if "Reservation" in known.prefilters]
    yield Check(
        "scheduler",
        "its scheduler knows Reservations",
        scheduler in able,
        f"scheduled by {scheduler}",
        f"known to {_listed(able)}",
    )
    place = f"on {reservation.node}" + ("" if ledger or reservation.phase != "Available" else ", which is gone")
    state = f"{reservation.phase} {place}" if reservation.node else reservation.phase
    yield Check("available", "the Reservation is Available on a node", ledger is not None, "any", state)
    yield Check(
        "matchable", "the Reservation takes more pods", not info.unmatchable, "any", info.unmatchable or "it does"
    )
    if release.knows_reservation_options and pod.metadata.labels.get(keys.RESERVATION_IGNORED) == "true":
        yield Check(
            "ignored", "the pod does not ignore Reservations", False, f"labelled {keys.RESERVATION_IGNORED}", "any"
        )
    owners = [f"{owner.kind} {owner.name}" for owner in pod.metadata.owner_references]
    identity = f"{pod.namespace}/{pod.name}, with labels {_labels(pod.metadata.labels)}" + "".join(
        f", of {o}" for o in owners
    )
    wanted = "; or ".join(map(str, info.owners)) or "nobody"
    if any(owner.object and owner.object.api_version for owner in info.owners):
        wanted += " (an object entry that sets apiVersion never matches)"
    yield Check(
        "owner",
        "the pod is an owner",
        any(o.accepts(pod.metadata) for o in info.owners),
        identity,
        f"owned by {wanted}",
    )
    try:
        affinity, exact_names = matching.wishes(pod.metadata.annotations, release)
    except gojson.Malformed as error:
        yield Check("annotations", "its reservation annotations can be read", False, str(error), "any")
        return
    yield from _affinity_checks(affinity, info, ledger, release.tolerates_unschedulable_reservations)
    requests = scheduler_requests(pod, release.upstream)
    if exact_names:
        asked, held = (
            _amounts({n: side[n] for n in exact_names if n in side}) for side in (requests, info.allocatable)
        )
        is_exact = matching.is_exact(info, requests, exact_names)
        yield Check(
            "exact", f"they agree exactly in {_listed(exact_names)}", is_exact, f"asks for {asked}", f"holds {held}"
        )
    if ledger and profile:
        yield from _node_checks(
            CycleState(pod, cluster, profile, cluster.named([ledger.name])), info, ledger, affinity is not None
        )


def _affinity_checks(
    affinity: ReservationAffinity | None, info: ReservationInfo, ledger: Ledger | None, tolerable: bool
) -> Iterator[Check]:
    if affinity and affinity.name:
        yield Check(
            "name", "it is the one that the pod names", affinity.name == info.name, f"names {affinity.name}", info.name
        )
        return
    tolerant = bool(affinity and tolerable and not untolerated([CORDON], affinity.tolerations))
    pod_side, side = (
        "tolerates an unschedulable one" if tolerant else "any",
        "unschedulable" if info.unschedulable else "schedulable",
    )
    yield Check("schedulable", "the Reservation is schedulable", tolerant or not info.unschedulable, pod_side, side)
    if affinity is None:
        return
    if info.taints:
        tolerated = _listed([toleration.key or "everything" for toleration in affinity.tolerations])
        passed, taints = not untolerated(info.taints, affinity.tolerations), _listed(list(map(str, info.taints)))
        yield Check(
            "taints",
            "its reservation affinity tolerates the taints",
            passed,
            f"tolerates {tolerated}",
            f"tainted {taints}",
        )
    terms = affinity.required.reservation_selector_terms if affinity.required else []
    if affinity.reservation_selector or affinity.required:
        labels = (ledger.labels if ledger else {}) | info.labels
        needs, has = _selector_sides(affinity.reservation_selector, terms, labels)
        passed = matching.selects(affinity, info.name, labels)
        yield Check("selector", "its reservation affinity selects it", passed, needs, f"with its node, {has}")


def _node_checks(state: CycleState, info: ReservationInfo, ledger: Ledger, required: bool) -> Iterator[Check]:
    spec, position = state.pod.spec, state.cluster.positions[ledger.name]
    terms = spec.required_nodes.node_selector_terms if spec.required_nodes else []
    if spec.node_selector or terms:
        needs, has = _selector_sides(spec.node_selector, terms, ledger.labels)
        passed = bool(state.selected >> position & 1)
        yield Check("node-selected", "the pod may run on its node", passed, needs, f"on {ledger.name}, which {has}")
    asked, related = f"asks for {_amounts(state.requests)}", room.is_tried(state, info, required)
    yield Check(
        "resources", "it holds something that the pod asks for", related, asked, f"holds {_amounts(info.allocatable)}"
    )
    left = f"has {_amounts({name: max(0, info.remaining(name)) for name in info.allocated})} left"
    if info.policy == "Restricted":
        short = room.reservation_test(state, info, state.requests)
        yield Check(
            "room-inside",
            "the pod fits wholly inside a Restricted Reservation",
            not short,
            asked,
            _lacks(short) or left,
            short,
        )
    matched = state.matching.matched.get(position, [])
    if info not in matched:
        return
    short = room.node_test(state, ledger, matched, info)
    test = "the pod fits in what the Reservation and its node have left"
    yield Check("room-on-node", test, not short, asked, f"with its node, {_lacks(short)}" if short else left, short)
    cycle = run_cycle(state)
    others = [by for by in cycle.refusals if by.outcome.nodes >> position & 1 and by.plugin != "Reservation"]
    reasons = [f"{by.outcome.reason} ({by.plugin})" for by in cycle.rejections] + [
        f"{by.outcome.reason} ({by.plugin})" for by in others
    ]
    doubts = [doubt.text for doubt in cycle.unchecked if doubt.nodes >> position & 1]
    side = f"on {ledger.name}: {_listed(reasons)}" if reasons else " ".join(doubts) or f"on {ledger.name}"
    yield Check(
        "node-accepts",
        "nothing else keeps the pod from its node",
        False if reasons else None if doubts else True,
        asked,
        side,
    )


def _listed(items: list[str]) -> str:
    return ", ".join(items) or "none"


def _labels(labels: dict[str, str]) -> str:
    return _listed([f"{key}={value}" for key, value in labels.items()])


def _selector_sides(wanted: dict[str, str], terms: list[NodeSelectorTerm], labels: dict[str, str]) -> tuple[str, str]:
    """What a selector needs, and the values of the labels that it reads."""
    needs = filter(None, (_labels(wanted) if wanted else "", " or ".join(map(str, terms))))
    read = dict.fromkeys((*wanted, *(requirement.key for term in terms for requirement in term.match_expressions)))
    values = [f"{key}={labels[key]}" if key in labels else f"no {key}" for key in read]
    return f"needs {' and '.join(needs) or 'one of no terms'}", f"has {_listed(values)}"


def _amounts(amounts: Amounts) -> str:
    return _listed([f"{name} {humanize(name, amount)}" for name, amount in amounts.items()])


def _lacks(shortfalls: list[Shortfall]) -> str:
    return "; ".join(
        f"{s.resource} has {humanize(s.resource, s.free)} left, {humanize(s.resource, s.short)} short"
        for s in shortfalls
    )
