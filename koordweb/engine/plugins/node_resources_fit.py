"""NodeResourcesFit: requests against what a node has left."""

from collections.abc import Iterator

from koordweb.engine.config.releases import Upstream
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.matching import strained
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts, total

_FIRST = (keys.PODS, keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_NO_SIDECARS = "Pod has a restartable init container and the SidecarContainers feature is disabled"


def judge(state: CycleState) -> Iterator[Outcome]:
    if not state.upstream.accepts_sidecars and any(c.is_sidecar for c in state.pod.spec.init_containers):
        yield Refusal(state.cluster.everyone, "sidecars-unsupported", _NO_SIDECARS)
        return
    asked = state.requests | {keys.PODS: 1}
    for resource in dict.fromkeys((*_FIRST, *sorted(asked))):
        if asked.get(resource, 0) > 0 and not state.profile.arguments.fit.ignores(resource):
            yield from _shortage(state, resource, asked[resource])


def _shortage(state: CycleState, resource: str, asked: int) -> Iterator[Refusal]:
    cluster, matching = state.cluster, state.matching
    stock = None if state.profile.is_koordinator else state.upstream

    def shortfall(ledger: Ledger) -> Shortfall:
        allocatable, requested = _books(ledger, stock)
        if matching.corrected:
            requested = matching.requested(cluster.positions[ledger.name], ledger, state.release)
        return Shortfall.of(resource, asked, allocatable.get(resource, 0), requested.get(resource, 0))

    levels = cluster.levels(_free, resource, stock)
    short = levels.below(asked)
    if matching.corrected:
        doubtful = matching.corrected & state.scope & (short | strained(cluster) | node_set(matching.adoptable))
        short &= ~matching.corrected
        short |= node_set(at for at, ledger in cluster.each(doubtful) if shortfall(ledger).short > 0)
    if not short:
        return
    hopeless = 0
    if state.upstream.oversized_request_is_unresolvable and resource != keys.PODS:
        hopeless = short & cluster.levels(_allocatable, resource, stock).below(asked)
    code, reason = ("too-many-pods", "Too many pods") if resource == keys.PODS else ("insufficient-resource", "")
    for nodes, helps in ((short & ~hopeless, True), (hopeless, False)):
        yield Refusal(
            nodes,
            code,
            reason or f"Insufficient {resource}",
            preemption_helps=helps,
            levels=levels,
            asked=asked,
            resource=resource,
            evidence=lambda ledger: Evidence(amounts=[shortfall(ledger)]),
        )


def short_of(cluster: ClusterState, resource: str, asked: int) -> NodeSet:
    """As koord-scheduler sees them for a pod that owns no Reservation."""
    return cluster.levels(_free, resource, None).below(asked)


def short_after_evictions(state: CycleState, nodes: NodeSet, resource: str) -> NodeSet:
    """Those of the nodes that would still lack the resource with every pod of lower priority gone."""
    stock, priority = None if state.profile.is_koordinator else state.upstream, state.pod.spec.priority or 0
    levels = state.cluster.levels(_free_after_evictions, resource, stock, priority)
    return nodes & levels.below(state.requests[resource]) & ~state.matching.corrected


def _free_after_evictions(ledger: Ledger, resource: str, stock: Upstream | None, priority: int) -> int | None:
    if ledger.has_variants:
        return None
    freed = [pod.requests.get(resource, 0) for pod in ledger.pods if pod.priority < priority]
    return _free(ledger, resource, stock) + sum(amount for amount in freed if amount > 0)


def _books(ledger: Ledger, stock: Upstream | None) -> tuple[Amounts, Amounts]:
    """Allocatable and requested. `stock` is kube-scheduler, which sees no node reservation and no Reservations."""
    if stock is None:
        return ledger.allocatable, ledger.requested
    if not ledger.has_variants:
        return ledger.published, ledger.pod_requests
    formula = {"pod_level": stock.counts_pod_level_resources, "resized": stock.counts_resized_requests}
    requested = total(pod.stock_requests(**formula) for pod in ledger.pods if not pod.is_reserve_pod)
    return ledger.published, requested | {keys.PODS: ledger.pod_requests[keys.PODS]}


def _free(ledger: Ledger, resource: str, stock: Upstream | None) -> int:
    allocatable, requested = _books(ledger, stock)
    return allocatable.get(resource, 0) - requested.get(resource, 0)


def _allocatable(ledger: Ledger, resource: str, stock: Upstream | None) -> int:
    return (ledger.published if stock else ledger.allocatable).get(resource, 0)
