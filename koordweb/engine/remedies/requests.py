"""Lower a request to the largest that fits, or round cpu up to what can be pinned."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from itertools import product

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.plugins.node_numa_resource.requirements import rules_of
from koordweb.engine.remedies.nearness import likely_nodes, refused_only_by
from koordweb.engine.remedies.resizing import asked_by, raised, resized, unit_of
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import keys
from koordweb.kube.changes import Operation
from koordweb.kube.messages import Amount, Message
from koordweb.kube.quantity import Amounts

SHORTAGES = frozenset(
    {
        "insufficient-resource",
        "insufficient-beside-reservations",
        "insufficient-amplified-cpu",
        "insufficient-devices",
        "not-enough-cpus",
        "numa-zones-short",
        "numa-unaligned",
    }
)
"""The node itself has too little free."""
UNEVEN = frozenset({"fractional-cpus", "partial-core"})
CODES = (
    SHORTAGES
    | UNEVEN
    | {"network-short", "devices-apart"}
    | {"reservation-too-small", "load-over-threshold", "quota-exceeded", "quota-min-exceeded", "invalid-device-request"}
)
_DEEPEST_CUT = 10
"""A pod that is left with less than a tenth of its request is no longer the same workload."""
_DEEPEST_GENTLE_CUT = 2
_MOST_CPUS = 512
_PERCENTAGES = (keys.GPU, keys.GPU_CORE, keys.GPU_MEMORY_RATIO, keys.RDMA, keys.FPGA)


@dataclass(frozen=True)
class _Dial:
    """Resources that are lowered together, and by the same amount."""

    resources: tuple[str, ...]
    asked: int
    floor: int
    grids: tuple[int, ...]
    """Coarsest first. A node may take whole cores or whole cards only, and refuse the smaller amounts between."""

    def above(self, amount: int, grid: int) -> range:
        return range((max(amount, self.floor - 1) // grid + 1) * grid, self.asked, grid)


def lower_each(trial: Trial) -> Iterator[Step]:
    """For each resource that alone stands in the way, the largest request that any node takes."""
    if not (nodes := refused_only_by(trial.cycle, CODES)):
        return
    positions = likely_nodes(trial.cycle, nodes)
    for dial in _dials(trial):

        def fits(amount: int, dial: _Dial = dial) -> bool:
            return trial.would_fit(_step(trial, {dial: amount}))

        if amount := _largest(dial, fits, _guess(trial, dial, positions), _scanned(trial, dial, fits)):
            yield _step(trial, {dial: amount})


def lower_for_node(trial: Trial, position: int | None) -> Iterator[Step]:
    """As many requests as it takes, once nothing but the pod's size keeps it off the node."""
    if position is None or any(obstacle.code not in CODES for obstacle in trial.obstacles(position)):
        return
    dials = _dials(trial)

    def fits(amounts: dict[_Dial, int]) -> bool:
        return trial.would_fit(_step(trial, amounts), 1 << position if trial.is_alone else EVERY_NODE)

    smallest = ({*(found[0] for grid in d.grids if (found := d.above(0, grid))), d.asked} for d in dials)
    starts = (dict(zip(dials, amounts, strict=True)) for amounts in product(*map(_worth_starting, dials, smallest)))
    if not dials or (chosen := next(filter(fits, starts), None)) is None:
        return
    # Whatever can stay as it is does so, before the rest take up the room that is left.
    for dial in dials:
        if fits(chosen | {dial: dial.asked}):
            chosen[dial] = dial.asked
    for dial in (dial for dial in dials if chosen[dial] < dial.asked):

        def fits_with(amount: int, dial: _Dial = dial) -> bool:
            return fits(chosen | {dial: amount})

        chosen[dial] = _largest(dial, fits_with, _guess(trial, dial, [position]), chosen[dial])
    if any(amount < dial.asked for dial, amount in chosen.items()):
        yield _step(trial, chosen)


def round_cpu(trial: Trial, position: int | None) -> Iterator[Step]:
    """To whole CPUs, and then to whole cores of the node."""
    cpus = trial.ledger(position).cpus if position is not None else None
    asked = trial.cycle.state.requests.get(keys.CPU, 0)
    own = asked_by(trial.written(trial.cycle.state.subject)).get(keys.CPU, 0)
    for extra in sorted({-asked % 1000, -asked % (1000 * cpus.machine.threads_per_core if cpus else 1)} - {0}):
        text = Message("remedy.round-cpu", before=Amount(keys.CPU, own), after=Amount(keys.CPU, own + extra))
        cost = Message("cost.rounded", extra=Amount(keys.CPU, extra))
        yield Step("round-cpu", text, trial.on_members(partial(_rounded, own, extra)), cost=cost)


def _rounded(own: int, extra: int, member: Subject) -> list[Operation]:
    return raised(member, keys.CPU, extra) if asked_by(member).get(keys.CPU) == own else []


def _worth_starting(dial: _Dial, amounts: set[int]) -> list[int]:
    """Only cpu can be refused for being too small."""
    return sorted(amounts)[: None if keys.CPU in dial.resources else 1]


