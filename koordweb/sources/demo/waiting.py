"""The demo's pending pods and its pending Reservation, each stuck for a different reason."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from koordweb.kube import classes, keys
from koordweb.kube.gojson import compact
from koordweb.sources.demo.machines import (
    GENERAL,
    LATENCY,
    MODEL_LABEL,
    POOL_LABEL,
    RACK,
    TRAINING_MODEL,
    Machine,
    Pool,
)
from koordweb.sources.demo.manifests import Manifest
from koordweb.sources.demo.workloads import CHECKOUT, EXECUTOR, MATCHER, PAYMENTS, TRAINER, Booking, Workload, must_use


def _on(pool: Pool) -> dict[str, dict[str, str]]:
    return {"nodeSelector": {POOL_LABEL: pool.name}}


_WHOLE_CORES = {keys.RESOURCE_SPEC: compact({"requiredCPUBindPolicy": "FullPCPUs"})}
_G = "gang.scheduling.koordinator.sh/"
_STUCK = (
    # Every Restricted Reservation that it owns is short of cpu.
    (PAYMENTS, 2),
    # Half a core can never be pinned whole.
    (replace(MATCHER, app="tick-recorder", millicores=3000, annotations=_WHOLE_CORES, spec=_on(LATENCY)), 1),
    # System QoS CPUs leave too few to pin.
    (replace(MATCHER, app="risk-engine", millicores=12000, annotations=_WHOLE_CORES, spec=_on(LATENCY)), 1),
    (replace(EXECUTOR, app="nightly-etl", millicores=32000, mebibytes=65536), 4),
    (Workload("search", "reindex", 24000, 32768, classes.PROD, "LS", controller="Job", spec=_on(GENERAL)), 1),
    (replace(CHECKOUT, app="checkout-canary", annotations=must_use("checkout")), 1),
    (Workload("platform", "db-migrate", 500, 512, spec={"schedulingGates": [{"name": "example.com/approval"}]}), 1),
    # Nodes have room, but its quota has none.
    (replace(TRAINER, app="fine-tune", gpus=1), 1),
)
_GANG = replace(
    CHECKOUT,
    namespace="analytics",
    app="backfill",
    controller="Job",
    annotations={_G + "name": "backfill", _G + "min-available": "3"},
)


def pending_pods(machines: list[Machine], epoch: datetime) -> Iterator[Manifest]:
    racks, told = -(-len(machines) // RACK), _recorded(machines)
    for position, (workload, replicas) in enumerate(_STUCK):
        for replica in range(replicas * (racks if replicas > 1 else 1)):
            created = epoch - timedelta(minutes=4 + 9 * position)
            pod = workload.pod(f"p{replica}", created)
            if workload.app in told:
                condition = {"type": "PodScheduled", "status": "False", "lastTransitionTime": created.isoformat()}
                pod["status"]["conditions"] = [condition | told[workload.app]]
            yield pod
    for member in range(2):
        yield _GANG.pod(f"p{member}", epoch - timedelta(minutes=12))
    yield from _training_gang(machines, epoch - timedelta(minutes=35))


def _training_gang(machines: list[Machine], created: datetime) -> Iterator[Manifest]:
    """Enough GPUs are free for it, but only one node has four. A move makes room for each further member."""
    nodes = sum(machine.gpu_model == TRAINING_MODEL for machine in machines)
    members = 4 if nodes >= 5 else 2 if nodes else 0
    gang = replace(
        TRAINER,
        app="pretrain",
        millicores=2000,
        gpus=4,
        labels={},
        annotations={_G + "name": "pretrain", _G + "min-available": str(members)},
        spec={"nodeSelector": {MODEL_LABEL: TRAINING_MODEL}},
    )
    return (gang.pod(f"p{member}", created) for member in range(members))


def _recorded(machines: list[Machine]) -> dict[str, dict[str, str]]:
    """By app: what the scheduler said of it."""
    return {
        "tick-recorder": _refusal(machines, LATENCY, "node(s) requested cpus not multiple cpus per core"),
        # Outdated: memory has been freed since, and cpu is what it lacks now.
        "reindex": _refusal(machines, GENERAL, "Insufficient memory"),
        "db-migrate": {
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
        },
    }


def _refusal(machines: list[Machine], pool: Pool, reason: str) -> dict[str, str]:
    """Of a pod that selects one pool, where every node gave the same reason."""
    elsewhere = "node(s) didn't match Pod's node affinity/selector"
    counts = Counter(
        "node(s) were unschedulable" if m.cordoned else reason if m.pool is pool else elsewhere for m in machines
    )
    histogram = ", ".join(sorted(f"{count} {text}" for text, count in counts.items()))
    return {"reason": "Unschedulable", "message": f"0/{len(machines)} nodes are available: {histogram}."}


def pending_reservation(created: datetime) -> Manifest:
    return Booking("year-end", CHECKOUT, "Aligned", 56000, 65536, pods=0).reservation("year-end-sale", created)
