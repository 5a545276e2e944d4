"""Which pods may move, and how much a move disturbs."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.plans.plan import Obstacle, Question
from koordweb.engine.state.budgets import covering, reference
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import gojson, keys
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject
from koordweb.kube.pods import Pod
from koordweb.kube.selector_text import parse_selector

MOVES = Reference("", "")
"""Stands for the question's cap on moves, which is one more budget, shared by all pods."""
Allowance = Counter[Reference]
"""The evictions that each budget has left."""
_CRITICAL_PRIORITY, _NEVER_EVICT = 2_000_000_000, 2**31 - 1
_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")


class Rules:
    """What a cluster and a question allow."""

    def __init__(self, cluster: ClusterState, question: Question) -> None:
        self.cluster, self.question = cluster, question
        self._excluded = [parse_selector(text) for text in question.exclude_labels if text.strip()]
        self.allowance = Allowance({MOVES: 2**62 if question.max_moves is None else question.max_moves})
        """At the start. It learns of each budget as `budgets` meets it."""

    def budgets(self, pod: Pod) -> list[Reference]:
        """Those that its eviction draws on. The Eviction API asks none about a pod that has not started."""
        found = [] if pod.status.phase == "Pending" else covering(self.cluster, pod.namespace, pod.metadata.labels)
        for budget in found:
            self.allowance[reference(budget)] = budget.status.disruptions_allowed
        return [*map(reference, found), MOVES]

    def why_it_stays(self, pod: Pod) -> Obstacle | None:
        named = Reference("Pod", pod.name, pod.namespace)
        if code := self._reason(pod):
            return Obstacle(code, Message(f"stays.{code}", pod=named), named)
        *budgets, _ = self.budgets(pod)
        if len(budgets) > 1:
            return Obstacle("several-budgets", Message("plan.several-budgets", pod=named, budgets=budgets), named)
        return self.used_up(budgets[0]) if budgets and self.allowance[budgets[0]] <= 0 else None

    def overdrawn(self, drawn: Iterable[Reference], spent: Allowance) -> Reference | None:
        """The first budget that has not that many evictions left."""
        return next((b for b, count in Counter(drawn).items() if spent[b] + count > self.allowance[b]), None)

    def used_up(self, budget: Reference) -> Obstacle:
        if budget == MOVES:
            return Obstacle("max-moves", Message("plan.max-moves", count=self.allowance[MOVES]))
        if (count := self.allowance[budget]) > 0:
            return Obstacle("budget", Message("plan.budget-used-up", budget=budget, count=count), budget)
        return Obstacle("budget", Message("plan.budget-allows-none", budget=budget), budget)

    def _reason(self, pod: Pod) -> str:
        meta, question = pod.metadata, self.question
        reasons = {
            "node-bound": goes_with_its_node(pod),
            "terminating": meta.deletion_timestamp is not None,
            "bare": not pod.is_controlled,
            "critical": (pod.spec.priority or 0) >= _CRITICAL_PRIORITY
            or pod.spec.priority_class_name in _CRITICAL_CLASSES,
            "gang": membership(meta) is not None,
            "marked": is_marked(pod)
            or _cost(pod, keys.EVICTION_COST) == _NEVER_EVICT
            or meta.labels.get(keys.PREEMPTIBLE) == "false"
            or meta.labels.get(keys.DISABLE_PREEMPTIBLE) == "true",
            "cost-not-kept": meta.annotations.get(keys.EVICTION_COST) == gojson.NOT_KEPT,
            "reservation": meta.labels.get(keys.OPERATING_MODE) == "Reservation",
            "local-data": not question.allow_local_data and any(volume.is_local for volume in pod.spec.volumes),
            "excluded": pod.namespace in question.exclude_namespaces
            or pod.node in question.exclude_nodes
            or any(selector.matches(meta.labels) for selector in self._excluded),
            "scheduler": cycle_state(pod, self.cluster) is None,
        }
        return next((code for code, applies in reasons.items() if applies), "")


def goes_with_its_node(pod: Pod) -> bool:
    """A DaemonSet's pod, or a static one, whose owner is its Node."""
    return any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)


def is_marked(found: KubeObject) -> bool:
    written = found.metadata.annotations
    return bool(written) and any(k in written and v in (None, written[k]) for k, v in keys.DO_NOT_DISRUPT.items())


def disruption(pod: Pod, now: datetime) -> tuple[int, int, int]:
    """Its priority, what its owners say that it costs, and the seconds of work that it would lose."""
    started = pod.status.start_time or pod.metadata.creation_timestamp or now
    cost = _cost(pod, keys.DELETION_COST) + _cost(pod, keys.EVICTION_COST)
    return pod.spec.priority or 0, cost, int((now - started).total_seconds())


def _cost(pod: Pod, key: str) -> int:
    try:
        return int(pod.metadata.annotations.get(key, 0))
    except ValueError:
        return 0
