"""koord-manager's ElasticQuota webhook: what it fills in, and which writes it refuses.

This is never left to a dry run, since the webhook remembers a dry run as if it had been saved.
"""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from koordweb.engine.admission.webhook import manager_of
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import BUILT_IN, ROOT, SYSTEM
from koordweb.kube import gojson, keys
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota, Namespace
from koordweb.kube.quantity import ResourceList, exact, round_up, total
from koordweb.kube.translation import gate_is_on

_PARENT, _IS_PARENT, _TREE = (keys.QUOTA + name for name in ("parent", "is-parent", "tree-id"))
_WEIGHT, _NAMESPACES = keys.QUOTA + "shared-weight", keys.QUOTA + "namespaces"
_STRICT = keys.QUOTA + "max-strict-check-resource-keys"
_UNSUMMED = (keys.QUOTA + "allow-force-update", keys.QUOTA + "is-root")


def as_stored(written: ElasticQuota, cluster: ClusterState) -> ElasticQuota:
    """The quota after `kubectl apply`: a new one is filled in, and an old one keeps what was filled in then."""
    old = cluster.objects.get(ElasticQuota, written.name, written.namespace)
    labels, annotations = dict(written.metadata.labels), dict(written.metadata.annotations)
    parent = _named(_parent(written), cluster)
    if old:
        if parent and _TREE not in labels and _TREE in old.metadata.labels:
            labels[_TREE] = _tree(old)
        if _WEIGHT in old.metadata.annotations:
            annotations.setdefault(_WEIGHT, old.metadata.annotations[_WEIGHT])
    elif written.name != ROOT and _is_watched(written, "ElasticMutatingWebhook", cluster):
        labels[_PARENT] = _parent(written)
        if parent and _tree(parent) and not _tree(written):
            labels[_TREE] = _tree(parent)
        weight = gojson.decode_or_none(annotations.get(_WEIGHT) or "{}", ResourceList)
        if not annotations.get(_WEIGHT) or (
            weight is not None and cluster.installation.manager.release.checks_quota_keys
        ):
            fitted = {resource: (weight or {}).get(resource, high) for resource, high in written.spec.max.items()}
            annotations[_WEIGHT] = gojson.compact(fitted)
    metadata = replace(written.metadata, labels=labels, annotations=annotations)
    return replace(written, metadata=metadata, status=written.status or (old.status if old else None))


def write_refusal(quota: ElasticQuota, cluster: ClusterState) -> Message | None:
    """Why creating this quota, or putting it in its namesake's place, is refused. `cluster` is as before the write."""
    quota, old = as_stored(quota, cluster), cluster.objects.get(ElasticQuota, quota.name, quota.namespace)
    if not _is_watched(quota, "ElasticValidatingWebhook", cluster) or (old and _checked(old) == _checked(quota)):
        return None
    if old and quota.name in (ROOT, SYSTEM):
        return Message("quota-webhook.built-in")
    faults = [*_clashes(quota, cluster), *_own_faults(quota, cluster)]
    return next(iter(faults or (_faults_in_tree(quota, old, cluster) if quota.name != ROOT else ())), None)


def deletion_refusal(quota: ElasticQuota, cluster: ClusterState) -> Message | None:
    if not _is_watched(quota, "ElasticValidatingWebhook", cluster):
        return None
    if quota.name in (ROOT, *BUILT_IN):
        return Message("quota-webhook.undeletable")
    if children := _children(quota.name, cluster):
        return Message("quota-webhook.has-children", children=list(map(_reference, children)))
    return Message("quota-webhook.has-pods") if _has_pods(quota.name, (), cluster) else None


def _checked(quota: ElasticQuota) -> object:
    """An update that leaves these alone is not looked at."""
    labels = [quota.metadata.labels.get(key, "") for key in (_IS_PARENT, _TREE)]
    bounds = exact(quota.spec.min), exact(quota.spec.max)
    return bounds, _parent(quota), labels, quota.metadata.annotations.get(_NAMESPACES, "")


def _clashes(quota: ElasticQuota, cluster: ClusterState) -> Iterator[Message]:
    own = set(_namespaces(quota))
    for other in cluster.objects.of(ElasticQuota):
        if other.name != quota.name:
            if taken := sorted(own.intersection(_namespaces(other))) if own else None:
                yield Message("quota-webhook.namespace-taken", namespaces=taken, other=_reference(other))
        elif not cluster.objects.get(ElasticQuota, quota.name, quota.namespace):
            yield Message("quota-webhook.name-taken", other=_reference(other))


def _own_faults(quota: ElasticQuota, cluster: ClusterState) -> Iterator[Message]:
    written, low, high = quota.metadata.annotations, exact(quota.spec.min), exact(quota.spec.max)
    weight = gojson.decode_or_none(written.get(_WEIGHT) or "{}", ResourceList)
    if weight is None:
        yield Message("quota-webhook.unreadable-weight", key=_WEIGHT)
    for place, values in (("spec.max", high), ("spec.min", low), (_WEIGHT, exact(weight or {}))):
        if negative := [resource for resource, value in values.items() if value < 0]:
            yield Message("quota-webhook.negative", place=place, resources=negative)
    if unbounded := sorted(low.keys() - high.keys()):
        yield Message("quota-webhook.min-without-max", resources=unbounded)
    for resource in (r for r in low if low[r] > high.get(r, low[r])):
        yield Message("quota-webhook.min-above-max", min=_amount(resource, low), max=_amount(resource, high))
    if cluster.installation.manager.release.checks_quota_use:
        strict = gojson.decode_or_none(written.get(_STRICT) or "[]", list[str])
        if strict is None:
            yield Message("quota-webhook.unreadable-keys", key=_STRICT)
        used = exact(quota.status.used) if quota.status else {}
        for resource in (r for r in strict or () if r in used and used[r] > high.get(r, -1)):
            yield Message("quota-webhook.max-below-use", used=_amount(resource, used), key=_STRICT)


