"""Follows a blocked pod's main cause to what has to be put right."""

from itertools import islice

from koordweb.engine.explain.causes import intended_nodes, offered_on
from koordweb.engine.explain.root_causes import Holder, RootCause, Shortage
from koordweb.engine.explain.shortages import MOST_NAMED, holder_of, summed
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.colocation.decision import Absence
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.elastic_quota import lineage_of
from koordweb.engine.plugins.volumes.claims import Claim, absent_driver, claims_of
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.state.quotas import BUILT_IN, Assignment, Quota, QuotaTree, quota_tree
from koordweb.kube import keys
from koordweb.kube.gangs import foreign_gang_key
from koordweb.kube.messages import Amount, Message, Reference, Value
from koordweb.kube.owners import workload_of
from koordweb.kube.spelling import meant
from koordweb.kube.storage import StorageClass

_REVISION, _DEFAULT_CLASS = "pod-template-hash", "storageclass.kubernetes.io/is-default-class"
_NODES_TRIED = 3
_DEVICE_WORDS = ("gpu", "mig-", "rdma", "fpga", "npu", "hugepages")
_BY_ABSENCE = {"disabled": "colocation-off", "plugin-off": "reclaim-off", "no-metric": "no-usage", "stale": "no-usage"}


def root_cause(cycle: Cycle, shortage: Shortage | None, real: ClusterState) -> RootCause | None:
    """It also gives the shortage its holder. `real` is the cluster without a gang's members placed on trial."""
    state = cycle.state if real is cycle.state.cluster else cycle.state.on(real)
    nodes = intended_nodes(cycle)
    if shortage and shortage.kind == "not-offered":
        return _not_offered(state, shortage.resource, nodes)
    if found := _of_claims(cycle):
        return found
    if shortage and shortage.kind == "too-large":
        return None
    found = _rollout(state, shortage, nodes) or _lent_out(cycle, state, shortage, nodes)
    if shortage and not found and shortage.resource in state.requests:
        shortage.holder = holder_of(cycle.state, shortage, nodes, real)
    if not found and state.profile.is_koordinator and (key := foreign_gang_key(state.pod.metadata)):
        return _root("gang-label-ignored", key=key)
    return found


def _root(code: str, variant: str = "", /, **values: Value) -> RootCause:
    """Its sentences are the templates `code` and `code-fix` of root.toml, or those of the variant."""
    name = variant or code
    return RootCause(code, Message(f"root.{name}", **values), Message(f"root.{name}-fix", **values))


def _not_offered(state: CycleState, resource: str, nodes: NodeSet) -> RootCause | None:
    cluster, is_koordinator = state.cluster, state.profile.is_koordinator
    if resource in keys.RECLAIMED:
        absence = cluster.index(_common_absence, nodes, resource)
        return _root(absence, resource=resource, config=cluster.installation.manager_config_name) if absence else None
    if elsewhere := cluster.where(offered_on, resource, is_koordinator).bit_count():
        return _root("offered-elsewhere", resource=resource, count=elsewhere)
    offered = sorted(name for name, having in cluster.groups(_offered, is_koordinator).items() if having & nodes)
    alike = [name for name in offered if any(word in name and word in resource.lower() for word in _DEVICE_WORDS)]
    if names := list(filter(None, [meant(resource, tuple(offered))])) or alike:
        return _root("offered-by-other-name", resource=resource, names=names)
    if resource.startswith("hugepages-"):
        return _root("hugepages-missing", resource=resource)
    if resource.startswith("koordinator.sh/"):
        return _root("devices-unreported", resource=resource)
    return _root("device-plugin-missing", resource=resource) if "/" in resource else None


def _offered(ledger: Ledger, is_koordinator: bool) -> list[str]:
    return [name for name, amount in (ledger.allocatable if is_koordinator else ledger.published).items() if amount > 0]


def _common_absence(cluster: ClusterState, nodes: NodeSet, resource: str) -> str:
    """Why koord-manager publishes none of it, if that is the same for all of these nodes."""
    common = ""
    for _, ledger in cluster.each(nodes):
        outcome = cluster.reclaimed(ledger.name)[resource]
        own = _BY_ABSENCE.get(outcome.state) if isinstance(outcome, Absence) else None
        if own is None or common not in ("", own):
            return ""
        common = own
    return common


def _of_claims(cycle: Cycle) -> RootCause | None:
    codes = {by.outcome.code for by in cycle.rejections} | {by.outcome.code for by in cycle.refusals}
    if codes.isdisjoint(("claim-unbound", "volume-driver-missing")):
        return None
    rejected = {by.outcome.evidence.objects[0].name for by in cycle.rejections if by.outcome.code == "claim-unbound"}
    claims = [claim for claim in claims_of(cycle.state)[0] if claim.name in rejected or not rejected]
    return next(filter(None, (_of_claim(claim, cycle.state) for claim in claims)), None)


