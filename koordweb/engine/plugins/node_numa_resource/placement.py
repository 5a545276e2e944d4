"""What Filter and Reserve give one pod on one node: its zones, its CPUs and its Reservation."""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.cpus import Pin
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.reservations import ReservationInfo
from koordweb.engine.ledger.zones import BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE, ZoneSet
from koordweb.engine.plugins.device_share.allocator import allocator_on
from koordweb.engine.plugins.device_share.stock import stocks
from koordweb.engine.plugins.node_numa_resource.admission import MOST_ZONES, Admission
from koordweb.engine.plugins.node_numa_resource.requirements import Requirements, Rules, rules_of
from koordweb.engine.plugins.node_numa_resource.reservations import Allocator
from koordweb.engine.plugins.node_numa_resource.room import Room, Want
from koordweb.engine.plugins.reservation.room import NO_MATCH, preferences
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet, first
from koordweb.kube import gojson

POLICIES = ("", BEST_EFFORT, RESTRICTED_ZONES, SINGLE_ZONE)


class Placement(NamedTuple):
    """What Filter and then Reserve make of a pod on one node."""

    failures: list[Failure]
    pin: Pin | None = None
    reservation: ReservationInfo | None = None
    zones: ZoneSet | None = None
    """Those that it is admitted to, if it is confined to any."""
    device_zones: ZoneSet | None = None
    """The same, unless devices are not aligned."""


def pin_for(state: CycleState, position: int) -> tuple[Pin | None, ReservationInfo | None]:
    """What a pod that passed would be pinned to, and the Reservation that it would be assigned to."""
    placement = placement_on(state, position)
    return placement.pin, placement.reservation


def placement_on(state: CycleState, position: int) -> Placement:
    return _placement(state, read_requirements(state), position)


def _placement(state: CycleState, requirements: Requirements | None, position: int) -> Placement:
    if requirements:
        ledger = state.cluster.by_position[position]
        want = requirements.on(rules := rules_of(ledger)[0])
        is_modelled = _is_admitted(want, rules) and not (requirements.devices and has_many_device_zones(ledger))
        if is_modelled if want.numa_policy else want.count:
            return _allocate(state, requirements, want, position)
    return Placement([], reservation=next(iter(preferences(state, position)), None))


def under_policy(state: CycleState) -> tuple[NodeSet, NodeSet]:
    """The nodes on which the pod goes through NUMA admission, and those of them on which it does so in Filter."""
    zoned = in_filter = 0
    requirements = read_requirements(state)
    for rules, nodes in state.cluster.groups(rules_of).items():
        if requirements and _is_admitted(want := requirements.on(rules), rules):
            zoned, in_filter = zoned | nodes, in_filter | nodes * (zone_stage(state, want) == Stage.FILTER)
    return zoned, in_filter


def placements(state: CycleState, nodes: NodeSet) -> Iterator[tuple[NodeSet, Placement]]:
    """One for each set of like nodes. Those are remembered, since a gang's members ask the same one after another."""
    cluster, own, requirements = state.cluster, nodes & state.matching.nodes, read_requirements(state)
    yield from ((1 << position, placement_on(state, position)) for position, _ in cluster.each(own))
    if not (others := nodes & ~own):
        return
    if requirements is None:
        yield others, Placement([])
        return
    asked = requirements.requests, requirements.bind_policy, requirements.required, requirements.numa
    question = Keyed((asked, state.release, state.profile.arguments.numa)), requirements.devices
    for key, alike in cluster.groups(_state, requirements.devices is not None).items():
        if same := alike & others:
            if not (known := _remembered(question, key)):
                known.append(_placement(state, requirements, first(same)))
            yield same, known[0]


@lru_cache(maxsize=4096)
def _remembered(question: Hashable, node: Hashable) -> list[Placement]:
    """Empty until the caller has put the answer in."""
    return []


def read_requirements(state: CycleState) -> Requirements | None:
    """None where the plugin has nothing to do with the pod, or has rejected it."""
    try:
        is_judged = "NodeNUMAResource" in state.profile.filters and any(state.requests.values())
        return Requirements.of(state) if is_judged else None
    except gojson.Malformed:
        return None


def zone_stage(state: CycleState, want: Want) -> Stage:
    return Stage.RESERVE if want.numa_policy == BEST_EFFORT and state.release.defers_best_effort_numa else Stage.FILTER


def has_many_device_zones(ledger: Ledger) -> bool:
    return ledger.devices is not None and len(ledger.devices.layout.zones) > MOST_ZONES


def _allocate(state: CycleState, requirements: Requirements, want: Want, position: int) -> Placement:
    """Filter's test, then Reserve's, which tries only the Reservation chosen for the pod."""
    matching, release = state.matching, state.release
    allocator = Allocator(state, Room(state.cluster.by_position[position], want), matching.matched.get(position, []))
    devices = allocator_on(state, requirements.devices, position) if requirements.devices and want.numa_policy else None
    zones, failures = Admission(allocator, devices).decide() if want.numa_policy else (None, [])
    if want.required and not want.numa_policy:
        failures = allocator.in_filter(None)[1]
    if failures and zone_stage(state, want) == Stage.FILTER:
        return Placement(failures)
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
    return Placement([failure.in_reserve() for failure in failures], pin, chosen, zones, zones if devices else None)


def _is_admitted(want: Want, rules: Rules) -> bool:
    return want.numa_policy in POLICIES[1:] and 0 < len(rules.zones) <= MOST_ZONES


def _state(ledger: Ledger, with_devices: bool) -> list[object]:
    """All that a trial reads of a node on which the pod matches no Reservation."""
    pins = [(pod.pin, pod.reservation_uid, pod.assigned_to) for pod in ledger.pods if pod.pin]
    sets = ledger.cpus and (hash(ledger.cpus.topology_json), ledger.cpus.sources)
    reservations = (
        [reservation.uid for reservation in ledger.reservations if not reservation.unmatchable] if pins else []
    )
    cpus = Keyed((sets, ledger.zones, ledger.zone_ratio, pins, ledger.other_pins, reservations))
    return [(rules_of(ledger), cpus, *(stocks(ledger) if with_devices else ()))]
