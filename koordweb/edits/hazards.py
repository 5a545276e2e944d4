"""What is valid and may still do harm. An edit is blamed only for what it brings about or makes worse."""

from collections.abc import Iterable, Iterator, Mapping

from koordweb.edits.impact import Impact, Side
from koordweb.edits.reports import AffectedPod, Hazard
from koordweb.engine.ledger.deductions import double_deduction, node_reserved_cpus
from koordweb.engine.ledger.residents import Resident
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.units import humanize

_NAMED = 5
_ONE_OFF_MANAGERS = ("kubectl-annotate", "kubectl-edit", "kubectl-patch", "kubectl-create", "kubectl-replace")


def hazards_of(impact: Impact) -> list[Hazard]:
    return [*_overlap(impact), *_double_deduction(impact), *_overselling(impact), *_blind_spots(impact)]


def affected_pods(impact: Impact) -> list[AffectedPod] | None:
    if "Pod" in impact.after.source.gaps:
        return None
    affected, oversold = _pinned_in_the_way(impact), _oversold(impact)
    before, after = (_system_qos(side).cpuset for side in (impact.before, impact.after))
    for pod in impact.after.ledger.residents:
        if shared := [name for name in oversold if pod.requests.get(name) and not pod.is_stand_in]:
            affected.append(_affected(pod, f"keeps running, but asks for oversold {', '.join(shared)}"))
        if before != after and pod.labels.get(keys.QOS_CLASS) == "SYSTEM":
            affected.append(_affected(pod, f"moves to CPUs {after}" if after else "loses its System QoS CPUs"))
    return affected


def other_managers(node: str, managers: Mapping[str, list[str]], edited: Iterable[str]) -> Iterator[Hazard]:
    for key in edited:
        for manager in dict.fromkeys(managers.get(key, ())):
            advice = (
                "That is a one-off command, so nothing is likely to put the old value back."
                if manager in _ONE_OFF_MANAGERS
                else "If it reconciles, as Argo CD and Terraform do, it will revert this edit: give it the manifest."
            )
            detail = f"Field manager {manager} owns {key} on {node}. {advice}"
            yield Hazard("field_manager", node, detail, needs_confirmation=False)


def _overlap(impact: Impact) -> Iterator[Hazard]:
    if pods := _pinned_in_the_way(impact):
        node = impact.after.ledger.name
        named = [f"{pod.kind} {'/'.join(filter(None, (pod.namespace, pod.name)))} {pod.effect}" for pod in pods]
        more = f"; and {len(pods) - _NAMED} more" if len(pods) > _NAMED else ""
        detail = f"On {node}, {'; '.join(named[:_NAMED])}{more}. Pinned pods do not move until they are recreated."
        yield Hazard("pinned_overlap", node, detail)


def _pinned_in_the_way(impact: Impact) -> list[AffectedPod]:
    taken, topology = _withheld(impact.after) - _withheld(impact.before), impact.after.source.topology
    text = topology.metadata.annotations.get(keys.POD_CPU_ALLOCS) if topology else None
    holders = [(pod, pod.pin.cpus) for pod in impact.after.ledger.residents if pod.pin] + [
        (Resident(entry.namespace, entry.name, {}), cpulist.parse_or_empty(entry.cpuset))
        for entry in gojson.decode_or_none(text, list[annotations.PodCpuAllocation]) or ()
        if entry.managed_by_kubelet and entry.uid
    ]
    return [
        _affected(pod, f"is pinned to CPU {cpulist.render(cpus & taken)}, which this withholds")
        for pod, cpus in holders
        if cpus & taken
    ]


def _double_deduction(impact: Impact) -> Iterator[Hazard]:
    before, after = (double_deduction(side.source, side.ledger.cpus) for side in (impact.before, impact.after))
    if after is None or after == before:
        return
    if after.cpus and not (added := after.cpus - (before.cpus if before else frozenset())):
        return
    node, amount = impact.after.ledger.name, humanize(keys.CPU, after.annotation_millicores)
    what = f"CPU {cpulist.render(added)}" if after.cpus else f"the same {amount}"
    advice = "Under apply policy Default that is taken off allocatable twice. ReservedCPUsOnly avoids it."
    yield Hazard("double_deduction", node, f"kubelet already reserves {what} of {node}. {advice}")


def _overselling(impact: Impact) -> Iterator[Hazard]:
    ledger = impact.after.ledger
    for name in _oversold(impact):
        asked, left = (humanize(name, side.get(name, 0)) for side in (ledger.requested, ledger.allocatable))
        detail = f"{ledger.name} would offer {left} of {name}, and its pods and Reservations already hold {asked}."
        yield Hazard("oversold", ledger.name, detail)


def _oversold(impact: Impact) -> list[str]:
    before, after = impact.before.ledger, impact.after.ledger
    return [name for name in sorted(after.requested) if after.free(name) < min(0, before.free(name))]


def _blind_spots(impact: Impact) -> Iterator[Hazard]:
    before, after, node = impact.before, impact.after, impact.after.ledger.name
    takes_cpus = _withheld(after) - _withheld(before)
    takes_room = any(after.ledger.allocatable.get(name, 0) < had for name, had in before.ledger.allocatable.items())
    gaps = [why for kind, why in after.source.gaps.items() if kind in ("Pod", "Reservation", "NodeResourceTopology")]
    if gaps and (takes_cpus or takes_room):
        yield Hazard("unchecked", node, f"Overlap and overselling on {node} could not be ruled out. {gaps[0]}")
    if takes_cpus and not after.ledger.cpus:
        detail = f"koordlet has reported no topology for {node}, so the CPU ids were not checked against the machine."
        yield Hazard("no_topology", node, detail, needs_confirmation=False)


def _affected(pod: Resident, effect: str) -> AffectedPod:
    if pod.is_stand_in:
        return AffectedPod("Reservation", "", pod.name, effect)
    return AffectedPod("Pod", pod.namespace, pod.name, effect)


def _system_qos(side: Side) -> annotations.SystemQos:
    return annotations.system_qos(side.source.node.metadata.annotations)


def _withheld(side: Side) -> frozenset[int]:
    system = _system_qos(side)
    reserved = node_reserved_cpus(side.source, side.ledger.cpus)
    return reserved | cpulist.parse_or_empty(system.cpuset if system.exclusive else "")
