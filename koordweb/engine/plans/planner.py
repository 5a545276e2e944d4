"""The planner's entry points."""

from koordweb.engine.admission.manifests import Manifest
from koordweb.engine.plans.plan import OnProgress, Plan, Question, Review
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime, never


def make_plan(
    cluster: ClusterState,
    question: Question,
    manifest: Manifest | None = None,
    out_of_time: OutOfTime = never,
    on_progress: OnProgress = lambda done, total: None,
) -> Plan:
    """Raises `BadQuestion`. `manifest` is what to start, for a question without a subject."""
    raise NotImplementedError


def review(
    cluster: ClusterState, question: Question, plan: Plan, manifest: Manifest | None = None
) -> tuple[Review, ClusterState]:
    """Ticks off the steps that have happened and proves the rest again. Also gives the cluster as they leave it."""
    raise NotImplementedError
