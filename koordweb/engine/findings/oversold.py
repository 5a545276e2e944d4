"""Nodes that have promised more than they have."""

from collections.abc import Iterator

from koordweb.engine.config.profiles import DEFAULT_SCHEDULER
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, combined
from koordweb.engine.ledger.colocation.decision import Absence
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import keys
from koordweb.kube.phrases import amount, listed
from koordweb.kube.units import humanize

_MAIN = (keys.CPU, keys.MEMORY)


def check(account: NodeAccount) -> Iterator[Finding]:
    """Pods that could not be read would only add to an excess, so these hold whatever is unknown."""
    target = Target.of(account.source.node)
    yield from combined("batch-oversold", target, list(_reclaimed(account)))
    yield from combined("reserved-capacity-oversold", target, list(_reserved(account, target)))
    yield from combined("node-fully-reserved", target, list(_fully_reserved(account.ledger)))


def _reclaimed(account: NodeAccount) -> Iterator[Problem]:
    ledger = account.ledger
    published = keys.with_current_names(ledger.published)
    for resource in keys.RECLAIMED:
        asked, offered = ledger.pod_requests.get(resource, 0), published.get(resource)
        if asked <= max(offered or 0, 0):
            continue
        outcome = account.colocation.outcomes[resource]
        cause = outcome.detail if isinstance(outcome, Absence) and outcome.state != "unknown" else ""
        offer = "publishes none" if offered is None else f"now offers {humanize(resource, offered)}"
        yield Problem(
            f"Pods hold {amount(resource, asked)}, and the node {offer}. "
            f"Above the line, newest first: {listed(_newest(account, resource, asked - (offered or 0)))}.",
            f"{cause} Until that changes, nothing protects these pods' share; let them finish or move them."
            if cause
            else "They may be throttled or evicted, and no more can start here. Let them finish or move them, or "
            "raise the node's reclaim threshold if it has room to spare.",
        )


def _newest(account: NodeAccount, resource: str, excess: int) -> Iterator[str]:
    """The latest arrivals, as many as make up the excess."""
    created = {(pod.namespace, pod.name): pod.metadata.creation_timestamp for pod in account.source.pods}
    holders = [pod for pod in account.ledger.pods if pod.requests.get(resource) and not pod.is_reserve_pod]
    ages = ((time.timestamp() if (time := created[pod.namespace, pod.name]) else 0, pod) for pod in holders)
    for _, pod in sorted(ages, key=lambda pair: -pair[0]):
        if excess > 0:
            yield f"{pod.namespace}/{pod.name}"
        excess -= pod.requests[resource]


def _reserved(account: NodeAccount, target: Target) -> Iterator[Problem]:
    ledger = account.ledger
    for resource in _MAIN:
        # From v1.7 the scheduler does not see what pods take beyond their Reservation, so this is not `requested`.
        waiting = {
            reservation.name: idle
            for reservation in ledger.reservations
            if not reservation.namespace and not (reservation.once and reservation.assigned)
            if (idle := reservation.allocatable.get(resource, 0) - reservation.allocated.get(resource, 0)) > 0
        }
        shared = sum(
            min(h.allocatable.get(resource, 0), h.allocated.get(resource, 0))
            for h in ledger.reservations
            if h.namespace
        )
        pods, allocatable = ledger.pod_requests.get(resource, 0) - shared, ledger.allocatable.get(resource, 0)
        trimmed, excess = ledger.published.get(resource, 0) - allocatable, pods + sum(waiting.values()) - allocatable
        overflowing = [
            reservation.name
            for reservation in ledger.reservations
            if reservation.allocated.get(resource, 0) > reservation.allocatable.get(resource, 0)
        ]
        if excess <= 0 or not (trimmed > 0 or waiting or overflowing):
            continue
        evidence = f"Pods ask for {amount(resource, pods)}"
        if waiting:
            evidence += f", and Reservations ({listed(waiting)}) keep {humanize(resource, sum(waiting.values()))} more"
        evidence += f". That is {humanize(resource, excess)} over the {humanize(resource, allocatable)} allocatable"
        evidence += f" after the node reservation of {humanize(resource, trimmed)}." if trimmed > 0 else "."
        if overflowing:
            evidence += f" The pods of {listed(overflowing)} ask for more than was reserved."
        advice = "Move pods off the node, or reserve less."
        if _has_blind_pods(account):
            advice += f" Some of its pods came through {DEFAULT_SCHEDULER}, which sees no reservation of either kind."
        yield Problem(evidence, advice, commands.on("describe", target))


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
            yield Problem(
                f"{keys.NODE_RESERVATION} takes all {amount(resource, published)} that kubelet leaves allocatable.",
                "Check the amount and its unit. To keep pods off the node, cordon or taint it instead.",
            )
