"""Whether a pod's scheduler has looked at it at all."""

from datetime import timedelta

from koordweb.engine.explain.root_causes import RootCause
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.scheduling.equivalence import untried_for
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.components import SCHEDULER, ComponentStatus, Deployment
from koordweb.kube.messages import Message


def unattended(subject: Subject, cluster: ClusterState, scheduler: str) -> RootCause | None:
    """For a pod that nothing is known to block."""
    profile, waited = cluster.installation.profiles.get(scheduler), untried_for(subject, cluster.now)
    own = (found.status for found in cluster.objects.of(Deployment) if found.role == SCHEDULER)
    if profile and profile.is_koordinator and any(s != ComponentStatus() and not s.ready_replicas for s in own):
        return RootCause("scheduler-down", Message("root.scheduler-down"), Message("root.scheduler-down-fix"))
    if waited == timedelta(0):
        return None
    text = Message("root.never-tried", scheduler=scheduler, waited=waited)
    return RootCause("never-tried", text, Message("root.never-tried-fix", scheduler=scheduler))
