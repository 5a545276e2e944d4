"""DynamicResources: whether a pod's ResourceClaims can be allocated on a node, or reached from it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection, Shortfall, Stage, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.dynamic_resources.allocator import (
    MOST_DEVICES,
    Ask,
    Catalogue,
    Demand,
    Picks,
    Stock,
    Unsure,
)
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.state.resource_claims import PodClaim, claims_of, consumer, devices_in_use, fault
from koordweb.kube import dra
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import ObjectMeta, OwnerReference
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement

_MOST_CONSUMERS = 256


class _Refused(Exception):
    def __init__(self, rejection: Rejection) -> None:
        self.rejection = rejection


def judge(state: CycleState) -> Iterator[Outcome]:
    if not state.pod.spec.resource_claims:
        return
    claims = claims_of(state.pod, state.cluster.objects)
    if doubts := _doubts(state, claims):
        yield from doubts
        return
    try:
        found = [_usable(claim, state.pod) for claim in claims]
        refused = 0
        if demand := _demand(found, state.cluster.objects):
            refusal, doubts = _allocation(state, demand)
            refused = refusal.nodes
            yield refusal
            yield from doubts
        for claim in found:
            yield from _reach(state, claim, refused)
            refused |= _out_of_reach(claim, state.cluster)
    except _Refused as refused_early:
        yield refused_early.rejection
    except Unsure as unsure:
        yield Unchecked(unsure.why)


def reserved_claims(state: CycleState, bound: Pod) -> list[dra.ResourceClaim]:
    """The claims of a pod that has been given a node, as the scheduler would write them."""
    objects, claims = state.cluster.objects, []
    if not bound.spec.resource_claims:
        return []
    try:
        found = [_usable(claim, state.pod) for claim in claims_of(state.pod, objects)]
        picks = _stocks(state.cluster, _demand(found, objects)).on(bound.node).allocate(devices_in_use(objects))
    except (_Refused, Unsure):
        return []
    if not isinstance(picks, list):
        return []
    for at, claim in enumerate(found):
        devices = [device for ask, chosen in picks if ask.claim == at for device in chosen]
        allocation = claim.status.allocation or dra.Allocation(
            dra.AllocatedDevices([device.allocated for device in devices]),
            _reachable_from([device.source for device in devices]),
        )
        consumers = [*(other for other in claim.status.reserved_for if other != consumer(bound)), consumer(bound)]
        owner = OwnerReference("v1", "Pod", bound.name, bound.metadata.uid, controller=True)
        made = ObjectMeta(f"{bound.name}-{bound.node}-{at}", bound.namespace, owner_references=[owner])
        status = dra.ResourceClaimStatus(allocation, consumers)
        claims.append(replace(claim, metadata=claim.metadata if claim.name else made, status=status))
    return claims


def _doubts(state: CycleState, claims: list[PodClaim]) -> list[Unchecked]:
    """Why no claim of this pod can be judged."""
    if (
        not state.upstream.allocates_resource_claims
        or "DisableDynamicResourceAllocationInformer" in state.profile.gates
    ):
        return [Unchecked(Message("dra.old-scheduler"))]
    if state.reservation:
        return [Unchecked(Message("dra.reservation"))]
    gaps = state.gaps("DeviceClass", "ResourceSlice", "ResourceClaim")
    for claim in (claim for claim in claims if not claim.name):
        gaps += state.gaps("ResourceClaimTemplate", name=claim.template, namespace=state.pod.namespace)
    return gaps or ([] if state.cluster.objects.of(dra.DeviceClass) else [Unchecked(Message("dra.no-classes"))])


def _usable(claim: PodClaim, pod: Pod) -> dra.ResourceClaim:
    kind = "ResourceClaim" if claim.name else "ResourceClaimTemplate"
    evidence = Evidence(objects=[Reference(kind, claim.name or claim.template, pod.namespace)])
    if (reason := fault(claim, pod)) or claim.found is None:
        raise _Refused(Rejection("resource-claim-missing", reason, stage=Stage.PRE_ENQUEUE, evidence=evidence))
    if len(consumers := claim.found.status.reserved_for) >= _MOST_CONSUMERS and consumer(pod) not in consumers:
        raise _Refused(Rejection("resource-claim-full", "resourceclaim in use", evidence=evidence))
    return claim.found


def _demand(claims: list[dra.ResourceClaim], objects: Objects) -> Demand:
    return tuple(
        tuple(_asks(at, claim.spec.devices, request, objects))
        for at, claim in enumerate(claims)
        if claim.status.allocation is None
        for request in claim.spec.devices.requests
    )


def _asks(at: int, claim: dra.DeviceClaim, request: dra.DeviceRequest, objects: Objects) -> Iterator[Ask]:
    alternatives = [request.exactly] if request.exactly else request.first_available
    if not alternatives or not all(constraint.match_attribute for constraint in claim.constraints):
        raise Unsure(Message("dra.request-unsupported", request=request.name))
    if sum(other.exactly.count for other in claim.requests if other.exactly) > MOST_DEVICES:
        raise Unsure(Message("dra.too-many"))
    for own in alternatives:
        name = request.name if request.exactly else f"{request.name}/{own.name}"
        if (device_class := objects.get(dra.DeviceClass, own.device_class_name)) is None:
            reason = f"request {name}: device class {own.device_class_name} does not exist"
            raise _Refused(Rejection("device-class-missing", reason))
        selectors = tuple(selector.cel.expression for selector in (*device_class.spec.selectors, *own.selectors))
        shared = tuple(
            (at, number, constraint.match_attribute)
            for number, constraint in enumerate(claim.constraints)
            if not constraint.requests or {name, request.name}.intersection(constraint.requests)
        )
        number = None if own.allocation_mode == "All" else max(1, own.count)
        # Asking for all of some devices that differ in a constrained attribute is an error, not a refusal.
        if own.admin_access or own.capacity is not None or (shared and not number):
            raise Unsure(Message("dra.request-unsupported", request=name))
        yield Ask(at, name, device_class.name, selectors, number, shared)


class _Stocks:
    """What each node can reach: its own devices, and those that it shares with other nodes."""

    def __init__(self, cluster: ClusterState, catalogue: Catalogue) -> None:
        self.cluster, self.catalogue = cluster, catalogue
        self.shared = [
            (cluster.selected(spec.node_selector) if spec.node_selector else cluster.everyone, stock)
            for spec, stock in catalogue.shared
        ]

    def on(self, name: str) -> Stock:
        own, position = self.catalogue.local.get(name), self.cluster.positions[name]
        joint = Stock(self.catalogue.demand)
        for stock in filter(None, (own, *(stock for nodes, stock in self.shared if nodes >> position & 1))):
            joint.add(stock.candidates, stock.doubt)
        return joint

    def with_their_own(self, in_use: dict[str, int]) -> dict[str, Picks | Message | None]:
        """The allocation on each node that has candidates of its own."""
        if not self.shared:
            return self.catalogue.allocate_locally(in_use)
        return {name: self.on(name).allocate(in_use) for name in self.catalogue.local if name in self.cluster.positions}

    def without_their_own(self) -> list[NodeSet]:
        """The other nodes, in groups that reach the same ones."""
        groups = [self.cluster.everyone & ~self.cluster.named(self.catalogue.local)]
        for sharing, _ in self.shared:
            groups = [part for group in groups for part in (group & sharing, group & ~sharing) if part]
        return list(filter(None, groups))


def _stocks(cluster: ClusterState, demand: Demand) -> _Stocks:
    catalogue = cluster.objects.index(dra.ResourceSlice, Catalogue, demand)
    if catalogue.doubt:
        raise Unsure(catalogue.doubt)
    return _Stocks(cluster, catalogue)


def _allocation(state: CycleState, demand: Demand) -> tuple[Refusal, list[Unchecked]]:
    cluster, in_use, stocks = state.cluster, devices_in_use(state.cluster.objects), _stocks(state.cluster, demand)
    outcomes: dict[Message | None, list[str]] = defaultdict(list)
    for name, found in stocks.with_their_own(in_use).items():
        if not isinstance(found, list):
            outcomes[found].append(name)
    nodes = defaultdict(int, {outcome: cluster.named(names) for outcome, names in outcomes.items()})
    for group in stocks.without_their_own():
        if not isinstance(found := stocks.on(cluster.name_at(cluster.first(group))).allocate(in_use), list):
            nodes[found] |= group

    def evidence(ledger: Ledger) -> Evidence:
        stock, amounts, facts = stocks.on(ledger.name), [], []
        for request in demand:
            counts = [(ask, stock.selected(ask)) for ask in request]
            short = [
                Shortfall.of(ask.device_class, ask.number or len(own) or 1, len(own), sum(c.id in in_use for c in own))
                for ask, own in counts
            ]
            if all(amount.short > 0 for amount in short):
                amounts.append(min(short, key=lambda amount: amount.short))
                facts += [
                    Message("dra.selected", request=ask.name, selected=amount.capacity, free=amount.free)
                    for ask, amount in zip(request, short, strict=True)
                ]
        return Evidence(amounts, facts=facts or [Message("dra.not-together")])

    refusal = Refusal(nodes.pop(None, 0), "claims-unallocatable", "cannot allocate all claims", evidence=evidence)
    return refusal, [Unchecked(why, where) for why, where in nodes.items() if why]


def _out_of_reach(claim: dra.ResourceClaim, cluster: ClusterState) -> NodeSet:
    selector = claim.status.allocation and claim.status.allocation.node_selector
    return cluster.everyone & ~cluster.selected(selector) if selector else 0


def _reach(state: CycleState, claim: dra.ResourceClaim, refused: NodeSet) -> Iterator[Outcome]:
    nodes, named = _out_of_reach(claim, state.cluster), Reference("ResourceClaim", claim.name, claim.namespace)
    if all(other == consumer(state.pod) for other in claim.status.reserved_for):
        yield Unchecked(Message("dra.may-be-freed", claim=named), nodes)
    else:
        reason, evidence = "resourceclaim not available on the node", Evidence(objects=[named])
        yield from Refusal(nodes, "resource-claim-elsewhere", reason, evidence=evidence).after(refused)


def _reachable_from(sources: list[dra.SliceSpec]) -> NodeSelector | None:
    if node := next((source.node_name for source in sources if source.node_name), None):
        return NodeSelector([NodeSelectorTerm(match_fields=[Requirement("metadata.name", "In", [node])])])
    terms = [term for source in sources if source.node_selector for term in source.node_selector.node_selector_terms]
    labels, fields = [r for t in terms for r in t.match_expressions], [r for t in terms for r in t.match_fields]
    return NodeSelector([NodeSelectorTerm(labels, fields)]) if terms else None
