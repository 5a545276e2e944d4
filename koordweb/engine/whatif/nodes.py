"""Nodes under a proposal, once koordlet and koord-manager have caught up with it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from koordweb.engine.ledger.colocation.decision import Absence, figures_of
from koordweb.engine.ledger.koordlet import reported_annotations
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.state.cluster_state import NODES_AT_A_TIME, ClusterState
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp, never
from koordweb.engine.whatif.answers import NodeChange, Shift
from koordweb.kube import cpulist, keys
from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import NodeMetric, PodMetric, Usage
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import amounts_of, canonical, total

Annotations = Mapping[str, str | None]
"""None removes one."""


def annotate(cluster: ClusterState, edits: Mapping[str, Annotations]) -> None:
    """Changes the annotations of the named Nodes, and has koordlet pass them on."""
    cluster.apply(*(found for source in cluster.nodes(edits) for found in _annotated(source, edits[source.node.name])))


def vacate(cluster: ClusterState, gone: Sequence[KubeObject]) -> None:
    """Deletes objects, and has koordlet report each node without the usage of the pods among them."""
    pods = {(found.namespace, found.name, found.node) for found in gone if isinstance(found, Pod) and found.node}
    metrics = []
    for metric in filter(None, (source.metric for source in cluster.nodes({node for *_, node in pods}))):
        kept = [own for own in metric.status.pods_metric if (own.namespace, own.name, metric.name) not in pods]
        metrics += [with_pod_metrics(metric, kept)] if len(kept) < len(metric.status.pods_metric) else []
    cluster.delete(*gone, applying=metrics)


def with_pod_metrics(metric: NodeMetric, pods: list[PodMetric]) -> NodeMetric:
    """The report of the same node with these pods in place of its own."""
    status, node = metric.status, metric.status.node_metric
    old, new = (total(amounts_of(pod.pod_usage.resources) for pod in own) for own in (status.pods_metric, pods))

    def moved(usage: Usage) -> Usage:
        used = amounts_of(usage.resources).items()
        return Usage({r: canonical(r, max(0, amount - old.get(r, 0) + new.get(r, 0))) for r, amount in used})

    if node:
        spans = [replace(s, usage={k: moved(own) for k, own in s.usage.items()}) for s in node.aggregated_node_usages]
        node = replace(node, node_usage=moved(node.node_usage), aggregated_node_usages=spans)
    return replace(metric, status=replace(status, node_metric=node, pods_metric=pods))


def republish(
    before: ClusterState, after: ClusterState, names: list[str], out_of_time: OutOfTime = never
) -> dict[str, dict[str, Shift]]:
    """Has koord-manager publish, in `after`, what the change moves. Returns each node's batch and mid resources.

    What it does not move keeps whatever lag it has. Raises `TimeIsUp`.
    """
    computed: dict[str, dict[str, Shift]] = {}
    moved: dict[str, dict[str, int | None]] = {}
    for done, node in enumerate(names):
        if done and done % NODES_AT_A_TIME == 0 and out_of_time():
            raise TimeIsUp(done, len(names))
        old, outcomes = figures_of(before.reclaimed(node)) if node in before.positions else {}, after.reclaimed(node)
        computed[node] = {name: Shift(old.get(name), figure) for name, figure in figures_of(outcomes).items()}
        for name, shift in computed[node].items():
            is_left = isinstance(outcome := outcomes[name], Absence) and outcome.state in ("unknown", "plugin-off")
            if (shift.before != shift.after or not old) and not is_left:
                moved.setdefault(node, {})[name] = shift.after
    after.publish(moved)
    return computed


def node_changes(
    before: ClusterState, after: ClusterState, computed: dict[str, dict[str, Shift]], drained: set[str]
) -> Iterator[NodeChange]:
    """Of the nodes in `computed`. A drained node offers nothing."""
    for name, figures in computed.items():
        old, new = before.ledger(name) if name in before.positions else None, after.ledger(name)
        schedulable = {
            r: Shift(old.allocatable.get(r, 0) if old else None, new.allocatable.get(r, 0))
            for r in (keys.CPU, keys.MEMORY)
        }
        pinnable = Shift(_pinnable(old) if old else None, _pinnable(new))
        shifts = (*schedulable.values(), pinnable, *figures.values())
        for shift in shifts if name in drained else ():
            shift.after = None if shift.before is None else 0
        if name in drained or any(shift.before != shift.after for shift in shifts):
            yield NodeChange(name, name in drained, schedulable, pinnable, figures, added=old is None)


def _pinnable(ledger: Ledger) -> int | None:
    return len(cpulist.parse_or_empty(ledger.cpus.free)) if ledger.cpus else None


def _annotated(source: NodeObjects, edits: Annotations) -> Iterator[KubeObject]:
    annotations = {key: text for key, text in {**source.node.metadata.annotations, **edits}.items() if text is not None}
    yield replace(source.node, metadata=replace(source.node.metadata, annotations=annotations))
    if topology := source.topology:
        reported = reported_annotations(annotations, topology.metadata.annotations)
        yield replace(topology, metadata=replace(topology.metadata, annotations=reported))
