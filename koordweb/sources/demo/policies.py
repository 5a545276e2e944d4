"""The demo's quota tree and its colocation profile."""

from collections.abc import Iterator
from datetime import datetime

from koordweb.kube import classes
from koordweb.kube.components import SCHEDULER
from koordweb.sources.demo.machines import Machine
from koordweb.sources.demo.manifests import Manifest, manifest, resources
from koordweb.sources.demo.workloads import QUOTA


def policies(machines: list[Machine], created: datetime) -> Iterator[Manifest]:
    """Quotas grow with the number of GPU nodes. Research has borrowed all that serving leaves unused."""
    scale = max(1, sum(bool(machine.pool.gpus) for machine in machines))

    def quota(name: str, min_cores: int, max_cores: int, labels: dict[str, str]) -> Manifest:
        spec = {
            side: resources(cores * scale * 1000, cores * scale * 4096)
            for side, cores in (("min", min_cores), ("max", max_cores))
        }
        return manifest("ElasticQuota", name, created, {"namespace": "ml", "labels": labels}, spec=spec)

    yield quota("ml-teams", 6, 6, {QUOTA + "is-parent": "true"})
    yield quota("ml-research", 2, 6, {QUOTA + "parent": "ml-teams"})
    yield quota("ml-serving", 4, 6, {QUOTA + "parent": "ml-teams"})
    spark = {
        "selector": {"matchLabels": {"spark-role": "executor"}},
        "qosClass": "BE",
        "priorityClassName": classes.BATCH,
        "schedulerName": SCHEDULER,
    }
    yield manifest("ClusterColocationProfile", "spark-executors", created, spec=spark)
