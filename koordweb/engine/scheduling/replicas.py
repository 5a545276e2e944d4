"""How many like pods fit, where one can get in the way of the next only on its own node, or in their quota.

Their number is then the sum of what each node takes, whatever the order, so none has to be scored.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import count, islice

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import pod_info
from koordweb.engine.plugins import elastic_quota, load_aware_scheduling, node_resources_fit
from koordweb.engine.plugins.device_share.request import request_of
from koordweb.engine.plugins.node_numa_resource.placement import read_requirements
from koordweb.engine.plugins.node_numa_resource.requirements import rules_of
from koordweb.engine.scheduling.arrangements import follows_others
from koordweb.engine.scheduling.binding import allocated, bind
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.equivalence import named_by_reservations
from koordweb.engine.scheduling.nominees import nominations
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.engine.state.selection import has_own_domains
from koordweb.kube.pods import Pod


class Unordered:
    """Replicas that wait in the cluster of `state`, which is the first one's."""

    def __init__(self, pods: list[Pod], state: CycleState) -> None:
        self._pods, self._state = pods, state
        self._nodes, self._allowed = _cycle(state).fitting, elastic_quota.admits(state, len(pods))

    @classmethod
    def of(cls, pods: list[Pod], state: CycleState) -> "Unordered | None":
        """None where the order of placing them may matter."""
        cluster, spec, names = state.cluster, state.pod.spec, {pod.name for pod in pods}
        departing = cluster.each(cluster.groups(_departed_from).get(state.pod.namespace, 0))
        is_ordered = (
            follows_others(state.pod, state.profile)
            or not all(has_own_domains(cluster, term.topology_key) for term in spec.anti_affinity_terms)
            or spec.resource_claims
            or any(volume.claim_name("any") for volume in spec.volumes)
            or state.matching.matched
            or state.pod.status.nominated_node_name
            or not names.isdisjoint(named_by_reservations(cluster))
            or any(name in names for _, ledger in departing for _, name in ledger.departed)
            or "NodeResourcesFit" not in state.profile.filters
        )
        return None if is_ordered else cls(pods, state)

    @cached_property
    def all_fit(self) -> bool:
        wanted = len(self._pods)
        return self._allowed == self._by_sums(self._nodes) == wanted and self.fitting == wanted

    @cached_property
    def fitting(self) -> int:
        """How many of them do."""
        plain = self._nodes & _plain_nodes(self._state)
        sure, others = self._by_sums(plain), self._nodes & ~plain
        if sure + others.bit_count() >= self._allowed:
            return self._allowed
        return sure + sum(self._waves(self._state.cluster.fork(), others, self._allowed - sure))

    @property
    def fill_every_node(self) -> bool:
        """Then scores make no difference to what any node ends up with."""
        return self.fitting < self._allowed

    def place(self, cluster: ClusterState, out_of_time: OutOfTime, *, scores: bool) -> int:
        """Binds as many as fit, and returns how many. Without `scores` they go to any nodes that take them."""
        steps = self._in_turn(cluster) if scores else self._waves(cluster, self._nodes, self._allowed)
        placed = 0
        while not out_of_time() and (more := next(steps, 0)):
            placed += more
        return placed

    def _in_turn(self, cluster: ClusterState) -> Iterator[int]:
        """Only the node that has just been given one has to be judged again."""
        first, nodes, plain, given = self._state, self._nodes, _plain_nodes(self._state), Counter[int]()
        too_few_for = cache(partial(_too_few_for, first))
        for pod in self._pods[: self._allowed]:
            if not nodes:
                return
            node = cluster.named([bind(cluster, CycleState(pod, cluster, first.profile), nodes).node])
            given[node] += 1
            if node & (too_few_for(given[node] + 1) if node & plain else ~_cycle(first.on(cluster, node)).fitting):
                nodes ^= node
            yield 1

    def _by_sums(self, nodes: NodeSet) -> int:
        """As many as requests and load leave room for. On a plain node nothing else stops them."""
        state, places = self._state, 0
        for each in count(2):
            if (places := places + nodes.bit_count()) >= self._allowed or not nodes:
                break
            nodes &= ~_too_few_for(state, each)
        return min(places, self._allowed)

    def _waves(self, cluster: ClusterState, nodes: NodeSet, most: int) -> Iterator[int]:
        """Gives one more to every node that takes it, again and again."""
        placed = 0
        while placed < most and (nodes := (cycle := _cycle(self._state.on(cluster, nodes))).fitting):
            positions = list(islice(cluster.in_order(nodes), most - placed))
            wave = zip(self._pods[placed:], positions, strict=False)
            cluster.assume_all([(pod, cluster.name_at(at), allocated(cycle.state, at)) for pod, at in wave])
            placed += len(positions)
            yield len(positions)


def _cycle(state: CycleState) -> Cycle:
    return run_cycle(state.on(state.cluster, state.scope), skip=["Coscheduling"], effort=Effort.HURRIED)


def _too_few_for(state: CycleState, pods: int) -> NodeSet:
    return node_resources_fit.too_full(state, pods) | load_aware_scheduling.too_busy(state, pods)


def _plain_nodes(state: CycleState) -> NodeSet:
    """Those on which a replica takes nothing but its requests, and adds its load."""
    cluster, info, cpus = state.cluster, pod_info(state.pod, state.upstream), read_requirements(state)
    takes_more = info.host_ports(state.upstream) or info.disks or info.anti_affinity or request_of(state)
    if takes_more or (cpus and (cpus.bind_policy or cpus.numa.numa_topology_policy)):
        return 0
    alike = cluster.groups(rules_of).items()
    plain = union(nodes for own, nodes in alike if not (own.bind_policy or own.numa_policy) and own.cpu_ratio == 1)
    return plain & ~cluster.named(nominations(cluster))


def _departed_from(ledger: Ledger) -> set[str]:
    """A pod that takes a departed one's name takes its metric too."""
    return {namespace for namespace, _ in ledger.departed}
