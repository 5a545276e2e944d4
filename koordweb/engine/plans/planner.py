"""The planner's entry points."""

from collections.abc import Sequence

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.plans.add import plan_addition
from koordweb.engine.plans.jobs import asked_for, tried_objects
from koordweb.engine.plans.plan import OnProgress, Plan, Question
from koordweb.engine.plans.remove import plan_removal
from koordweb.engine.plans.review import review
from koordweb.engine.plans.search import Search
from koordweb.engine.plans.start import plan_start
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime, never
from koordweb.engine.state.selection import PodQuery, selects_any
from koordweb.engine.whatif.proposals import selector_in
from koordweb.kube.earlier import predates_plans
from koordweb.kube.messages import Message
from koordweb.kube.meta import KubeObject
from koordweb.kube.policies import Namespace
from koordweb.kube.selector_text import parse_selector

__all__ = ["make_plan", "review", "tried_objects"]


def make_plan(
    cluster: ClusterState,
    question: Question,
    tried: Sequence[KubeObject] = (),
    out_of_time: OutOfTime = never,
    on_progress: OnProgress = lambda done, total: None,
) -> Plan:
    """Raises `BadQuestion`. `tried` comes from `tried_objects`, and is what to start if the question has no subject."""
    if missing := [name for name in question.exclude_nodes if name not in cluster.positions]:
        raise BadQuestion("exclude_nodes", Message("whatif.no-such-nodes", names=missing))
    if missing := _absent_namespaces(question.exclude_namespaces, cluster):
        raise BadQuestion("exclude_namespaces", Message("plan.no-such-namespaces", names=missing))
    if missing := _unmatched(question.exclude_labels, cluster):
        raise BadQuestion("exclude_labels", Message("plan.no-such-labels", selectors=missing))
    if question.max_moves is not None and question.max_moves < 0:
        raise BadQuestion("max_moves", Message("plan.negative-cap"))
    cluster = cluster.fork()
    if question.goal != "add" and predates_plans(cluster.installation.unread):
        return Search(cluster, question, out_of_time, on_progress).plan(Message("plan.dump-too-old"), None, [])
    if question.goal == "start":
        job = asked_for(question, tried, cluster)
        return plan_start(Search(cluster, question, out_of_time, on_progress), job)
    if (selector := selector_in("selector", question.selector, cluster)) is None:
        raise BadQuestion("selector", Message("plan.no-selector"))
    search = Search(cluster, question, out_of_time, on_progress)
    if not (selected := cluster.matching(selector) & search.open):
        raise BadQuestion("exclude_nodes", Message("plan.all-excluded"))
    return plan_removal(search, selected) if question.goal == "remove" else plan_addition(search, selected)


def _absent_namespaces(names: Sequence[str], cluster: ClusterState) -> list[str]:
    """A dump may lack a Namespace whose pods it has."""
    absent = sorted({name for name in names if not cluster.objects.get(Namespace, name)})
    return [name for name in absent if not selects_any(cluster, PodQuery([], frozenset([name])))]


def _unmatched(texts: Sequence[str], cluster: ClusterState) -> list[str]:
    try:
        return [
            text
            for text in filter(str.strip, texts)
            if not selects_any(cluster, PodQuery([parse_selector(text)], None))
        ]
    except ValueError as error:
        raise BadQuestion("exclude_labels", str(error)) from error
