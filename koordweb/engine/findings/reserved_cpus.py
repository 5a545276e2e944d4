"""CPUs that a node's annotations set aside: deducted twice, pinned, nonexistent, too many, or never passed on."""

from collections.abc import Iterator

import msgspec

from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, combined, finding
from koordweb.engine.ledger.deductions import double_deduction, node_reserved_cpus
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.shared_pool import kubelet_pinned, pools
from koordweb.engine.reports.annotations import reservation_annotation, system_qos_annotation
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import RESERVED_CPUS_ONLY, SystemQos
from koordweb.kube.phrases import listed, quoted
from koordweb.kube.quantity import amounts
from koordweb.kube.units import humanize

_NAMES = {keys.NODE_RESERVATION: "the node reservation", keys.SYSTEM_QOS: "System QoS"}


def check(account: NodeAccount) -> Iterator[Finding]:
    target = Target.of(account.source.node)
    yield from combined("reserved-cpus-unreported", target, list(_unreported(account)))
    if _NAMES.keys().isdisjoint(account.source.node.metadata.annotations):
        return
    yield from _double_deduction(account, target)
    yield from combined("reserved-cpus-nonexistent", target, list(_nonexistent(account, target)))
    yield from combined("reserved-cpus-pinned", target, list(_pinned(account)))
    yield from combined("shared-pool-short", target, list(_short_pools(account)))


def _written(account: NodeAccount) -> dict[str, frozenset[int]]:
    """The ids that each annotation lists."""
    written = account.source.node.metadata.annotations
    return {
        keys.NODE_RESERVATION: cpulist.parse_or_empty(annotations.node_reservation(written).reserved_cpus),
        keys.SYSTEM_QOS: cpulist.parse_or_empty(annotations.system_qos(written).cpuset),
    }


def _rewritten(target: Target, key: str, value: msgspec.Struct) -> str:
    return commands.annotate(target, key, msgspec.json.encode(value).decode())


def _double_deduction(account: NodeAccount, target: Target) -> Iterator[Finding]:
    found = double_deduction(account.source, account.ledger.cpus)
    if found is None or found.kubelet_millicores <= 0:
        return
    by_kubelet, by_annotation, shared = found
    reservation = annotations.node_reservation(account.source.node.metadata.annotations)
    reserved, ours = amounts(reservation.amount()), node_reserved_cpus(account.source, account.ledger.cpus)
    sign = "The amounts are equal, so they are probably meant for the same CPUs."
    if shared:
        sign = f"Both name CPUs {cpulist.render(shared)}."
    evidence = (
        f"kubelet takes {humanize(keys.CPU, by_kubelet)} off allocatable, and the node reservation, under the Default "
        f"policy, takes off another {humanize(keys.CPU, by_annotation)}. {sign}"
    )
    advice = f"If they are meant for the same processes, use applyPolicy {RESERVED_CPUS_ONLY}, which deducts nothing."
    mended = msgspec.structs.replace(reservation, apply_policy=RESERVED_CPUS_ONLY)
    reserves_more = by_annotation > by_kubelet or any(value for name, value in reserved.items() if name != keys.CPU)
    if reserves_more:
        advice = (
            f"applyPolicy {RESERVED_CPUS_ONLY} avoids it, but would also stop deducting what only the annotation "
            "reserves. If they are meant for the same processes, take kubelet's part out of the annotation."
        )
        # As a list, since koordlet would pick kubelet's CPUs again for a smaller amount.
        left = cpulist.render(ours - shared) if shared else ""
        rest = {name: value for name, value in reservation.resources.items() if name != keys.CPU}
        mended = msgspec.structs.replace(reservation, reserved_cpus=left, resources=rest)
    yield finding("double-deduction", target, evidence, advice, _rewritten(target, keys.NODE_RESERVATION, mended))


def _nonexistent(account: NodeAccount, target: Target) -> Iterator[Problem]:
    # Capacity is no substitute for the topology: with CPUs offline, ids run past their number.
    if account.ledger.cpus is None:
        return
    existing, written = account.ledger.cpus.machine.cpus, account.source.node.metadata.annotations
    for key, cpus in _written(account).items():
        if not (absent := cpus - existing):
            continue
        kept, reservation = cpulist.render(cpus & existing), annotations.node_reservation(written)
        evidence = (
            f"The node has CPUs {cpulist.render(existing)}, but {_NAMES[key]} lists {cpulist.render(absent)}, "
            "which protects nothing."
        )
        mended: msgspec.Struct = msgspec.structs.replace(annotations.system_qos(written), cpuset=kept)
        if key == keys.NODE_RESERVATION:
            mended = msgspec.structs.replace(reservation, reserved_cpus=kept)
            evidence += " They are still deducted from allocatable." * reservation.trims_allocatable
        yield Problem(evidence, "List only CPUs that exist.", _rewritten(target, key, mended))


def _pinned(account: NodeAccount) -> Iterator[Problem]:
    """Against what the Node asks for, so that the clash shows before koordlet has passed it on."""
    exclusive = annotations.system_qos(account.source.node.metadata.annotations).exclusive
    aside = {keys.NODE_RESERVATION: node_reserved_cpus(account.source, account.ledger.cpus)}
    aside[keys.SYSTEM_QOS] = _written(account)[keys.SYSTEM_QOS] if exclusive else frozenset()
    for pod in (*account.ledger.pods, *kubelet_pinned(account.source)):
        if not pod.pin or pod.terminating or not pod.name:
            continue
        holder, cpus = _target(pod), pod.pin.cpus
        if clashes := [f"{cpulist.render(cpus & ids)} ({_NAMES[key]})" for key, ids in aside.items() if cpus & ids]:
            name = f"{holder.namespace}/{holder.name}" if holder.namespace else holder.name
            yield Problem(
                f"{holder.kind} {name} is pinned to reserved CPUs {listed(clashes)}.",
                "A pinned pod does not move by itself. Reserve other CPUs, or recreate it when it can be interrupted.",
                commands.delete(holder),
            )


def _short_pools(account: NodeAccount) -> Iterator[Problem]:
    # Without a topology, nothing shows that a koordlet is there to move the pods.
    if account.ledger.cpus is None:
        return
    for name, pool in pools(account.source, account.ledger).items():
        if pool.withheld and (pool.shortfall_millicores or (pool.pods and not pool.cpus)):
            yield Problem(
                f"The node's annotations keep CPUs {cpulist.render(pool.withheld)} out of {name}, which has {pool}.",
                "koordlet confines running containers to their pool. Leave it more CPUs, or move pods off the node.",
            )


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
        yield Problem(
            f"On the Node, {key} is {quoted(written.text) if written else 'not set'}, but by the "
            f"NodeResourceTopology the scheduler withholds {f'CPUs {copy}' if copy else 'no CPU'} for it.",
            "koordlet copies a change within seconds. If this stays, check that it runs on the node and that its "
            "NodeTopologyReport feature gate is on.",
            commands.component_pods(KOORDLET, source.node.name),
        )


def _is_beyond_picking(account: NodeAccount, cpu_count: int) -> bool:
    """koordlet picks no ids for an amount that exceeds the machine."""
    reservation = annotations.node_reservation(account.source.node.metadata.annotations)
    return not reservation.reserved_cpus and amounts(reservation.amount()).get(keys.CPU, 0) > 1000 * cpu_count