def _faults_in_tree(quota: ElasticQuota, old: ElasticQuota | None, cluster: ClusterState) -> Iterator[Message]:
    """Relatives are as they are stored, so a quota that becomes its own parent is compared with its former self."""
    parent, children = _named(_parent(quota), cluster), _children(quota.name, cluster)
    if old and _is_parent(old) and not _is_parent(quota) and children:
        yield Message("quota-webhook.stays-parent", children=list(map(_reference, children)), key=_IS_PARENT)
    if (
        old
        and _is_parent(quota)
        and not _is_parent(old)
        and _has_pods(old.name, {old.name, *_namespaces(old)}, cluster)
    ):
        yield Message("quota-webhook.stays-leaf", key=_IS_PARENT)
    if old and _tree(old) != _tree(quota):
        yield Message("quota-webhook.tree-changed", key=_TREE, tree=_tree(old))
    for other in filter(None, (parent, *children)):
        if _tree(other) != _tree(quota):
            yield Message("quota-webhook.other-tree", key=_TREE, other=_reference(other), tree=_tree(other))
    if _parent(quota) != ROOT and parent is None:
        yield Message("quota-webhook.no-parent", parent=_parent(quota))
    if parent and not _is_parent(parent):
        yield Message("quota-webhook.parent-is-leaf", parent=_reference(parent), key=_IS_PARENT)

    families = (
        [(parent, [*(q for q in _children(parent.name, cluster) if q.name != quota.name), quota])] if parent else []
    )
    families += [(quota, children)] if parent or _is_parent(quota) else []
    for above, below in families:
        for child in below if above is quota else [quota]:
            yield from _key_faults(above, child, cluster)
    if all(quota.metadata.labels.get(key) != "true" for key in _UNSUMMED):
        for above, below in families:
            promised, own = total(exact(child.spec.min) for child in below), exact(above.spec.min)
            for r in (r for r in sorted(promised) if promised[r] > own.get(r, 0)):
                yield Message(
                    "quota-webhook.mins", parent=_reference(above), sum=_amount(r, promised), min=_amount(r, own)
                )


def _key_faults(parent: ElasticQuota, child: ElasticQuota, cluster: ClusterState) -> Iterator[Message]:
    names = {"parent": _reference(parent), "child": _reference(child)}
    is_strict = cluster.installation.manager.release.checks_quota_keys
    may_narrow = is_strict and gate_is_on(manager_of(cluster), "ElasticQuotaEnableUpdateResourceKey")
    high, above = child.spec.max.keys(), parent.spec.max.keys()
    if odd := sorted(high - above if may_narrow else high ^ above):
        yield Message("quota-webhook.max-keys", resources=odd, **names)
    if is_strict and (odd := sorted(child.spec.min.keys() - parent.spec.min.keys())):
        yield Message("quota-webhook.min-keys", resources=odd, **names)


def _is_watched(quota: ElasticQuota, gate: str, cluster: ClusterState) -> bool:
    namespace = cluster.objects.get(Namespace, quota.namespace)
    return gate_is_on(manager_of(cluster), gate, by_default=True) and not (
        namespace and "control-plane" in namespace.metadata.labels
    )


def _has_pods(name: str, namespaces: Collection[str], cluster: ClusterState) -> bool:
    waiting = ((pod.namespace, pod.metadata.labels) for pod in cluster.objects.of(Pod))
    bound = ((pod.namespace, pod.labels) for ledger in cluster.ledgers for pod in ledger.pods if not pod.is_reserve_pod)
    return any(
        at in namespaces or labels.get(keys.QUOTA_NAME) == name for pods in (waiting, bound) for at, labels in pods
    )


def _named(name: str, cluster: ClusterState) -> ElasticQuota | None:
    """None for the root too, which imposes nothing on its children."""
    return next((quota for quota in cluster.objects.of(ElasticQuota) if quota.name == name != ROOT), None)


def _children(name: str, cluster: ClusterState) -> list[ElasticQuota]:
    return [quota for quota in cluster.objects.of(ElasticQuota) if _parent(quota) == name]


def _parent(quota: ElasticQuota) -> str:
    return quota.metadata.labels.get(_PARENT) or ROOT


def _is_parent(quota: ElasticQuota) -> bool:
    return quota.metadata.labels.get(_IS_PARENT) == "true"


def _tree(quota: ElasticQuota) -> str:
    return quota.metadata.labels.get(_TREE, "")


def _namespaces(quota: ElasticQuota) -> list[str]:
    return gojson.decode_or_none(quota.metadata.annotations.get(_NAMESPACES), list[str]) or []


def _reference(quota: ElasticQuota) -> Reference:
    return Reference("ElasticQuota", quota.name, quota.namespace)


def _amount(resource: str, nanos: dict[str, int]) -> Amount:
    return Amount(resource, round_up(resource, nanos.get(resource, 0)))
