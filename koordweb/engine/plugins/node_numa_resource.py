"""NodeNUMAResource: CPUs for the pods that are pinned to them."""

from collections.abc import Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.cpus import FULL_CORES, SPREAD, CpuLedger
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.outcomes import Evidence, Outcome, Rejection, Shortfall, Stage, Unchecked
from koordweb.engine.plugins.per_node import Failure, refusals
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import NumaTopologySpec, ResourceSpec

PINNABLE_CPUS = "pinnable CPUs"
_NOT_WHOLE = "the requested CPUs must be integer"
_NOT_ENOUGH = "not enough cpus available to satisfy request"


def judge(attempt: Attempt) -> Iterator[Outcome]:
    annotations, snapshot = attempt.pod.metadata.annotations, attempt.snapshot
    try:
        spec = gojson.decode(annotations.get(keys.RESOURCE_SPEC, "{}"), ResourceSpec)
        numa = gojson.decode(annotations.get(keys.NUMA_TOPOLOGY_SPEC, "{}"), NumaTopologySpec)
    except gojson.Malformed as error:
        yield Rejection("malformed-annotation", f"its CPU or NUMA annotation is malformed: {error}", is_error=True)
        return
    if not any(attempt.requests.values()):
        return
    yield from attempt.gaps("NodeResourceTopology")
    millicores = attempt.requests.get(keys.CPU, 0)
    policy, required = _pod_policy(attempt, spec)
    if policy and millicores % 1000:
        yield Rejection("fractional-cpus", _NOT_WHOLE)
        return
    unmodelled = snapshot.named(
        ledger.name
        for position, ledger in enumerate(snapshot.ledgers)
        if numa.numa_topology_policy
        or ledger.numa_policy
        or ledger.amplification_json
        or (policy and position in attempt.matching.matched)
    )
    yield Unchecked("koordweb does not evaluate NUMA policies, amplification or CPUs held by Reservations.", unmodelled)
    if millicores:
        pinning = ((at, n) for at, n in snapshot.each(snapshot.everyone & ~unmodelled) if policy or n.bind_policy)
        yield from refusals(attempt, ((at, _failures(n, millicores, policy if required else "")) for at, n in pinning))


def _pod_policy(attempt: Attempt, spec: ResourceSpec) -> tuple[str, bool]:
    """The bind policy, empty for a pod that is not pinned, and whether it is required."""
    found = classes.classify(attempt.pod)
    if found.qos_origin != "label" or found.qos_class not in ("LSE", "LSR") or found.priority_class != classes.PROD:
        return "", False
    policy = spec.required_bind_policy or spec.preferred_bind_policy
    if policy in ("", "Default"):
        policy = attempt.profile.arguments.numa.default_bind_policy or FULL_CORES
    return (policy, bool(spec.required_bind_policy)) if policy in (FULL_CORES, SPREAD) else ("", False)


def _failures(ledger: Ledger, millicores: int, pod_requires: str) -> list[Failure]:
    count, cpus, required = millicores // 1000, ledger.cpus, ledger.bind_policy or pod_requires
    if millicores % 1000:
        return [Failure("fractional-cpus", _NOT_WHOLE, Evidence(facts=["The node pins every pod"]))]
    if cpus is None:
        return [Failure("no-cpu-topology", "node(s) invalid CPU Topology")]
    if pod_requires and pod_requires != required:
        reason = "node(s) cpu bind policy conflicts with pod's required cpu bind policy"
        return [Failure("bind-policy-conflict", reason, Evidence(facts=[f"The node requires {required}"]))]
    if required == FULL_CORES and count % (threads := cpus.machine.threads_per_core):
        reason = "node(s) requested cpus not multiple cpus per core"
        return [Failure("partial-core", reason, Evidence(facts=[f"It asks for {count} CPUs; a core has {threads}"]))]
    if (usable := cpus.usable_counts[required]) < count:
        # Without a required policy Filter counts nothing, and the shortage comes to light only at Reserve.
        stage, size = Stage.FILTER if required else Stage.RESERVE, len(cpus.machine.cpus)
        evidence = Evidence([Shortfall.of(PINNABLE_CPUS, count, size, size - usable)], facts=_withheld(cpus))
        return [Failure("not-enough-cpus", _NOT_ENOUGH, evidence, stage=stage, preemption_helps=bool(required))]
    return []


def _withheld(cpus: CpuLedger) -> list[str]:
    lists = {
        "Reserved by kubelet": cpus.sources.kubelet,
        "Pinned by kubelet": cpus.sources.kubelet_pods,
        "Node reservation": cpus.sources.reservation,
        "System QoS": cpus.sources.system_qos,
        "Pinned to pods and Reservations": cpus.pinned,
    }
    return [f"{holder}: {cpu_list}" for holder, cpu_list in lists.items() if cpu_list]
