"""NodeNUMAResource: CPUs for pods that are pinned to them, and zones for pods under a NUMA policy."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection, Stage, Unchecked
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.zones import amplify
from koordweb.engine.plugins.device_share.allocator import allocators
from koordweb.engine.plugins.device_share.stock import is_partial
from koordweb.engine.plugins.node_numa_resource.admission import MOST_ZONES, as_own
from koordweb.engine.plugins.node_numa_resource.amplification import amplified_shortage
from koordweb.engine.plugins.node_numa_resource.placement import (
    POLICIES,
    has_many_device_zones,
    pin_for,
    placement_on,
    placements,
    under_policy,
    zone_stage,
)
from koordweb.engine.plugins.node_numa_resource.requirements import NOT_WHOLE, Requirements, Rules, rules_of
from koordweb.engine.plugins.node_numa_resource.room import NOT_ENOUGH, Returned, Room, Want, too_few_cpus
from koordweb.engine.plugins.node_numa_resource.scoring import score
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import gojson, keys
from koordweb.kube.messages import Message

__all__ = ["judge", "pin_for", "placement_on", "placements", "score", "under_policy"]

_MOST_NEEDLESS_TRIALS = 32
_Failures = list[tuple[NodeSet, list[Failure]]]


def judge(state: CycleState) -> Iterator[Outcome]:
    try:
        requirements = Requirements.of(state)
    except gojson.Malformed as error:
        yield Rejection("malformed-annotation", f"its CPU or NUMA annotation is malformed: {error}", is_error=True)
        return
    if not any(state.requests.values()):
        return
    yield from state.gaps("NodeResourceTopology")
    if requirements.bind_policy and requirements.millicores % 1000:
        yield Rejection("fractional-cpus", NOT_WHOLE)
        return
    failures: _Failures = []
    for rules, alike in sorted(state.cluster.groups(rules_of).items(), key=lambda group: repr(group[0])):
        if not (nodes := alike & state.scope):
            continue
        if conflict := requirements.early_conflict(rules):
            failures.append((nodes, [conflict]))
            continue
        want = requirements.on(rules)
        if requirements.millicores and (ratio := rules.cpu_ratio or 1) > 1:
            shortage = amplified_shortage(state, nodes, amplify(requirements.millicores, ratio if want.count else 1))
            yield shortage
            nodes &= ~shortage.nodes
        if conflict := requirements.late_conflict(rules) or _missing_zones(state, want, rules):
            failures.append((nodes, [conflict]))
        elif want.numa_policy not in POLICIES:
            yield Unchecked(Message("numa.unknown-policy", policy=want.numa_policy), nodes)
        elif want.numa_policy and len(rules.zones) > MOST_ZONES:
            yield Unchecked(Message("numa.too-many-zones", most=MOST_ZONES), nodes)
        elif want.numa_policy:
            too_large = nodes & state.cluster.where(has_many_device_zones) if requirements.devices else 0
            yield Unchecked(Message("numa.too-many-zones", most=MOST_ZONES), too_large)
            failures += _admitted(state, requirements, want, rules, nodes & ~too_large)
        elif want.count:
            yield _counted(state, want, nodes & ~state.matching.nodes)
            failures += _one_by_one(state, nodes & state.matching.nodes)
    yield from refusals(state, failures)


def _missing_zones(state: CycleState, want: Want, rules: Rules) -> Failure | None:
    if want.numa_policy and not rules.zones:
        return Failure("no-numa-zones", "node(s) missing NUMA resources", stage=zone_stage(state, want))
    return None


def _counted(state: CycleState, want: Want, nodes: NodeSet) -> Refusal:
    """Without a required policy Filter counts nothing, and a shortage comes to light only at Reserve."""

    def evidence(ledger: Ledger) -> Evidence:
        assert ledger.cpus is not None, "only a node with a topology is counted"
        return too_few_cpus(ledger.cpus, want.count, ledger.cpus.usable_counts[want.required])

    levels = state.cluster.levels(_usable_count, want.required)
    return Refusal(
        nodes & levels.below(want.count),
        "not-enough-cpus",
        NOT_ENOUGH,
        stage=Stage.FILTER if want.required else Stage.RESERVE,
        preemption_helps=bool(want.required),
        evidence=evidence,
        levels=levels,
        asked=want.count,
    )


def _usable_count(ledger: Ledger, required: str) -> int | None:
    return ledger.cpus.usable_counts[required] if ledger.cpus else None


def _admitted(state: CycleState, requirements: Requirements, want: Want, rules: Rules, nodes: NodeSet) -> _Failures:
    """Most nodes need no trial: every policy accepts a pod that one zone has room for, and none one without devices."""
    if requirements.devices:
        # DeviceShare says that these are in doubt, and no refusal may rest on what is missing.
        nodes &= ~union(gap.nodes for gap in state.gaps("Device")) & ~state.cluster.where(is_partial)
    roomy, failures = _with_room(state, want, rules), _Failures()
    settled, is_deferred = union(roomy.values()), zone_stage(state, want) == Stage.RESERVE
    for alike, devices in allocators(state, requirements.devices, nodes) if requirements.devices else ():
        hints, settled = devices.hints(), settled & ~alike
        if not hints.failures:
            settled |= alike & union(roomy.get(zones[0], 0) for zones in hints.sets if len(zones) == 1)
            continue
        settled |= alike
        # Where admission waits for Reserve, DeviceShare's own Filter comes first, and may say the same.
        if not is_deferred or not devices.in_filter()[1]:
            failure = as_own(hints.failures)
            failures.append((alike, [failure.in_reserve() if is_deferred else failure]))
    return failures + _one_by_one(state, nodes & ~settled)


def _with_room(state: CycleState, want: Want, rules: Rules) -> dict[int, NodeSet]:
    """By zone, nodes on which that zone alone surely has the pod's cpu and memory."""
    if want.exclusive or (want.count and not state.release.tries_zones_for_hints):
        return {}
    cluster, binding = state.cluster, want.required if want.count else None

    def too_small(zone: int) -> NodeSet:
        levels = (
            (cluster.levels(_zone_room, zone, r, binding, bool(rules.numa_policy)), asked)
            for r, asked in want.requests.items()
        )
        return union(level.below(max(asked, 1)) for level, asked in levels)

    return {zone: cluster.everyone & ~too_small(zone) & ~state.matching.nodes for zone in rules.zones}


def _zone_room(ledger: Ledger, zone: int, resource: str, binding: str | None, has_policy: bool) -> int | None:
    if bool(ledger.numa_policy) != has_policy:
        return None
    if zone not in ledger.zones or not any(resource in amounts for amounts in ledger.zones.values()):
        return None
    room = Room(ledger, Want({}, 0, binding or "", "", "", exclusive=False))
    free = room.zone_free(Returned())[zone].get(resource, 0)
    if resource == keys.CPU and binding is not None:
        return min(free, 1000 * len(room.usable(frozenset()) & room.in_zone(zone)))
    return free


def _one_by_one(state: CycleState, nodes: NodeSet) -> _Failures:
    if (nodes & state.spared).bit_count() > _MOST_NEEDLESS_TRIALS:
        nodes &= ~state.spared
    return [(alike, placement.failures) for alike, placement in placements(state, nodes)]
