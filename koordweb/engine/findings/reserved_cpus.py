"""CPUs that a node's annotations set aside: deducted twice, pinned, nonexistent, too many, or never passed on."""

from collections.abc import Iterator

import msgspec

from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.ledger.deductions import double_deduction, node_reserved_cpus
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.shared_pool import kubelet_pinned, pools
from koordweb.engine.reports.annotations import reservation_annotation, system_qos_annotation
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import RESERVED_CPUS_ONLY, SystemQos
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.quantity import amounts

_NAMES = {keys.NODE_RESERVATION: Message("finding.node-reservation"), keys.SYSTEM_QOS: Message("finding.system-qos")}


def check(account: NodeAccount) -> Iterator[Finding]:
    target = Target.of(account.source.node)
    yield from finding("reserved-cpus-unreported", target, *_unreported(account))
    if _NAMES.keys().isdisjoint(account.source.node.metadata.annotations):
        return
    yield from _double_deduction(account, target)
    yield from finding("reserved-cpus-nonexistent", target, *_nonexistent(account, target))
    yield from finding("reserved-cpus-pinned", target, *_pinned(account))
    yield from finding("shared-pool-short", target, *_short_pools(account))


def _written(account: NodeAccount) -> dict[str, frozenset[int]]:
    """The ids that each annotation lists."""
    written = account.source.node.metadata.annotations
    return {
        keys.NODE_RESERVATION: cpulist.parse_or_empty(annotations.node_reservation(written).reserved_cpus),
        keys.SYSTEM_QOS: cpulist.parse_or_empty(annotations.system_qos(written).cpuset),
    }


def _double_deduction(account: NodeAccount, target: Target) -> Iterator[Finding]:
    found = double_deduction(account.source, account.ledger.cpus)
    if found is None or found.kubelet_millicores <= 0:
        return
    by_kubelet, by_annotation, shared = found
    reservation = annotations.node_reservation(account.source.node.metadata.annotations)
    reserved, ours = amounts(reservation.amount()), node_reserved_cpus(account.source, account.ledger.cpus)
    mended = msgspec.structs.replace(reservation, apply_policy=RESERVED_CPUS_ONLY)
    reserves_more = by_annotation > by_kubelet or any(value for name, value in reserved.items() if name != keys.CPU)
    if reserves_more:
        # As a list, since koordlet would pick kubelet's CPUs again for a smaller amount.
        left = cpulist.render(ours - shared) if shared else ""
        rest = {name: value for name, value in reservation.resources.items() if name != keys.CPU}
        mended = msgspec.structs.replace(reservation, reserved_cpus=left, resources=rest)
    twice = problem(
        "double-deduction",
        commands.rewrite(target, keys.NODE_RESERVATION, mended),
        Message("finding.take-out-kubelet" if reserves_more else "finding.deduct-nothing"),
        kubelet=Amount(keys.CPU, by_kubelet),
        annotation=Amount(keys.CPU, by_annotation),
    )
    sign = Message("finding.same-cpus" if shared else "finding.same-amount", cpus=cpulist.render(shared))
    yield from finding("double-deduction", target, twice.adding(sign))


def _nonexistent(account: NodeAccount, target: Target) -> Iterator[Problem]:
    # Capacity is no substitute for the topology: with CPUs offline, ids run past their number.
    if account.ledger.cpus is None:
        return
    existing, written = account.ledger.cpus.machine.cpus, account.source.node.metadata.annotations
    for key, cpus in _written(account).items():
        if not (absent := cpus - existing):
            continue
        kept, reservation = cpulist.render(cpus & existing), annotations.node_reservation(written)
        mended: msgspec.Struct = msgspec.structs.replace(annotations.system_qos(written), cpuset=kept)
        if key == keys.NODE_RESERVATION:
            mended = msgspec.structs.replace(reservation, reserved_cpus=kept)
        command = commands.rewrite(target, key, mended)
        found = problem(
            "absent-cpus", command, existing=cpulist.render(existing), by=_NAMES[key], absent=cpulist.render(absent)
        )
        is_deducted = key == keys.NODE_RESERVATION and reservation.trims_allocatable
        yield found.adding(Message("finding.still-deducted") if is_deducted else None)


def _pinned(account: NodeAccount) -> Iterator[Problem]:
    """Against what the Node asks for, so that the clash shows before koordlet has passed it on."""
    exclusive = annotations.system_qos(account.source.node.metadata.annotations).exclusive
    aside = {keys.NODE_RESERVATION: node_reserved_cpus(account.source, account.ledger.cpus)}
    aside[keys.SYSTEM_QOS] = _written(account)[keys.SYSTEM_QOS] if exclusive else frozenset()
    for pod in (*account.ledger.pods, *kubelet_pinned(account.source)):
        if not pod.pin or pod.terminating or not pod.name:
            continue
        holder, cpus = _target(pod), pod.pin.cpus
        clashes = [
            Message("finding.cpus-of", cpus=cpulist.render(cpus & ids), by=_NAMES[key])
            for key, ids in aside.items()
            if cpus & ids
        ]
        if clashes:
            named = Reference(holder.kind, holder.name, holder.namespace)
            yield problem("pinned", commands.delete(holder), holder=named, cpus=clashes)


def _short_pools(account: NodeAccount) -> Iterator[Problem]:
    # Without a topology, nothing shows that a koordlet is there to move the pods.
    if account.ledger.cpus is None:
        return
    for name, pool in pools(account.source, account.ledger).items():
        if pool.withheld and (pool.shortfall_millicores or (pool.pods and not pool.cpus)):
            yield problem("pool-short", cpus=cpulist.render(pool.withheld), pool=name, size=pool.size)


def _target(pod_info: PodInfo) -> Target:
    if pod_info.is_reserve_pod:
        return Target("Reservation", "", pod_info.name)
    return Target("Pod", pod_info.namespace, pod_info.name)


def _unreported(account: NodeAccount) -> Iterator[Problem]:
    source, sets = account.source, account.ledger.cpus
    text = source.node.metadata.annotations.get(keys.SYSTEM_QOS)
    # Malformed System QoS freezes the whole report, and has a finding of its own.
    if sets is None or (text is not None and gojson.decode_or_none(text, SystemQos) is None):
        return
    for key, written, copy in (
        (keys.NODE_RESERVATION, reservation_annotation(source), sets.sources.reservation),
        (keys.SYSTEM_QOS, system_qos_annotation(source), sets.sources.system_qos),
    ):
        if not copy if written is None else written.reported:
            continue
        if key == keys.NODE_RESERVATION and not copy and _is_beyond_picking(account, len(sets.machine.cpus)):
            continue
        yield problem(
            "withdrawal-unreported" if written is None else "change-unreported" if copy else "unreported",
            commands.component_pods(KOORDLET, source.node.name),
            Message("finding.check-report"),
            key=key,
            text=written.text if written else "",
            cpus=copy,
        )


def _is_beyond_picking(account: NodeAccount, cpu_count: int) -> bool:
    """koordlet picks no ids for an amount that exceeds the machine."""
    reservation = annotations.node_reservation(account.source.node.metadata.annotations)
    return not reservation.reserved_cpus and amounts(reservation.amount()).get(keys.CPU, 0) > 1000 * cpu_count
