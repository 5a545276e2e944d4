"""One pod before one snapshot: what the plugins share."""

from functools import cached_property

from koordweb.engine.ledger.residents import reserve_pod, scheduler_requests
from koordweb.engine.matching import Matching, match_reservations
from koordweb.engine.nodesets import NodeSet
from koordweb.engine.outcomes import EVERY_NODE, Unchecked
from koordweb.engine.profiles import Profile
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.classes import Classes, classify
from koordweb.kube.meta import Unreadable
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import Amounts
from koordweb.kube.reservations import Reservation

Subject = Pod | Reservation
"""Something that waits for a node."""


def pod_of(subject: Subject) -> Pod:
    return subject if isinstance(subject, Pod) else reserve_pod(subject)


class Attempt:
    def __init__(self, subject: Subject, snapshot: Snapshot, profile: Profile) -> None:
        self.pod = pod_of(subject)
        self.reservation = subject if isinstance(subject, Reservation) else None
        self.snapshot = snapshot
        self.profile = profile
        self.upstream = profile.upstream
        self.release = snapshot.installation.scheduler.release

    @cached_property
    def requests(self) -> Amounts:
        return scheduler_requests(self.pod, self.upstream)

    @cached_property
    def classes(self) -> Classes:
        return classify(self.pod)

    @cached_property
    def selected(self) -> NodeSet:
        """The nodes that satisfy the pod's node selector and required node affinity."""
        nodes, required = self.snapshot.labelled(self.pod.spec.node_selector), self.pod.spec.required_nodes
        return nodes if required is None else nodes & self.snapshot.selected(required)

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
    def matching(self) -> Matching:
        if "Reservation" not in self.profile.prefilters or self.reservation is not None:
            return Matching()
        examined = self.selected if self.named_nodes is None else self.snapshot.named(self.named_nodes)
        return match_reservations(self.pod, self.requests, self.snapshot, examined)

    def gaps(self, *kinds: str, name: str | None = None, namespace: str = "") -> list[Unchecked]:
        """What could not be read of these kinds, or of the one object that is named."""
        unread = self.snapshot.installation.unread
        return [
            *(Unchecked(unread[kind], voids=True) for kind in kinds if kind in unread),
            *(
                Unchecked(str(bad), self.snapshot.named([bad.node]) if bad.node else EVERY_NODE, voids=True)
                for bad in self.snapshot.objects.of(Unreadable)
                if bad.kind in kinds and (name is None or (bad.namespace, bad.name) == (namespace, name))
            ),
        ]
