"""From cycles and rounds to an explanation."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from koordweb.engine.config import releases
from koordweb.engine.config.profiles import DEFAULT_SCHEDULER, Profile, is_kube_scheduler
from koordweb.engine.explain import foreign_schedulers, headlines, scheduler_message
from koordweb.engine.explain.attempts import unattended
from koordweb.engine.explain.causes import causes
from koordweb.engine.explain.explanations import Cause, Explanation, GangReport
from koordweb.engine.explain.funnel import funnel
from koordweb.engine.explain.node_choice import choice_of
from koordweb.engine.explain.origins import root_cause
from koordweb.engine.explain.quota_report import quota_report
from koordweb.engine.explain.ranking import nearest_nodes, rejection_blocker
from koordweb.engine.explain.shortages import shortage_of
from koordweb.engine.framework.cycle_state import CycleState, Subject, pod_of
from koordweb.engine.framework.outcomes import Stage, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins import scheduling_gates
from koordweb.engine.plugins.coscheduling import gang_of, is_satisfied
from koordweb.engine.plugins.elastic_quota import counted_as_asked
from koordweb.engine.scheduling.cycle import By, Cycle, Effort, run_cycle
from koordweb.engine.scheduling.preemption import may_preempt, preemption
from koordweb.engine.scheduling.rounds import Round, gang_preemption, needs_luck, run_round
from koordweb.engine.scheduling.scoring import Ranking
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import Gang, gang_named
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.objects import Name


@dataclass(frozen=True)
class Judgement:
    """An explanation that holds for all pods that no plugin can tell apart."""

    explanation: Explanation
    late_reasons: frozenset[str] = frozenset()
    is_shared_by_gang: bool = False
    naming_pod: Cycle | None = None
    """The cycle, where the scheduler's message ends with the name of each pod."""
    members_nodes: Mapping[Name, str] | None = None
    """For a gang that starts, where its round puts each member."""


def judge(subject: Subject, cluster: ClusterState, rows: int) -> Judgement:
    judgement = _judged(subject, cluster, rows)
    result = judgement.explanation
    if result.verdict == "fits" or result.cause == "unknown-scheduler":
        result.root_cause = root = unattended(subject, cluster, result.scheduler)
        if root:
            result.headline = Message("common.paragraph", parts=[result.headline, root.text, root.advice])
    return judgement


def _judged(subject: Subject, cluster: ClusterState, rows: int) -> Judgement:
    installation, pod = cluster.installation, pod_of(subject)
    profile = profile_named(installation.scheduler_name(pod), cluster)
    base = Explanation(
        kind=type(subject).__name__,
        namespace=subject.namespace,
        name=subject.name,
        scheduler=installation.scheduler_name(pod),
        verdict="unknown",
        headline=verbatim(""),
        total_nodes=cluster.size,
        assumptions=_assumptions(cluster, profile),
    )
    lacking = [verbatim(installation.unread[kind]) for kind in ("Node", "Pod") if kind in installation.unread]
    if profile is None and base.kind == "Pod" and not (lacking or pod.spec.scheduling_gates):
        return Judgement(_of_foreign_scheduler(base, subject, cluster, rows))
    if profile is None or lacking or (base.kind == "Reservation" and not profile.is_koordinator):
        return Judgement(_without_a_cycle(base, subject, lacking))
    state = CycleState(subject, cluster, profile)
    effort = Effort.THOROUGH if rows else Effort.FRUGAL
    cycle, gang = run_cycle(state, effort=effort), gang_of(state)
    base.assumptions += [
        Message("verdict.reservation-closing", reservation=Reference("Reservation", reservation.name))
        for reservation in state.matching.closing
    ]
    if gang is None:
        return _of_cycle(base, cycle, rows)
    minimum, satisfied = gang.settings.minimum if gang.settings else None, is_satisfied(state, gang)
    base.gang = GangReport(gang.name, gang.group, minimum, gang.present, gang.bound, satisfied)
    if (outcome := deciding_round(state, cluster, effort)) is None:
        return _of_cycle(base, cycle, rows)
    return _of_round(base, base.gang, cycle, gang, outcome, rows)


def deciding_round(state: CycleState, cluster: ClusterState, effort: Effort) -> Round | None:
    """That of the pod's gang. None where the pod's own cycle decides."""
    if (gang := gang_of(state)) is None or is_satisfied(state, gang) or state.pod.spec.scheduling_gates:
        return None
    if not all(gang_named(cluster, name).is_complete for name in gang.group):
        return None
    outcome = cluster.index(run_round, gang.name, state.profile.name, effort)
    return outcome if outcome.needed else None


