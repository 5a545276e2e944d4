"""The pods of a workload, and how many of them fit when each counts against the next."""

from msgspec.structs import replace

from koordweb.engine.admission.manifests import MOST_REPLICAS
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain import scheduler_message
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.pending import with_objects
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.state.nodesets import NodeSet
from koordweb.engine.whatif.answers import Replicas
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


def count_fitting(
    pods: list[Pod],
    wanted: int,
    judged: Explanation,
    cluster: ClusterState,
    one_each: NodeSet | None,
    out_of_time: OutOfTime,
) -> Replicas:
    """`judged` is the first pod's explanation. `one_each` is for a DaemonSet: the nodes that should each get one."""
    profile = profile_named(judged.scheduler, cluster)
    if judged.verdict != "fits" or profile is None:
        return Replicas(wanted, 0 if judged.verdict == "blocked" or not wanted else None)
    if wanted == 1 and one_each is None:
        return Replicas(1, 1)
    scope = cluster.everyone if one_each is None else one_each
    if one_each is not None and judged.quota is None and not pods[0].spec.reaches_other_nodes:
        cycle = run_cycle(CycleState(pods[0], cluster, profile, scope), skip=["Coscheduling"], effort=Effort.HURRIED)
        left = [Reference("Node", node.name) for _, node in cluster.each(scope & ~cycle.passed)]
        limit = Message("whatif.not-on-nodes", nodes=left) if left else None
        return Replicas(wanted, cycle.fitting.bit_count(), cycle.passed == cycle.fitting, limit)

    # All of them exist from the start, and so all add to their quota's demand.
    cluster, pods = with_objects(cluster, pods), pods[:wanted]
    for placed, pod in enumerate(pods):
        if out_of_time():
            return Replicas(wanted, placed, False, Message("whatif.counting-out-of-time"))
        state = CycleState(pod, cluster, profile, scope)
        cycle = run_cycle(state, skip=["Coscheduling"], effort=Effort.HURRIED)
        if not cycle.fitting:
            whole = run_cycle(state.on(cluster, scope), skip=["Coscheduling"], effort=Effort.FRUGAL)
            if doubts := [doubt.text for doubt in whole.unchecked if doubt.nodes & whole.passed]:
                return Replicas(wanted, placed, False, Message("common.paragraph", parts=doubts))
            return Replicas(wanted, placed, True, verbatim(scheduler_message.summary(whole)))
        bound = bind(cluster, cycle.state, cycle.fitting)
        if one_each is not None:
            scope &= ~cluster.named([bound.node])
    if len(pods) < wanted:
        return Replicas(wanted, len(pods), False, Message("whatif.counting-limit", most=MOST_REPLICAS))
    return Replicas(wanted, wanted)
