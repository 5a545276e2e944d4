"""Objects that come, change and go: a manifest's definitions, deletions, and copies of a node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission import quotas
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Definition, Manifest
from koordweb.engine.admission.merge import merged
from koordweb.engine.admission.record import unread, unreadable
from koordweb.engine.admission.workloads import API_VERSIONS
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.resource_claims import copied_slices
from koordweb.engine.state.selection import PodQuery, counts, selects_any
from koordweb.engine.whatif.answers import Refused
from koordweb.engine.whatif.nodes import vacate, with_pod_metrics
from koordweb.engine.whatif.replicas import with_default_class
from koordweb.engine.whatif.running import pods_in, pods_of
from koordweb.kube import keys
from koordweb.kube.budgets import BudgetStatus, PodDisruptionBudget
from koordweb.kube.components import ConfigMap
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject, NamedAfterNode, ObjectMeta, Unreadable
from koordweb.kube.nodes import Node, NodeMetric, Reclaimable
from koordweb.kube.objects import identity
from koordweb.kube.pods import Pod
from koordweb.kube.policies import ElasticQuota, Namespace
from koordweb.kube.reservations import Reservation
from koordweb.kube.rollouts import pods_in_share
from koordweb.kube.storage import PersistentVolumeClaim

_HOSTNAME = "kubernetes.io/hostname"


def stored(struct: type[KubeObject], name: str, namespace: str, cluster: ClusterState) -> KubeObject | None:
    """An object of any kind but Pod, whether or not it is on a node."""
    if found := cluster.objects.get(struct, name, namespace):
        return found
    nodes = [name] if issubclass(struct, NamedAfterNode) else []
    if struct is Reservation:
        nodes = [node.name for _, node in cluster.each(cluster.groups(_reservation_names).get(name, 0))]
    return next((source.objects.get(struct, name) for source in cluster.nodes(nodes)), None)


def with_placed_reservations(manifest: Manifest, cluster: ClusterState, notes: list[Message]) -> Manifest:
    """A Reservation that already has its node is never scheduled again, so a change to it is a definition."""
    result = Manifest([], list(manifest.definitions), manifest.rolling)
    for workload in manifest.workloads:
        if workload.kind == "Reservation" and (known := stored(Reservation, workload.name, "", cluster)) and known.node:
            result.definitions.append(Definition(workload.document, workload.written, known))
            reservation, node = Reference("Reservation", known.name), Reference("Node", known.node)
            notes.append(Message("whatif.reservation-stays", reservation=reservation, node=node))
        else:
            result.workloads.append(workload)
    return result


def in_known_namespaces(manifest: Manifest, cluster: ClusterState) -> tuple[Manifest, list[Refused]]:
    """Without the documents whose namespace neither the cluster nor the manifest has, which the API server refuses."""
    places = {w.document: (w.kind, w.namespace, w.owner) for w in manifest.workloads if w.kind != "Reservation"}
    places |= {d.document: (d.written["kind"], d.found.namespace, d.found.name) for d in manifest.definitions}
    new = {d.found.name for d in manifest.definitions if isinstance(d.found, Namespace)}
    absent = {name for name in {place[1] for place in places.values()} - new if name and _is_absent(name, cluster)}
    refused = {
        document: Refused(*place, Message("whatif.no-namespace", namespace=Reference("Namespace", place[1])))
        for document, place in places.items()
        if place[1] in absent
    }
    return manifest.without(refused), list(refused.values())


def _is_absent(namespace: str, cluster: ClusterState) -> bool:
    """A dump may hold only some Namespaces, or none. Every cluster has `default`."""
    if cluster.objects.get(Namespace, namespace) or not cluster.objects.get(Namespace, "default"):
        return False
    is_unsure = unread("Namespace", cluster) or unreadable("Namespace", cluster)
    return not is_unsure and not selects_any(cluster, PodQuery([], frozenset([namespace])))


def define(
    definitions: list[Definition], cluster: ClusterState, out_of_time: OutOfTime
) -> tuple[list[KubeObject], list[Refused]]:
    """Applies them. Returns the objects as they now stand, and those that the cluster would refuse."""
    applied, claims, refused = list[KubeObject](), list[PersistentVolumeClaim](), list[Refused]()
    for definition in definitions:
        found = definition.found
        known = stored(type(found), found.name, found.namespace, cluster)
        if isinstance(found, PersistentVolumeClaim):
            # Nothing that bears on scheduling can change in a claim that exists.
            claims += [] if known else [found]
            continue
        if isinstance(found, ElasticQuota):
            if refusal := quotas.write_refusal(found, cluster):
                refused.append(Refused("ElasticQuota", found.namespace, found.name, refusal))
                continue
            found = quotas.as_stored(found, cluster)
        elif known:
            found = _updated(known, definition)
        cluster.apply(found, out_of_time=out_of_time)
        applied.append(found)
    claims = [with_default_class(claim, cluster) for claim in claims]
    budgets = [_with_status(found, cluster) for found in applied if isinstance(found, PodDisruptionBudget)]
    cluster.apply(*claims, *budgets)
    return [*applied, *claims], refused


def _updated(known: KubeObject, definition: Definition) -> KubeObject:
    """Others write most of a Node and a ConfigMap, so those are merged. The rest keep only identity and status."""
    old, written = msgspec.to_builtins(known), definition.written
    if not isinstance(known, Node | ConfigMap):
        kept = {"metadata": {name: old["metadata"].get(name) for name in ("uid", "creationTimestamp")}}
        if isinstance(known, Reservation):
            kept["metadata"]["annotations"] = known.metadata.annotations
        old = kept | {"status": old.get("status")}
    found = KINDS[type(known).__name__].read(msgspec.json.encode(merged(old, written)))
    if isinstance(found, Unreadable):
        raise BadQuestion("", Message("whatif.unusable-change", problem=found.problem), definition.document)
    return found


def _with_status(budget: PodDisruptionBudget, cluster: ClusterState) -> PodDisruptionBudget:
    """As its controller would count, if every pod that has a node is ready."""
    spec, query = budget.spec, PodQuery(list(filter(None, [budget.spec.selector])), frozenset([budget.namespace]))
    healthy = sum(count * nodes.bit_count() for count, nodes in counts(cluster, query, {}).items())
    expected = healthy + sum(query.matches(pod.namespace, pod.metadata.labels) for pod in cluster.objects.of(Pod))
    desired = pods_in_share(spec.min_available, 0, expected, round_up=True)
    if spec.max_unavailable is not None:
        desired = max(0, expected - pods_in_share(spec.max_unavailable, 0, expected, round_up=True))
    return replace(budget, status=BudgetStatus(max(0, healthy - desired), healthy, desired, expected))


@dataclass
class Deletion:
    """What a deletion leaves to the drain, since controllers make these pods, and those of these nodes, again."""

    pods: list[Pod] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)
    """The nodes that lose an object, and those that go."""
    refused: list[Refused] = field(default_factory=list)


def delete(targets: list[str], cluster: ClusterState) -> Deletion:
    result, gone = Deletion(), list[KubeObject]()
    for kind, found in [pair for target in targets for pair in _doomed(target, cluster)]:
        if isinstance(found, ElasticQuota):
            # In their order, so that a child may go before its parent.
            vacate(cluster, gone)
            if refusal := quotas.deletion_refusal(found, cluster):
                result.refused.append(Refused("ElasticQuota", found.namespace, found.name, refusal))
                continue
        if isinstance(found, Node):
            result.nodes.add(found.name)
        elif kind == "Pod" and isinstance(found, Pod) and found.is_controlled:
            result.pods += [found] if found.node else []
        else:
            gone.append(found)
        result.touched.add(found.node)
    vacate(cluster, gone)
    for_good = set(map(identity, gone))
    result.pods = [pod for pod in result.pods if identity(pod) not in for_good]
    return result


def _doomed(target: str, cluster: ClusterState) -> list[tuple[str, KubeObject]]:
    """The kind in `Kind/name` or `Kind/namespace/name`, with each object that goes. A workload takes its pods."""
    written, *place = target.split("/")
    if len(place) not in (1, 2) or not all((written, *place)):
        raise BadQuestion("delete", Message("whatif.bad-target", target=target))
    kind = {name.lower(): name for name in (*KINDS, *API_VERSIONS)}.get(written.lower(), written)
    namespace, name = ["default", *place][-2:]
    found: list[KubeObject] = []
    if kind in KINDS and kind != "Pod":
        found += filter(None, [stored(KINDS[kind].struct, name, namespace * KINDS[kind].namespaced, cluster)])
    if kind == "Namespace":
        found += [*pods_in(name, cluster), *(other for other in cluster.objects if other.namespace == name)]
    elif kind not in KINDS or kind in API_VERSIONS:
        found += pods_of(kind, namespace, name, cluster)
    if not found:
        raise BadQuestion("delete", Message("whatif.no-such-object", target=target))
    return [(kind, each) for each in found]


def add_copies(wanted: Mapping[str, int], cluster: ClusterState) -> list[str]:
    """Nodes as they would join: with the original's labels, taints, devices and DaemonSet pods. Returns their names."""
    names: list[str] = []
    for source in list(cluster.nodes(wanted)):
        free = (f"{source.node.name}-copy-{number}" for number in range(1, 10**6))
        own = [next(name for name in free if name not in cluster.positions) for _ in range(wanted[source.node.name])]
        cluster.apply(*(found for name in own for found in _copy(source, name)))
        cluster.apply(*(found for name in own for found in copied_slices(source.node.name, name, cluster.objects)))
        names += own
    return names


