"""The demo's Koordinator installation."""

from collections.abc import Iterator
from datetime import datetime

import yaml

from koordweb.engine.installation import SCHEDULER_CONFIG
from koordweb.engine.releases import NEWEST
from koordweb.kube.components import COMPONENT_LABEL, DEFAULT_NAMESPACE, MANAGER, SCHEDULER
from koordweb.kube.gojson import compact
from koordweb.sources.demo.machines import LATENCY, POOL_LABEL
from koordweb.sources.demo.manifests import Manifest, manifest
from koordweb.sources.demo.workloads import NAMESPACES, PRIORITIES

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
_DESCHEDULER = "koord-descheduler"
# It evicts at 80% of memory, while the scheduler fills nodes to 95%.
_REBALANCING = {"lowThresholds": {"cpu": 45, "memory": 55}, "highThresholds": {"cpu": 75, "memory": 80}}


def installation_manifests(node_count: int, created: datetime) -> Iterator[Manifest]:
    for name in NAMESPACES:
        yield manifest("Namespace", name, created, {"labels": {"kubernetes.io/metadata.name": name}})
    for name, value in PRIORITIES.items():
        yield manifest("PriorityClass", name, created, value=value)
    home = {"namespace": DEFAULT_NAMESPACE}
    yield manifest("ConfigMap", SCHEDULER_CONFIG, created, home, data={SCHEDULER_CONFIG: _scheduler_config()})
    yield manifest(
        "ConfigMap", "slo-controller-config", created, home, data={"colocation-config": compact(_COLOCATION)}
    )
    name = f"{_DESCHEDULER}-config"
    yield manifest("ConfigMap", name, created, home, data={name: _descheduler_config()})
    yield _component("Deployment", _DESCHEDULER, created, {"readyReplicas": 2, "replicas": 2})
    yield _component("Deployment", SCHEDULER, created, {"readyReplicas": 2, "replicas": 2})
    yield _component("Deployment", MANAGER, created, {"readyReplicas": 2, "replicas": 2}, "--noderesource-plugins=*")
    yield _component(
        "DaemonSet", "koordlet", created, {"desiredNumberScheduled": node_count, "numberReady": node_count}
    )


def _scheduler_config() -> str:
    points = {"preEnqueue": ("Coscheduling",), "preFilter": NEWEST.chart_prefilters, "filter": NEWEST.chart_filters}
    plugins = {point: _enabled(*names) for point, names in points.items()}
    profile = {
        "schedulerName": SCHEDULER,
        "plugins": plugins | {"postFilter": _enabled(*NEWEST.chart_post_filters) | {"disabled": [{"name": "*"}]}},
        "pluginConfig": [
            {"name": "LoadAwareScheduling", "args": {"filterExpiredNodeMetrics": False}},
            {"name": "Coscheduling", "args": {"enablePreemption": True}},
        ],
    }
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return yaml.safe_dump(header | {"profiles": [profile]})


def _descheduler_config() -> str:
    profile = {
        "name": _DESCHEDULER,
        "plugins": {"balance": _enabled("LowNodeLoad")},
        "pluginConfig": [{"name": "LowNodeLoad", "args": _REBALANCING}],
    }
    return yaml.safe_dump(
        {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerConfiguration", "profiles": [profile]}
    )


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