def profile_named(name: str, cluster: ClusterState) -> Profile | None:
    """Without the API server's version, kube-scheduler is taken to be as new as the newest kubelet."""
    profile = cluster.installation.profiles.get(name)
    if profile is None and is_kube_scheduler(name):
        return foreign_schedulers.renamed(_kube_scheduler(cluster), name)
    if profile is None or not profile.version_unknown:
        return profile
    version = max(filter(None, map(releases.parse_version, cluster.groups(_kubelet_version))), default=None)
    if version is None:
        return replace(profile, assumption=Message("verdict.version-newest", scheduler=name))
    assumption = Message("verdict.version-of-kubelets", scheduler=name, version=".".join(map(str, version)))
    return replace(profile, upstream=releases.upstream(version), assumption=assumption)


def _kube_scheduler(cluster: ClusterState) -> Profile:
    default = profile_named(DEFAULT_SCHEDULER, cluster)
    assert default is not None, "every installation has one"
    return Profile(DEFAULT_SCHEDULER, default.upstream, False)


def _kubelet_version(ledger: Ledger) -> tuple[str]:
    return (ledger.kubelet_version,)


def _assumptions(cluster: ClusterState, profile: Profile | None) -> list[Message]:
    installation = cluster.installation
    texts = (installation.scheduler.assumption, installation.profiles_assumption, profile and profile.assumption)
    return [text for text in texts if text]


def _without_a_cycle(base: Explanation, subject: Subject, lacking: list[Message]) -> Explanation:
    """The API server itself keeps a gated pod from being bound, whoever schedules it."""
    if gated := scheduling_gates.rejection(pod_of(subject)):
        return replace(
            base,
            verdict="blocked",
            headline=headlines.not_tried(gated),
            cause=gated.code,
            fitting_nodes=0,
            rejections=[rejection_blocker(By("SchedulingGates", gated))],
            causes=[Cause(gated.code, "SchedulingGates", verbatim(gated.reason), base.total_nodes)],
        )
    if lacking:
        return replace(base, cause="unread", unchecked=lacking, headline=headlines.unknown(lacking))
    code = "verdict.template-scheduler" if base.kind == "Reservation" else "verdict.unknown-scheduler"
    text = Message(code, scheduler=base.scheduler)
    return replace(base, cause="unknown-scheduler", unchecked=[text], headline=headlines.unknown([text]))


def _of_foreign_scheduler(base: Explanation, pod: Subject, cluster: ClusterState, rows: int) -> Explanation:
    """Blocked where every kubelet would refuse it. Otherwise unknown, with what kube-scheduler would find."""
    stock, effort = _kube_scheduler(cluster), Effort.THOROUGH if rows else Effort.FRUGAL
    state, doubt = CycleState(pod, cluster, stock), Message("verdict.unknown-scheduler", scheduler=base.scheduler)
    bare = CycleState(pod, cluster, foreign_schedulers.under_any_scheduler(stock, state.requests, cluster))
    cycle = run_cycle(bare, effort=effort)
    if is_open := bool(cycle.passed or bare.gaps("Node")):
        cycle = run_cycle(state, effort=effort)
    cycle.unchecked.append(Unchecked(doubt))
    result = replace(_of_cycle(base, cycle, rows, preempts=False).explanation, message=None, summary=None)
    result.choice = result.chosen = None
    for node in result.nodes:
        node.scores = None
    if not is_open:
        parts = [result.headline, Message("verdict.under-any-scheduler", scheduler=base.scheduler)]
        return replace(result, headline=Message("common.paragraph", parts=parts))
    if result.verdict == "blocked":
        found = Message("verdict.stock-refuses", why=result.headline)
    else:
        found = Message("verdict.stock-accepts", count=cycle.passed.bit_count(), total=cluster.size)
    return replace(
        result,
        verdict="unknown",
        cause="unknown-scheduler",
        headline=Message("common.paragraph", parts=[headlines.unknown([doubt]), found]),
        fitting_nodes=None,
        shortage=None,
        root_cause=None,
        unchecked=list(dict.fromkeys((doubt, *result.unchecked))),
    )


