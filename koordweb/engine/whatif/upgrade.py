"""An upgrade's effect on pods that run: those that the other release would refuse if they were made again."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from koordweb.engine.admission.pods import admitted_as
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.explain.pending import explain
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState, unbound
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp
from koordweb.engine.whatif.answers import Recreated
from koordweb.engine.whatif.placing import cycle_state
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod


def refused_if_recreated(before: ClusterState, after: ClusterState, out_of_time: OutOfTime) -> Iterator[Recreated]:
    """The states differ only in their release. One pod speaks for those of its controller that are like it."""
    firsts, alike = dict[bytes, Pod](), Counter[bytes]()
    for done, source in enumerate(before.nodes(before.positions)):
        if out_of_time():
            raise TimeIsUp(done, before.size)
        for pod in source.pods:
            meta, spec = unbound(pod).metadata, pod.spec
            if meta.deletion_timestamp is None and not any(owner.kind == "Node" for owner in meta.owner_references):
                owners = meta.owner_references or pod.name
                key = msgspec.json.encode(
                    (pod.namespace, owners, meta.annotations, spec.containers, spec.init_containers)
                )
                firsts.setdefault(key, pod)
                alike[key] += 1
    for done, (key, pod) in enumerate(firsts.items()):
        if out_of_time():
            raise TimeIsUp(done * before.size // len(firsts), before.size)
        if (reason := _refusal(pod, after)) and not _refusal(pod, before):
            yield Recreated(pod.namespace, pod.name, pod.node, alike[key], reason)


def _refusal(pod: Pod, cluster: ClusterState) -> Message | None:
    written = {"spec": {}} | msgspec.to_builtins(unbound(pod))
    admission = admitted_as(Workload("", "Pod", pod.namespace, pod.name, pod.name, written), written, cluster)
    if admission.refusals:
        return admission.refusals[0]
    again = replace(admission.pod(), metadata=unbound(pod).metadata)
    # Most fit even beside themselves, which spares rebuilding their node.
    if _passes(again, cluster):
        return None
    without = cluster.fork()
    without.delete(pod)
    without.apply(again)
    if _passes(again, without):
        return None
    why = explain(again, without, rows=0)
    return why.headline if why.verdict == "blocked" else None


def _passes(pod: Pod, cluster: ClusterState) -> bool:
    state = cycle_state(pod, cluster)
    return state is None or bool(run_cycle(state, skip=["Coscheduling"], effort=Effort.HURRIED).passed)
