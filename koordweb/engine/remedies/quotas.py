"""Raise a quota, or let the pod borrow within it."""

from collections.abc import Iterator
from dataclasses import replace

from koordweb.engine.admission.quotas import write_refusal
from koordweb.engine.remedies.patches import patch_of, patched, put
from koordweb.engine.remedies.resizing import quantity_of, unit_of
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import rewrite
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.quotas import ROOT, Quota, QuotaTree, quota_tree
from koordweb.kube import keys, kubectl
from koordweb.kube.changes import Change
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.policies import ElasticQuota, QuotaSpec
from koordweb.kube.quantity import Amounts

CODES = ("quota-exceeded", "quota-min-exceeded")


def allow_preemption(trial: Trial, position: int | None) -> Iterator[Step]:
    changes = trial.on_members(lambda member: rewrite(member, "labels", keys.PREEMPTIBLE, None))
    text = Message("remedy.allow-preemption", key=keys.PREEMPTIBLE)
    yield Step("allow-preemption", text, changes, drawback=Message("drawback.evictable"))


def raise_quota(trial: Trial, position: int | None) -> Iterator[Step]:
    """First the max alone. Where the cluster is contested, only a higher min brings more runtime."""
    tree = quota_tree(trial.cycle.state.cluster, trial.profile)
    name = tree.directory.quota_of(trial.pod.namespace, trial.pod.metadata.labels)
    lineage = tree.directory.lineage(name) or []
    needs: dict[str, Amounts] = {code: {} for code in CODES}
    for obstacle in trial.obstacles(None, CODES):
        needs[obstacle.code] |= {amount.resource: amount.asked * trial.unplaced for amount in obstacle.evidence.amounts}
    previous = lineage
    for guarantees in (False, True):
        raised = _raised(tree, lineage, needs["quota-exceeded"], needs["quota-min-exceeded"], guarantees=guarantees)
        if raised != previous:
            pairs = [(before, after) for before, after in zip(lineage, raised, strict=True) if before != after]
            changes = [change for pair in pairs for change in _change(trial, *pair)]
            text = Message("common.paragraph", parts=[_described(*pair) for pair in pairs])
            step = Step("raise-quota", text, changes, commands=tuple(map(kubectl.json_patch, changes)))
            if _are_accepted(changes, trial):
                yield replace(step, cost=_cost(tree, quota_tree(trial.then(step).cluster, trial.profile), lineage))
        previous = raised


def _are_accepted(changes: list[Change], trial: Trial) -> bool:
    """By koord-manager's webhook, one after another."""
    cluster = trial.cluster.fork()
    for change in changes:
        if found := cluster.objects.get(ElasticQuota, change.name, change.namespace):
            if write_refusal(found := patched(found, change.patch), cluster):
                return False
            cluster.apply(found)
    return True


def keys_to_add(trial: Trial) -> list[str]:
    """What the pod is short of and its quota's max lacks, where the webhook would refuse the new key.

    It wants a max to have the keys of its parent's and its children's, so in a tree no quota can go first.
    """
    short = {amount.resource for found in trial.obstacles(None, CODES) for amount in found.evidence.amounts}
    if not short:
        return []
    quotas = quota_tree(trial.cluster, trial.profile).directory
    quota = quotas.quotas[quotas.quota_of(trial.pod.namespace, trial.pod.metadata.labels)]
    return sorted(short - quota.max.keys()) if quota.parent != ROOT or quotas.children.get(quota.name) else []


def _raised(
    tree: QuotaTree, lineage: list[Quota], asked: Amounts, protected: Amounts, *, guarantees: bool
) -> list[Quota]:
    """Koordinator's webhook wants each min within its max, and a parent's min to cover its children's."""
    raised: list[Quota] = []
    for quota in reversed(lineage):
        used = tree.used(quota.name)
        wanted = {r: used.get(r, 0) + amount for r, amount in asked.items() if r in quota.max or not raised}
        low = _at_least(quota.min, wanted if guarantees else {})
        if raised:
            child, siblings = raised[-1], tree.directory.children[quota.name]
            grown = (r for r, amount in child.min.items() if amount > tree.directory.quotas[child.name].min.get(r, 0))
            children = [child if sibling.name == child.name else sibling for sibling in siblings]
            low = _at_least(low, {r: sum(each.min.get(r, 0) for each in children) for r in grown})
        else:
            kept = tree.used(quota.name, protected_only=True)
            low = _at_least(low, {r: kept.get(r, 0) + amount for r, amount in protected.items()})
        raised.append(replace(quota, min=low, max=_at_least(_at_least(quota.max, wanted), low)))
    return raised[::-1]


def _at_least(bounds: Amounts, wanted: Amounts) -> Amounts:
    return bounds | {r: -(-n // unit_of(r)) * unit_of(r) for r, n in wanted.items() if n > bounds.get(r, 0)}


def _differences(before: Quota, after: Quota) -> Iterator[tuple[str, str, int, int]]:
    for bound, old, new in (("max", before.max, after.max), ("min", before.min, after.min)):
        yield from ((bound, r, old.get(r, 0), amount) for r, amount in new.items() if amount != old.get(r, 0))


def _change(trial: Trial, before: Quota, after: Quota) -> Iterator[Change]:
    if found := trial.cluster.objects.get(ElasticQuota, before.name, before.namespace):
        absent = [put({}, "spec", b) for b in ("max", "min") if getattr(after, b) and not getattr(found.spec, b)]
        absent = [put({}, "spec"), *absent] if found.spec == QuotaSpec() else absent
        # The scheduler reads a deprecated name as the current one, but to the webhook that would be a new key.
        written = keys.with_current_names({name: name for name in found.spec.max})
        amounts = [
            put(quantity_of(r, new), "spec", bound, written.get(r, r))
            for bound, r, _, new in _differences(before, after)
        ]
        yield patch_of(found, absent + amounts)


def _described(before: Quota, after: Quota) -> Message:
    rises = [
        Message("remedy.bound", bound=bound, resource=r, rise=Amount(r, new - old), after=Amount(r, new))
        for bound, r, old, new in _differences(before, after)
    ]
    return Message("remedy.raise-quota", quota=Reference("ElasticQuota", before.name, before.namespace), rises=rises)


def _cost(before: QuotaTree, after: QuotaTree, lineage: list[Quota]) -> Message:
    """The quotas beside the pod's, and beside its ancestors, whose runtime falls."""
    losses = [
        Message("cost.loss", quota=Reference("ElasticQuota", other.name, other.namespace), lost=Amount(resource, lost))
        for quota in lineage
        for other in before.directory.children[quota.parent]
        if other.name != quota.name and other.namespace
        for resource in other.max
        if (lost := before.grant(other.name, resource).runtime - after.grant(other.name, resource).runtime) > 0
    ]
    return Message("cost.runtime" if losses else "cost.no-runtime", losses=losses)
