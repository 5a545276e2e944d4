"""Reservations that nothing schedules, that no pod can or does use, or that end at another time than they say."""

from collections.abc import Iterator

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import commands
from koordweb.engine.findings.ages import IDLING, SETTLING, has_lasted
from koordweb.engine.findings.catalogue import Problem, Target, combined, finding
from koordweb.engine.findings.coverage import has_bound_pods, knows_schedulers, unreadable_on
from koordweb.engine.findings.ignored import fault
from koordweb.engine.findings.pod_schedulers import koordinator_names
from koordweb.engine.ledger.pod_info import reserve_pod, reserve_pod_info
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo, fault_in
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.phrases import each_amount, listed, moment, quoted
from koordweb.kube.reservations import Reservation, RestrictedOptions


def check_node(account: NodeAccount) -> Iterator[Finding]:
    for reservation in account.source.objects.of(Reservation):
        if reservation.phase == "Available":
            yield from _as_written(reservation, account.installation)


def check(cluster: ClusterState) -> Iterator[Finding]:
    for reservation in cluster.objects.of(Reservation):
        if reservation.awaits_node and not reservation.metadata.deletion_timestamp:
            yield from _as_written(reservation, cluster.installation)
            yield from _never_scheduled(reservation, cluster)
    if has_bound_pods(cluster):
        unread = unreadable_on(cluster, "Pod")
        for ledger in (ledger for ledger in cluster.ledgers if ledger.reservations and ledger.name not in unread):
            yield from (_idle(info, ledger.name) for info in ledger.reservations if _is_idle(info, cluster))


def _is_idle(info: ReservationInfo, cluster: ClusterState) -> bool:
    is_empty = not (info.assigned or info.namespace or info.terminating or info.unmatchable)
    return is_empty and any(info.allocatable.values()) and has_lasted(IDLING, info.since, cluster.now)


def _idle(info: ReservationInfo, node: str) -> Finding:
    target = Target("Reservation", "", info.name, node)
    since = f" since {moment(info.since)}" if info.since else ""
    end = f"It expires at {moment(info.deadline)}." if info.deadline else "It never expires."
    return finding(
        "reservation-idle",
        target,
        f"It has held {each_amount(info.allocatable)} on {node}{since}, and no pod is in it. {end}",
        f"It is kept for {listed(map(str, info.owners)) or 'nobody'}. If none is coming, delete it.",
        commands.delete(target),
    )


def _never_scheduled(reservation: Reservation, cluster: ClusterState) -> Iterator[Finding]:
    installation, target = cluster.installation, Target.of(reservation)
    named, names = installation.scheduler_name(reserve_pod(reservation)), koordinator_names(installation)
    created = reservation.metadata.creation_timestamp
    told = next((c.message for c in reservation.status.conditions if c.status == "False" and c.message), "")
    is_misaddressed = named not in names and not told and not installation.is_alibaba
    is_old = has_lasted(SETTLING, created, cluster.now)
    if is_misaddressed and names and (knows_schedulers(installation) or is_old):
        evidence = f"Its template is addressed to {named}, but only {listed(names)} schedules Reservations."
        if not knows_schedulers(installation):
            evidence += " That name is assumed, since the scheduler's configuration could not be read."
        command = commands.set_field(target, "/spec/template/spec/schedulerName", names[0])
        yield finding("reservation-never-scheduled", target, evidence, f"Set its schedulerName to {names[0]}.", command)
    elif is_old:
        asked = each_amount(reserve_pod_info(reservation, installation.scheduler.release.upstream).requests) or "a node"
        yield finding(
            "reservation-never-scheduled",
            target,
            f"It has waited for {asked}{f' since {moment(created)}' if created else ''}, so its owners have no "
            f"guarantee. {f'The scheduler said: {quoted(told)}' if told else 'The scheduler has left no message.'}",
            "Its entry among the pending objects says what blocks it. If it is no longer wanted, delete it.",
            commands.delete(target),
        )


def _as_written(reservation: Reservation, installation: Installation) -> Iterator[Finding]:
    target, spec, deadline = Target.of(reservation), reservation.spec, reservation.deadline
    yield from combined("reservation-unusable", target, list(_unusable(reservation, installation)))
    created = reservation.metadata.creation_timestamp
    if spec.expires and created and spec.expires > created and deadline != spec.expires:
        outcome = f"ends it at {moment(deadline)}" if deadline else "switches all expiry off"
        hours = int((spec.expires - created).total_seconds() // 3600) + 1
        yield finding(
            "reservation-expiry-overridden",
            target,
            f"expires is {moment(spec.expires)}, but its ttl of {spec.ttl} {outcome}.",
            "The earlier of the two applies, and ttl is 24h unless set. Give it a ttl that reaches past expires.",
            commands.set_field(target, "/spec/ttl", f"{hours}h"),
        )


def _unusable(reservation: Reservation, installation: Installation) -> Iterator[Problem]:
    spec, owners = reservation.spec, reservation.spec.owners
    if not owners:
        yield Problem("It has no owners.", "Name the pods that may use it in spec.owners.")
    elif fault_in(owners):
        invalid = (str(o.label_selector) for o in owners if o.label_selector and not o.label_selector.valid)
        yield Problem(
            f"The owner selector {listed(map(quoted, invalid))} is invalid, which shuts out every owner.",
            "Use In or NotIn with values, or Exists or DoesNotExist without, and valid label keys and values.",
        )
    elif all(owner.object and owner.object.api_version for owner in owners):
        yield Problem(
            "Each owner names a pod with an apiVersion, which the scheduler's copy of a pod never has.",
            "Remove apiVersion from spec.owners[].object.",
        )
    options = reservation.metadata.annotations.get(keys.RESTRICTED_OPTIONS)
    if spec.allocate_policy == RESTRICTED and options and (why := fault(options, RestrictedOptions)):
        evidence = f"{keys.RESTRICTED_OPTIONS} is {quoted(options)}, which shuts out every owner: {why}."
        yield Problem(evidence, 'Write the annotation like {"resources":["cpu"]}.')
    limits = [name for container in spec.template.spec.containers for name in container.resources.limits]
    if limits and not any(reserve_pod_info(reservation, installation.scheduler.release.upstream).requests.values()):
        yield Problem(
            f"Its template has limits for {listed(sorted(set(limits)))} but no requests, so it reserves nothing.",
            "Recreate it with requests. A template does not get them from its limits, as a pod does.",
        )
