"""The CPUs that pods without a cpuset of their own run on. koordlet moves running containers as these change."""

from collections import defaultdict
from typing import NamedTuple

from koordweb.engine.ledger.cpus import Pin, kubelet_policy
from koordweb.engine.ledger.deductions import node_reserved_cpus
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.zones import amplify
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.messages import Amount, Message
from koordweb.kube.quantity import amounts_of

SHARED = Message("ledger.shared-pool")
SYSTEM = Message("ledger.system-pool")
_MOST_CPUS = 8192


class Pool(NamedTuple):
    cpus: frozenset[int]
    withheld: frozenset[int]
    """Those that it would also have, but for the node's two annotations."""
    pods: list[PodInfo]
    ratio: float
    """By which the node's cpu is amplified, so that one CPU serves that many requested cores."""

    @property
    def requested_millicores(self) -> int:
        return sum(pod.requests.get(keys.CPU, 0) for pod in self.pods)

    @property
    def shortfall_millicores(self) -> int:
        return max(0, self.requested_millicores - amplify(1000 * len(self.cpus), self.ratio))

    @property
    def size(self) -> Message:
        code = "ledger.no-cpus" if not self.cpus else "ledger.amplified-cpus" if self.ratio > 1 else "ledger.cpus"
        return Message(code, cpus=len(self.cpus), ratio=self.ratio, asked=Amount(keys.CPU, self.requested_millicores))


def pools(source: NodeObjects, ledger: Ledger) -> dict[Message, Pool]:
    """By name: the shared pool, each part of it to which NUMA-bound pods are confined, and that of SYSTEM pods.

    They are as the Node's annotations ask, whether or not koordlet has reported that yet. kubelet's reserved CPUs and
    those that a Reservation holds stay in the shared pool. Without a topology, ids are taken to count up from 0.
    """
    machine = ledger.cpus.machine if ledger.cpus else None
    count = amounts_of(source.node.status.capacity).get(keys.CPU, 0) // 1000
    every = machine.cpus if machine else frozenset(range(min(count, _MOST_CPUS)))
    by_kubelet = kubelet_pinned(source)
    pods = [pod for pod in ledger.pods if not pod.is_reserve_pod]
    unpinned = every.difference(*(pod.pin.cpus for pod in (*pods, *by_kubelet) if pod.pin))
    system = cpulist.parse_or_empty(annotations.system_qos(source.node.metadata.annotations).cpuset)
    is_static = kubelet_policy(source.topology).policy == "static"
    kubelets = {(pod.namespace, pod.name) for pod in by_kubelet}

    system_pods, by_zones = [], defaultdict[frozenset[int], list[PodInfo]](list)
    for pod in pods:
        qos_class = pod.labels.get(keys.QOS_CLASS)
        if (pod.pin and pod.pin.cpuset) or (pod.namespace, pod.name) in kubelets:
            continue
        if machine and pod.pin and qos_class != "BE" and any(z.get(keys.CPU) for z in pod.pin.zones.values()):
            by_zones[frozenset(pod.pin.zones)].append(pod)
        elif qos_class == "SYSTEM" and system:
            system_pods.append(pod)
        # koordlet leaves any other pod to kubelet's static policy, and BestEffort pods to CPU suppression.
        elif qos_class == "LS" or (not is_static and (pod.requests.get(keys.CPU) or pod.requests.get(keys.MEMORY))):
            by_zones[frozenset()].append(pod)

    withheld, ratio = withheld_cpus(source, ledger), ledger.cpu_ratio or 1.0
    whole = [pod for group in by_zones.values() for pod in group]
    found = {SHARED: Pool(unpinned - withheld, unpinned & withheld, whole, ratio)}
    for zones in sorted(filter(None, by_zones), key=sorted):
        cpus = frozenset(cpu for zone in zones if machine for cpu in machine.in_zone(zone)) & unpinned
        inside = [pod for own, group in by_zones.items() if own and own <= zones for pod in group]
        if cpus != unpinned:
            name = Message("ledger.zone-pool", zones=cpulist.render(zones))
            found[name] = Pool(cpus - withheld, cpus & withheld, inside, ratio)
    if system_pods:
        found[SYSTEM] = Pool(system & every, unpinned - system, system_pods, ratio)
    return found


def withheld_cpus(source: NodeObjects, ledger: Ledger) -> frozenset[int]:
    """The node reservation's, under either policy, and System QoS's where they are exclusive."""
    system = annotations.system_qos(source.node.metadata.annotations)
    return node_reserved_cpus(source, ledger.cpus) | cpulist.parse_or_empty(system.cpuset if system.exclusive else "")


def kubelet_pinned(source: NodeObjects) -> list[PodInfo]:
    """The pods that kubelet's static policy has given CPUs, as koordlet reports them. They have no requests."""
    text = source.topology.metadata.annotations.get(keys.POD_CPU_ALLOCS) if source.topology else None
    return [
        PodInfo(given.namespace, given.name, {}, pin=Pin(given.cpuset))
        for given in gojson.decode_or_none(text, list[annotations.PodCpuAllocation]) or ()
        if given.managed_by_kubelet and given.uid
    ]
