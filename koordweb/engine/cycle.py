"""The scheduling cycle: every plugin runs, and the scheduler's order then decides which failure it would report."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from koordweb.engine.attempt import Attempt
from koordweb.engine.nodesets import NodeSet, union
from koordweb.engine.outcomes import Narrowing, Refusal, Rejection, Stage, Unchecked
from koordweb.engine.plugins import PLUGINS

T = TypeVar("T")


@dataclass(frozen=True)
class By(Generic[T]):
    plugin: str
    outcome: T


@dataclass
class Cycle:
    attempt: Attempt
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

    @property
    def doubted(self) -> NodeSet:
        return union(doubt.nodes for doubt in self.unchecked) & self.attempt.snapshot.everyone


def run_cycle(attempt: Attempt) -> Cycle:
    cycle = Cycle(attempt)
    for plugin in attempt.profile.plugins:
        _collect(cycle, plugin)
    cycle.refusals.sort(key=lambda by: by.outcome.stage == Stage.RESERVE)
    _prefilter(cycle)
    _filter(cycle)
    return cycle


def _collect(cycle: Cycle, plugin: str) -> None:
    judge, profile = PLUGINS.get(plugin), cycle.attempt.profile
    if judge is None:
        cycle.unchecked.append(Unchecked(f"The scheduler runs plugin {plugin}, which koordweb does not model."))
        return
    outcomes = list(judge(cycle.attempt))
    void = union(doubt.nodes for doubt in outcomes if isinstance(doubt, Unchecked) and doubt.voids)
    for outcome in outcomes:
        if void and isinstance(outcome, Refusal):
            outcome = replace(outcome, nodes=outcome.nodes & ~void)
        match outcome:
            case Unchecked():
                cycle.unchecked.append(outcome)
            case Rejection() if outcome.stage != Stage.PRE_FILTER or plugin in profile.prefilters:
                cycle.rejections.append(By(plugin, outcome))
            case Narrowing() if plugin in profile.prefilters:
                cycle.narrowings.append(By(plugin, outcome))
            case Refusal() if outcome.nodes and plugin in profile.filters:
                cycle.refusals.append(By(plugin, outcome))


def _prefilter(cycle: Cycle) -> None:
    profile = cycle.attempt.profile
    order = {plugin: rank for rank, plugin in enumerate(profile.prefilters)}
    cycle.rejections.sort(key=lambda by: (list(Stage).index(by.outcome.stage), order.get(by.plugin, -1)))
    if cycle.rejections and cycle.rejections[0].outcome.stage != Stage.PRE_FILTER:
        cycle.rejection = cycle.rejections[0]
        return
    nodes, narrowed = cycle.attempt.snapshot.everyone, []
    for plugin in profile.prefilters:
        if rejection := next((by for by in cycle.rejections if by.plugin == plugin), None):
            cycle.rejection = rejection
            if not (rejection.outcome.preemption_helps and profile.upstream.prefilter_continues_after_refusal):
                return
        elif narrowing := next((by.outcome for by in cycle.narrowings if by.plugin == plugin), None):
            nodes &= narrowing.nodes
            narrowed.append(plugin)
            if not nodes and len(narrowed) > 1:
                cycle.rejection = By(plugin, _no_common_node(narrowed, cycle.attempt))
                cycle.rejections.append(cycle.rejection)
                return
    cycle.candidates = 0 if cycle.rejection else nodes


def _no_common_node(plugins: list[str], attempt: Attempt) -> Rejection:
    modern = attempt.upstream.counts_narrowed_nodes
    names = " ".join(sorted(plugins) if modern else plugins)
    reason = f"node(s) didn't satisfy plugin(s) [{names}] simultaneously"
    return Rejection("no-common-node", reason, preemption_helps=not modern)


def _filter(cycle: Cycle) -> None:
    steps: dict[tuple[Stage, str], list[By[Refusal]]] = defaultdict(list)
    for by in cycle.refusals:
        steps[by.outcome.stage, by.plugin].append(by)
    remaining = cycle.passed_filter = cycle.candidates
    for (stage, _), refusals in steps.items():
        cycle.first_failures += [
            (by, nodes) for by in refusals if (nodes := by.outcome.nodes & remaining) and not by.outcome.unsaid
        ]
        remaining &= ~union(by.outcome.nodes for by in refusals)
        if stage == Stage.FILTER:
            cycle.passed_filter = remaining
    cycle.passed = remaining
