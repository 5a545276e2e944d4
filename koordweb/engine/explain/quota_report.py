"""How a pod's quota came by its runtime."""

import msgspec

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.plugins.elastic_quota import lineage_of
from koordweb.engine.state.quotas import Quota, QuotaTree, quota_tree
from koordweb.kube import keys
from koordweb.kube.quantity import Amounts


class QuotaLine(msgspec.Struct):
    """One resource of one quota."""

    pool: int
    """What it divides with its siblings: its parent's runtime, or at the top what the cluster has for quotas."""
    min: int
    guaranteed: int
    """Its min, scaled down where the siblings' minimums exceed the pool."""
    max: int
    demand: int
    """What its pods and children want, pending ones included, up to its max."""
    weight: int
    runtime: int
    used: int


class QuotaLevel(msgspec.Struct):
    name: str
    namespace: str
    lends: bool
    resources: dict[str, QuotaLine]


class QuotaReport(msgspec.Struct):
    name: str
    chosen_by: str
    """`label` or `namespace`."""
    limited_by: str
    """`runtime`, or `max` where runtime quotas are switched off."""
    checks_ancestors: bool
    asked: Amounts
    levels: list[QuotaLevel]
    """From the top of the tree down to the pod's own quota."""


def quota_report(state: CycleState) -> QuotaReport | None:
    """None for a pod that no quota limits, or whose quota could not be worked out."""
    lineage = lineage_of(state)[0] if "ElasticQuota" in state.profile.prefilters else []
    if not lineage:
        return None
    tree, name = quota_tree(state.cluster, state.profile), lineage[-1].name
    asked, arguments = tree.counted(name, state.requests), state.profile.arguments.quota
    return QuotaReport(
        name=name,
        chosen_by="label" if state.pod.metadata.labels.get(keys.QUOTA_NAME) else "namespace",
        limited_by="runtime" if arguments.enable_runtime_quota else "max",
        checks_ancestors=arguments.enable_check_parent_quota,
        asked=asked,
        levels=[quota_level(tree, quota) for quota in lineage],
    )


def quota_level(tree: QuotaTree, quota: Quota) -> QuotaLevel:
    used, lines = tree.used(quota.name), {}
    for resource, highest in sorted(quota.max.items()):
        grant = tree.grant(quota.name, resource)
        lines[resource] = QuotaLine(
            pool=grant.pool,
            min=grant.claimant.min,
            guaranteed=grant.guaranteed,
            max=highest,
            demand=grant.claimant.want,
            weight=grant.claimant.weight,
            runtime=grant.runtime,
            used=used.get(resource, 0),
        )
    return QuotaLevel(quota.name, quota.namespace, quota.lends, lines)
