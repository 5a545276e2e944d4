"""Gangs: their settings, and their members, bound or waiting."""

from collections import defaultdict
from dataclasses import dataclass

from koordweb.engine.ledger.node import Ledger
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.gangs import GangSettings, Membership, gang_settings, membership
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
    def present(self) -> int:
        return len(self.unbound) + self.bound

    @property
    def is_complete(self) -> bool:
        return self.settings is not None and self.present >= self.settings.minimum

    @property
    def group(self) -> list[str]:
        return sorted({self.name, *(self.settings.group if self.settings else ())})


def gang_named(snapshot: Snapshot, name: str) -> Gang:
    unbound = snapshot.objects.index(Pod, _unbound_members).get(name, [])
    bound = snapshot.index(_bound_members).get(name, {})
    declared = (member.settings for member in (*bound, *(member for member, _ in unbound)))
    settings = next(filter(None, declared), None)
    namespace, _, short_name = name.partition("/")
    if settings is None and (group := snapshot.objects.get(PodGroup, short_name, namespace)):
        settings = gang_settings(group.spec.min_member, group.metadata.annotations)
    return Gang(name, settings, [pod for _, pod in unbound], sum(bound.values()))


def gang_names(snapshot: Snapshot) -> list[str]:
    declared = (f"{group.namespace}/{group.name}" for group in snapshot.objects.of(PodGroup))
    return sorted({*declared, *snapshot.objects.index(Pod, _unbound_members), *snapshot.index(_bound_members)})


def _unbound_members(pods: list[Pod]) -> dict[str, list[tuple[Membership, Pod]]]:
    members = defaultdict(list)
    for pod in pods:
        if (member := membership(pod.metadata)) and not pod.node and not pod.finished:
            members[member.gang].append((member, pod))
    return members


def _bound_members(snapshot: Snapshot) -> dict[str, dict[Membership, int]]:
    members: dict[str, dict[Membership, int]] = defaultdict(dict)
    for member, count in snapshot.totals(_memberships).items():
        if count:
            members[member.gang][member] = count
    for gang, declared in members.items():
        if len(declared) > 1:
            # Members that disagree: no object shows which the scheduler saw first, so the most common speaks.
            members[gang] = dict(sorted(declared.items(), key=lambda item: (-item[1], repr(item[0]))))
    return members


def _memberships(ledger: Ledger) -> list[tuple[Membership, int]]:
    """An overlay changes no gang's roll."""
    return [(pod.gang, 1) for pod in (*ledger.residents, *ledger.evicted) if pod.gang and not pod.is_simulated]
