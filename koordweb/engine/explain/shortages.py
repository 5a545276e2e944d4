"""How the nodes fall short of a resource, and who has it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import islice

from koordweb.engine.explain.causes import intended_nodes, offered_on, ruled_out
from koordweb.engine.explain.root_causes import Holder, Shortage
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.device_share.demands import demands
from koordweb.engine.plugins.node_resources_fit import books_for
from koordweb.engine.scheduling.cycle import Cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone, reading, through
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import keys
from koordweb.kube.messages import Reference

MOST_NAMED = 5
_FEW_NODES, _SAMPLED_NODES = 32, 16
_WORST_FIRST = ("not-offered", "too-large", "taken", "scattered")


def shortage_of(cycle: Cycle, pods: int = 1) -> Shortage | None:
    """For a blocked pod whose main cause is a lack of room. `pods` like it are still to be placed."""
    if cycle.rejections or not (intended := intended_nodes(cycle)):
        return None
    obstacles = ruled_out(cycle)
    if next(iter(obstacles)).code == "insufficient-devices":
        return _of_whole_gpus(cycle.state, intended, pods)
    short = {o.resource: nodes & intended for o, nodes in obstacles.items() if o.code == "insufficient-resource"}
    if next(iter(obstacles)).code != "insufficient-resource" or union(short.values()) != intended:
        return None
    everywhere = [resource for resource, nodes in short.items() if nodes == intended]
    found = [_measured(cycle.state, resource, intended, pods) for resource in everywhere or islice(short, 1)]
    worst = min(found, key=lambda shortage: _WORST_FIRST.index(shortage.kind))
    # Pods that are nominated to a node take room that its ledger shows as free.
    return None if everywhere and worst.most_free >= worst.asked else worst


def _measured(state: CycleState, resource: str, nodes: NodeSet, pods: int) -> Shortage:
    cluster, asked, arguments = state.cluster, state.requests[resource], (resource, state.profile.is_koordinator)
    own = nodes & state.matching.corrected
    books = [books_for(state, ledger) for _, ledger in cluster.each(own)]
    rooms = [max(0, offered.get(resource, 0) - requested.get(resource, 0)) for offered, requested in books]
    free = summed(cluster, nodes & ~own, _free, *arguments) + sum(rooms)
    largest, is_taken = _most(cluster, nodes, offered_on, *arguments), free < asked * pods
    return Shortage(
        ("too-large" if largest else "not-offered") if largest < asked else "taken" if is_taken else "scattered",
        resource,
        asked,
        largest,
        summed(cluster, nodes, offered_on, *arguments),
        free,
        max([_most(cluster, nodes & ~own, _free, *arguments), *rooms]),
    )


def _of_whole_gpus(state: CycleState, nodes: NodeSet, pods: int) -> Shortage | None:
    """Pods ask for the same cards under several names, so no one resource need show that whole ones are short."""
    cluster = state.cluster
    wanted = (d.count for d in demands(state.requests, state.release) if d.type == "gpu" and not d.is_shared_gpu)
    asked, largest = 100 * next(wanted, 0), _most(cluster, nodes, _whole_gpus, False)
    free, most_free = summed(cluster, nodes, _whole_gpus, True), _most(cluster, nodes, _whole_gpus, True)
    if not most_free < asked <= largest:
        return None
    offered, is_taken = summed(cluster, nodes, _whole_gpus, False), free < asked * pods
    return Shortage("taken" if is_taken else "scattered", keys.GPU, asked, largest, offered, free, most_free)


@reading("devices", "pods")
def _whole_gpus(ledger: Ledger, only_free: bool) -> int:
    """In hundredths of a card."""
    healthy = {card.minor for card in ledger.devices.layout.of_type("gpu") if card.amounts} if ledger.devices else set()
    held = {share.minor for pod in ledger.pods for share in pod.devices if share.type == "gpu"} if only_free else set()
    return 100 * len(healthy - held)


def holder_of(state: CycleState, shortage: Shortage, nodes: NodeSet, real: ClusterState) -> Holder | None:
    """Unused Reservations, if a node would have enough without them. Otherwise a namespace that has over half."""
    cluster, resource = state.cluster, shortage.resource
    if state.profile.is_koordinator and shortage.most_free < shortage.asked:
        keeping = nodes & ~state.matching.corrected & cluster.where(_kept_unused, resource)
        if opened := keeping and keeping & ~cluster.levels(_free_of_pods, resource).below(shortage.asked):
            held = cluster.by_position[cluster.first(opened)].reservations
            named = [Reference("Reservation", r.name) for r in held if r.remaining(resource) > 0 and not r.namespace]
            return Holder("reservations", summed(cluster, keeping, _kept_unused, resource), named[:MOST_NAMED])
    if shortage.kind != "taken":
        return None
    is_few = nodes.bit_count() <= _FEW_NODES
    name = _leading_namespace(real, nodes, resource) if is_few else real.index(_leading_namespace, nodes, resource)
    if name and 2 * (amount := summed(real, nodes, _held_by, name, resource)) > shortage.offered:
        return Holder("namespace", amount, [Reference("Namespace", name)])
    return None


def _leading_namespace(cluster: ClusterState, nodes: NodeSet, resource: str) -> str:
    """The one that has over two fifths of a sample of the nodes, if any. Only it is worth counting on them all."""
    held, offered = Counter[str](), 0
    for position in islice(cluster.in_order(nodes), 0, None, max(1, nodes.bit_count() // _SAMPLED_NODES)):
        ledger = cluster.by_position[position]
        offered += ledger.allocatable.get(resource, 0)
        for pod in ledger.pods:
            held[pod.namespace] += 0 if pod.is_reserve_pod else pod.requests.get(resource, 0)
    name = max(sorted(held), key=held.__getitem__, default="")
    return name if 5 * held[name] > 2 * offered else ""


def summed(cluster: ClusterState, nodes: NodeSet, amount_of: Callable[..., int], *arguments: Hashable) -> int:
    """The sum over any set of nodes. They are indexed by the binary digits of their amounts, so none is visited."""
    if nodes.bit_count() <= _FEW_NODES:
        return sum(max(0, amount_of(ledger, *arguments)) for _, ledger in cluster.each(nodes))
    by_digit = cluster.groups(_digits, amount_of, arguments)
    return sum((having & nodes).bit_count() << digit for digit, having in by_digit.items())


@through
def _digits(ledger: Ledger, amount_of: Callable[..., int], arguments: tuple[Hashable, ...]) -> Iterator[int]:
    amount = max(0, amount_of(ledger, *arguments))
    return (digit for digit in range(amount.bit_length()) if amount >> digit & 1)


def _most(cluster: ClusterState, nodes: NodeSet, amount_of: Callable[..., int], *arguments: Hashable) -> int:
    if nodes.bit_count() <= _FEW_NODES:
        return max((amount_of(ledger, *arguments) for _, ledger in cluster.each(nodes)), default=0)
    most = 0
    for digit, having in sorted(cluster.groups(_digits, amount_of, arguments).items(), reverse=True):
        if nodes & having:
            nodes, most = nodes & having, most | 1 << digit
    return most


@reading("allocatable", "requested", "published", "pod_requests")
def _free(ledger: Ledger, resource: str, is_koordinator: bool) -> int:
    requested = ledger.requested if is_koordinator else ledger.pod_requests
    return max(0, offered_on(ledger, resource, is_koordinator) - requested.get(resource, 0))


@reading("allocatable", "pod_requests")
def _free_of_pods(ledger: Ledger, resource: str) -> int:
    return ledger.allocatable.get(resource, 0) - ledger.pod_requests.get(resource, 0)


@reading("reservations")
def _kept_unused(ledger: Ledger, resource: str) -> int:
    return sum(max(0, held.remaining(resource)) for held in ledger.reservations if not held.namespace)


@of_pods_alone
def _held_by(ledger: Ledger, namespace: str, resource: str) -> int:
    return sum(p.requests.get(resource, 0) for p in ledger.pods if p.namespace == namespace and not p.is_reserve_pod)
