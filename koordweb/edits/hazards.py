"""What is valid and may still do harm. An edit is blamed only for what it brings about or makes worse."""

from collections.abc import Iterable, Iterator, Mapping

from koordweb.edits.impact import Impact
from koordweb.edits.reports import AffectedPod, Hazard
from koordweb.engine.ledger.deductions import double_deduction
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.shared_pool import Pool, kubelet_pinned
from koordweb.kube import cpulist, keys
from koordweb.kube.units import humanize

_NAMED = 5
_ONE_OFF_MANAGERS = ("kubectl-annotate", "kubectl-edit", "kubectl-patch", "kubectl-create", "kubectl-replace")


def hazards_of(impact: Impact) -> list[Hazard]:
    checks = (_overlap, _squeeze, _double_deduction, _overselling, _blind_spots)
    return [hazard for check in checks for hazard in check(impact)]


def affected_pods(impact: Impact) -> list[AffectedPod] | None:
    if "Pod" in impact.after.source.gaps:
        return None
    affected, oversold = _pinned_in_the_way(impact), _oversold(impact)
    for name, pool in _squeezed(impact).items():
        affected += [_affected(pod, f"is squeezed onto CPU {cpulist.render(pool.cpus)}, {name}") for pod in pool.pods]
    before, after = impact.before.system_qos.cpuset, impact.after.system_qos.cpuset
    for pod in impact.after.ledger.pods:
        if shared := [name for name in oversold if pod.requests.get(name) and not pod.is_reserve_pod]:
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
    taken = impact.after.withheld - impact.before.withheld
    return [
        _affected(pod, f"is pinned to CPU {cpulist.render(pod.pin.cpus & taken)}, which this withholds")
        for pod in (*impact.after.ledger.pods, *kubelet_pinned(impact.after.source))
        if pod.pin and pod.pin.cpus & taken
    ]


def _squeeze(impact: Impact) -> Iterator[Hazard]:
    node = impact.after.ledger.name
    for name, pool in _squeezed(impact).items():
        had = f" It has {len(old.cpus)} now." if (old := impact.before.pools.get(name)) else ""
        detail = f"On {node}, {name} would have {pool}.{had} koordlet moves running containers there within seconds."
        yield Hazard("shared_pool", node, detail)


def _squeezed(impact: Impact) -> dict[str, Pool]:
    before = {name: pool.shortfall_millicores for name, pool in impact.before.pools.items()}
    return {name: pool for name, pool in impact.after.pools.items() if pool.shortfall_millicores > before.get(name, 0)}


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
    takes_cpus = after.withheld - before.withheld
    takes_room = any(after.ledger.allocatable.get(name, 0) < had for name, had in before.ledger.allocatable.items())
    gaps = [why for kind, why in after.source.gaps.items() if kind in ("Pod", "Reservation", "NodeResourceTopology")]
    if gaps and (takes_cpus or takes_room):
        yield Hazard("unchecked", node, f"Harm to the pods on {node} could not be ruled out. {gaps[0]}")
    if takes_cpus and not after.ledger.cpus:
        detail = f"koordlet has reported no topology for {node}, so the CPU ids were not checked against the machine."
        yield Hazard("no_topology", node, detail, needs_confirmation=False)


def _affected(pod: PodInfo, effect: str) -> AffectedPod:
    if pod.is_reserve_pod:
        return AffectedPod("Reservation", "", pod.name, effect)
    return AffectedPod("Pod", pod.namespace, pod.name, effect)
