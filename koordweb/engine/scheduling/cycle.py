"""The scheduling cycle: every plugin runs, and the scheduler's order then decides which failure it would report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import wraps
from typing import Any, Generic, TypeVar

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import EVERY_NODE, Evidence, Narrowing, Refusal, Rejection, Stage, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins import PLUGINS
from koordweb.engine.plugins.unmodelled import HARMLESS, beyond_plugins
from koordweb.engine.scheduling.nominees import with_nominated_pods
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube.messages import Message

T = TypeVar("T")
PREFILTERS_ONLY = ("SchedulingGates", "SchedulingHint", "Coscheduling", "ElasticQuota")


class Effort(Enum):
    """All three find the same nodes to pass."""

    THOROUGH = "every blocker on every node"
    FRUGAL = "every first failure, and the later ones that come cheaply"
    HURRIED = "only which nodes pass"


@dataclass(slots=True)
class By(Generic[T]):
    plugin: str
    outcome: T


@dataclass
class Cycle:
    state: CycleState
    effort: Effort
    rejections: list[By[Rejection]] = field(default_factory=list)
    narrowings: list[By[Narrowing]] = field(default_factory=list)
    refusals: list[By[Refusal]] = field(default_factory=list)
    """Every blocker, with Filter's before Reserve's."""
    unchecked: list[Unchecked] = field(default_factory=list)
    rejection: By[Rejection] | None = None
    """The one that the scheduler reports."""
    candidates: NodeSet = 0
    """The nodes that reach Filter."""
    first_failures: list[tuple[By[Refusal], NodeSet]] = field(default_factory=list)
    """Each refusal, with the nodes on which its plugin is the first to fail."""
    passed_filter: NodeSet = 0
    passed: NodeSet = 0
    known: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def doubted(self) -> NodeSet:
        return union(doubt.nodes for doubt in self.unchecked) & self.state.cluster.everyone

    @property
    def fitting(self) -> NodeSet:
        return self.passed & ~self.doubted


def once(read: Callable[[Cycle], T]) -> Callable[[Cycle], T]:
    """For a function of a finished cycle that several parts of an explanation call. Its result is shared."""

    @wraps(read)
    def remembered(cycle: Cycle) -> Any:
        if read not in cycle.known:
            cycle.known[read] = read(cycle)
        return cycle.known[read]

    return remembered


def run_cycle(
    state: CycleState,
    *,
    skip: Collection[str] = (),
    effort: Effort = Effort.THOROUGH,
    planned: Rejection | Narrowing | None = None,
) -> Cycle:
    """`planned` is what its gang's network plan says of this member."""
    cycle, scope = Cycle(state, effort), state.scope
    _collect(cycle, skip)
    if isinstance(planned, Rejection):
        cycle.rejections.append(By("Coscheduling", planned))
    elif planned:
        cycle.narrowings.append(By("Coscheduling", planned))
    for crowded, nodes in with_nominated_pods(state):
        _make_way(cycle, crowded, nodes, (*skip, *PREFILTERS_ONLY))
    order = state.profile.plugins
    cycle.refusals.sort(key=lambda by: (by.outcome.stage == Stage.RESERVE, order.index(by.plugin)))
    _prefilter(cycle)
    cycle.candidates &= scope
    _filter(cycle)
    return cycle


def _collect(cycle: Cycle, skip: Collection[str]) -> None:
    state, profile, effort = cycle.state, cycle.state.profile, cycle.effort
    general = list(beyond_plugins(state))
    cycle.unchecked += general
    undermined = {plugin for doubt in general for plugin in doubt.undermines}
    for plugin in profile.plugins:
        if plugin in skip or plugin in HARMLESS or plugin in undermined:
            continue
        if effort == Effort.HURRIED and not state.scope:
            return
        if plugin not in PLUGINS:
            cycle.unchecked.append(Unchecked(Message("verdict.unmodelled-plugin", plugin=plugin)))
            continue
        if not (outcomes := list(PLUGINS[plugin](state))):
            continue
        void = union([doubt.nodes for doubt in outcomes if type(doubt) is Unchecked and doubt.voids])
        for outcome in outcomes:
            if isinstance(outcome, Refusal):
                if (nodes := outcome.nodes & ~void if void else outcome.nodes) and plugin in profile.filters:
                    cycle.refusals.append(By(plugin, replace(outcome, nodes=nodes) if void else outcome))
                    if outcome.stage == Stage.FILTER and effort != Effort.THOROUGH:
                        state.spared |= nodes
            elif isinstance(outcome, Unchecked):
                cycle.unchecked += [outcome] if outcome.nodes else []
            elif isinstance(outcome, Narrowing):
                cycle.narrowings += [By(plugin, outcome)] if plugin in profile.prefilters else []
            elif outcome.stage != Stage.PRE_FILTER or plugin in profile.prefilters:
                cycle.rejections.append(By(plugin, outcome))
        if effort == Effort.HURRIED:
            state.scope &= ~state.spared


