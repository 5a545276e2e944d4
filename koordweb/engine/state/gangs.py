"""The gangs, their settings, and which pods belong to each."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.kube.gangs import GangSettings, Membership, gang_settings, membership
from koordweb.kube.messages import Reference
from koordweb.kube.pods import Pod
from koordweb.kube.policies import PodGroup


@dataclass(frozen=True)
class Gang:
    name: str
    """`namespace/name`."""
    settings: GangSettings | None
    """None until a PodGroup or a member supplies a minimum."""
    unbound: list[Pod]
    bound: int

    @property
    def reference(self) -> Reference:
        namespace, _, name = self.name.rpartition("/")
        return Reference("Gang", name, namespace)

    @property
    def present(self) -> int:
        return len(self.unbound) + self.bound

    @property
    def is_complete(self) -> bool:
        return self.settings is not None and self.present >= self.settings.minimum

    @property
    def group(self) -> list[str]:
        return sorted({self.name, *(self.settings.group if self.settings else ())})


def gang_named(cluster: ClusterState, name: str) -> Gang:
    return cluster.index(_gang, name)


def _gang(cluster: ClusterState, name: str) -> Gang:
    waiting = sorted(cluster.objects.grouped(Pod, _unbound_member).get(name, {}).items())
    bound = cluster.index(_bound_members).get(name, {})
    declared = Counter(bound) + Counter(member for _, (member, _) in waiting)
    # Members that disagree: no object shows which the scheduler saw first, so the most common speaks.
    ranked = sorted(declared, key=lambda m: (m not in bound, -declared[m], repr(m))) if len(declared) > 1 else declared
    settings = next(filter(None, (member.settings for member in ranked)), None)
    namespace, _, short_name = name.partition("/")
    if settings is None and (group := cluster.objects.get(PodGroup, short_name, namespace)):
        settings = gang_settings(group.spec.min_member, group.metadata.annotations)
    return Gang(name, settings, [pod for _, (_, pod) in waiting], sum(bound.values()))


def gang_names(cluster: ClusterState) -> list[str]:
    declared = (f"{group.namespace}/{group.name}" for group in cluster.objects.of(PodGroup))
    return sorted({*declared, *cluster.objects.grouped(Pod, _unbound_member), *cluster.index(_bound_members)})


def _unbound_member(pod: Pod) -> tuple[str, tuple[Membership, Pod]] | None:
    member = None if pod.finished else membership(pod.metadata)
    return (member.gang, (member, pod)) if member else None


def _bound_members(cluster: ClusterState) -> dict[str, dict[Membership, int]]:
    members: dict[str, dict[Membership, int]] = defaultdict(dict)
    for member, count in cluster.totals(_memberships).items():
        members[member.gang][member] = count
    return members


@of_pods_alone
def _memberships(ledger: Ledger) -> list[tuple[Membership, int]]:
    return [(pod.gang, 1) for pod in (*ledger.pods, *ledger.victims) if pod.gang]
