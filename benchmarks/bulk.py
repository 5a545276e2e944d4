"""What real objects carry and koordweb does not read. It brings a pod to about 5 KB of JSON."""

import hashlib
from datetime import datetime

from benchmarks.koordlet import rfc3339
from koordweb.sources.demo.manifests import Manifest

_VARIABLES = ("LOG_LEVEL", "OTEL_ENDPOINT", "CACHE_URL", "QUEUE_URL", "REGION", "FEATURES", "POOL_SIZE", "TIMEOUT")
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
_NODE_CONDITIONS = (
    ("MemoryPressure", "KubeletHasSufficientMemory", "has sufficient memory available"),
    ("DiskPressure", "KubeletHasNoDiskPressure", "has no disk pressure"),
    ("PIDPressure", "KubeletHasSufficientPID", "has sufficient PID available"),
    ("Ready", "KubeletReady", "is posting ready status"),
)
_IMAGES = [
    {"names": [f"registry.example.com/app@sha256:{hashlib.sha256(b'%d' % number).hexdigest()}"], "sizeBytes": 10**8}
    for number in range(20)
]


def filled_pod(pod: Manifest) -> Manifest:
    metadata, spec, status = pod["metadata"], pod["spec"], pod["status"]
    app, at = metadata["labels"]["app"], metadata["creationTimestamp"]
    digest = hashlib.sha256(app.encode()).hexdigest()
    volume = f"kube-api-access-{digest[:5]}"
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    container = spec["containers"][0]
    container |= {
        "image": f"registry.example.com/{app}:1.4.2",
        "args": ["--config", f"/etc/{app}/config.yaml"],
        "env": [{"name": name, "value": f"{app}.{name.lower()}.example.com"} for name in _VARIABLES],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "readinessProbe": probe,
        "volumeMounts": [
            {"name": volume, "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
        ],
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]
    spec["volumes"] = [{"name": volume, "projected": {"defaultMode": 420, "sources": sources}}]
    spec["tolerations"] = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    metadata["annotations"] = metadata["annotations"] | {"prometheus.io/scrape": "true"}
    is_guaranteed = "cpu" in container["resources"]["limits"]
    is_burstable = "cpu" in container["resources"]["requests"]
    status["qosClass"] = "Guaranteed" if is_guaranteed else "Burstable" if is_burstable else "BestEffort"
    if spec.get("nodeName"):
        status["conditions"] += [{"type": name, "status": "True", "lastTransitionTime": at} for name in _CONDITIONS]
        address = "10." + ".".join(str(int(digest[at : at + 2], 16)) for at in (0, 2, 4))
        status |= {"podIP": address, "podIPs": [{"ip": address}], "startTime": at}
        status["containerStatuses"] = [
            {
                "name": container["name"],
                "ready": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": at}},
                "image": container["image"],
                "imageID": f"registry.example.com/{app}@sha256:{digest[::-1]}",
                "containerID": f"containerd://{metadata['uid']}{digest[:28]}",
                "resources": container["resources"],
                "allocatedResources": container["resources"]["requests"],
            }
        ]
    metadata["managedFields"] = [
        _managed("kube-controller-manager", at, {"metadata": {"labels": metadata["labels"]}, "spec": spec}),
        _managed("kubelet", at, {"status": status}) | {"subresource": "status"},
    ]
    return pod


def filled_node(node: Manifest, heartbeat: datetime) -> Manifest:
    times = {"lastHeartbeatTime": rfc3339(heartbeat), "lastTransitionTime": node["metadata"]["creationTimestamp"]}
    conditions = [
        {"type": name, "status": str(name == "Ready"), "reason": reason, "message": f"kubelet {message}"} | times
        for name, reason, message in _NODE_CONDITIONS
    ]
    info = {"kubeletVersion": "v1.34.3", "operatingSystem": "linux", "architecture": "amd64"}
    return node | {"status": node["status"] | {"conditions": conditions, "images": _IMAGES, "nodeInfo": info}}


def _managed(manager: str, at: str, fields: Manifest) -> Manifest:
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": at, "fieldsType": "FieldsV1"}
    return entry | {"fieldsV1": _fields(fields)}


def _fields(value: object) -> Manifest:
    if isinstance(value, dict):
        return {f"f:{key}": _fields(item) for key, item in value.items()}
    named = (item for item in value if isinstance(item, dict) and "name" in item) if isinstance(value, list) else ()
    return {f'k:{{"name":"{item["name"]}"}}': _fields(item) for item in named}
