"""Coscheduling's plan for a gang that is placed by network topology: the tightest domain that holds all members."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Rejection
from koordweb.engine.scheduling.slots import Slots
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import Gang
from koordweb.engine.state.network import (
    NODE_LAYER,
    ROOT_LAYER,
    Domain,
    DomainReport,
    Lineage,
    NetworkReport,
    layers_of,
    lineages,
    tree_of,
)
from koordweb.engine.state.nodesets import NodeSet, first
from koordweb.kube.components import NETWORK_FLAG, SCHEDULER, Deployment
from koordweb.kube.gangs import NETWORK_INDEX, NETWORK_SELECTOR
from koordweb.kube.messages import Message
from koordweb.kube.objects import Name
from koordweb.kube.pods import Pod

_MOST_CHILDREN = 8


@dataclass
class Plan:
    """Each member's node or, in the scheduler's words and in ours, why there is none."""

    rejection: Rejection | None = None
    why_not: Message | None = None
    positions: dict[Name, int] = field(default_factory=dict)
    report: NetworkReport | None = None
    resolvable: NodeSet = 0
    """The nodes on which preemption might add slots."""


def by_index(pod: Pod) -> tuple[bool, int, str]:
    """The order in which members are tried on each node."""
    index = pod.metadata.annotations.get(NETWORK_INDEX, "")
    return (False, int(index), pod.name) if re.fullmatch(r"\+?[0-9]{1,18}", index) else (True, 0, pod.name)


def plan_for(
    gang: Gang,
    states: Sequence[CycleState],
    nodes: NodeSet,
    kind_of: Callable[[Pod], bytes],
    costs: Mapping[int, int] | None = None,
) -> Plan:
    """`states` are those of all waiting members of the group, `by_index`. `costs` break ties when it preempts."""
    leader, cluster, wanted = states[0], states[0].cluster, len(states)
    if impossible := _unequipped(leader, gang, wanted):
        return impossible
    rules, refined = (gang.settings and gang.settings.gather_rules) or (), leader.release.refines_network_plans
    depths = {layer.topology_layer: depth for depth, layer in enumerate(layers_of(cluster), 1)}
    required = (rule.layer for rule in rules if rule.strategy == "MustGather" and rule.layer)
    must = max(required, key=lambda layer: depths.get(layer, 0), default=None)
    slots = Slots(states, nodes, kind_of)
    selector = leader.pod.metadata.annotations.get(NETWORK_SELECTOR, "") if refined else ""
    root = tree_of(cluster, slots.counts, selector, costs or {})
    multiples = {rule.layer: rule.pod_count_multiple for rule in rules if rule.pod_count_multiple > 1 and refined}
    planner = _Planner(multiples, refined)
    planner.round_down(root)
    bounds = [lineage for lineage in lineages(root) if lineage[0].layer == (must or ROOT_LAYER)]
    plan = Plan(resolvable=slots.resolvable)
    nearest, places = planner.choose(bounds, wanted)
    if places:
        pods = sorted((state.pod for state in states), key=lambda pod: pod.name)
        plan.positions = {(pod.namespace, pod.name): at for pod, at in zip(pods, places, strict=True)}
    else:
        nearest = min((own for own, *_ in bounds), key=lambda own: (-own.slots, own.name), default=None)
        plan.why_not = _shortage(gang, wanted, must, nearest, multiples)
        plan.rejection = _rejection(wanted, [own for own, *_ in bounds], nodes.bit_count(), slots, multiples)
    outside = cluster.size - root.nodes.bit_count()
    plan.report = NetworkReport(wanted, must, _report(root, places, nearest), outside)
    return plan


@dataclass
class _Planner:
    multiples: dict[str, int]
    """By layer, the number of which each of its domains takes a multiple."""
    minds_ancestors: bool

    def round_down(self, domain: Domain) -> int:
        slots = sum(map(self.round_down, domain.children)) if domain.children else domain.slots
        domain.slots = self._rounded(domain, slots)
        return domain.slots

    def choose(self, bounds: list[Lineage], wanted: int) -> tuple[Domain | None, list[int]]:
        """The tightest domain within these that takes all members, and the position of each member's node."""
        roomy = [lineage for bound in bounds for lineage in lineages(*bound) if lineage[0].slots >= wanted]
        depth = max(map(len, roomy), default=0)
        for lineage in sorted((own for own in roomy if len(own) == depth), key=self._tightness):
            if len(places := self._fill(lineage[0], wanted)) == wanted:
                return lineage[0], places
        return None, []

    def _tightness(self, lineage: Lineage) -> tuple[list[int], list[int], int, str]:
        compared = lineage if self.minds_ancestors else lineage[:1]
        return [-own.peers for own in compared], [own.slots for own in compared], -lineage[0].cost, lineage[0].name

    def _fill(self, domain: Domain, wanted: int) -> list[int]:
        wanted = self._rounded(domain, min(wanted, domain.slots))
        if domain.layer == NODE_LAYER:
            return [first(domain.nodes)] * wanted
        places: list[int] = []
        for child in sorted(domain.children, key=lambda own: (-own.peers, -own.slots, -own.cost, own.name)):
            if len(places) < wanted:
                places += self._fill(child, wanted - len(places))
        return places

    def _rounded(self, domain: Domain, count: int) -> int:
        return count - count % self.multiples.get(domain.layer, 1)