def _copy(source: NodeObjects, name: str) -> Iterator[KubeObject]:
    daemons = {
        (pod.namespace, pod.name): replace(pod.metadata, name=f"{pod.name}-{name}", uid="")
        for pod in source.pods
        if any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references)
    }
    for found in source.objects:
        if isinstance(found, Pod) and (own := daemons.get((found.namespace, found.name))):
            yield replace(found, metadata=own, spec=replace(found.spec, node_name=name))
        elif isinstance(found, NamedAfterNode):
            meta = found.metadata
            labels = {key: name if key == _HOSTNAME else value for key, value in meta.labels.items()}
            annotations = {key: text for key, text in meta.annotations.items() if key != keys.POD_CPU_ALLOCS}
            changes: dict[str, Any] = {"metadata": ObjectMeta(name, labels=labels, annotations=annotations)}
            if isinstance(found, Node):
                # Kubernetes' own taints tell of the original's present condition.
                taints = [taint for taint in found.spec.taints if not taint.key.startswith("node.kubernetes.io/")]
                changes["spec"] = replace(found.spec, unschedulable=False, taints=taints)
            elif isinstance(found, NodeMetric):
                used = (p for p in found.status.pods_metric if (p.namespace, p.name) in daemons)
                idle = with_pod_metrics(found, [replace(p, name=daemons[p.namespace, p.name].name) for p in used])
                changes["status"] = replace(idle.status, prod_reclaimable_metric=Reclaimable())
            yield replace(found, **changes)


def _reservation_names(ledger: Ledger) -> list[str]:
    return [reservation.name for reservation in ledger.reservations if not reservation.namespace]
