"""The demo's Koordinator installation, with its quota tree and its colocation profile."""

from collections.abc import Iterator
from datetime import datetime

from koordweb.engine.config.installation import SCHEDULER_CONFIG
from koordweb.engine.config.profiles import CHART_WEIGHTS
from koordweb.engine.config.releases import NEWEST
from koordweb.kube.classes import BATCH
from koordweb.kube.components import COMPONENT_LABEL, DEFAULT_NAMESPACE, MANAGER, SCHEDULER
from koordweb.kube.gojson import compact
from koordweb.kube.keys import QUOTA
from koordweb.sources.demo.machines import LATENCY, POOL_LABEL, Machine
from koordweb.sources.demo.manifests import Manifest, manifest, resources
from koordweb.sources.demo.workloads import EMBEDDER, MODEL_SERVER, NAMESPACES, PRIORITIES, TRANSCRIBER

KUBERNETES_VERSION = "v1.34.3"
_COLOCATION = {
    "enable": True,
    "midUnallocatedPercent": 10,
    # The field is degradeTimeMinutes.
    "degradeTimeMinute": 30,
    "nodeConfigs": [
        {
            "name": "latency-pool",
            "nodeSelector": {"matchLabels": {POOL_LABEL: LATENCY.name}},
            "cpuReclaimThresholdPercent": 50,
        },
        # The entry above takes its nodes first.
        {
            "name": "latency-zone-b",
            "nodeSelector": {"matchLabels": {POOL_LABEL: LATENCY.name, "topology.kubernetes.io/zone": "zone-b"}},
            "cpuReclaimThresholdPercent": 40,
        },
    ],
}
_SATISFACTION = {"cpuEvictBESatisfactionLowerPercent": 60, "cpuEvictBESatisfactionUpperPercent": 80}
_EVICTION = {"clusterStrategy": {"enable": True, **_SATISFACTION}}
# It evicts at 80% of memory, while the scheduler fills nodes to 95%.
_REBALANCING = {"lowThresholds": {"cpu": 45, "memory": 55}, "highThresholds": {"cpu": 75, "memory": 80}}
_LOW_NODE_LOAD = [{"name": "LowNodeLoad", "args": _REBALANCING}]
_DESCHEDULING = {"profiles": [{"plugins": {"balance": {"enabled": _LOW_NODE_LOAD}}, "pluginConfig": _LOW_NODE_LOAD}]}
_QUOTAS = (
    ("ml-teams", {"min": 6, "max": 6}, {QUOTA + "is-parent": "true"}),
    ("ml-research", {"min": 2, "max": 6}, {QUOTA + "parent": "ml-teams"}),
    ("ml-serving", {"min": 4, "max": 6}, {QUOTA + "parent": "ml-teams"}),
)
_SPARK = {
    "selector": {"matchLabels": {"spark-role": "executor"}},
    "qosClass": "BE",
    "priorityClassName": BATCH,
    "schedulerName": SCHEDULER,
}


def installation_manifests(machines: list[Machine], created: datetime) -> Iterator[Manifest]:
    for name in NAMESPACES:
        yield manifest("Namespace", name, created, {"labels": {"kubernetes.io/metadata.name": name}})
    for name, value in PRIORITIES.items():
        yield manifest("PriorityClass", name, created, value=value)
    for name, data in (
        (SCHEDULER_CONFIG, {SCHEDULER_CONFIG: _scheduler_config()}),
        (
            "slo-controller-config",
            {"colocation-config": compact(_COLOCATION), "resource-threshold-config": compact(_EVICTION)},
        ),
        ("koord-descheduler-config", {"koord-descheduler-config": compact(_DESCHEDULING)}),
    ):
        yield manifest("ConfigMap", name, created, {"namespace": DEFAULT_NAMESPACE}, data=data)
    for name, *flags in (("koord-descheduler",), (SCHEDULER,), (MANAGER, "--noderesource-plugins=*")):
        yield _component("Deployment", name, created, {"readyReplicas": 2, "replicas": 2}, *flags)
    everywhere = dict.fromkeys(("desiredNumberScheduled", "numberReady"), len(machines))
    yield _component("DaemonSet", "koordlet", created, everywhere, "--feature-gates=BECPUEvict=true,BEMemoryEvict=true")
    # Quotas grow with the number of GPU nodes. Research has borrowed all that serving leaves unused.
    scale = max(1, sum(bool(machine.gpus) for machine in machines))
    for name, bounds, labels in _QUOTAS:
        spec = {side: resources(cores * scale * 1000, cores * scale * 4096) for side, cores in bounds.items()}
        yield manifest("ElasticQuota", name, created, {"namespace": "ml", "labels": labels}, spec=spec)
    yield manifest("ClusterColocationProfile", "spark-executors", created, spec=_SPARK)
    crowded = sum(bool(machine.gpus) and not machine.has_spare_gpus for machine in machines)
    for workload, replicas in ((MODEL_SERVER, scale), (EMBEDDER, crowded), (TRANSCRIBER, crowded)):
        yield workload.replica_set(replicas, created)
    yield _budget(MODEL_SERVER.namespace, MODEL_SERVER.app, scale, created)


def _budget(namespace: str, app: str, replicas: int, created: datetime) -> Manifest:
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}
    status = {"disruptionsAllowed": 1, "desiredHealthy": replicas - 1}
    status |= dict.fromkeys(("currentHealthy", "expectedPods"), replicas)
    return manifest("PodDisruptionBudget", app, created, {"namespace": namespace}, spec=spec, status=status)


def _scheduler_config() -> str:
    points = {"preEnqueue": ("Coscheduling",), "preFilter": NEWEST.chart_prefilters, "filter": NEWEST.chart_filters}
    plugins = {point: _enabled(*names) for point, names in points.items()}
    plugins["score"] = {"enabled": [{"name": name, "weight": weight} for name, weight in CHART_WEIGHTS.items()]}
    profile = {
        "schedulerName": SCHEDULER,
        "plugins": plugins | {"postFilter": _enabled(*NEWEST.chart_post_filters) | {"disabled": [{"name": "*"}]}},
        "pluginConfig": [
            {"name": "LoadAwareScheduling", "args": {"filterExpiredNodeMetrics": False}},
            {"name": "Coscheduling", "args": {"enablePreemption": True}},
        ],
    }
    return compact({"apiVersion": "kubescheduler.config.k8s.io/v1", "profiles": [profile]})


def _enabled(*names: str) -> Manifest:
    return {"enabled": [{"name": name} for name in names]}


def _component(kind: str, name: str, created: datetime, status: Manifest, *arguments: str) -> Manifest:
    labels = {COMPONENT_LABEL: name}
    container = {"name": name, "image": f"ghcr.io/koordinator-sh/{name}:{NEWEST.name}.0", "args": list(arguments)}
    spec: Manifest = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    if kind == "Deployment":
        spec["replicas"] = 2
    return manifest(kind, name, created, {"namespace": DEFAULT_NAMESPACE, "labels": labels}, spec=spec, status=status)
