"""What is valid and may still do harm. An edit is blamed only for what it brings about or makes worse."""

from collections.abc import Iterable, Iterator, Mapping

from koordweb.edits.impact import Impact
from koordweb.edits.reports import AffectedPod, Hazard
from koordweb.engine.ledger.deductions import double_deduction
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.shared_pool import Pool, kubelet_pinned
from koordweb.kube import cpulist, keys
from koordweb.kube.messages import Amount, Message, Reference

_ONE_OFF_MANAGERS = ("kubectl-annotate", "kubectl-edit", "kubectl-patch", "kubectl-create", "kubectl-replace")


def hazards_of(impact: Impact) -> list[Hazard]:
    checks = (_overlap, _squeeze, _double_deduction, _overselling, _blind_spots)
    return [hazard for check in checks for hazard in check(impact)]


def affected_pods(impact: Impact) -> list[AffectedPod] | None:
    if "Pod" in impact.after.source.gaps:
        return None
    affected = [_affected(pod, Message("edit.is-pinned", cpus=cpus)) for pod, cpus in _pinned_in_the_way(impact)]
    for name, pool in _squeezed(impact).items():
        effect = Message("edit.is-squeezed", cpus=cpulist.render(pool.cpus), pool=name)
        affected += [_affected(pod, effect) for pod in pool.pods]
    oversold = _oversold(impact)
    before, after = impact.before.system_qos.cpuset, impact.after.system_qos.cpuset
    for pod in impact.after.ledger.pods:
        if shared := [name for name in oversold if pod.requests.get(name) and not pod.is_reserve_pod]:
            affected.append(_affected(pod, Message("edit.is-oversold", resources=shared)))
        if before != after and pod.labels.get(keys.QOS_CLASS) == "SYSTEM":
            affected.append(_affected(pod, Message("edit.moves" if after else "edit.loses-cpus", cpus=after)))
    return affected


def other_managers(node: str, managers: Mapping[str, list[str]], edited: Iterable[str]) -> Iterator[Hazard]:
    for key in edited:
        for manager in dict.fromkeys(managers.get(key, ())):
            code = "edit.one-off-manager" if manager in _ONE_OFF_MANAGERS else "edit.other-manager"
            detail = Message(code, manager=manager, key=key, node=Reference("Node", node))
            yield Hazard("field_manager", node, detail, needs_confirmation=False)


def _overlap(impact: Impact) -> Iterator[Hazard]:
    if pins := [Message("edit.pin", pod=pod.reference, cpus=cpus) for pod, cpus in _pinned_in_the_way(impact)]:
        yield Hazard("pinned_overlap", impact.node.name, Message("edit.pinned-overlap", node=impact.node, pins=pins))


def _pinned_in_the_way(impact: Impact) -> list[tuple[PodInfo, str]]:
    """Each pod, with those of its CPUs that the edit withholds."""
    taken = impact.after.withheld - impact.before.withheld
    pods = (*impact.after.ledger.pods, *kubelet_pinned(impact.after.source))
    return [(pod, cpulist.render(pod.pin.cpus & taken)) for pod in pods if pod.pin and pod.pin.cpus & taken]


def _squeeze(impact: Impact) -> Iterator[Hazard]:
    for name, pool in _squeezed(impact).items():
        old = impact.before.pools.get(name)
        code, had = ("edit.pool-shrinks", len(old.cpus)) if old else ("edit.new-pool-short", 0)
        detail = Message(code, node=impact.node, pool=name, size=pool.size, had=had)
        yield Hazard("shared_pool", impact.node.name, detail)


def _squeezed(impact: Impact) -> dict[Message, Pool]:
    before = {name: pool.shortfall_millicores for name, pool in impact.before.pools.items()}
    return {name: pool for name, pool in impact.after.pools.items() if pool.shortfall_millicores > before.get(name, 0)}


def _double_deduction(impact: Impact) -> Iterator[Hazard]:
    before, after = (double_deduction(side.source, side.ledger.cpus) for side in (impact.before, impact.after))
    if after is None or after == before:
        return
    if after.cpus and not (added := after.cpus - (before.cpus if before else frozenset())):
        return
    if after.cpus:
        detail = Message("edit.same-cpus", node=impact.node, cpus=cpulist.render(added))
    else:
        detail = Message("edit.same-amount", node=impact.node, amount=Amount(keys.CPU, after.annotation_millicores))
    yield Hazard("double_deduction", impact.node.name, detail)


def _overselling(impact: Impact) -> Iterator[Hazard]:
    ledger = impact.after.ledger
    for name in _oversold(impact):
        asked, left = (Amount(name, side.get(name, 0)) for side in (ledger.requested, ledger.allocatable))
        detail = Message("edit.oversold", node=impact.node, resource=name, left=left, asked=asked)
        yield Hazard("oversold", ledger.name, detail)


def _oversold(impact: Impact) -> list[str]:
    before, after = impact.before.ledger, impact.after.ledger
    return [name for name in sorted(after.requested) if after.free(name) < min(0, before.free(name))]


def _blind_spots(impact: Impact) -> Iterator[Hazard]:
    before, after, node = impact.before, impact.after, impact.node
    takes_cpus = after.withheld - before.withheld
    takes_room = any(after.ledger.allocatable.get(name, 0) < had for name, had in before.ledger.allocatable.items())
    gaps = [why for kind, why in after.source.gaps.items() if kind in ("Pod", "Reservation", "NodeResourceTopology")]
    if gaps and (takes_cpus or takes_room):
        yield Hazard("unchecked", node.name, Message("edit.unchecked", node=node, gap=gaps[0]))
    if takes_cpus and not after.ledger.cpus:
        yield Hazard("no_topology", node.name, Message("edit.no-topology", node=node), needs_confirmation=False)


def _affected(pod: PodInfo, effect: Message) -> AffectedPod:
    return AffectedPod(pod.reference.kind, pod.reference.namespace, pod.name, effect)
