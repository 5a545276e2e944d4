"""A cheap model of pods and nodes, by which the searches choose what to put to the scheduler's plugins.

It knows amounts, cards, and the rules that no move changes. Nothing is offered on its word alone.
"""

from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from sys import intern

import msgspec

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.framework.cycle_state import CycleState, Subject
from koordweb.engine.ledger.devices import held_shares
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS, InvalidRequest, demands
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import keys
from koordweb.kube.messages import Reference
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts, add_into

HOSTNAME = "kubernetes.io/hostname"
_FIXED_RULES = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "VolumeBinding", "VolumeZone")


@dataclass(eq=False, slots=True)
class Size:
    """What pods that the model cannot tell apart ask of a node."""

    amounts: Amounts
    cards: int
    percent: int
    """Of each card."""
    allowed: NodeSet
    apart: frozenset[Hashable]
    """Two pods that have one of these in common cannot share a node."""

    @property
    def bulk(self) -> tuple[int, int, int, int]:
        """Largest first is also the order that leaves most cards whole, since a share goes to the emptiest card."""
        return self.percent, self.cards, self.amounts.get(keys.CPU, 0), self.amounts.get(keys.MEMORY, 0)


@dataclass(eq=False, slots=True)
class Item:
    """A search may have one for every pod of the cluster, so that of a bound pod only says where to find it."""

    source: Subject | tuple[ClusterState, str, str]
    """Or else a state that never changes, with the pod's namespace and name."""
    node: str
    size: Size
    held: tuple[tuple[int, int], ...]
    """The minor of each card that it runs on, and its percentage of it."""
    budgets: tuple[Reference, ...] = ()
    disruption: tuple[int, int, int] = (0, 0, 0)

    @property
    def subject(self) -> Subject:
        if not isinstance(self.source, tuple):
            return self.source
        cluster, namespace, name = self.source
        return cluster.bound_pods({(namespace, name): self.node})[namespace, name]

    @property
    def pod(self) -> Pod:
        subject = self.subject
        assert isinstance(subject, Pod), "only a pod is ever moved"
        return subject


