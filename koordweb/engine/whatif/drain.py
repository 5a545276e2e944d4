"""Draining nodes: their pods are made anew, and each takes a place before the next looks for one."""

from msgspec.structs import replace

from koordweb.engine.attempt import Attempt
from koordweb.engine.cycle import Effort, run_cycle
from koordweb.engine.explain import explain
from koordweb.engine.judgement import profile_named
from koordweb.engine.placing import place
from koordweb.engine.reports.whatif import Drain, Stranded
from koordweb.engine.world import OutOfTime, World
from koordweb.kube import keys
from koordweb.kube.pods import Pod
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import CORDON

_STAY = ("DaemonSet", "Node")
"""Owners whose pods a drain leaves alone. A static pod's is its Node."""
_OF_ITS_PLACE = (keys.RESOURCE_STATUS, keys.RESERVATION_ALLOCATED, keys.SCHEDULING + "device-allocated")
_UNMANAGED = "No controller owns it, so nothing would create it again."


def drain(names: list[str], world: World, out_of_time: OutOfTime) -> tuple[Drain, World]:
    """When out of time, pods that are neither placed nor stranded were not tried."""
    sources = world.nodes(names).values()
    cordoned = [
        replace(
            node, spec=replace(node.spec, unschedulable=True, taints=list(dict.fromkeys((*node.spec.taints, CORDON))))
        )
        for node in (source.node for source in sources)
    ]
    leaving = [
        pod
        for source in sources
        for pod in source.pods
        if not any(o.kind in _STAY for o in pod.metadata.owner_references)
    ]
    # A pod that is already terminating has been replaced, if it ever will be.
    evicted = sorted((pod for pod in leaving if pod.metadata.deletion_timestamp is None), key=_urgency)
    managed = [pod for pod in evicted if any(owner.controller for owner in pod.metadata.owner_references)]
    remade = [_remade(pod) for pod in managed]
    world = world.changed([*cordoned, *remade], leaving)

    kept = set(map(id, managed))
    stranded = [Stranded(p.namespace, p.name, p.node, "blocked", _UNMANAGED) for p in evicted if id(p) not in kept]
    snapshot, placed = world.snapshot, 0
    for old, pod in zip(managed, remade, strict=True):
        if out_of_time():
            break
        profile = profile_named(snapshot.installation.scheduler_name(pod), snapshot)
        cycle = profile and run_cycle(Attempt(pod, snapshot, profile), skip=["Coscheduling"], effort=Effort.HURRIED)
        if cycle and cycle.fitting:
            snapshot, placed = place(cycle.attempt, cycle.fitting), placed + 1
        else:
            why = explain(pod, snapshot, rows=0)
            stranded.append(Stranded(pod.namespace, pod.name, old.node, why.verdict, why.headline))
    return Drain(len(evicted), placed, stranded), World(snapshot, world.lookup, world.edited)


def _urgency(pod: Pod) -> tuple[int, int, int]:
    """The scheduler's queue is by priority. Within one, large pods go first, while there is most room."""
    asked = pod_requests(pod)
    return -(pod.spec.priority or 0), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0)


def _remade(pod: Pod) -> Pod:
    annotations = {key: text for key, text in pod.metadata.annotations.items() if key not in _OF_ITS_PLACE}
    return Pod(replace(pod.metadata, annotations=annotations), replace(pod.spec, node_name=""))
