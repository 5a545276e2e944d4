"""NodeNUMAResource's score: how full the pod leaves the node, or the zones that supply it."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Stage
from koordweb.engine.framework.scores import MOST, NodeScore, ScoreOutcome, allocation_score
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.zones import amplify
from koordweb.engine.plugins.node_numa_resource.amplification import charged
from koordweb.engine.plugins.node_numa_resource.placement import (
    placement_on,
    read_requirements,
    zone_stage,
)
from koordweb.engine.plugins.node_numa_resource.requirements import Requirements, rules_of
from koordweb.engine.plugins.node_numa_resource.reservations import Allocator
from koordweb.engine.plugins.node_numa_resource.room import Room
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import cpulist, keys
from koordweb.kube.arguments import ScoringStrategy
from koordweb.kube.quantity import Amounts, total

_ALWAYS_SCORED = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    if not (requirements := read_requirements(state)):
        return
    strategy, positions = state.profile.arguments.numa.scoring_strategy, state.cluster.positions
    weights = strategy.weights(keys.CPU, keys.MEMORY)
    asked = [
        (r, weight, state.requests.get(r, 0))
        for r, weight in weights.items()
        if r in _ALWAYS_SCORED or state.requests.get(r)
    ]
    is_plain = not requirements.bind_policy and not requirements.numa.numa_topology_policy

    def of(ledger: Ledger) -> int:
        capacity, used = ledger.allocatable, state.matching.requested(positions[ledger.name], ledger, state.release)
        if not is_plain or ledger.numa_policy or ledger.bind_policy or ledger.cpu_ratio != 1:
            capacity, used = _scored_room(state, requirements, ledger, used)
        return allocation_score(
            strategy, [(weight, capacity.get(r, 0), used.get(r, 0) + own) for r, weight, own in asked]
        )

    is_bounded = (
        strategy.type == "LeastAllocated"
        and weights.keys() <= {*_ALWAYS_SCORED}
        and not requirements.numa.numa_topology_policy
    )
    yield NodeScore(of, ceiling=(_ceiling, Keyed(strategy)) if is_bounded else ())


def _scored_room(
    state: CycleState, requirements: Requirements, ledger: Ledger, used: Amounts
) -> tuple[Amounts, Amounts]:
    """The capacity that the score goes by, and its use. That includes what amplification adds to the pod's own cpu."""
    (rules,), capacity, position = rules_of(ledger), ledger.allocatable, state.cluster.positions[ledger.name]
    want, cpu = requirements.on(rules), used.get(keys.CPU, 0)
    if want.numa_policy and zone_stage(state, want) == Stage.FILTER:
        placement = placement_on(state, position)
        if placement.failures:
            return {}, {}
        if placement.pin and (zones := placement.pin.zones):
            allocator = Allocator(state, Room(ledger, want), state.matching.matched.get(position, []))
            by_zone = allocator.zones_used(placement.reservation)
            capacity, used = (total(of.get(zone, {}) for zone in zones) for of in (ledger.zones, by_zone))
            cpu = used.get(keys.CPU, 0)
    if want.numa_policy and want.count and ledger.cpus:
        cpu = amplify(1000 * len(cpulist.parse_or_empty(ledger.cpus.pinned)), ledger.zone_ratio)
    elif not want.numa_policy and requirements.millicores:
        cpu = charged(ledger, cpu)
    surcharge = amplify(requirements.millicores, ledger.cpu_ratio or 1) - requirements.millicores if want.count else 0
    return capacity, used | {keys.CPU: cpu + surcharge}


def _ceiling(ledger: Ledger, strategy: Keyed[ScoringStrategy]) -> int:
    if ledger.numa_policy:
        return MOST
    weights = strategy.value.weights(keys.CPU, keys.MEMORY).items()
    return allocation_score(
        strategy.value, [(w, ledger.allocatable.get(r, 0), ledger.requested.get(r, 0)) for r, w in weights]
    )
