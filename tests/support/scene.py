"""A small cluster with each of the five core situations on a node of its own."""

import json
from datetime import UTC, datetime

from koordweb.kube import keys
from koordweb.kube.kinds import KINDS

GIB = 1024**3


def manifest(kind, name, namespace=None, labels=None, annotations=None, **parts):
    texts = {key: text if isinstance(text, str) else json.dumps(text) for key, text in (annotations or {}).items()}
    metadata = {"name": name, "uid": f"uid-{name}", "labels": labels or {}, "annotations": texts}
    metadata |= {"namespace": namespace} if namespace else {}
    return {
        "apiVersion": KINDS[kind].api_version if kind in KINDS else "v1",
        "kind": kind,
        "metadata": metadata,
        **parts,
    }


def node(name, cpu="16", annotations=None):
    amounts = {"cpu": cpu, "memory": "64Gi", "pods": "110"}
    status = {"capacity": amounts, "allocatable": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
    return manifest("Node", name, labels={"kubernetes.io/hostname": name}, annotations=annotations, status=status)


def topology(name, annotations=None):
    """16 CPUs, where core c has CPUs c and c + 8."""
    detail = [{"id": cpu, "core": cpu % 8, "socket": 0, "node": 0} for cpu in range(16)]
    reported = {keys.CPU_TOPOLOGY: {"detail": detail}} | (annotations or {})
    return manifest("NodeResourceTopology", name, annotations=reported, topologyPolicies=["None"], zones=[])


def metric(name, pods=None, at=None):
    """The system uses one core. `pods` gives each pod's CPU usage."""

    def usage(cpu):
        return {"resources": {"cpu": cpu, "memory": "1Gi"}}

    status = {
        "updateTime": (at or datetime.now(UTC)).isoformat(timespec="seconds"),
        "nodeMetric": {"nodeUsage": usage("1"), "systemUsage": usage("1")},
        "podsMetric": [{"namespace": "default", "name": pod, "podUsage": usage(u)} for pod, u in (pods or {}).items()],
    }
    return manifest("NodeMetric", name, status=status)


def pod_spec(cpu, **more):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu} if cpu else {}}}
    return {"schedulerName": "koord-scheduler", "containers": [container], **more}


def pod(name, cpu, on=None, only_on=None, labels=None, annotations=None, **spec):
    spec |= {"nodeName": on} if on else {}
    spec |= {"nodeSelector": {"kubernetes.io/hostname": only_on}} if only_on else {}
    status = {"phase": "Running"} if on else {}
    return manifest("Pod", name, "default", labels, annotations, spec=pod_spec(cpu, **spec), status=status)


def reservation(name, cpu, on, owner, policy="Aligned"):
    spec = {
        "template": {"spec": pod_spec(cpu)},
        "owners": [{"labelSelector": {"matchLabels": {"app": owner}}}],
        "allocateOnce": False,
        "allocatePolicy": policy,
    }
    status = {"phase": "Available", "nodeName": on, "allocatable": {"cpu": cpu}} if on else {}
    return manifest("Reservation", name, spec=spec, status=status)


def inside(reservation_name):
    return {keys.RESERVATION_ALLOCATED: {"name": reservation_name, "uid": f"uid-{reservation_name}"}}


def deployment(name, *arguments, namespace="koordinator-system"):
    labels = {"koord-app": name}
    container = {"name": "main", "image": f"example.com/{name}:v1.8.0", "args": list(arguments)}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return manifest(
        "Deployment", name, namespace, labels, spec={"selector": {"matchLabels": labels}, "template": template}
    )


def colocation_config(namespace="koordinator-system", **settings):
    data = {"colocation-config": json.dumps({"enable": True, **settings})}
    return manifest("ConfigMap", "slo-controller-config", namespace, data=data)


def installation():
    return [
        manifest("Namespace", "koordinator-system"),
        deployment("koord-scheduler"),
        deployment("koord-manager", "--noderesource-plugins=*,-MidResource"),
        colocation_config(),
    ]


def five_situations():
    system_qos = {keys.SYSTEM_QOS: {"cpuset": "0-1,8-9"}}
    default = {keys.NODE_RESERVATION: {"reservedCPUs": "0-3"}}
    cpus_only = {keys.NODE_RESERVATION: {"reservedCPUs": "0-3", "applyPolicy": "ReservedCPUsOnly"}}
    whole_cores = {keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": "FullPCPUs"}}
    return [
        *installation(),
        node("system-qos", annotations=system_qos),
        topology("system-qos", system_qos | {keys.KUBELET_CPU_POLICY: {"policy": "static", "reservedCPUs": "2,10"}}),
        pod("pinned", "12", only_on="system-qos", labels={keys.QOS_CLASS: "LSR"}, annotations=whole_cores),
        *(node("policy-default", annotations=default), topology("policy-default", default), metric("policy-default")),
        *(node("policy-cpus", annotations=cpus_only), topology("policy-cpus", cpus_only), metric("policy-cpus")),
        node("classes"),
        pod("burstable", "3", on="classes"),
        pod("best-effort", None, on="classes"),
        metric("classes", {"burstable": "2", "best-effort": "4"}),
        node("restricted", "8"),
        reservation("for-payments", "2", "restricted", "payments", "Restricted"),
        pod("payments-0", "1", on="restricted", labels={"app": "payments"}, annotations=inside("for-payments")),
        pod("payments-1", "2", labels={"app": "payments"}, annotations={keys.RESERVATION_AFFINITY: {}}),
        node("counted-once", "8"),
        reservation("for-web", "2", "counted-once", "web"),
        pod("web-0", "1", on="counted-once", labels={"app": "web"}, annotations=inside("for-web")),
        pod("six", "6", only_on="counted-once"),
        pod("over-six", "6100m", only_on="counted-once"),
    ]


def create_all(plane, manifests):
    """The server assigns its own uids, so references to Reservations are rewritten on the way."""
    uids = {}
    for written in manifests:
        text = json.dumps(written)
        for placeholder, uid in uids.items():
            text = text.replace(placeholder, uid)
        created = plane.create(json.loads(text))
        if written["kind"] == "Reservation":
            uids[written["metadata"]["uid"]] = created["metadata"]["uid"]
