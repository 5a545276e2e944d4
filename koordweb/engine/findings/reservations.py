"""Reservations that nothing schedules, that no pod can or does use, or that end at another time than they say."""

from collections.abc import Iterator, Mapping

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import commands
from koordweb.engine.findings.ages import IDLING, SETTLING, has_lasted
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.findings.coverage import has_bound_pods, knows_schedulers, unreadable_on
from koordweb.engine.findings.ignored import fault
from koordweb.engine.findings.pod_schedulers import koordinator_names
from koordweb.engine.ledger.pod_info import reserve_pod, reserve_pod_info
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo, fault_in
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.reservations import Reservation, RestrictedOptions


def check_node(account: NodeAccount) -> Iterator[Finding]:
    for reservation in account.source.objects.of(Reservation):
        if reservation.phase == "Available":
            yield from _as_written(reservation, account.installation)
            yield from _unmarked_owners(reservation, account)


def _unmarked_owners(reservation: Reservation, account: NodeAccount) -> list[Finding]:
    """The scheduler goes by a pod's annotation, whatever the status lists."""
    listed = {(owner.namespace, owner.name): owner.uid for owner in reservation.status.current_owners}
    pods = [
        Reference("Pod", pod.name, pod.namespace)
        for pod in (account.source.pods if listed else ())
        if listed.get((pod.namespace, pod.name)) in ("", pod.metadata.uid)
        and keys.RESERVATION_ALLOCATED not in pod.metadata.annotations
    ]
    found = [problem("owner-unmarked", pods=pods, key=keys.RESERVATION_ALLOCATED)] if pods else []
    return finding("reservation-owner-unmarked", Target.of(reservation), *found)


def check(cluster: ClusterState) -> Iterator[Finding]:
    for reservation in cluster.objects.of(Reservation):
        if reservation.awaits_node and not reservation.metadata.deletion_timestamp:
            yield from _as_written(reservation, cluster.installation)
            yield from _never_scheduled(reservation, cluster)
    if has_bound_pods(cluster):
        unread = unreadable_on(cluster, "Pod")
        for ledger in (ledger for ledger in cluster.ledgers if ledger.reservations and ledger.name not in unread):
            for info in ledger.reservations:
                yield from _idle(info, ledger.name) if _is_idle(info, cluster) else ()


def _is_idle(info: ReservationInfo, cluster: ClusterState) -> bool:
    is_empty = not (info.assigned or info.namespace or info.terminating or info.unmatchable)
    return is_empty and any(info.allocatable.values()) and has_lasted(IDLING, info.since, cluster.now)


def _amounts(amounts: Mapping[str, int]) -> list[Amount]:
    return [Amount(resource, value) for resource, value in sorted(amounts.items()) if value]


def _idle(info: ReservationInfo, node: str) -> list[Finding]:
    target, owners = Target("Reservation", "", info.name, node), [owner.described for owner in info.owners]
    found = problem(
        "idle-since" if info.since else "idle",
        commands.delete(target),
        Message("finding.kept-for" if owners else "finding.kept-for-nobody", owners=owners),
        held=_amounts(info.allocatable),
        node=Reference("Node", node),
        since=info.since or "",
    )
    end = Message("finding.expires", time=info.deadline) if info.deadline else Message("finding.never-expires")
    return finding("reservation-idle", target, found.adding(end))


def _never_scheduled(reservation: Reservation, cluster: ClusterState) -> Iterator[Finding]:
    installation, target = cluster.installation, Target.of(reservation)
    named, names = installation.scheduler_name(reserve_pod(reservation)), koordinator_names(installation)
    created = reservation.metadata.creation_timestamp
    told = next((c.message for c in reservation.status.conditions if c.status == "False" and c.message), "")
    is_misaddressed = named not in names and not told and not installation.is_alibaba
    is_old = has_lasted(SETTLING, created, cluster.now)
    if is_misaddressed and names and (knows_schedulers(installation) or is_old):
        command = commands.set_field(target, "/spec/template/spec/schedulerName", names[0])
        found = problem("misaddressed", command, Message("finding.address", to=names[0]), named=named, names=names)
        assumed = None if knows_schedulers(installation) else Message("finding.name-assumed")
        yield from finding("reservation-never-scheduled", target, found.adding(assumed))
    elif is_old:
        asked = _amounts(reserve_pod_info(reservation, installation.scheduler.release.upstream).requests)
        found = problem(
            "waiting-since" if created else "waiting",
            commands.delete(target),
            Message("finding.see-pending"),
            asked=asked or Message("finding.a-node"),
            since=created or "",
        )
        said = Message("finding.scheduler-said" if told else "finding.scheduler-silent", text=told)
        yield from finding("reservation-never-scheduled", target, found.adding(said))


def _as_written(reservation: Reservation, installation: Installation) -> Iterator[Finding]:
    target, spec, deadline = Target.of(reservation), reservation.spec, reservation.deadline
    yield from finding("reservation-unusable", target, *_unusable(reservation, installation))
    created = reservation.metadata.creation_timestamp
    if spec.expires and created and spec.expires > created and deadline != spec.expires:
        hours = int((spec.expires - created).total_seconds() // 3600) + 1
        found = problem(
            "ttl-ends-it" if deadline else "ttl-disables",
            commands.set_field(target, "/spec/ttl", f"{hours}h"),
            Message("finding.longer-ttl"),
            expires=spec.expires,
            ttl=str(spec.ttl),
            deadline=deadline or "",
        )
        yield from finding("reservation-expiry-overridden", target, found)


def _unusable(reservation: Reservation, installation: Installation) -> Iterator[Problem]:
    spec, owners = reservation.spec, reservation.spec.owners
    if not owners:
        yield problem("no-owners")
    elif fault_in(owners):
        invalid = [str(o.label_selector) for o in owners if o.label_selector and not o.label_selector.valid]
        yield problem("owner-selector", selectors=invalid)
    elif all(owner.object and owner.object.api_version for owner in owners):
        yield problem("owner-api-version")
    options = reservation.metadata.annotations.get(keys.RESTRICTED_OPTIONS)
    if spec.allocate_policy == RESTRICTED and options and (why := fault(options, RestrictedOptions)):
        yield problem("restricted-options", key=keys.RESTRICTED_OPTIONS, text=options, why=why)
    limits = [name for container in spec.template.spec.containers for name in container.resources.limits]
    if limits and not any(reserve_pod_info(reservation, installation.scheduler.release.upstream).requests.values()):
        yield problem("only-limits", resources=sorted(set(limits)))
