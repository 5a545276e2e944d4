"""Where each kind of workload keeps its pod templates, and the pods that its controller makes of them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from koordweb.kube import spark
from koordweb.kube.parts import Json, Part

_ANY_NUMBER = 2**31 - 1
_POLICY = "spec.runPolicy.schedulingPolicy"


def _replicas(part: Part) -> int:
    return part.read("replicas", 1)


def _one(_: Part) -> int:
    return 1


class Role(NamedTuple):
    """Pods that are alike."""

    at: str = "spec"
    """Ends in `*` where each item of a list or a map is a role."""
    name: str = ""
    """For an item of a list, the field that names it. An item of a map is named by its key."""
    count: Callable[[Part], int] = _replicas
    template: str = "template"
    labels: Mapping[str, str] = {}
    """Those that the controller adds, with the workload's `{name}` and the `{role}`."""
    build: Callable[[Part, Part], Json | None] | None = None
    """Makes the template where the operator does, from the role's part and the document. None is no such role."""
    is_optional: bool = False
    joins_gang: bool = True


class Controller(NamedTuple):
    api_version: str
    """Of an operator's kind only the group is compared, since its versions keep the same fields."""
    roles: tuple[Role, ...] = (Role(),)
    owner: tuple[str, str] | None = None
    """The API version and kind of its pods' owner, if that is not the workload itself."""
    gang: Callable[[Part, int, bool], int | None] | None = None
    """The minimum of its gang, if any, from the document, the count of pods, and if they name a scheduler."""
    minimum: str = ""
    """The field that sets that minimum, if one does."""
    optional_fields: tuple[str, ...] = ()
    """Of an operator's kind: those on the way to its pods whose misspelling would change them unseen."""
    unmodelled: str = ""
    """An annotation by which the operator places pods in a way that is not modelled."""


def _job(part: Part) -> int:
    return min(part.read("parallelism", 1), part.read("completions", _ANY_NUMBER))


def _replicated_job(part: Part) -> int:
    return _replicas(part) * _job(part.at("template.spec"))


def _group_workers(part: Part) -> int:
    """Without a template of its own, the leader is made from the workers'."""
    group = part.at("leaderWorkerTemplate")
    return _replicas(part) * max(0, group.read("size", 1) - bool(group.at("leaderTemplate").value))


def _ray_workers(part: Part) -> int:
    wanted = min(max(part.read("replicas", 0), part.read("minReplicas", 0)), part.read("maxReplicas", _ANY_NUMBER))
    return 0 if part.read("suspend", False) else wanted * part.read("numOfHosts", 1)


def _ray_head(head: Part, document: Part) -> Json | None:
    cluster, template = document.at(head.path.rpartition(".")[0]), head.read("template", Json())
    if not cluster.read("enableInTreeAutoscaling", False):
        return template if cluster.value else None
    default = {"cpu": "500m", "memory": "512Mi"}
    resources = cluster.read("autoscalerOptions.resources", {"requests": default, "limits": default})
    containers = [*head.read("template.spec.containers", list[Json]()), {"name": "autoscaler", "resources": resources}]
    return template | {"spec": head.read("template.spec", Json()) | {"containers": containers}}


def _ray_submitter(spec: Part, _: Part) -> Json | None:
    if spec.read("submissionMode", "K8sJobMode") != "K8sJobMode":
        return None
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    default: Json = {"spec": {"containers": [{"name": "ray-job-submitter", "resources": resources}]}}
    return spec.read("submitterPodTemplate", default)


def _ray(at: str) -> tuple[Role, ...]:
    head = {"ray.io/cluster": "{name}", "ray.io/node-type": "head", "ray.io/group": "headgroup"}
    worker = head | {"ray.io/node-type": "worker", "ray.io/group": "{role}"}
    return (
        Role(f"{at}.headGroupSpec", "head", _one, labels=head, build=_ray_head),
        Role(f"{at}.workerGroupSpecs.*", "groupName", _ray_workers, labels=worker),
    )


def _ray_gang(document: Part, pods: int, _: bool) -> int | None:
    return pods if "ray.io/gang-scheduling-enabled" in document.read("metadata.labels", Json()) else None


