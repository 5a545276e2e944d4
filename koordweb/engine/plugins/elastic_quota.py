"""ElasticQuota: a pod is turned away when its quota, or an ancestor, has no runtime left for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Rejection, Shortfall, Unchecked
from koordweb.engine.state.quotas import BUILT_IN, Quota, QuotaTree, directory, quota_tree
from koordweb.kube import keys
from koordweb.kube.messages import Message, Reference
from koordweb.kube.quantity import Amounts, canonical

_UNMODELLED_GATES = (
    "MultiQuotaTree",
    "ElasticQuotaGuaranteeUsage",
    "ElasticQuotaIgnorePodOverhead",
    "ElasticQuotaIgnoreTerminatingPod",
    "ElasticQuotaImmediateIgnoreTerminatingPod",
)


def judge(state: CycleState) -> Iterator[Outcome]:
    lineage, gaps = lineage_of(state)
    yield from gaps
    for check in _checks(state, lineage) if lineage else ():
        if over := [amount for amount in check.amounts if amount.short > 0]:
            names = ("min", "nonPreemptibleUsed") if check.is_of_min else ("runtime", "used")
            reason = (
                f"Insufficient {check.subject}, {names[0]}: {_listed(check.limit)}, {names[1]}: {_listed(check.used)}, "
                f"pod's request: {_listed(check.asked)}, exceedDimensions: [{' '.join(a.resource for a in over)}]"
            )
            code = "quota-min-exceeded" if check.is_of_min else "quota-exceeded"
            yield Rejection(code, reason, preemption_helps=True, evidence=Evidence(over, [check.within]))


def admits(state: CycleState, most: int) -> int:
    """How many like pods its quota has room for, once all of them are in its demand."""
    lineage = lineage_of(state)[0] if "ElasticQuota" in state.profile.prefilters else []
    amounts = (amount for check in (_checks(state, lineage) if lineage else ()) for amount in check.amounts)
    return max(0, min([most, *(amount.free // amount.asked for amount in amounts if amount.asked > 0)]))


class _Check(NamedTuple):
    subject: str
    within: Reference
    is_of_min: bool
    limit: Amounts
    used: Amounts
    asked: Amounts
    amounts: list[Shortfall]


def _checks(state: CycleState, lineage: list[Quota]) -> Iterator[_Check]:
    tree, quota = quota_tree(state.cluster, state.profile), lineage[-1]
    asked = tree.counted(quota.name, state.requests)
    limit = _limit(state, tree, quota, asked)
    checks = [(f"quotas, quotaName: {quota.name}", quota, limit, False)]
    if state.pod.metadata.labels.get(keys.PREEMPTIBLE) == "false":
        checks.append((f"non-preemptible quotas, quotaName: {quota.name}", quota, quota.min, True))
    if state.profile.arguments.quota.enable_check_parent_quota:
        for depth, ancestor in reversed(list(enumerate(lineage[:-1]))):
            limit = {r: amount for r, amount in _limit(state, tree, ancestor, asked).items() if r in asked}
            checks.append(
                (f"quotas, quotaNameTopo: [{' '.join(q.name for q in lineage[depth:])}]", ancestor, limit, False)
            )
    for subject, checked, limit, protected in checks:
        used, within = tree.used(checked.name, protected_only=protected), _reference(checked)
        compared = [r for r in sorted(limit) if r in asked or state.release.masks_quota_requests]
        amounts = [Shortfall.of(r, asked.get(r, 0), limit[r], used.get(r, 0), within) for r in compared]
        yield _Check(subject, within, protected, limit, used, asked, amounts)


def counted_as_asked(rejection: Rejection, state: CycleState) -> Rejection:
    """A quota's rejection, with the usage that `state`'s cluster does not have moved to what is asked for."""
    if not rejection.code.startswith("quota-"):
        return rejection
    (quota,) = rejection.evidence.objects
    tree = quota_tree(state.cluster, state.profile)
    used = tree.used(quota.name, protected_only=rejection.code == "quota-min-exceeded")
    amounts = [
        Shortfall.of(a.resource, a.asked + a.used - used.get(a.resource, 0), a.capacity, used.get(a.resource, 0), quota)
        for a in rejection.evidence.amounts
    ]
    return replace(rejection, evidence=Evidence(amounts, [quota]))


def lineage_of(state: CycleState) -> tuple[list[Quota], list[Unchecked]]:
    """The quotas above the pod, or what keeps them from being judged."""
    if gaps := state.gaps("ElasticQuota"):
        return [], gaps
    quotas, profile = directory(state.cluster, state.profile), state.profile
    name = quotas.quota_of(state.pod.namespace, state.pod.metadata.labels)
    if name in ("", *BUILT_IN):
        return [], []
    gaps = state.gaps("Node", "Pod", spreading=True)
    gaps += [Unchecked(Message("plugins.quota-gate", gate=gate)) for gate in _UNMODELLED_GATES if gate in profile.gates]
    if profile.arguments.quota.hook_plugins:
        gaps.append(Unchecked(Message("plugins.quota-hooks")))
    if (lineage := quotas.lineage(name)) is None:
        quota = _reference(quotas.quotas[name]) if name in quotas.quotas else name
        gaps.append(Unchecked(Message("plugins.quota-rootless", quota=quota)))
    return [] if gaps else lineage or [], gaps


def _limit(state: CycleState, tree: QuotaTree, quota: Quota, asked: Amounts) -> Amounts:
    if not state.profile.arguments.quota.enable_runtime_quota:
        return quota.max
    # Unmasked, a resource that only other quotas limit has a runtime here too, of zero.
    others = [r for r in asked if any(r in other.max for other in tree.directory.quotas.values())]
    resources = {*quota.max, *([] if state.release.masks_quota_requests else others)}
    return {resource: tree.grant(quota.name, resource).runtime for resource in resources}


def _reference(quota: Quota) -> Reference:
    return Reference("ElasticQuota", quota.name, quota.namespace)


def _listed(amounts: Amounts) -> str:
    return ",".join(f"{r}:{canonical(r, amount)}" for r, amount in sorted(amounts.items())) or "<empty>"
