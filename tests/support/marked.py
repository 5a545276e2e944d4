"""A cluster with every kind, in which whatever koordweb has no need of holds a marker."""

import json

import yaml
from msgspec import inspect

from koordweb.kube import keys
from koordweb.kube.kinds import KINDS
from tests.engine import builders
from tests.support import scene
from tests.support.scene import manifest

MARKER = "hunter2"
HOME = "koordinator-system"
UNREAD = {"password": MARKER, "auth": {"name": MARKER, "tokens": [MARKER]}}
ANNOTATIONS = {
    "kubectl.kubernetes.io/last-applied-configuration": MARKER,
    "hooks.koordinator.sh/token": MARKER,
    "scheduling.sigs.k8s.io/token": MARKER,
}
POD_ANNOTATIONS = ANNOTATIONS | {
    keys.NUMA_TOPOLOGY_SPEC: json.dumps(UNREAD),
    keys.RESOURCE_STATUS: f"{{{MARKER}",
    keys.DEVICE_ALLOCATED: json.dumps({"gpu": [{"minor": 0, "extension": UNREAD}]}),
    keys.RESERVATION_CURRENT_OWNER: json.dumps(UNREAD),
    keys.SCHEDULING + "scheduling-hint": json.dumps({"extensions": UNREAD}),
    keys.SCHEDULING + "device-allocate-hint": MARKER,
}
BARE_KINDS = """
    LimitRange ResourceQuota RuntimeClass PodDisruptionBudget Service ReplicationController ReplicaSet StatefulSet
    ClusterNetworkTopology
""".split()  # noqa: SIM905
CONTAINER = {
    "name": "main",
    "image": f"example.com/{MARKER}",
    "command": [MARKER],
    "args": [MARKER],
    "env": [{"name": MARKER, "value": MARKER}],
    "livenessProbe": {"exec": {"command": [MARKER]}},
    "readinessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": MARKER}]}},
    "ports": [{"name": MARKER, "containerPort": 80, "hostPort": 8080}],
    "resources": {"requests": {"cpu": "1"}},
}
VOLUMES = [
    {"name": "flex", "flexVolume": {"driver": MARKER, "options": UNREAD}},
    {"name": "inline", "csi": {"driver": MARKER, "volumeAttributes": UNREAD}},
    {"name": "lun", "iscsi": {"iqn": "iqn.2001-04.com.example", "targetPortal": MARKER, "secretRef": {"name": MARKER}}},
]
TEMPLATE = {
    "metadata": {"annotations": POD_ANNOTATIONS},
    "spec": {"schedulerName": "koord-scheduler", "containers": [CONTAINER], "volumes": VOLUMES},
}


def _scheduler_config():
    extender = {"urlPrefix": f"https://admin:{MARKER}@extender", "tlsConfig": {"keyData": MARKER}}
    extender |= {"filterVerb": MARKER, "managedResources": [{"name": "example.com/licence"}]}
    arguments = {"LoadAwareScheduling": UNREAD, "ElasticQuota": {"hookPlugins": [UNREAD]}, "Ours": UNREAD}
    written = builders.scheduler_config(extenders=[extender], **arguments)["data"]["koord-scheduler-config"]
    return f"# {MARKER}\n{written}clientConnection: {{kubeconfig: {MARKER}}}\n"


def _config_maps():
    plugins = [{"name": "LowNodeLoad", "args": UNREAD | {"highThresholds": {"cpu": 50}}}, {"name": "X", "args": UNREAD}]
    descheduler = {"profiles": [{"plugins": {"balance": {"enabled": plugins}}, "pluginConfig": plugins}]}
    entry = UNREAD | {"name": "all", "nodeSelector": UNREAD, "extensions": UNREAD, "enable": True}
    manager = {
        "colocation-config": json.dumps(UNREAD | {"enable": True, "nodeConfigs": [entry]}),
        "cpu-normalization-config": json.dumps({"enable": MARKER, "ratioModel": {"EPYC": UNREAD}}),
        "resource-threshold-config": json.dumps({"clusterStrategy": UNREAD}),
        "resource-amplification-config": json.dumps(UNREAD),
        "host-application-config": MARKER,
    }
    unparsed = {
        "koord-scheduler-config": f"keyData: {MARKER}: [",
        "koord-descheduler-config": f"token: *{MARKER}",
        "colocation-config": f'{{"token": "{MARKER}",}}',
    }
    data = {
        "koord-scheduler-config": {"koord-scheduler-config": _scheduler_config()},
        "koord-descheduler-config": {"koord-descheduler-config": yaml.safe_dump(descheduler)},
        "slo-controller-config": manager,
        "drafts": unparsed,
        "tagged": {"koord-scheduler-config": f"token: !!int {MARKER}"},
        "somebody-elses": {"token": MARKER},
    }
    return [manifest("ConfigMap", name, HOME, {"token": MARKER}, data=values) for name, values in data.items()]


