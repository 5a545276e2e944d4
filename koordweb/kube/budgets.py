"""PodDisruptionBudgets."""

from koordweb.kube.meta import KubeObject, Slim, Time, part
from koordweb.kube.selectors import LabelSelector


class BudgetSpec(Slim):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Slim):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disrupted_pods: dict[str, Time] = {}


class PodDisruptionBudget(KubeObject):
    spec: BudgetSpec = part(BudgetSpec)
    status: BudgetStatus = part(BudgetStatus)
