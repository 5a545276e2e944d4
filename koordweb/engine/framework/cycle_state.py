"""`CycleState`: one pod before one state of the cluster, and what the plugins share about it."""

from collections.abc import Collection
from functools import cached_property

from koordweb.engine.config.profiles import Profile
from koordweb.engine.framework.matching import Matching, has_reservations, match_reservations, match_running_pods
from koordweb.engine.framework.outcomes import EVERY_NODE, Narrowing, Unchecked
from koordweb.engine.ledger.pod_info import PodInfo, reserve_pod, scheduler_requests, written_requests
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube.classes import Classes, classify
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import Reservation

Subject = Pod | Reservation
"""Something that waits for a node."""
_ADOPTABLE = "pod.koordinator.sh/is-pre-allocatable"


def pod_of(subject: Subject) -> Pod:
    return subject if isinstance(subject, Pod) else reserve_pod(subject)


class CycleState:
    def __init__(
        self,
        subject: Subject,
        cluster: ClusterState,
        profile: Profile,
        scope: NodeSet = EVERY_NODE,
        placed_with: Collection[str] = (),
    ) -> None:
        self.subject = subject
        self.pod = pod_of(subject)
        self.reservation = subject if isinstance(subject, Reservation) else None
        self.cluster = cluster.fork()
        """Its own, since evidence is worked out later, when the caller may have moved on."""
        self.profile = profile
        self.scope = scope & cluster.everyone
        """The nodes whose answer is wanted. A plugin may spare itself the others."""
        self.spared: NodeSet = 0
        """Nodes that an earlier Filter has refused, and on which a costly rule need not look for further blockers."""
        self.placed_with = placed_with
        """The gangs whose members are being placed along with this pod, so that their nominations do not count."""
        self.upstream = profile.upstream
        self.release = cluster.installation.scheduler.release

    def on(self, cluster: ClusterState, scope: NodeSet = EVERY_NODE) -> "CycleState":
        """The same pod before another state of the cluster."""
        return CycleState(self.subject, cluster, self.profile, scope, self.placed_with)

    def is_placed_with(self, other: PodInfo) -> bool:
        return other.gang is not None and other.gang.gang in self.placed_with

    @cached_property
    def requests(self) -> Amounts:
        return (scheduler_requests if self.profile.is_koordinator else written_requests)(self.pod, self.upstream)

    @cached_property
    def classes(self) -> Classes:
        return classify(self.pod)

    @cached_property
    def selected(self) -> NodeSet:
        """The nodes that satisfy the pod's node selector and required node affinity."""
        nodes, required = self.cluster.labelled(self.pod.spec.node_selector), self.pod.spec.required_nodes
        return nodes if required is None else nodes & self.cluster.selected(required)

    @cached_property
    def named_nodes(self) -> set[str] | None:
        """The names that required node affinity is confined to, as a DaemonSet's pods' is."""
        required = self.pod.spec.required_nodes
        names: set[str] = set()
        for term in required.node_selector_terms if required else ():
            lists = [set(f.values) for f in term.match_fields if (f.key, f.operator) == ("metadata.name", "In")]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return names if required and required.node_selector_terms else None

    @cached_property
    def examined(self) -> NodeSet:
        """The nodes on which Reservations are matched."""
        return self.selected if self.named_nodes is None else self.cluster.named(self.named_nodes)

    @cached_property
    def matching(self) -> Matching:
        if "Reservation" not in self.profile.prefilters:
            return Matching()
        nodes = self.examined & (EVERY_NODE if self.profile.reaches_other_nodes(self.pod) else self.scope)
        if self.reservation is None:
            return match_reservations(self.pod, self.requests, self.cluster, nodes)
        if self.release.counts_reserve_pods_as_owners:
            return Matching(owned=match_reservations(self.pod, {}, self.cluster, nodes).owned)
        if self.reservation.spec.pre_allocation and self.release.knows_pre_allocation:
            label = self.profile.arguments.reservation.pre_allocation_config.cluster_label_key
            return match_running_pods(self.reservation, self.cluster, self.examined, label or _ADOPTABLE)
        return Matching()

    @cached_property
    def hidden(self) -> dict[int, set[str]]:
        """By position, the Reservations whose reserve pods this pod does not see, nor their ports, labels and terms."""
        if self.profile.is_koordinator:
            return {
                position: {reservation.uid for reservation in reservations}
                for position, reservations in self.matching.matched.items()
            }
        nodes = self.cluster.each(self.cluster.where(has_reservations))
        return {
            at: {reservation.uid for reservation in ledger.reservations if not reservation.namespace}
            for at, ledger in nodes
        }

    def narrow_to(self, names: Collection[str], code: str, description: Message) -> Narrowing:
        unknown_nodes = frozenset(name for name in names if name not in self.cluster.positions)
        return Narrowing(self.cluster.named(names), code, description, unknown_nodes)

    def gaps(
        self, *kinds: str, name: str | None = None, namespace: str = "", spreading: bool = False
    ) -> list[Unchecked]:
        """What could not be read of these kinds, or of the one object that is named.

        An object that belongs to a node casts doubt on that node alone, unless the rule is `spreading` across nodes.
        """
        cluster, unread = self.cluster, self.cluster.installation.unread
        if not unread and not cluster.objects.of(Unreadable):
            return []
        kinds = tuple(kind for kind in kinds if kind != "Reservation" or self.profile.is_koordinator)
        return [
            *(Unchecked(verbatim(unread[kind]), voids=True) for kind in kinds if kind in unread),
            *(
                Unchecked(
                    verbatim(str(bad)),
                    cluster.named([bad.node]) if bad.node and not spreading else EVERY_NODE,
                    voids=True,
                )
                for bad in cluster.objects.of(Unreadable)
                if bad.kind in kinds
                and (name is None or (bad.namespace, bad.name) == (namespace, name))
                and (bad.node or bad.kind not in ("Pod", "Reservation"))
            ),
        ]
