"""Nodes that have promised more than they have."""

from collections.abc import Iterator

from koordweb.engine.config.profiles import DEFAULT_SCHEDULER
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.ledger.colocation.decision import Absence
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference

_MAIN = (keys.CPU, keys.MEMORY)


def check(account: NodeAccount) -> Iterator[Finding]:
    """Pods that could not be read would only add to an excess, so these hold whatever is unknown."""
    target = Target.of(account.source.node)
    yield from finding("batch-oversold", target, *_reclaimed(account))
    yield from finding("reserved-capacity-oversold", target, *_reserved(account, target))
    yield from finding("node-fully-reserved", target, *_fully_reserved(account.ledger))


def _reclaimed(account: NodeAccount) -> Iterator[Problem]:
    ledger = account.ledger
    published = keys.with_current_names(ledger.published)
    for resource in keys.RECLAIMED:
        asked, offered = ledger.pod_requests.get(resource, 0), published.get(resource)
        if asked <= max(offered or 0, 0):
            continue
        outcome = account.colocation.outcomes[resource]
        advice = Message("finding.throttled")
        if isinstance(outcome, Absence) and outcome.state != "unknown":
            advice = Message("finding.unprotected", cause=outcome.detail)
        yield problem(
            "none-published" if offered is None else "less-published",
            advice=advice,
            asked=Amount(resource, asked),
            offered=Amount(resource, offered or 0),
            pods=list(_newest(account, resource, asked - (offered or 0))),
        )


def _newest(account: NodeAccount, resource: str, excess: int) -> Iterator[Reference]:
    """The latest arrivals, as many as make up the excess."""
    created = {(pod.namespace, pod.name): pod.metadata.creation_timestamp for pod in account.source.pods}
    holders = [pod for pod in account.ledger.pods if pod.requests.get(resource) and not pod.is_reserve_pod]
    ages = ((time.timestamp() if (time := created[pod.namespace, pod.name]) else 0, pod) for pod in holders)
    for _, pod in sorted(ages, key=lambda pair: -pair[0]):
        if excess > 0:
            yield Reference("Pod", pod.name, pod.namespace)
        excess -= pod.requests[resource]


def _reserved(account: NodeAccount, target: Target) -> Iterator[Problem]:
    ledger = account.ledger
    for resource in _MAIN:
        # From v1.7 the scheduler does not see what pods take beyond their Reservation, so this is not `requested`.
        held = [(r, r.allocatable.get(resource, 0), r.allocated.get(resource, 0)) for r in ledger.reservations]
        waiting = {
            Reference("Reservation", info.name): size - used
            for info, size, used in held
            if size > used and not info.namespace and not (info.once and info.assigned)
        }
        shared = sum(min(size, used) for info, size, used in held if info.namespace)
        pods, allocatable = ledger.pod_requests.get(resource, 0) - shared, ledger.allocatable.get(resource, 0)
        trimmed, excess = ledger.published.get(resource, 0) - allocatable, pods + sum(waiting.values()) - allocatable
        overflowing = [
            Reference("Pod" if info.namespace else "Reservation", info.name, info.namespace)
            for info, size, used in held
            if used > size
        ]
        if excess <= 0 or not (trimmed > 0 or waiting or overflowing):
            continue
        found = problem(
            "pods-and-reservations-ask" if waiting else "pods-ask",
            commands.on("describe", target),
            Message("finding.move-pods"),
            pods=Amount(resource, pods),
            reservations=list(waiting),
            kept=Amount(resource, sum(waiting.values())),
        )
        over = Message(
            "finding.over-trimmed" if trimmed > 0 else "finding.over",
            excess=Amount(resource, excess),
            allocatable=Amount(resource, allocatable),
            trimmed=Amount(resource, trimmed),
        )
        yield found.adding(over).adding(
            Message("finding.overflowing", reservations=overflowing) if overflowing else None,
            Message("finding.blind-pods") if _has_blind_pods(account) else None,
        )


def _has_blind_pods(account: NodeAccount) -> bool:
    installation = account.installation
    return not installation.profiles[DEFAULT_SCHEDULER].is_koordinator and any(
        installation.scheduler_name(pod) == DEFAULT_SCHEDULER
        and not any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
        for pod in account.source.pods
    )


def _fully_reserved(ledger: Ledger) -> Iterator[Problem]:
    for resource in _MAIN:
        if (published := ledger.published.get(resource, 0)) > 0 and not ledger.allocatable.get(resource):
            yield problem("fully-reserved", amount=Amount(resource, published))
