"""Many like pods at once, without a whole cycle for each.

Where one can get in the way of the next only on its own node, or in their quota, as many fit as the nodes take
together, whatever the order, and none has to be scored.
"""

from collections import Counter
from collections.abc import Collection, Iterator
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
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.engine.state.selection import has_own_domains
from koordweb.kube.pods import Pod

_ACROSS_NODES = ("PodTopologySpread", "InterPodAffinity")


class LikePods:
    """Replicas that wait in the cluster of `state`, which is the first one's."""

    def __init__(self, pods: list[Pod], state: CycleState) -> None:
        self._pods, self._state = pods, state
        follows, apart = follows_others(state.pod, state.profile), state.pod.spec.anti_affinity_terms
        self.is_ordered = follows or not all(has_own_domains(state.cluster, term.topology_key) for term in apart)
        """Whether their number can hang on where the first ones go."""
        self._shifting = _ACROSS_NODES if follows or apart else ()
        """The plugins whose answer a replica can change on other nodes than its own."""
        self._nodes = _cycle(state, self._shifting).fitting
        self._allowed = elastic_quota.admits(state, len(pods))

    @classmethod
    def of(cls, pods: list[Pod], state: CycleState) -> "LikePods | None":
        """None where they differ by their names, or compete for claims or Reservations."""
        cluster, spec, names = state.cluster, state.pod.spec, {pod.name for pod in pods}
        departing = cluster.each(cluster.groups(_departed_from).get(state.pod.namespace, 0))
        needs_cycles = (
            spec.resource_claims
            or any(volume.claim_name("any") for volume in spec.volumes)
            or state.matching.matched
            or state.pod.status.nominated_node_name
            or not names.isdisjoint(named_by_reservations(cluster))
            or any(name in names for _, ledger in departing for _, name in ledger.departed)
            or "NodeResourcesFit" not in state.profile.filters
        )
        return None if needs_cycles else cls(pods, state)

    @property
    def may_all_fit(self) -> bool:
        """False where their quota, or the nodes' requests and load, already rule that out."""
        return self._by_sums(self._nodes) == len(self._pods)

    @cached_property
    def fitting(self) -> int:
        """How many of them do, unless they are ordered."""
        plain = 0 if self._shifting else self._nodes & _plain_nodes(self._state)
        sure, others = self._by_sums(plain), _cycle(self._state).fitting if self._shifting else self._nodes & ~plain
        if sure + others.bit_count() >= self._allowed:
            return self._allowed
        return sure + sum(self._waves(self._state.cluster.fork(), others, self._allowed - sure))

    @property
    def fill_every_node(self) -> bool:
        """Then scores make no difference to what any node ends up with."""
        return not self.is_ordered and self.fitting < self._allowed

    def only_adds_to(self, other: "LikePods") -> bool:
        """For the same replicas before another cluster: whether each node gets at least as many, and only requests."""
        pairs = enumerate(zip(self._state.cluster.by_position, other._state.cluster.by_position, strict=True))
        changed = node_set([position for position, (own, others) in pairs if own is not others])
        return (
            self.fill_every_node
            and other.fill_every_node
            and not self._shifting
            and changed.bit_count() <= 1
            and not changed & ~(_plain_nodes(self._state) & _plain_nodes(other._state))
            and not (self._nodes ^ other._nodes) & ~changed
            and self.fitting >= other.fitting
        )

    def place(self, cluster: ClusterState, out_of_time: OutOfTime, *, scores: bool) -> int:
        """Binds as many as fit, and returns how many. Without `scores` they go to any nodes that take them."""
        steps = (
            self._in_turn(cluster) if scores or self.is_ordered else self._waves(cluster, self._nodes, self._allowed)
        )
        placed = 0
        while not out_of_time() and (more := next(steps, 0)):
            placed += more
        return placed

    def _in_turn(self, cluster: ClusterState) -> Iterator[int]:
        """Most plugins have to judge again only the node that has just been given one."""
        first, nodes, plain, given = self._state, self._nodes, _plain_nodes(self._state), Counter[int]()
        too_few_for, settled = cache(partial(_too_few_for, first)), set(first.profile.plugins) - set(self._shifting)
        for pod in self._pods[: self._allowed]:
            state = CycleState(pod, cluster, first.profile)
            if not (passing := _cycle(state.on(cluster, nodes), settled).fitting if self._shifting else nodes):
                return
            node = cluster.named([bind(cluster, state, passing).node])
            given[node] += 1
            if node & plain:
                nodes &= ~(node & too_few_for(given[node] + 1))
            elif not _cycle(first.on(cluster, node), self._shifting).fitting:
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


def _cycle(state: CycleState, skip: Collection[str] = ()) -> Cycle:
    return run_cycle(state.on(state.cluster, state.scope), skip={"Coscheduling", *skip}, effort=Effort.HURRIED)


def _too_few_for(state: CycleState, pods: int) -> NodeSet:
    return node_resources_fit.too_full(state, pods) | load_aware_scheduling.too_busy(state, pods)


def _plain_nodes(state: CycleState) -> NodeSet:
    """Those on which a replica takes nothing but its requests and adds its load, apart from its terms."""
    cluster, info, cpus = state.cluster, pod_info(state.pod, state.upstream), read_requirements(state)
    takes_more = info.host_ports(state.upstream) or info.disks or request_of(state)
    if takes_more or (cpus and (cpus.bind_policy or cpus.numa.numa_topology_policy)):
        return 0
    alike = cluster.groups(rules_of).items()
    plain = union(nodes for own, nodes in alike if not (own.bind_policy or own.numa_policy) and own.cpu_ratio == 1)
    return plain & ~cluster.named(nominations(cluster))


def _departed_from(ledger: Ledger) -> set[str]:
    """A pod that takes a departed one's name takes its metric too."""
    return {namespace for namespace, _ in ledger.departed}
