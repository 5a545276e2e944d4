"""Manifests for the engine's tests, and a cluster made of them."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import yaml

from koordweb.engine.calculation import account_for, calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain_all
from koordweb.kube import keys
from koordweb.kube.kinds import KINDS
from koordweb.kube.objects import Objects
from tests.support.worded import worded

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
GIB = 1024**3
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MUST_RESERVE = {keys.RESERVATION_AFFINITY: {}}


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def make(kind, name, *, namespace="default", labels=None, annotations=None, meta=None, **parts):
    written = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (annotations or {}).items()}
    metadata = {"name": name, "uid": name, "labels": labels or {}, "annotations": written} | (meta or {})
    if KINDS[kind].namespaced:
        metadata["namespace"] = namespace
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata} | parts


def node(name="a", cpu="8", memory="64Gi", *, offers=None, labels=None, annotations=None, status=None, **spec):
    size = {"cpu": cpu, "memory": memory, "pods": "110"} | (offers or {})
    status = {"capacity": size, "allocatable": size} | (status or {})
    return make("Node", name, labels={HOST: name} | (labels or {}), annotations=annotations, spec=spec, status=status)


def container(cpu=None, memory=None, *, asks=None, limits=None, name="main", **more):
    requests = {r: v for r, v in (("cpu", cpu), ("memory", memory)) if v} | (asks or {})
    return {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits or {}}} | more


def pod(name="p", cpu=None, memory=None, *, on=None, asks=None, limits=None, status=None, **options):
    identity = {part: options.pop(part) for part in ("namespace", "labels", "annotations", "meta") if part in options}
    spec = {"schedulerName": "koord-scheduler", "containers": [container(cpu, memory, asks=asks, limits=limits)]}
    if on:
        spec["nodeName"], status = on, {"phase": "Running"} | (status or {})
    return make("Pod", name, **identity, spec=spec | options, status=status or {})


def reservation(name="r", cpu="2", memory=None, *, on="a", policy="Aligned", asks=None, template=None, **options):
    """Owned by pods labelled app=owner."""
    identity = {part: options.pop(part) for part in ("labels", "annotations", "meta") if part in options}
    held = pod(name, cpu, memory, asks=asks, **(template or {}))
    spec = {
        "template": {"metadata": {"labels": held["metadata"]["labels"]}, "spec": held["spec"]},
        "owners": [{"labelSelector": {"matchLabels": {"app": "owner"}}}],
        "allocateOnce": False,
        "allocatePolicy": policy,
    }
    requests = held["spec"]["containers"][0]["resources"]["requests"]
    status = {"phase": "Available", "nodeName": on, "allocatable": requests} if on else {}
    return make("Reservation", name, **identity, spec=spec | options, status=status)


def owner(name="p", cpu=None, memory=None, *, inside=None, annotations=None, labels=None, **options):
    assigned = {keys.RESERVATION_ALLOCATED: {"name": inside, "uid": inside}} if inside else {}
    labels = {"app": "owner"} | (labels or {})
    return pod(name, cpu, memory, labels=labels, annotations=assigned | (annotations or {}), **options)


def topology(name="a", annotations=None, zones=2, **more):
    """16 CPUs, where core c holds CPUs c and c + 8. Each zone has an equal part of the cores and of 64Gi."""
    detail = [{"id": i, "core": i % 8, "socket": i % 8 * zones // 8, "node": i % 8 * zones // 8} for i in range(16)]
    size = [{"name": "cpu", "allocatable": 16 // zones}, {"name": "memory", "allocatable": f"{64 // zones}Gi"}]
    listed = [{"name": f"node-{zone}", "type": "Node", "resources": size} for zone in range(zones)]
    annotations = {keys.CPU_TOPOLOGY: {"detail": detail}} | (annotations or {})
    return make("NodeResourceTopology", name, annotations=annotations, zones=listed, **more)


def usage(cpu, memory="1Gi"):
    return {"resources": {"cpu": cpu, "memory": memory}}


def metric(name="a", cpu="1", memory="1Gi", *, age=10, pods=(), aggregated=(), system="1", **status):
    """`pods` holds (name, usage, priority class)."""
    reported = {"nodeUsage": usage(cpu, memory), "systemUsage": usage(system), "aggregatedNodeUsages": aggregated}
    entries = [{"namespace": "default", "name": n, "podUsage": used, "priority": rank} for n, used, rank in pods]
    status |= {"updateTime": ago(age), "nodeMetric": reported, "podsMetric": entries}
    return make("NodeMetric", name, status=status)


def quota(name, low, high, parent=None, labels=None, **identity):
    labels = ({keys.QUOTA + "parent": parent} if parent else {}) | (labels or {})
    low, high = ({"cpu": bound} if isinstance(bound, str) else bound for bound in (low, high))
    return make("ElasticQuota", name, labels=labels, **identity, spec={"min": low, "max": high})


def config_map(name, namespace="koordinator-system", **data):
    texts = {key.replace("_", "-"): v if isinstance(v, str) else json.dumps(v) for key, v in data.items()}
    return make("ConfigMap", name, namespace=namespace, data=texts)


def scheduler_config(*, filters=(), extenders=(), version="v1", name="koord-scheduler", **arguments):
    """Koordinator's plugins in v1.8's order, with these arguments by plugin."""

    def enabled(*names):
        return {"enabled": [{"name": name} for name in names]}

    plugins = {
        "preFilter": enabled("Coscheduling", "Reservation", "NodeNUMAResource", "DeviceShare", "ElasticQuota"),
        "filter": enabled("Reservation", "LoadAwareScheduling", "NodeNUMAResource", "DeviceShare", *filters),
        "postFilter": enabled("Coscheduling", "ElasticQuota") | {"disabled": [{"name": "*"}]},
    }
    configured = [{"name": plugin, "args": args} for plugin, args in arguments.items()]
    document = {
        "apiVersion": f"kubescheduler.config.k8s.io/{version}",
        "profiles": [{"schedulerName": name, "plugins": plugins, "pluginConfig": configured}],
        "extenders": list(extenders),
    }
    return config_map("koord-scheduler-config", koord_scheduler_config=yaml.safe_dump(document))


def component(name="koord-scheduler", tag="v1.8.0", *flags):
    template = {"spec": {"containers": [{"image": f"example.com/{name}:{tag}", "args": list(flags)}]}}
    return make("Deployment", name, namespace="koordinator-system", spec={"template": template})


def read(manifests):
    return [KINDS[manifest["kind"]].read(msgspec.json.encode(manifest)) for manifest in manifests]


class Cluster:
    def __init__(self, *manifests, release="v1.8", now=NOW, **settings):
        self.objects, self.now = Objects(read(manifests)), now
        self.installation = read_installation(self.objects, koordinator=release, **settings)
        calculation = calculate(self.objects, self.installation, now)
        self.state, self.nodes = calculation.state, {report.name: worded(report) for report in calculation.nodes}

    def explain_all(self, *manifests, rows=100):
        return worded(list(explain_all(read(manifests), self.state, rows)))

    def explain(self, manifest, rows=100):
        return self.explain_all(manifest, rows=rows)[0]

    def verdict(self, manifest):
        return self.explain(manifest).verdict

    def open_nodes(self, manifest):
        return sorted(row.name for row in self.explain(manifest).nodes if row.fits)

    def reasons(self, manifest, on="a"):
        """Of the node's first failure. Empty where the pod fits."""
        (row,) = (row for row in self.explain(manifest).nodes if row.name == on)
        assert row.fits is not None, row.unchecked
        return row.reasons

    def detail(self, name="a"):
        return worded(account_for(name, self.objects.by_node[name], self.installation, self.now).detail())
