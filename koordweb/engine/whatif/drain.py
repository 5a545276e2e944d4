"""Draining nodes, as `kubectl drain` does: a pod is evicted once its disruption budget allows, and is made anew."""

from collections import Counter

from msgspec.structs import replace

from koordweb.engine.explain.pending import explain_all
from koordweb.engine.scheduling.equivalence import placement_keys
from koordweb.engine.state.budgets import covering, reference
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.answers import Drain, Held, Move, Stranded
from koordweb.engine.whatif.placing import name_of, place_all
from koordweb.kube import keys
from koordweb.kube.budgets import PodDisruptionBudget
from koordweb.kube.messages import Message, Reference
from koordweb.kube.nodes import Node
from koordweb.kube.pods import Pod
from koordweb.kube.requests import pod_requests
from koordweb.kube.selectors import CORDON

_STAY = ("DaemonSet", "Node")
"""Owners whose pods a drain leaves alone. A static pod's is its Node."""


def cordon(names: set[str], cluster: ClusterState) -> list[Pod]:
    """Returns the pods that have to leave those nodes."""
    sources = list(cluster.nodes(names))
    cluster.apply(*(_cordoned(source.node) for source in sources))
    pods = (pod for source in sources for pod in source.pods)
    return [pod for pod in pods if not any(owner.kind in _STAY for owner in pod.metadata.owner_references)]


def drain(
    evicted: list[Pod], deleted: list[Pod], cluster: ClusterState, out_of_time: OutOfTime, doomed: set[str]
) -> Drain:
    """Changes `cluster`. No budget protects the `deleted`, and each `doomed` node goes once it is empty.

    When out of time, some pods are in none of the answer's lists.
    """
    pods = list({name_of(pod): pod for pod in (*evicted, *deleted)}.values())
    # A pod that is already terminating has been replaced, if it ever will be.
    cluster.delete(*(pod for pod in pods if pod.metadata.deletion_timestamp))
    pods = [pod for pod in pods if pod.metadata.deletion_timestamp is None]
    unprotected, placement_key = set(map(name_of, deleted)), placement_keys(pods, cluster)
    budgets = {name_of(pod): [] if name_of(pod) in unprotected else _budgets(pod, cluster) for pod in pods}
    queue = sorted(pods, key=lambda pod: (_urgency(pod), placement_key(pod)))
    result, taken, homes = Drain(len(pods), 0, []), Counter[Reference](), {name_of(pod): pod.node for pod in pods}
    waiting: list[Pod] = []
    while True:
        leaving, staying = list[Pod](), list[Pod]()
        for pod in queue:
            own = budgets[name_of(pod)]
            if len(own) > 1 or any(taken[reference(b)] >= b.status.disruptions_allowed for b in own):
                staying.append(pod)
            else:
                taken.update(map(reference, own))
                leaving.append(pod)
        queue, waiting = staying, [*waiting, *cluster.evict(*leaving)]
        for node in (doomed & cluster.positions.keys()) - {pod.node for pod in queue}:
            cluster.remove_node(node)
        if not leaving:
            break
        bare = (pod for pod in leaving if not pod.is_controlled)
        result.stranded += (Stranded(*name_of(p), p.node, "blocked", Message("whatif.unmanaged")) for p in bare)
        places = place_all(waiting, cluster, out_of_time)
        for name in filter(places.__contains__, map(name_of, waiting)):
            # The replacement is taken to become ready, which gives the disruption back.
            taken.subtract(map(reference, budgets[name]))
            result.moves.append(Move(*name, homes[name], places[name]))
        result.placed, waiting = len(result.moves), [pod for pod in waiting if name_of(pod) not in places]
        if out_of_time():
            return result
    for why in explain_all(waiting, cluster, rows=0):
        result.stranded.append(
            Stranded(why.namespace, why.name, homes[why.namespace, why.name], why.verdict, why.headline)
        )
    result.held = [Held(*name_of(pod), pod.node, _why_held(budgets[name_of(pod)])) for pod in queue]
    result.evicted -= len(queue)
    return result


def _budgets(pod: Pod, cluster: ClusterState) -> list[PodDisruptionBudget]:
    """Those that the pod takes a disruption from. The Eviction API asks none about a pod that has not started.

    A pod's readiness is not kept, so it is known to be unready only if none of its budget's pods is ready.
    """
    found = [] if pod.status.phase == "Pending" else covering(cluster, pod.namespace, pod.metadata.labels)
    is_unready = len(found) == 1 and found[0].status.expected_pods and not found[0].status.current_healthy
    return [] if is_unready and _lets_unready_go(found[0]) else found


def _why_held(budgets: list[PodDisruptionBudget]) -> Message:
    if len(budgets) > 1:
        return Message("whatif.several-budgets", budgets=list(map(reference, budgets)))
    [budget] = budgets
    code = "whatif.budget-used-up" if budget.status.disruptions_allowed > 0 else "whatif.budget-allows-none"
    why, status = Message(code, budget=reference(budget)), budget.status
    if (unready := status.expected_pods - status.current_healthy) > 0 and _lets_unready_go(budget):
        doubt = Message("whatif.budget-unready", unready=unready, expected=status.expected_pods)
        return Message("common.paragraph", parts=[why, doubt])
    return why


def _lets_unready_go(budget: PodDisruptionBudget) -> bool:
    """Whether the Eviction API evicts a pod that is not ready without taking a disruption."""
    is_met = budget.status.current_healthy >= budget.status.desired_healthy > 0
    return is_met or budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"


def _cordoned(node: Node) -> Node:
    taints = list(dict.fromkeys((*node.spec.taints, CORDON)))
    return replace(node, spec=replace(node.spec, unschedulable=True, taints=taints))


def _urgency(pod: Pod) -> tuple[int, int, int]:
    """The scheduler's queue is by priority. Within one, large pods go first, while there is most room."""
    asked = pod_requests(pod)
    return -(pod.spec.priority or 0), -asked.get(keys.CPU, 0), -asked.get(keys.MEMORY, 0)
