"""Whether koordlet would evict a best-effort pod, by its rules for memory (BEMemoryEvict) and CPU (BECPUEvict)."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from koordweb.engine.config.installation import enabled_gates
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.reports.usage import expiry, pod_usage
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import node_reservation
from koordweb.kube.components import Component
from koordweb.kube.configs import THRESHOLDS_CONFIG, Eviction, ResourceThresholds
from koordweb.kube.messages import Amount, Message
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import amounts, amounts_of

_RISKS = ("off", "low", "unknown", "near", "high")
_LOW_CLASSES = (classes.BATCH, classes.FREE)
_NEAR_POINTS = 5
_OTHER_GATES = ("CPUAllocatableEvict", "CPUEvict", "MemoryAllocatableEvict", "MemoryEvict")
_OWN_POLICY = "koordinator.sh/eviction-policy"
_Verdict = tuple[str, Message]


class EvictionRisk(msgspec.Struct):
    risk: str
    """`high` if koordlet would take this pod at the last reported usage, `near` if little is missing for that, `low`,
    `off` where no rule applies to it, or `unknown`."""
    headline: Message
    reasons: list[Message]
    measured_at: datetime | None


def is_evictable(pod: Pod) -> bool:
    """Whether its classes are those that are meant to give way."""
    return pod.metadata.labels.get(keys.QOS_CLASS) == "BE" or classes.classify(pod).priority_class in _LOW_CLASSES


def eviction_risk(pod: Pod, account: NodeAccount | None, koordlet: Component | None) -> EvictionRisk:
    """`account` is that of the pod's node."""
    verdicts = sorted(_verdicts(pod, account, koordlet), key=lambda verdict: -_RISKS.index(verdict[0]))
    risk, metric = verdicts[0][0], account.source.metric if account else None
    reasons = [reason for _, reason in verdicts]
    return EvictionRisk(risk, Message(f"eviction.{risk}"), reasons, metric.status.update_time if metric else None)


def _verdicts(pod: Pod, account: NodeAccount | None, koordlet: Component | None) -> list[_Verdict]:
    if not pod.node or pod.finished:
        return [("off", Message("eviction.not-running"))]
    if account is None or not account.source.gaps.keys().isdisjoint(("ConfigMap", "Pod", "NodeMetric")):
        return [("unknown", Message("eviction.unread"))]
    source, text = account.source, account.installation.manager_config.get(THRESHOLDS_CONFIG)
    if (thresholds := gojson.decode_or_none(text or "{}", ResourceThresholds)) is None:
        return [("unknown", Message("eviction.invalid"))]
    if not (settings := thresholds.for_node(source.node.metadata.labels)).enable:
        return [("off", Message("eviction.disabled"))]
    verdicts: list[_Verdict] = []
    if others := [gate for gate in _OTHER_GATES if koordlet and gate in enabled_gates(koordlet)]:
        verdicts.append(("unknown", Message("eviction.other-gates", gates=others)))
    if pod.metadata.labels.get(keys.QOS_CLASS) != "BE":
        return [*verdicts, ("off", Message("eviction.not-best-effort"))]
    if _OWN_POLICY in pod.metadata.annotations:
        return [("unknown", Message("eviction.own-policy", key=_OWN_POLICY))]
    status, expires_at = source.metric.status if source.metric else None, expiry(source, account.degrade_minutes)
    used = amounts_of(status.node_metric.node_usage.resources) if status and status.node_metric else {}
    if expires_at is None or expires_at < account.now or not used.keys() >= {keys.CPU, keys.MEMORY}:
        return [("unknown", Message("eviction.no-metric"))]
    node = _Node(source, settings, pod)
    for gate, rule, resource in (("BEMemoryEvict", node.memory, keys.MEMORY), ("BECPUEvict", node.cpu, keys.CPU)):
        is_off = koordlet is not None and not _opens(koordlet, gate)
        verdicts.append(("off", Message("eviction.gate-off", gate=gate)) if is_off else rule(used[resource]))
    return verdicts if koordlet else [*verdicts, ("off", Message("eviction.gates-assumed"))]


def _opens(koordlet: Component, gate: str) -> bool:
    items = ",".join(koordlet.flag_values("feature-gates")).split(",")
    is_named = any(item.partition("=")[0].strip() == gate for item in items)
    return (gate if is_named else "AllAlpha") in enabled_gates(koordlet)