def _unequipped(state: CycleState, gang: Gang, wanted: int) -> Plan | None:
    """For a scheduler that cannot plan at all."""
    rejection = Rejection("network-missing", "no cluster network topology")
    if not _watches_network(state.cluster):
        return Plan(rejection, Message("gang.network-flag", gang=gang.reference, flag=NETWORK_FLAG))
    if not layers_of(state.cluster):
        return Plan(rejection, Message("gang.network-undefined", gang=gang.reference))
    if wanted > 1 and not state.profile.arguments.gang.aware_network_topology:
        rejection = Rejection("network-missing", "no planned pods", is_error=True)
        return Plan(rejection, Message("gang.network-argument", gang=gang.reference))
    return None


def _watches_network(cluster: ClusterState) -> bool:
    """Without its Deployment, the scheduler is taken to run as the chart starts it."""
    flags = (own.flag(NETWORK_FLAG, "false") for own in cluster.objects.of(Deployment) if own.role == SCHEDULER)
    return next(flags, "true").lower() in ("1", "t", "true")


def _shortage(gang: Gang, wanted: int, must: str | None, nearest: Domain | None, multiples: dict[str, int]) -> Message:
    if nearest is None:
        return Message("gang.network-no-domain", gang=gang.reference, layer=must or ROOT_LAYER)
    if nearest.slots >= wanted:
        return Message("gang.network-indivisible", gang=gang.reference, wanted=wanted, multiples=_listed(multiples))
    code = "gang.network-short" if nearest.name else "gang.network-all-short"
    return Message(
        code, gang=gang.reference, wanted=wanted, layer=nearest.layer, name=nearest.name, slots=nearest.slots
    )


def _rejection(wanted: int, bounds: list[Domain], tried: int, slots: Slots, multiples: dict[str, int]) -> Rejection:
    domains = ";".join(sorted(f"topology topologyNode {own.layer}/{own.name}: {own.slots}" for own in bounds))
    histogram = ", ".join(sorted(f"{count} {reason}" for reason, count in slots.reasons.items() if count))
    sequel = f", {domains}, 0/{tried} nodes are available:" + (f" {histogram}." if histogram else "")
    sequel += f"; podCountMultiple constraints: {', '.join(_listed(multiples))}" if multiples else ""
    reason = f"no candidate topology nodes can accommodate job, desiredOfferSlot: {wanted}"
    return Rejection("network-short", reason, preemption_helps=True, sequel=sequel)


def _listed(multiples: dict[str, int]) -> list[str]:
    return sorted(f"{layer}={multiple}" for layer, multiple in multiples.items())


def _report(domain: Domain, places: list[int], nearest: Domain | None) -> DomainReport:
    """Nodes are listed only in the nearest domain, and the widest levels are cut short."""
    way = nearest.nodes if nearest else 0
    shown = sorted(domain.children, key=lambda own: (not own.nodes & way, not _in(own, places), -own.slots, own.name))
    if shown and shown[0].layer == NODE_LAYER and not domain.nodes & way:
        shown = []
    shown = shown[: _MOST_CHILDREN if domain.nodes & way or not domain.name else _MOST_CHILDREN // 2]
    children = [_report(child, _in(child, places), nearest) for child in shown]
    figures = domain.nodes.bit_count(), domain.slots, len(places), domain is nearest
    return DomainReport(domain.layer, domain.name, *figures, children, len(domain.children) - len(children))


def _in(domain: Domain, places: list[int]) -> list[int]:
    return [position for position in places if domain.nodes >> position & 1]
