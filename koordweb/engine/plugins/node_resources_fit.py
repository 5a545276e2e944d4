"""NodeResourcesFit: requests against what a node has left."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.nodesets import node_set
from koordweb.engine.outcomes import Evidence, Outcome, Refusal, Shortfall
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts

_FIRST = (keys.PODS, keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_NO_SIDECARS = "Pod has a restartable init container and the SidecarContainers feature is disabled"


def judge(attempt: Attempt) -> Iterator[Outcome]:
    if not attempt.upstream.accepts_sidecars and any(c.is_sidecar for c in attempt.pod.spec.init_containers):
        yield Refusal(attempt.snapshot.everyone, "sidecars-unsupported", _NO_SIDECARS)
        return
    asked = attempt.requests | {keys.PODS: 1}
    for resource in dict.fromkeys((*_FIRST, *sorted(asked))):
        if asked.get(resource, 0) > 0 and not attempt.profile.arguments.fit.ignores(resource):
            yield from _shortage(attempt, resource, asked[resource])


def _shortage(attempt: Attempt, resource: str, asked: int) -> Iterator[Refusal]:
    snapshot, matching, is_koordinator = attempt.snapshot, attempt.matching, attempt.profile.is_koordinator

    def shortfall(ledger: Ledger) -> Shortfall:
        allocatable, requested = _books(ledger, is_koordinator)
        if matching.matched:
            requested = matching.requested(snapshot.positions[ledger.name], ledger, attempt.release)
        return Shortfall.of(resource, asked, allocatable.get(resource, 0), requested.get(resource, 0))

    short = snapshot.levels(_free, resource, is_koordinator).below(asked) & ~matching.nodes
    short |= node_set(position for position in matching.matched if shortfall(snapshot.ledgers[position]).short > 0)
    hopeless = 0
    if attempt.upstream.oversized_request_is_unresolvable and resource != keys.PODS:
        hopeless = short & snapshot.levels(_allocatable, resource, is_koordinator).below(asked)
    code, reason = ("too-many-pods", "Too many pods") if resource == keys.PODS else ("insufficient-resource", "")
    for nodes, helps in ((short & ~hopeless, True), (hopeless, False)):
        yield Refusal(
            nodes,
            code,
            reason or f"Insufficient {resource}",
            preemption_helps=helps,
            evidence=lambda ledger: Evidence(amounts=[shortfall(ledger)]),
        )


def _books(ledger: Ledger, is_koordinator: bool) -> tuple[Amounts, Amounts]:
    """Allocatable and requested. kube-scheduler sees neither the node reservation nor Reservations."""
    return (ledger.allocatable, ledger.requested) if is_koordinator else (ledger.published, ledger.pod_requests)


def _free(ledger: Ledger, resource: str, is_koordinator: bool) -> int:
    allocatable, requested = _books(ledger, is_koordinator)
    return allocatable.get(resource, 0) - requested.get(resource, 0)


def _allocatable(ledger: Ledger, resource: str, is_koordinator: bool) -> int:
    return _books(ledger, is_koordinator)[0].get(resource, 0)
