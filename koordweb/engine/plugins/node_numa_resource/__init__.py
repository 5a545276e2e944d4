"""NodeNUMAResource: CPUs for pods that are pinned to them, and zones for pods under a NUMA policy."""

from collections.abc import Iterator
from dataclasses import replace

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Rejection, Stage, Unchecked
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.cpus import Pin
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.ledger.zones import BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE, amplify
from koordweb.engine.plugins.node_numa_resource.admission import MOST_ZONES, Admission
from koordweb.engine.plugins.node_numa_resource.amplification import amplified_shortage
from koordweb.engine.plugins.node_numa_resource.requirements import NOT_WHOLE, Requirements, Rules, rules_of
from koordweb.engine.plugins.node_numa_resource.reservations import Allocator
from koordweb.engine.plugins.node_numa_resource.room import NOT_ENOUGH, Allocation, Returned, Room, Want, too_few_cpus
from koordweb.engine.plugins.reservation.room import NO_MATCH, preferences
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet, first, union
from koordweb.kube import gojson, keys
from koordweb.kube.messages import Message

_POLICIES = ("", BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE)
_MOST_NEEDLESS_TRIALS = 32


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
    failures: list[tuple[NodeSet, list[Failure]]] = []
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
        elif want.numa_policy not in _POLICIES:
            yield Unchecked(Message("numa.unknown-policy", policy=want.numa_policy), nodes)
        elif want.numa_policy and len(rules.zones) > MOST_ZONES:
            yield Unchecked(Message("numa.too-many-zones", most=MOST_ZONES), nodes)
        elif want.numa_policy:
            failures += _one_by_one(state, requirements, want, nodes & ~_fit_in_one_zone(state, want, rules))
        elif want.count:
            yield _counted(state, want, nodes & ~state.matching.nodes)
            failures += _one_by_one(state, requirements, want, nodes & state.matching.nodes)
    yield from refusals(state, failures)


def pin_for(state: CycleState, position: int) -> tuple[Pin | None, ReservationInfo | None]:
    """What a pod that passed would be pinned to, and the Reservation that it would be assigned to."""
    if "NodeNUMAResource" in state.profile.filters and any(state.requests.values()):
        requirements, (rules,) = Requirements.of(state), rules_of(state.cluster.by_position[position])
        want = requirements.on(rules)
        if want.count or (want.numa_policy and len(rules.zones) <= MOST_ZONES):
            (pin, _), reservation = _allocate(state, requirements, want, position)
            return pin, reservation
    return None, next(iter(preferences(state, position)), None)


def _zone_stage(state: CycleState, want: Want) -> Stage:
    return Stage.RESERVE if want.numa_policy == BEST_EFFORT and state.release.defers_best_effort_numa else Stage.FILTER


def _missing_zones(state: CycleState, want: Want, rules: Rules) -> Failure | None:
    if want.numa_policy and not rules.zones:
        return Failure("no-numa-zones", "node(s) missing NUMA resources", stage=_zone_stage(state, want))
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


def _fit_in_one_zone(state: CycleState, want: Want, rules: Rules) -> NodeSet:
    """A shortcut past admission: every policy accepts a pod for which one zone has room."""
    if want.exclusive or (want.count and not state.release.tries_zones_for_hints):
        return 0
    cluster, binding = state.cluster, want.required if want.count else None

    def too_small(zone: int) -> NodeSet:
        levels = (
            (cluster.levels(_zone_room, zone, r, binding, bool(rules.numa_policy)), asked)
            for r, asked in want.requests.items()
        )
        return union(level.below(max(asked, 1)) for level, asked in levels)

    return union(cluster.everyone & ~too_small(zone) for zone in rules.zones) & ~state.matching.nodes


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


def _one_by_one(
    state: CycleState, requirements: Requirements, want: Want, nodes: NodeSet
) -> list[tuple[NodeSet, list[Failure]]]:
    if (nodes & state.spared).bit_count() > _MOST_NEEDLESS_TRIALS:
        nodes &= ~state.spared
    cluster, own = state.cluster, nodes & state.matching.nodes
    batches = [1 << position for position, _ in cluster.each(own)]
    if others := nodes & ~own:
        batches += [same for alike in cluster.groups(_state).values() if (same := alike & others)]
    return [(batch, _allocate(state, requirements, want, first(batch))[0][1]) for batch in batches]


def _state(ledger: Ledger) -> list[Keyed[object]]:
    """All that a trial reads of a node on which the pod matches no Reservation."""
    pins = [(pod.pin, pod.reservation_uid, pod.assigned_to) for pod in ledger.pods if pod.pin]
    sets = ledger.cpus and (hash(ledger.cpus.topology_json), ledger.cpus.sources)
    reservations = (
        [reservation.uid for reservation in ledger.reservations if not reservation.unmatchable] if pins else []
    )
    return [Keyed((sets, ledger.zones, ledger.zone_ratio, pins, ledger.other_pins, reservations))]


def _allocate(
    state: CycleState, requirements: Requirements, want: Want, position: int
) -> tuple[Allocation, ReservationInfo | None]:
    """Filter's test, then Reserve's, which tries only the Reservation chosen for the pod."""
    matching, release = state.matching, state.release
    allocator = Allocator(state, Room(state.cluster.by_position[position], want), matching.matched.get(position, []))
    zones, failures = Admission(allocator).decide() if want.numa_policy else (None, [])
    if want.required and not want.numa_policy:
        failures = allocator.in_filter(None)[1]
    if failures and _zone_stage(state, want) == Stage.FILTER:
        return (None, failures), None
    options = preferences(state, position)
    if matching.affinity and len(matching.matched.get(position, ())) > 1 and release.returns_held_cpus:
        holders = [holder.reservation for holder in allocator.matched]
        options = [
            reservation
            for reservation in options
            if reservation not in holders or not allocator.in_reserve(zones, reservation, True)[1]
        ]
        if not options and not matching.ignores:
            failures = [Failure("no-matching-reservation", NO_MATCH)]
    chosen = options[0] if options else None
    pin, failures = (
        (None, failures) if failures else allocator.in_reserve(zones, chosen, bool(requirements.bind_policy))
    )
    return (pin, [replace(f, stage=Stage.RESERVE, preemption_helps=False) for f in failures]), chosen
