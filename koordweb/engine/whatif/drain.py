"""Draining nodes: their pods are made anew, and each takes a place before the next looks for one."""

from msgspec.structs import replace

from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.pending import explain
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.plugins.coscheduling import gang_of, is_satisfied
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.scheduling.equivalence import placement_keys
from koordweb.engine.scheduling.rounds import run_round
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.answers import Drain, Stranded
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.nodes import Node
from koordweb.kube.pods import Pod
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import CORDON

_STAY = ("DaemonSet", "Node")
"""Owners whose pods a drain leaves alone. A static pod's is its Node."""
_UNMANAGED = Message("whatif.unmanaged")


def drain(names: list[str], cluster: ClusterState, out_of_time: OutOfTime) -> Drain:
    """Changes `cluster`. When out of time, pods that are neither placed nor stranded were not tried."""
    sources = list(cluster.nodes(names))
    pods = (pod for source in sources for pod in source.pods)
    leaving = [pod for pod in pods if not any(owner.kind in _STAY for owner in pod.metadata.owner_references)]
    cluster.apply(*(_cordoned(source.node) for source in sources))
    replacements, homes = cluster.evict(*leaving), {(pod.namespace, pod.name): pod.node for pod in leaving}
    # A pod that is already terminating has been replaced, if it ever will be.
    bare = [pod for pod in leaving if not pod.is_controlled and pod.metadata.deletion_timestamp is None]
    result = Drain(len(bare) + len(replacements), 0, [])
    result.stranded += (Stranded(pod.namespace, pod.name, pod.node, "blocked", _UNMANAGED) for pod in bare)
    placement_key, started = placement_keys(replacements, cluster), set[str]()
    for pod in sorted(replacements, key=lambda pod: (_urgency(pod), placement_key(pod))):
        if out_of_time():
            break
        if _schedule(pod, cluster, started):
            result.placed += 1
        else:
            why, home = explain(pod, cluster, rows=0), homes[pod.namespace, pod.name]
            result.stranded.append(Stranded(pod.namespace, pod.name, home, why.verdict, why.headline))
    return result


def _schedule(pod: Pod, cluster: ClusterState, started: set[str]) -> bool:
    """A gang that has to start again does so as a whole or not at all. `started` has those that did."""
    if (profile := profile_named(cluster.installation.scheduler_name(pod), cluster)) is None:
        return False
    state = CycleState(pod, cluster, profile)
    if (gang := gang_of(state)) and gang.name not in started and not is_satisfied(state, gang):
        if explain(pod, cluster, rows=0).verdict != "fits":
            return False
        cluster.adopt(run_round(cluster, gang.name, profile.name, Effort.HURRIED).cluster)
        started.update(gang.group)
    if cluster.objects.get(Pod, pod.name, pod.namespace) is None:
        return True
    cycle = run_cycle(state.on(cluster), skip=["Coscheduling"], effort=Effort.HURRIED)
    return bool(cycle.fitting and bind(cluster, cycle.state, cycle.fitting))


def _cordoned(node: Node) -> Node:
    taints = list(dict.fromkeys((*node.spec.taints, CORDON)))
    return replace(node, spec=replace(node.spec, unschedulable=True, taints=taints))


def _urgency(pod: Pod) -> tuple[int, int, int]:
    """The scheduler's queue is by priority. Within one, large pods go first, while there is most room."""
    asked = pod_requests(pod)
    return -(pod.spec.priority or 0), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0)
