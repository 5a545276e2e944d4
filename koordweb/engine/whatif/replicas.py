"""The pods of a workload, and how many of them fit when each counts against the next."""

from msgspec.structs import replace

from koordweb.engine.admission.manifests import MOST_REPLICAS
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain import scheduler_message
from koordweb.engine.explain.blocking import cycle_state
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.scheduling.replicas import LikePods
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet, members
from koordweb.engine.whatif.answers import Replicas
from koordweb.engine.whatif.placing import place
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.pods import ClaimSource, Pod, Volume
from koordweb.kube.selectors import untolerated
from koordweb.kube.storage import PersistentVolumeClaim, StorageClass

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def replicate(workload: Workload, pod: Pod, count: int) -> list[Pod]:
    """The first keeps the workload's name, since it is the one that is explained."""
    pods = []
    for ordinal in range(count):
        claims = [
            Volume(template.name, ClaimSource(f"{template.name}-{workload.name}-{ordinal}"))
            for template in workload.claim_templates
        ]
        metadata = replace(pod.metadata, name=f"{pod.name}-{ordinal}" if ordinal else pod.name)
        pods.append(Pod(metadata, replace(pod.spec, volumes=[*pod.spec.volumes, *claims])))
    return pods


def new_claims(workload: Workload, count: int, cluster: ClusterState) -> list[PersistentVolumeClaim]:
    """What a StatefulSet's controller would create. A claim that is left from before is used again."""
    return [
        with_default_class(
            replace(template, metadata=replace(template.metadata, name=name, namespace=workload.namespace)), cluster
        )
        for template in workload.claim_templates
        for name in (f"{template.name}-{workload.name}-{ordinal}" for ordinal in range(count))
        if cluster.objects.get(PersistentVolumeClaim, name, workload.namespace) is None
    ]


def with_default_class(claim: PersistentVolumeClaim, cluster: ClusterState) -> PersistentVolumeClaim:
    defaults = [
        c.name for c in cluster.objects.of(StorageClass) if c.metadata.annotations.get(_DEFAULT_CLASS) == "true"
    ]
    if claim.spec.storage_class_name is not None or not defaults:
        return claim
    return replace(claim, spec=replace(claim.spec, storage_class_name=defaults[-1]))


def daemon_nodes(pod: Pod, cluster: ClusterState) -> NodeSet:
    """The nodes that a DaemonSet's controller would make a pod for."""
    nodes, required = cluster.labelled(pod.spec.node_selector), pod.spec.required_nodes
    nodes &= cluster.selected(required) if required else nodes
    return cluster.named(n.name for _, n in cluster.each(nodes) if not untolerated(n.taints, pod.spec.tolerations))


def fill(
    pods: list[Subject],
    wanted: int,
    cluster: ClusterState,
    one_each: NodeSet | None,
    out_of_time: OutOfTime,
    *,
    scores: bool,
) -> Replicas:
    """Places those of the pods that still wait in `cluster`. `one_each` is for a DaemonSet: its nodes.

    Without `scores`, only their number has to be right.
    """
    scope = cluster.everyone if one_each is None else one_each
    left = [pod for pod in pods if cluster.objects.get(type(pod), pod.name, pod.namespace)]
    waiting = [pod for pod in left if isinstance(pod, Pod)]
    if (
        one_each is None
        and waiting[1:]
        and (first := cycle_state(waiting[0], cluster))
        and (alike := LikePods.of(waiting, first))
    ):
        left = left[alike.place(cluster, out_of_time, scores=scores) :]
    for placed, pod in enumerate(left, len(pods) - len(left)):
        if out_of_time():
            return Replicas(wanted, placed, False, Message("whatif.counting-out-of-time"))
        if not (node := place(pod, cluster, scope)):
            return stopped_at(pod, wanted, placed, cluster, scope)
        if one_each is not None:
            scope &= ~cluster.named([node])
    return counted_to(wanted, len(pods))


def counted_to(wanted: int, placed: int) -> Replicas:
    if placed < wanted:
        return Replicas(wanted, placed, False, Message("whatif.counting-limit", most=MOST_REPLICAS))
    return Replicas(wanted, wanted)


def stopped_at(pod: Subject, wanted: int, placed: int, cluster: ClusterState, scope: NodeSet = EVERY_NODE) -> Replicas:
    """With what keeps this pod, the next, from a place."""
    if (state := cycle_state(pod, cluster, scope)) is None:
        return Replicas(wanted, None)
    whole = run_cycle(state, skip=["Coscheduling"], effort=Effort.FRUGAL)
    if doubts := [doubt.text for doubt in whole.unchecked if doubt.nodes & whole.passed]:
        return Replicas(wanted, placed, False, Message("common.paragraph", parts=doubts))
    summary = scheduler_message.summary(whole)
    return Replicas(wanted, placed, True, verbatim(summary) if summary else None)


def fill_each(pod: Pod, nodes: NodeSet, cluster: ClusterState, *, binds: bool) -> Replicas:
    """For a DaemonSet whose pods cannot get in each other's way, so that one cycle answers for all nodes."""
    if (state := cycle_state(pod, cluster, nodes)) is None:
        return Replicas(nodes.bit_count(), None)
    cycle = run_cycle(state, skip=["Coscheduling"], effort=Effort.HURRIED)
    left = [Reference("Node", node.name) for _, node in cluster.each(nodes & ~cycle.passed)]
    for position in members(cycle.passed) if binds else ():
        bind(cluster, cycle.state, 1 << position)
    limit = Message("whatif.not-on-nodes", nodes=left) if left else None
    return Replicas(nodes.bit_count(), cycle.fitting.bit_count(), cycle.passed == cycle.fitting, limit)