def _dials(trial: Trial) -> list[_Dial]:
    """In a gang a dial caps every member, so it starts from the largest."""
    amounts = (pair for member in trial.members for pair in asked_by(member).items())
    asked = {resource: amount for resource, amount in sorted(amounts) if amount > 0}
    asked.pop(keys.GPU_SHARED, None)
    pair = (keys.GPU_CORE, keys.GPU_MEMORY_RATIO)
    groups: list[tuple[str, ...]] = [(resource,) for resource in asked]
    if pair[0] in asked and asked[pair[0]] == asked.get(pair[1]):
        groups = [group for group in groups if group[0] not in pair] + [pair]
    cut = _DEEPEST_GENTLE_CUT if trial.is_gentle else _DEEPEST_CUT
    # Huge pages come only in multiples of their size, and the workload is built around their number.
    sized = ((group, asked[group[0]]) for group in groups if not group[0].startswith("hugepages-"))
    return [_Dial(group, amount, -(-amount // cut), _grids(trial, group[0])) for group, amount in sized]


def _grids(trial: Trial, resource: str) -> tuple[int, ...]:
    if resource == keys.CPU:
        threads = {rules.threads_per_core for rules in trial.cluster.groups(rules_of)}
        return (*(1000 * count for count in sorted({1, *threads} - {0}, reverse=True)), 1)
    return (100, 1) if resource in _PERCENTAGES else (unit_of(resource),)


def _scanned(trial: Trial, dial: _Dial, fits: Callable[[int], bool]) -> int:
    """NUMA admission may refuse a request and accept a larger one, so under it every whole number of CPUs is tried."""
    has_policy = any(rules.numa_policy for rules in trial.cluster.groups(rules_of))
    is_aligned = has_policy or keys.NUMA_TOPOLOGY_SPEC in trial.pod.metadata.annotations
    if not (trial.is_alone and is_aligned) or keys.CPU not in dial.resources:
        return 0
    return next(filter(fits, reversed(dial.above(0, 1000)[:_MOST_CPUS])), 0)


def _guess(trial: Trial, dial: _Dial, positions: list[int]) -> int:
    """What the evidence says the roomiest of these nodes takes. A right guess saves the search its bisection."""
    if trial.round:
        return _shared_out(trial, dial, trial.round.needed)
    names = {*dial.resources, *(kind.get(r, r) for kind in (keys.BATCH, keys.MID) for r in dial.resources)}
    shortest = 0
    for position in positions:
        amounts = [amount for obstacle in trial.obstacles(position) for amount in obstacle.evidence.amounts]
        if amounts and all(amount.resource in names for amount in amounts):
            short = max(amount.short for amount in amounts)
            shortest = min(short, shortest or short)
    return (dial.asked - shortest) // dial.grids[-1] * dial.grids[-1]


def _shared_out(trial: Trial, dial: _Dial, members: int) -> int:
    """The largest amount that so many members can each be given of what the nodes have free."""
    nodes = trial.cluster.each(refused_only_by(trial.cycle, CODES))
    rooms = nlargest(members, (max(0, ledger.free(dial.resources[0])) for _, ledger in nodes))
    splits = (room // ways for rank, room in enumerate(rooms, 1) for ways in range(1, members // rank + 1))
    shares = nlargest(members, splits)
    return shares[-1] // dial.grids[-1] * dial.grids[-1] if shares else 0


def _largest(dial: _Dial, fits: Callable[[int], bool], guess: int, best: int = 0) -> int:
    """Zero where no amount fits. `best` is known to, and above it the amounts of one grid fit up to some point."""
    if max(best, dial.floor - 1) < guess < dial.asked and fits(guess):
        best = guess
    ceiling = dial.asked
    for grid in dial.grids:
        amounts = dial.above(best, grid)
        amounts = range(amounts.start, ceiling, grid)
        if amounts and fits(amounts[0]):
            best = amounts[bisect_left(amounts, True, lo=1, key=lambda amount: not fits(amount)) - 1]
        ceiling = min(ceiling, dial.above(best, grid).start)
    return best


def _step(trial: Trial, amounts: dict[_Dial, int]) -> Step:
    lowered = {dial: amount for dial, amount in amounts.items() if amount < dial.asked}
    totals = {resource: amount for dial, amount in lowered.items() for resource in dial.resources}
    cuts = [
        Message("remedy.lower-request", resources=d.resources, before=_exactly(d, d.asked), after=_exactly(d, amount))
        for d, amount in lowered.items()
    ]
    left = min((100 * amount // dial.asked for dial, amount in lowered.items()), default=100)
    return Step(
        "lower-request",
        Message("common.paragraph", parts=cuts),
        trial.on_members(lambda member: _operations(member, totals)),
        drawback=Message("drawback.smaller", percent=left),
        is_severe=left < 100 // _DEEPEST_GENTLE_CUT,
    )


def _operations(member: Subject, totals: Amounts) -> Iterator[Operation]:
    asked = asked_by(member)
    cards = asked.get(keys.GPU_SHARED, 0)
    if keys.GPU_MEMORY_RATIO in totals and 100 * cards == asked.get(keys.GPU_MEMORY_RATIO):
        # The webhook derived the number of cards from the ratio, and will not derive it again.
        totals = totals | {keys.GPU_SHARED: max(1, totals[keys.GPU_MEMORY_RATIO] // 100)}
    for resource, total in totals.items():
        if total < asked.get(resource, 0):
            yield from resized(member, resource, total)


def _exactly(dial: _Dial, amount: int) -> Amount | Message:
    """A rounded figure would be copied into a manifest, and might not fit."""
    unit = unit_of(resource := dial.resources[0])
    is_rounded = unit > 1 and amount % unit == 0 and amount % (512 * unit) != 0
    return Message("remedy.mebibytes", count=amount // unit) if is_rounded else Amount(resource, amount)
