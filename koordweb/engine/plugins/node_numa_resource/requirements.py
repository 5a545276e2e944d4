"""What a pod requires of its CPUs, what a node demands of every pod, and whether the two go together."""

from dataclasses import dataclass
from typing import NamedTuple

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence
from koordweb.engine.framework.per_node import Failure
from koordweb.engine.ledger.cpus import FULL_CORES, SPREAD
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.device_share.request import Request, request_of
from koordweb.engine.plugins.node_numa_resource.room import Want
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import NumaTopologySpec, ResourceSpec
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts

NOT_WHOLE = "the requested CPUs must be integer"
_NO_TOPOLOGY = Failure("no-cpu-topology", "node(s) invalid CPU Topology")


class Rules(NamedTuple):
    """The same for many nodes, which are then judged together."""

    bind_policy: str
    numa_policy: str
    cpu_ratio: float | None
    has_topology: bool
    threads_per_core: int
    """Zero without a valid CPU topology."""
    zones: tuple[int, ...]


def rules_of(ledger: Ledger) -> tuple[Rules]:
    threads = ledger.cpus.machine.threads_per_core if ledger.cpus else 0
    return (
        Rules(ledger.bind_policy, ledger.numa_policy, ledger.cpu_ratio, ledger.has_topology, threads, (*ledger.zones,)),
    )


def without_cpu_policy(cluster: ClusterState) -> NodeSet:
    """The nodes that neither pin nor align a pod that does not ask for it."""
    return union(
        nodes for rules, nodes in cluster.groups(rules_of).items() if not (rules.bind_policy or rules.numa_policy)
    )


@dataclass(frozen=True)
class Requirements:
    requests: Amounts
    bind_policy: str
    """Empty for a pod that does not ask to be pinned."""
    required: str
    numa: NumaTopologySpec
    devices: Keyed[Request] | None
    """Those that are to be in the same zones as its CPUs."""

    @classmethod
    def of(cls, state: CycleState) -> "Requirements":
        """Raises gojson.Malformed."""
        annotations, found = state.pod.metadata.annotations, state.classes
        spec = gojson.decode(annotations.get(keys.RESOURCE_SPEC, "{}"), ResourceSpec)
        numa = gojson.decode(annotations.get(keys.NUMA_TOPOLOGY_SPEC, "{}"), NumaTopologySpec)
        policy = spec.required_bind_policy or spec.preferred_bind_policy
        if policy in ("", "Default"):
            policy = state.profile.arguments.numa.default_bind_policy or FULL_CORES
        labelled = found.qos_origin == "label" and found.qos_class in ("LSE", "LSR")
        pinned = labelled and found.priority_class == classes.PROD and state.requests.get(keys.CPU, 0) > 0
        policy = policy if pinned and policy in (FULL_CORES, SPREAD) else ""
        devices = None if state.profile.arguments.devices.is_unaligned else request_of(state)
        return cls(state.requests, policy, policy if spec.required_bind_policy else "", numa, devices)

    @property
    def millicores(self) -> int:
        return max(0, self.requests.get(keys.CPU, 0))

    def on(self, rules: Rules) -> Want:
        count = self.millicores // 1000 if self.bind_policy or rules.bind_policy else 0
        own_policy, exclusivity = self.numa.numa_topology_policy, self.numa.single_zone_exclusive
        return Want(
            requests=self.requests,
            count=count,
            required=(rules.bind_policy or self.required) if count else "",
            preferred=self.bind_policy,
            numa_policy=own_policy or rules.numa_policy,
            exclusive=exclusivity == "Required" or bool(own_policy and not exclusivity),
        )

    def early_conflict(self, rules: Rules) -> Failure | None:
        """What the scheduler finds before it counts amplified cpu."""
        if rules.numa_policy and self.numa.numa_topology_policy not in ("", rules.numa_policy):
            evidence = Evidence(facts=[Message("numa.node-policy", policy=rules.numa_policy)])
            return Failure("numa-policy-conflict", "node(s) NUMA Topology policy not match", evidence)
        if rules.bind_policy and self.millicores % 1000:
            return Failure("fractional-cpus", NOT_WHOLE, Evidence(facts=[Message("numa.pins-every-pod")]))
        if self.millicores and rules.cpu_ratio is None:
            return Failure("invalid-amplification", "node(s) invalid CPU amplification ratio")
        is_amplified = self.millicores and (rules.cpu_ratio or 1) > 1
        return _NO_TOPOLOGY if is_amplified and rules.has_topology and not rules.threads_per_core else None

    def late_conflict(self, rules: Rules) -> Failure | None:
        want = self.on(rules)
        if not want.count:
            return None
        if not rules.threads_per_core:
            return _NO_TOPOLOGY
        if self.required and self.required != want.required:
            reason = "node(s) cpu bind policy conflicts with pod's required cpu bind policy"
            return Failure(
                "bind-policy-conflict", reason, Evidence(facts=[Message("numa.node-requires", policy=want.required)])
            )
        if want.required == FULL_CORES and want.count % rules.threads_per_core:
            evidence = Evidence(facts=[Message("numa.partial-core", count=want.count, threads=rules.threads_per_core)])
            return Failure("partial-core", "node(s) requested cpus not multiple cpus per core", evidence)
        return None
