"""PodDisruptionBudgets: which cover a pod, and how many disruptions each has left."""

from collections import Counter
from collections.abc import Iterable

from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.budgets import PodDisruptionBudget
from koordweb.kube.messages import Reference


def covering(cluster: ClusterState, namespace: str, labels: dict[str, str]) -> list[PodDisruptionBudget]:
    """The budgets that select such a pod, by name. An empty selector selects the whole namespace."""
    by_clue = cluster.objects.grouped(PodDisruptionBudget, _clue)
    near = (b for label in (None, *labels.items()) for b in by_clue.get((namespace, label), {}).values())
    found = (budget for budget in near if (own := budget.spec.selector) and own.matches(labels))
    return sorted(found, key=lambda budget: budget.name)


def reference(budget: PodDisruptionBudget) -> Reference:
    return Reference("PodDisruptionBudget", budget.name, budget.namespace)


class Disruptions:
    """A tally of the disruptions that have been taken from each budget, starting from its status."""

    def __init__(self) -> None:
        self._taken = Counter[Reference]()

    def left(self, budget: PodDisruptionBudget) -> int:
        return budget.status.disruptions_allowed - self._taken[reference(budget)]

    def take(self, pod_name: str, budgets: Iterable[PodDisruptionBudget]) -> list[Reference]:
        """Takes one from each budget that has not counted this pod already. Returns those that had none left."""
        counted = [budget for budget in budgets if pod_name not in budget.status.disrupted_pods]
        self._taken.update(map(reference, counted))
        return [reference(budget) for budget in counted if self.left(budget) < 0]

    def broken_by(self, cluster: ClusterState, pods: Iterable[PodInfo]) -> list[Reference]:
        """Takes these pods' disruptions. One that is terminating has had its own."""
        lost = (pod for pod in pods if not pod.terminating)
        broken = (own for pod in lost for own in self.take(pod.name, covering(cluster, pod.namespace, pod.labels)))
        return list(dict.fromkeys(broken))


def _clue(budget: PodDisruptionBudget) -> tuple[tuple[str, tuple[str, str] | None], PodDisruptionBudget] | None:
    """Its namespace and one label that it requires, so that a pod is not held against every budget."""
    if not (selector := budget.spec.selector) or not selector.valid:
        return None
    return (budget.namespace, min(selector.match_labels.items(), default=None)), budget