def _kubeflow(field: str, role_label: str = "replica-type") -> Controller:
    labels = {"training.kubeflow.org/job-name": "{name}", f"training.kubeflow.org/{role_label}": "{role}"}
    return Controller(
        "kubeflow.org/v1",
        (Role(f"spec.{field}.*", labels=labels),),
        gang=_kubeflow_gang,
        minimum=f"{_POLICY}.minAvailable",
        optional_fields=("replicas", "runPolicy"),
    )


def _kubeflow_gang(document: Part, pods: int, names_scheduler: bool) -> int | None:
    """Gangs are switched on by a flag of the operator. A policy, or a scheduler by name, is taken as the sign of it."""
    policy = document.at(_POLICY)
    return policy.read("minAvailable", pods) if names_scheduler or policy.value is not None else None


_APPS, _BATCH = "apps/v1", "batch/v1"
_JOB = {"job-name": "{name}", "batch.kubernetes.io/job-name": "{name}"}
_JOB_SET = {"jobset.sigs.k8s.io/jobset-name": "{name}", "jobset.sigs.k8s.io/replicatedjob-name": "{role}"}
_GROUP = {"leaderworkerset.sigs.k8s.io/name": "{name}"}
_LEADER = _GROUP | {"leaderworkerset.sigs.k8s.io/worker-index": "0"}
_RAY = ("rayClusterSpec", "workerGroupSpecs", "replicas", "minReplicas", "maxReplicas", "numOfHosts")
_SPARK = {"sparkoperator.k8s.io/app-name": "{name}", "spark-role": "{role}"}

CONTROLLERS = {
    "Deployment": Controller(_APPS, owner=(_APPS, "ReplicaSet")),
    "ReplicaSet": Controller(_APPS),
    "StatefulSet": Controller(_APPS),
    "DaemonSet": Controller(_APPS),
    "Job": Controller(_BATCH, (Role(count=_job, labels=_JOB),)),
    "CronJob": Controller(_BATCH, (Role("spec.jobTemplate.spec", count=_job, labels=_JOB),), (_BATCH, "Job")),
    "CloneSet": Controller("apps.kruise.io/v1alpha1", optional_fields=("replicas",)),
    "PyTorchJob": _kubeflow("pytorchReplicaSpecs"),
    "TFJob": _kubeflow("tfReplicaSpecs"),
    "MPIJob": _kubeflow("mpiReplicaSpecs", "job-role"),
    "RayCluster": Controller("ray.io/v1", _ray("spec"), gang=_ray_gang, optional_fields=_RAY),
    "RayJob": Controller(
        "ray.io/v1",
        (
            *_ray("spec.rayClusterSpec"),
            Role("spec", "submitter", _one, "submitterPodTemplate", build=_ray_submitter, joins_gang=False),
        ),
        gang=_ray_gang,
        optional_fields=_RAY,
    ),
    "JobSet": Controller(
        "jobset.x-k8s.io/v1alpha2",
        (Role("spec.replicatedJobs.*", "name", _replicated_job, "template.spec.template", _JOB_SET),),
        (_BATCH, "Job"),
        optional_fields=("replicas", "parallelism", "completions"),
        unmodelled="alpha.jobset.sigs.k8s.io/exclusive-topology",
    ),
    "LeaderWorkerSet": Controller(
        "leaderworkerset.x-k8s.io/v1",
        (
            Role("spec", "leader", _replicas, "leaderWorkerTemplate.leaderTemplate", _LEADER, is_optional=True),
            Role("spec", "worker", _group_workers, "leaderWorkerTemplate.workerTemplate", _GROUP),
        ),
        (_APPS, "StatefulSet"),
        optional_fields=("replicas", "size", "leaderTemplate"),
        unmodelled="leaderworkerset.sigs.k8s.io/exclusive-topology",
    ),
    "SparkApplication": Controller(
        "sparkoperator.k8s.io/v1beta2",
        (
            Role(
                "spec", "driver", _one, "driver.template", _SPARK, build=lambda spec, _: spark.template("driver", spec)
            ),
            Role(
                "spec",
                "executor",
                spark.executors,
                "executor.template",
                _SPARK,
                build=lambda spec, _: spark.template("executor", spec),
            ),
        ),
        optional_fields=("executor", "instances", "cores", "memory"),
    ),
}