class _Node:
    """A node's best-effort pods, among which is the one that is asked about."""

    def __init__(self, source: NodeObjects, settings: Eviction, pod: Pod) -> None:
        self._node, self._settings, self._asked = source.node, settings, (pod.namespace, pod.name)
        self._pods = [b.pod_info for b in source.bound_pods if b.pod_info.labels.get(keys.QOS_CLASS) == "BE"]
        self._usage, self._capacity = pod_usage(source), amounts_of(source.node.status.capacity)

    def memory(self, used: int) -> _Verdict:
        capacity, limit = self._capacity.get(keys.MEMORY, 0), self._settings.memory_evict_threshold_percent or 0
        if (lower := self._settings.memory_evict_lower_percent) is None:
            lower = limit - 2
        if capacity <= 0 or limit < 0 or lower >= limit:
            return "off", Message("eviction.memory-unset")
        percent = used * 100 // capacity
        self._pods.sort(key=lambda pod: pod.name, reverse=True)
        self._pods.sort(key=lambda pod: (pod.priority, -self._used(pod, keys.MEMORY)))
        place, ahead = self._turn(lambda pod: self._used(pod, keys.MEMORY))
        facts: dict[str, Any] = {"percent": percent, "limit": limit, "place": place, "pods": len(self._pods)}
        if percent < limit:
            return "near" if limit - percent <= _NEAR_POINTS else "low", Message("eviction.memory-below", **facts)
        release = Amount(keys.MEMORY, capacity * (percent - lower) // 100)
        if ahead < release.value:
            return "high", Message("eviction.memory-taken", release=release, **facts)
        return "near", Message("eviction.memory-spared", release=release, **facts)

    def cpu(self, used: int) -> _Verdict:
        settings, asked = self._settings, sum(map(_batch_cpu, self._pods))
        lower, upper = settings.satisfaction_lower or 0, settings.satisfaction_upper or 0
        busy = sum(self._used(pod, keys.CPU) for pod in self._pods)
        if not (0 < lower <= 60 and lower <= upper < 100):
            return "off", Message("eviction.cpu-unset")
        if asked <= 0 or (allowed := self._cpu_allowed(used - busy)) is None:
            return "off", Message("eviction.cpu-unasked")
        self._pods.sort(key=lambda pod: (pod.priority, -self._used(pod, keys.CPU) / (_batch_cpu(pod) or float("inf"))))
        (place, ahead), percent = self._turn(_batch_cpu), allowed * 100 // asked
        facts: dict[str, Any] = {"percent": percent, "limit": lower, "place": place, "pods": len(self._pods)}
        if allowed * 100 > asked * lower:
            return "near" if percent - lower <= _NEAR_POINTS else "low", Message("eviction.cpu-enough", **facts)
        if allowed >= 1000 and busy * 100 < allowed * (settings.usage_threshold or 0):
            return "near", Message("eviction.cpu-quiet", busy=settings.usage_threshold or 0, **facts)
        release = Amount(keys.CPU, asked * upper // 100 - allowed)
        if ahead < release.value:
            return "high", Message("eviction.cpu-taken", release=release, **facts)
        return "near", Message("eviction.cpu-spared", release=release, **facts)

    def _cpu_allowed(self, used_by_others: int) -> int | None:
        """The millicores that best-effort pods may have. koordlet does not report its limit, so it is estimated."""
        published, capacity = amounts_of(self._node.status.allocatable), self._capacity.get(keys.CPU, 0)
        if self._settings.cpu_evict_policy == "evictByAllocatable":
            return published.get(keys.BATCH_CPU)
        annotated = amounts(node_reservation(self._node.metadata.annotations).amount()).get(keys.CPU, 0)
        of_pods = sum(usage.get(keys.CPU, 0) for usage in self._usage.values())
        of_pods -= sum(self._used(pod, keys.CPU) for pod in self._pods)
        system = max(used_by_others - of_pods, annotated, capacity - published.get(keys.CPU, 0))
        left = capacity * (self._settings.cpu_suppress_threshold_percent or 0) // 100 - of_pods - system
        return max(0, left, capacity * (self._settings.cpu_suppress_min_percent or 0) // 100)

    def _used(self, pod: PodInfo, resource: str) -> int:
        """koordlet counts nothing for a pod that it has not measured."""
        return self._usage.get((pod.namespace, pod.name), {}).get(resource, 0)

    def _turn(self, frees: Callable[[PodInfo], int]) -> tuple[int, int]:
        """The pod's place in the present order, and what evicting those before it frees."""
        before = [(pod.namespace, pod.name) for pod in self._pods].index(self._asked)
        return before + 1, sum(map(frees, self._pods[:before]))


def _batch_cpu(pod: PodInfo) -> int:
    return pod.requests.get(keys.BATCH_CPU, 0)