def _make_way(cycle: Cycle, crowded: ClusterState, nodes: NodeSet, skip: Collection[str]) -> None:
    """A node with nominees is tried with them first, and a failure then is the one that counts."""
    first_pass = Cycle(cycle.state.on(crowded, nodes), cycle.effort)
    _collect(first_pass, skip)
    found = [by for by in first_pass.refusals if by.outcome.stage == Stage.FILTER and by.outcome.nodes & nodes]
    failed = union(by.outcome.nodes for by in found) & nodes
    kept = [by for by in cycle.refusals if by.outcome.nodes & ~failed]
    cycle.refusals = [
        By(by.plugin, replace(by.outcome, nodes=by.outcome.nodes & ~failed)) if by.outcome.nodes & failed else by
        for by in kept
    ]
    cycle.refusals += [By(by.plugin, _among_nominees(by.outcome, crowded, nodes)) for by in found]


def _among_nominees(refusal: Refusal, crowded: ClusterState, nodes: NodeSet) -> Refusal:
    def evidence(plain: Ledger) -> Evidence:
        ledger = crowded.ledger(plain.name)
        found, nominees = refusal.evidence_on(ledger), ledger.pods[len(plain.pods) :]
        if not refusal.preemption_helps:
            return found
        objects = dict.fromkeys((*found.objects, *(pod.reference for pod in nominees)))
        return Evidence(found.amounts, list(objects), [*found.facts, Message("verdict.nominees-counted")])

    return replace(refusal, nodes=refusal.nodes & nodes, evidence=evidence, levels=None)


def _prefilter(cycle: Cycle) -> None:
    order = {plugin: rank for rank, plugin in enumerate(cycle.state.profile.prefilters)}
    cycle.rejections.sort(key=lambda by: (list(Stage).index(by.outcome.stage), order.get(by.plugin, -1)))
    for met in _rejections_met(cycle):
        cycle.rejection, outcome = met, met.outcome
        goes_on = outcome.stage == Stage.PRE_FILTER and outcome.preemption_helps
        if not (goes_on and cycle.state.upstream.prefilter_continues_after_refusal):
            break
    if cycle.rejection is None:
        cycle.candidates = EVERY_NODE
        for narrowing in cycle.narrowings:
            cycle.candidates &= narrowing.outcome.nodes
    elif cycle.rejection not in cycle.rejections:
        cycle.rejections.append(cycle.rejection)


def _rejections_met(cycle: Cycle) -> Iterator[By[Rejection]]:
    """In the order in which the scheduler would come upon them."""
    yield from (by for by in cycle.rejections if by.outcome.stage in (Stage.PRE_ENQUEUE, Stage.BEFORE_PRE_FILTER))
    nodes, narrowed, unknown_nodes, rejected = EVERY_NODE, list[str](), frozenset[str](), False
    for plugin in cycle.state.profile.prefilters if cycle.rejections or cycle.narrowings else ():
        own = (by for by in cycle.rejections if by.plugin == plugin and by.outcome.stage == Stage.PRE_FILTER)
        if rejection := next(own, None):
            rejected = True
            yield rejection
        elif narrowing := next((by.outcome for by in cycle.narrowings if by.plugin == plugin), None):
            nodes, unknown_nodes = (
                nodes & narrowing.nodes,
                (unknown_nodes if narrowed else narrowing.unknown_nodes) & narrowing.unknown_nodes,
            )
            narrowed.append(plugin)
            if not nodes and not unknown_nodes:
                yield By(plugin, _no_common_node(narrowed, cycle.state))
    if unknown_nodes and not rejected and not cycle.state.upstream.drops_unknown_node_names:
        reason = f'nodeinfo not found for node name "{min(unknown_nodes)}"'
        yield By(narrowed[0], Rejection("named-node-missing", reason, is_error=True))
    yield from (by for by in cycle.rejections if by.outcome.stage == Stage.PERMIT and not rejected)


def _no_common_node(plugins: list[str], state: CycleState) -> Rejection:
    modern = state.upstream.counts_narrowed_nodes
    names = " ".join(sorted(plugins) if modern else plugins)
    wording = f"plugin(s) [{names}] simultaneously" if len(plugins) > 1 else f"plugin {names}"
    return Rejection("no-common-node", f"node(s) didn't satisfy {wording}", preemption_helps=not modern)


def _filter(cycle: Cycle) -> None:
    steps: dict[tuple[Stage, str], list[By[Refusal]]] = defaultdict(list)
    for by in cycle.refusals:
        steps[by.outcome.stage, by.plugin].append(by)
    remaining = cycle.passed_filter = cycle.candidates
    for (stage, _), refusals in steps.items():
        said = (by for by in refusals if not by.outcome.unsaid)
        cycle.first_failures += [(by, nodes) for by in said if (nodes := by.outcome.nodes & remaining)]
        remaining &= ~union(by.outcome.nodes for by in refusals)
        if stage == Stage.FILTER:
            cycle.passed_filter = remaining
    cycle.passed = remaining