def largest_first(items: Collection[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.size.bulk, reverse=True)


class Sizes:
    """Makes items, with one `Size` for all that are alike."""

    def __init__(self, cluster: ClusterState, *, cautious: bool) -> None:
        """If `cautious`, a pod with spread or affinity rules keeps to its zone and away from its like, which keeps
        most such rules true. Otherwise the model refuses nothing that the plugins accept."""
        self._cluster, self._cautious = cluster, cautious
        self._sizes: dict[Hashable, Size] = {}
        self._allowed: dict[bytes, NodeSet] = {}

    def item(self, subject: Subject) -> Item:
        any_profile = next(iter(self._cluster.installation.profiles.values()))
        # A pod of an unknown scheduler never moves, but its size says what it is in the way of.
        state = cycle_state(subject, self._cluster) or CycleState(subject, self._cluster, any_profile)
        shares = held_shares(state.pod.metadata.annotations) if subject.node else ()
        held = tuple((s.minor, s.amounts.get(keys.GPU_MEMORY_RATIO, 0)) for s in shares if s.type == "gpu")
        cards, percent = (len(held), held[0][1]) if held else _cards_asked(state)
        fit = state.profile.arguments.fit
        amounts = {r: n for r, n in (state.requests | {keys.PODS: 1}).items() if n > 0 and not fit.ignores(r)}
        parts = cards, percent, self._nodes(state), frozenset(self._apart(state.pod))
        size = self._sizes.setdefault((*amounts.items(), *parts), Size(amounts, *parts))
        return Item(subject, intern(subject.node), size, held)

    def _nodes(self, state: CycleState) -> NodeSet:
        pod, spec, cluster = state.pod, state.pod.spec, self._cluster
        claims = [(pod.namespace, name) for volume in spec.volumes if (name := volume.claim_name(pod.name))]
        key = msgspec.json.encode(
            (state.profile.name, spec.node_selector, spec.required_nodes, spec.tolerations, claims)
        )
        if key not in self._allowed:
            others = [plugin for plugin in state.profile.plugins if plugin not in _FIXED_RULES]
            self._allowed[key] = run_cycle(state, skip=others, effort=Effort.HURRIED).passed
        nodes = self._allowed[key]
        if self._cautious and pod.node and spec.reaches_other_nodes:
            firm = (rule for rule in spec.topology_spread_constraints if rule.when_unsatisfiable == "DoNotSchedule")
            wide = {rule.topology_key for rule in firm} | {term.topology_key for term in spec.anti_affinity_terms}
            for label in wide - {HOSTNAME} | {term.topology_key for term in spec.affinity_terms}:
                nodes &= cluster.by_label(label).get(cluster.ledger(pod.node).labels.get(label), 0)
        return nodes

    def _apart(self, pod: Pod) -> Iterator[Hashable]:
        spec = pod.spec
        yield from ((p.protocol, p.host_ip, p.host_port) for container in spec.containers for p in container.ports)
        selectors = [
            term.label_selector
            for term in spec.anti_affinity_terms
            if term.topology_key == HOSTNAME
            and not (term.namespaces or term.namespace_selector or term.match_label_keys or term.mismatch_label_keys)
        ]
        selectors += [
            rule.label_selector
            for rule in (spec.topology_spread_constraints if self._cautious else ())
            if (rule.topology_key, rule.max_skew, rule.when_unsatisfiable) == (HOSTNAME, 1, "DoNotSchedule")
        ]
        own = (selector for selector in selectors if selector and selector.matches(pod.metadata.labels))
        yield from ((pod.namespace, msgspec.json.encode(selector)) for selector in own)


def _cards_asked(state: CycleState) -> tuple[int, int]:
    with suppress(InvalidRequest):
        for demand in demands(state.requests, state.release) if "DeviceShare" in state.profile.filters else ():
            if demand.type == "gpu":
                return demand.count, demand.share.get(keys.GPU_MEMORY_RATIO, 0)
    return 0, 0


class Bin:
    """A node's room, with some of the pods on it, and those that are to come."""

    __slots__ = ("arrivals", "cards", "free", "name", "position", "residents", "slack")

    def __init__(
        self, ledger: Ledger, position: int, residents: Collection[Item] = (), *, reserved: bool = True
    ) -> None:
        """Without `reserved`, the room that is withheld from pods or held for them counts as free."""
        self.name, self.position = ledger.name, position
        self.residents, self.arrivals = list(residents), list[Item]()
        offered = ledger.allocatable
        self.free = (
            dict(offered) if reserved else offered | {r: max(n, offered.get(r, 0)) for r, n in ledger.published.items()}
        )
        add_into(self.free, ledger.requested if reserved else ledger.pod_requests, -1)
        listed = ledger.devices.cards if ledger.devices else ()
        self.cards = {card.minor: card.amounts.get(keys.GPU_MEMORY_RATIO, 0) for card in listed if card.type == "gpu"}
        """The percentage of each that is free, before the arrivals."""
        for share in (share for pod in _holders(ledger, reserved) for share in pod.devices) if self.cards else ():
            if share.type == "gpu" and share.minor in self.cards:
                self.cards[share.minor] -= share.amounts.get(keys.GPU_MEMORY_RATIO, 0)
        self.slack = self._slack()
        """Its free GPUs, in percent, and cpu."""

    def _slack(self) -> tuple[int, int]:
        if self.cards:
            gpus = sum(self.cards.values()) - sum(item.size.cards * item.size.percent for item in self.arrivals)
        else:
            gpus = 100 * self.free.get(WHOLE_CARDS[0], 0)
        return gpus, self.free.get(keys.CPU, 0)

    def takes(self, size: Size, without: Collection[Item] = (), count: int = 1) -> bool:
        """Whether so many more would fit, were some of its residents or arrivals not here."""
        if not size.allowed >> self.position & 1:
            return False
        for resource, amount in size.amounts.items():
            if (short := amount * count - self.free.get(resource, 0)) > 0:
                for item in without:
                    short -= item.size.amounts.get(resource, 0)
                if short > 0:
                    return False
        if size.apart:
            others = (item for item in (*self.residents, *self.arrivals) if item not in without)
            if count > 1 or any(size.apart & item.size.apart for item in others):
                return False
        return not (size.cards and self.cards) or self._has_cards(size, without, count)

    def fewest_by_amounts(self, size: Size, pods: Collection[Item], count: int) -> int:
        """How many of these pods have to leave at least, by the resource that calls for the most."""
        fewest = 0
        for resource, amount in size.amounts.items():
            if (short := amount * count - self.free.get(resource, 0)) > 0:
                freed = accumulate(sorted((item.size.amounts.get(resource, 0) for item in pods), reverse=True))
                fewest = max(fewest, 1 + sum(so_far < short for so_far in freed))
        return fewest

    def _has_cards(self, size: Size, without: Collection[Item], count: int) -> bool:
        by_minor = dict(self.cards)
        for minor, percent in (held for item in without if item not in self.arrivals for held in item.held):
            if minor in by_minor:
                by_minor[minor] += percent
        coming = [(i.size.percent, i.size.cards) for i in self.arrivals if i.size.cards and i not in without]
        free = list(by_minor.values())
        for percent, cards in sorted(coming + [(size.percent, size.cards)] * count, reverse=True):
            free.sort(reverse=True)
            if len(free) < cards or free[cards - 1] < percent:
                return False
            for at in range(cards):
                free[at] -= percent
        return True

    def add(self, item: Item, sign: int = 1) -> None:
        """A pod that runs here comes back to its cards. With a `sign` of -1 it leaves."""
        is_resident = item.node == self.name
        listed = self.residents if is_resident else self.arrivals
        (listed.append if sign > 0 else listed.remove)(item)
        add_into(self.free, item.size.amounts, -sign)
        for minor, percent in item.held if is_resident else ():
            if minor in self.cards:
                self.cards[minor] -= sign * percent
        self.slack = self._slack()


def _holders(ledger: Ledger, reserved: bool) -> list[PodInfo]:
    """A Reservation and the pods inside it hold the same cards."""
    inside = {pod.reservation_uid for pod in ledger.pods if pod.is_reserve_pod}
    return [pod for pod in ledger.pods if (pod.assigned_to not in inside if reserved else not pod.is_reserve_pod)]