def _of_cycle(
    base: Explanation,
    cycle: Cycle,
    rows: int,
    *,
    preempts: bool = True,
    unplaced: int = 1,
    real: ClusterState | None = None,
) -> Judgement:
    """For a gang's member, `unplaced` members still need a node, and `real` is the cluster without the others."""
    found, unchecked = causes(cycle), [doubt.text for doubt in cycle.unchecked if doubt.nodes & cycle.passed]
    unseen_nodes = [] if cycle.rejection else [gap.text for gap in cycle.state.gaps("Node")]
    ranking = Ranking(cycle.state, cycle.passed_filter) if rows and cycle.passed_filter else None
    result = replace(
        base,
        message=scheduler_message.message(cycle),
        summary=scheduler_message.summary(cycle),
        rejections=[rejection_blocker(by) for by in cycle.rejections],
        causes=found,
        funnel=funnel(cycle) if rows else [],
        nodes=nearest_nodes(cycle, rows, ranking) if rows else [],
        quota=quota_report(cycle.state),
    )
    if fitting := cycle.fitting.bit_count():
        result = replace(result, verdict="fits", fitting_nodes=fitting, headline=headlines.fits(cycle))
        if ranking:
            result.choice = choice_of(cycle, ranking)
            result.chosen = result.choice.node
    elif cycle.passed or unseen_nodes:
        result = _undecided(result, unchecked + unseen_nodes)
    else:
        shortage = shortage_of(cycle, unplaced)
        root = root_cause(cycle, shortage, real or cycle.state.cluster)
        result = replace(
            result,
            verdict="blocked",
            fitting_nodes=0,
            headline=headlines.with_root(headlines.blocked(cycle, shortage), shortage, root),
            shortage=shortage,
            root_cause=root,
            cause=found[0].code if found else "no-nodes",
            unchecked=list(dict.fromkeys(doubt.text for doubt in cycle.unchecked)),
            preemption=preemption(cycle) if rows and preempts else None,
        )
    late = frozenset(by.outcome.reason for by, _ in cycle.first_failures if by.outcome.stage == Stage.RESERVE)
    names_pod = result.message and cycle.rejection and cycle.rejection.outcome.code.startswith("gang-")
    return Judgement(result, late, naming_pod=cycle if names_pod else None)


def _undecided(explanation: Explanation, unchecked: list[Message]) -> Explanation:
    texts = list(dict.fromkeys(unchecked))
    headline = headlines.unknown(texts)
    undecided = replace(explanation, verdict="unknown", cause="unchecked", shortage=None, root_cause=None)
    return replace(undecided, headline=headline, fitting_nodes=None, unchecked=texts)


def _of_round(base: Explanation, report: GangReport, alone: Cycle, gang: Gang, outcome: Round, rows: int) -> Judgement:
    """Every member has the gang's verdict, and the figures of the member for which no place is left."""
    blocked = outcome.blocked and _asking_together(outcome.blocked, alone)
    unplaced = max(1, outcome.needed - outcome.placed)
    shown = _of_cycle(base, blocked or alone, rows, preempts=False, unplaced=unplaced, real=alone.state.cluster)
    shown.explanation.quota = quota_report((blocked or alone).state.on(alone.state.cluster))
    shown.explanation.choice = shown.explanation.chosen = None
    is_unplanned = outcome.plan and outcome.plan.why_not
    member = (
        Reference("Pod", blocked.state.pod.name, blocked.state.pod.namespace) if blocked and not is_unplanned else None
    )
    network = outcome.plan.report if outcome.plan and rows else None
    report = replace(report, placed=outcome.placed, blocking_member=member, network=network)
    result, asked = replace(shown.explanation, gang=report), (gang.name, alone.state.profile.name)
    doubts = [doubt.text for doubt in outcome.unchecked]
    if outcome.starts:
        unsure = 0 if alone.fitting else alone.passed
        doubts += [doubt.text for doubt in alone.unchecked if doubt.of_gang or doubt.nodes & unsure]
    else:
        doubts += [gap.text for gap in alone.state.gaps("Node")]
    if doubts:
        result = _undecided(result, doubts)
    elif outcome.starts:
        fitting = alone.fitting.bit_count()
        code = "headline.gang-starts" if fitting else "headline.gang-starts-without"
        headline = Message(code, gang=gang.reference, needed=outcome.needed)
        result = replace(result, verdict="fits", headline=headline, cause=None, fitting_nodes=fitting, unchecked=[])
        result.shortage = result.root_cause = None
        report.order_matters = bool(rows) and alone.state.cluster.index(needs_luck, *asked)
    elif blocked:
        unplanned = outcome.plan.why_not if outcome.plan and blocked.rejections else None
        headline = headlines.gang_blocked(blocked, gang.reference, outcome.placed, outcome.needed, result.shortage)
        result.headline = unplanned or headlines.with_root(headline, result.shortage, result.root_cause)
        if rows and may_preempt(blocked) and result.cause != "network-missing":
            result.preemption = gang_preemption(alone.state.cluster, *asked)
    else:
        headline = Message("headline.gang-elsewhere", gang=gang.reference, placed=outcome.placed, needed=outcome.needed)
        result = replace(result, verdict="blocked", headline=headline, cause="gang-incomplete", fitting_nodes=0)
        result.shortage = result.root_cause = None
    nodes = outcome.nodes if result.verdict == "fits" else {}
    return Judgement(result, shown.late_reasons, is_shared_by_gang=blocked is not None, members_nodes=nodes)


def _asking_together(blocked: Cycle, alone: Cycle) -> Cycle:
    """Members that were placed on trial are no usage of their quota. They ask for it, along with the blocked one."""
    real = blocked.state.on(alone.state.cluster)
    rejections = [By(by.plugin, counted_as_asked(by.outcome, real)) for by in blocked.rejections]
    return dataclasses.replace(blocked, rejections=rejections)
