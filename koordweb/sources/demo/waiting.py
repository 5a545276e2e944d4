"""The demo's pending pods and its pending Reservation, each stuck for a different reason."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from koordweb.kube import classes, keys
from koordweb.sources.demo.machines import GENERAL, LATENCY, POOL_LABEL, RACK, Pool
from koordweb.sources.demo.manifests import Manifest, compact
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


def pending_pods(node_count: int, epoch: datetime) -> Iterator[Manifest]:
    racks = -(-node_count // RACK)
    for position, (workload, replicas) in enumerate(_STUCK):
        for replica in range(replicas * (racks if replicas > 1 else 1)):
            yield workload.pod(f"p{replica}", epoch - timedelta(minutes=4 + 9 * position))
    for member in range(2):
        yield _GANG.pod(f"p{member}", epoch - timedelta(minutes=12))


def pending_reservation(today: datetime) -> Manifest:
    return Booking("year-end", CHECKOUT, "Aligned", 56000, 65536, pods=0).reservation("year-end-sale", today)