def _of_claim(claim: Claim, state: CycleState) -> RootCause | None:
    found, named = claim.found, claim.evidence.objects[0]
    if found is None or found.spec.volume_name:
        return None
    if driver := absent_driver(claim, state.cluster):
        return _root("csi-driver-missing", claim=named, driver=driver)
    if claim.storage_class:
        if claim.storage_class.volume_binding_mode == "WaitForFirstConsumer":
            return None
        return _root("claim-unprovisioned", claim=named, provisioner=claim.storage_class.provisioner)
    if found.class_name:
        return _root("storage-class-missing", claim=named, name=found.class_name)
    if found.spec.storage_class_name == "":
        return _root("claim-without-class", "claim-static", claim=named)
    classes = state.cluster.objects.of(StorageClass)
    if state.gaps("StorageClass") or any(each.metadata.annotations.get(_DEFAULT_CLASS) == "true" for each in classes):
        return _root("claim-without-class", "claim-before-default", claim=named)
    if not classes:
        return _root("claim-without-class", "claim-no-classes", claim=named)
    return _root("claim-without-class", claim=named, classes=sorted(each.name for each in classes))


def _rollout(state: CycleState, shortage: Shortage | None, nodes: NodeSet) -> RootCause | None:
    """Where the pod fits once its own Deployment's pods of another revision have left a node."""
    cluster, own = state.cluster, state.pod.metadata
    kind, name = workload_of(own)
    if kind != "Deployment":
        return None
    key, revision = (own.namespace, name), own.labels.get(_REVISION)
    by_node = (
        (
            at,
            [
                pod
                for pod in ledger.pods
                if (pod.namespace, pod.deployment) == key and pod.labels.get(_REVISION) != revision
            ],
        )
        for at, ledger in cluster.each(cluster.groups(_deployments).get(key, 0) & nodes)
    )
    for position, old in islice((found for found in by_node if found[1]), _NODES_TRIED):
        if any(pod.terminating for pod in old):
            return None
        if run_cycle(state.on(cluster.without_victims(position, old), 1 << position), effort=Effort.HURRIED).passed:
            pods = sorted((pod.reference for pod in old), key=lambda pod: pod.name)
            if shortage:
                held = sum(pod.requests.get(shortage.resource, 0) for pod in old)
                shortage.holder = Holder("rollout", held, pods[:MOST_NAMED])
            return _root("rollout-waits", name=name, pods=pods, node=Reference("Node", cluster.name_at(position)))
    return None


@of_pods_alone
def _deployments(ledger: Ledger) -> set[tuple[str, str]]:
    return {(pod.namespace, pod.deployment) for pod in ledger.pods if pod.deployment}


def _lent_out(cycle: Cycle, state: CycleState, shortage: Shortage | None, nodes: NodeSet) -> RootCause | None:
    """Where the pod is within its quota's min, and other quotas use more than they are now granted."""
    refused = next((by.outcome.evidence for by in cycle.rejections if by.outcome.code == "quota-exceeded"), None)
    resource = shortage.resource if shortage else refused.amounts[0].resource if refused else ""
    profile, cluster = state.profile, state.cluster
    if (
        resource not in state.requests
        or "ElasticQuota" not in profile.prefilters
        or not (lineage := lineage_of(state)[0])
    ):
        return None
    tree, own = quota_tree(cluster, profile), lineage[-1]
    if tree.used(own.name).get(resource, 0) + state.requests[resource] > own.min.get(resource, 0):
        return None
    if refused and refused.objects[0].name == own.name:
        return None
    for quota, over in cluster.index(_borrowers, tree, resource)[:MOST_NAMED]:
        held = summed(cluster, nodes, _held_by_quota, tree.directory.assignment, quota.name, resource)
        is_below = refused and refused.objects[0].name in (q.name for q in tree.directory.lineage(quota.name) or ())
        if is_below or (shortage and held):
            borrower = Reference("ElasticQuota", quota.name, quota.namespace)
            if shortage:
                shortage.holder = Holder("quota", held, [borrower])
            named = Reference("ElasticQuota", own.name, own.namespace)
            return _root("quota-lent", quota=named, borrower=borrower, over=Amount(resource, over))
    return None


def _borrowers(_: ClusterState, tree: QuotaTree, resource: str) -> list[tuple[Quota, int]]:
    """The quotas that use more than their runtime, each with how much more. The furthest over is first."""
    known = tree.directory
    leaves = (q for q in known.quotas.values() if q.name not in BUILT_IN and not known.children.get(q.name))
    over = (
        (quota, used - tree.grant(quota.name, resource).runtime)
        for quota in leaves
        if (used := tree.used(quota.name).get(resource, 0)) > quota.min.get(resource, 0) and known.lineage(quota.name)
    )
    return sorted((found for found in over if found[1] > 0), key=lambda found: (-found[1], found[0].name))


@of_pods_alone
def _held_by_quota(ledger: Ledger, quotas: Assignment, name: str, resource: str) -> int:
    holding = (pod for pod in ledger.pods if resource in pod.requests and not pod.is_reserve_pod)
    return sum(pod.requests[resource] for pod in holding if quotas.quota_of(pod.namespace, pod.labels) == name)