def _resource_claims():
    config = [{"opaque": {"driver": "gpus", "parameters": UNREAD}}]
    asked = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}], "config": config}}
    device = {"name": "gpu-0", "attributes": {"model": {"string": "T4"}}, "taints": [{"key": MARKER}]}
    status = {"allocation": {"devices": {"config": config}}, "devices": [{"data": UNREAD}]}
    return [
        manifest("DeviceClass", "gpu", spec={"config": config}),
        manifest("ResourceSlice", "marked", spec={"driver": "gpus", "nodeName": "marked", "devices": [device]}),
        manifest("ResourceClaim", "gpu", "default", spec=asked, status=status),
        manifest("ResourceClaimTemplate", "gpu", "default", spec={"metadata": {"labels": UNREAD}, "spec": asked}),
    ]


def _others():
    own = {"image": "example.com/koordlet:v1.8.0", "args": [f"--config=https://{MARKER}", "--token", MARKER]}
    conditions = [{"type": name, "status": "True", "message": MARKER} for name in ("Initialized", "PodScheduled")]
    node_annotations = {
        keys.COLOCATION_STRATEGY: {"extensions": UNREAD},
        keys.THIRD_PARTY_ALLOCATIONS: f'{{"token": "{MARKER}"',
    }
    profile = {
        "selector": {"matchLabels": {"app": "profiled"}},
        "labels": {"team": "batch"},
        "annotations": POD_ANNOTATIONS,
        "annotationKeysMapping": {"scheduling.sigs.k8s.io/token": "example.com/token"},
        "patch": TEMPLATE | {"$patch": MARKER, "status": {"message": MARKER}},
    }
    disk = {"csi": {"driver": "disks", "volumeHandle": "vol-1", "volumeAttributes": UNREAD}, "mountOptions": [MARKER]}
    return [
        manifest("DaemonSet", "koordlet", HOME, spec={"template": {"spec": {"containers": [CONTAINER, own]}}}),
        scene.node("marked", annotations=node_annotations),
        scene.topology("marked", {keys.POD_CPU_ALLOCS: [UNREAD], keys.KUBELET_CPU_POLICY: UNREAD}),
        manifest("Device", "marked", spec={"devices": [{"type": "gpu", "id": MARKER, "topology": {"busID": MARKER}}]}),
        manifest("Pod", "waiting", "default", annotations=POD_ANNOTATIONS, spec=TEMPLATE["spec"]),
        scene.pod("running", "1", on="marked", annotations=POD_ANNOTATIONS) | {"status": {"conditions": conditions}},
        scene.pod("unreadable", MARKER, volumes=VOLUMES),
        manifest("Reservation", "waiting", spec={"template": TEMPLATE, "owners": [{"object": {"name": "six"}}]}),
        manifest("Reservation", "unreadable", spec={"template": TEMPLATE, "ttl": MARKER}),
        manifest("ClusterColocationProfile", "profile", spec=profile),
        manifest("PriorityClass", "high", value=9000, description=MARKER),
        manifest("ElasticQuota", "team", "default", spec={"max": {"cpu": "10"}}),
        manifest("PodGroup", "group", "default", spec={"minMember": 2}),
        manifest("PersistentVolumeClaim", "data", "default", spec={"volumeName": "data", "dataSource": UNREAD}),
        manifest("PersistentVolume", "data", spec=disk),
        manifest("StorageClass", "disks", provisioner="disks", parameters=UNREAD),
        manifest("CSINode", "marked", spec={"drivers": [{"name": "disks", "nodeID": MARKER}]}),
        manifest("CSIDriver", "disks", spec={"tokenRequests": [{"audience": MARKER}]}),
        manifest("CSIStorageCapacity", "disks", "default", storageClassName="disks"),
        manifest("VolumeAttachment", "data", spec={"nodeName": "marked"}, status={"attachmentMetadata": UNREAD}),
        *_resource_claims(),
        *(manifest(kind, "marked", "default" if KINDS[kind].namespaced else None, spec={}) for kind in BARE_KINDS),
    ]


def _filled(value, wanted):
    """With fields of no meaning beside those of every Struct, at any depth."""
    for option in wanted.types if isinstance(wanted, inspect.UnionType) else [wanted]:
        if isinstance(option, inspect.StructType):
            read = {
                f.encode_name: _filled(value[f.encode_name], f.type) for f in option.fields if f.encode_name in value
            }
            return UNREAD | value | read
        if isinstance(option, inspect.ListType):
            return [_filled(item, option.item_type) for item in value]
    return value


def manifests():
    plain = [written for written in scene.five_situations() if written["kind"] != "ConfigMap"]
    filled = [_filled(m, inspect.type_info(KINDS[m["kind"]].struct)) for m in (*plain, *_config_maps(), *_others())]
    for written in filled:
        written["metadata"]["annotations"] = written["metadata"]["annotations"] | ANNOTATIONS
    return filled
