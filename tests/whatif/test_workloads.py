"""The pods that each kind of workload would make."""

import json

import jsonpatch
import pytest

from koordweb.cli.main import main
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.workloads import API_VERSIONS, workloads_in
from koordweb.wording import say
from tests.support import scene
from tests.support.worded import worded

NODES = [scene.node("a", "8"), scene.node("b", "4")]


def template(cpu="1", **spec):
    return {"spec": scene.pod_spec(cpu) | spec}


def role(replicas, cpu="1", **more):
    return {"replicas": replicas, "template": template(cpu), **more}


def document(kind, version=None, metadata=None, **spec):
    version = version or API_VERSIONS[kind]
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "x", **(metadata or {})}, "spec": spec}


def read(written):
    return workloads_in(written, written["kind"], "Document 1")


def pytorch(workers, cpu="4", **spec):
    return document("PyTorchJob", pytorchReplicaSpecs={"Master": role(1, cpu), "Worker": role(workers, cpu)}, **spec)


def spark(**spec):
    return document("SparkApplication", **{"type": "Scala", "driver": {}, "executor": {}} | spec)


RAY = {
    "headGroupSpec": {"template": template()},
    "workerGroupSpecs": [
        role(9, groupName="gpu", maxReplicas=3, numOfHosts=2),
        role(0, groupName="cpu", minReplicas=2),
        role(5, groupName="off", suspend=True),
    ],
}
RAY_PODS = {"x-head": 1, "x-gpu": 6, "x-cpu": 2, "x-off": 0}
RAY_GANG = {"labels": {"ray.io/gang-scheduling-enabled": "true"}}
JOB = {"parallelism": 5, "completions": 3, "template": template()}
GROUP = {"size": 4, "workerTemplate": template()}


@pytest.mark.parametrize(
    ("written", "pods"),
    [
        (document("ReplicaSet", **role(3), selector={}), {"x": 3}),
        (document("CloneSet", **role(3), selector={}), {"x": 3}),
        (document("CronJob", jobTemplate={"spec": JOB}), {"x": 3}),
        (pytorch(3), {"x-master": 1, "x-worker": 3}),
        (
            document("TFJob", tfReplicaSpecs={"PS": role(2), "Chief": {"template": template()}}),
            {"x-ps": 2, "x-chief": 1},
        ),
        (
            document("MPIJob", "kubeflow.org/v2beta1", mpiReplicaSpecs={"Launcher": role(1), "Worker": role(2)}),
            {"x-launcher": 1, "x-worker": 2},
        ),
        (document("RayCluster", **RAY), RAY_PODS),
        (document("RayJob", rayClusterSpec=RAY), RAY_PODS | {"x-submitter": 1}),
        (document("RayJob", rayClusterSpec=RAY, submissionMode="HTTPMode"), RAY_PODS),
        (document("RayJob", clusterSelector={"ray.io/cluster": "shared"}), {"x-submitter": 1}),
        (document("JobSet", replicatedJobs=[{"name": "w", "replicas": 2, "template": {"spec": JOB}}]), {"x-w": 6}),
        (document("LeaderWorkerSet", replicas=2, leaderWorkerTemplate=GROUP), {"x-worker": 8}),
        (
            document("LeaderWorkerSet", replicas=2, leaderWorkerTemplate=GROUP | {"leaderTemplate": template()}),
            {"x-leader": 2, "x-worker": 6},
        ),
        (spark(executor={"instances": 3, "dnsPolicy": "None"}), {"x-driver": 1, "x-executor": 3}),
        (spark(dynamicAllocation={"enabled": True, "minExecutors": 4}), {"x-driver": 1, "x-executor": 4}),
        (document("Rollout", "argoproj.io/v1alpha1", **role(7)), {"x": 7}),
        (
            document("Job", "batch.volcano.sh/v1alpha1", tasks=[role(1, name="ps"), role(4, name="w")]),
            {"x-ps": 1, "x-w": 4},
        ),
        (document("Certificate", "cert-manager.io/v1", secretTemplate={"labels": {}}), {}),
        (document("ClusterColocationProfile", "config.koordinator.sh/v1alpha1", patch=template()), {}),
    ],
)
def test_each_role_has_its_replicas(written, pods):
    assert {each.name: each.replicas for each in read(written)} == pods


@pytest.mark.parametrize(
    ("written", "minimums"),
    [
        (pytorch(3), ["4", "4"]),
        (pytorch(3, runPolicy={"schedulingPolicy": {"minAvailable": 2}}), ["2", "2"]),
        (document("TFJob", tfReplicaSpecs={"Worker": {"template": template(schedulerName="")}}), [None]),
        (document("RayCluster", **RAY), [None] * 4),
        (document("RayJob", None, RAY_GANG, rayClusterSpec=RAY), ["9", "9", "9", None, None]),
    ],
)
def test_the_gang_that_an_operator_would_make(written, minimums):
    key = "gang.scheduling.koordinator.sh/min-available"

    assert [each.written["metadata"].get("annotations", {}).get(key) for each in read(written)] == minimums


@pytest.mark.parametrize(
    ("spec", "requests"),
    [
        ({}, {"cpu": 1, "memory": "1408Mi"}),
        ({"executor": {"cores": 4, "coreRequest": "3500m", "memory": "10G"}}, {"cpu": "3500m", "memory": "11264Mi"}),
        ({"executor": {"memory": "10g"}, "type": "Python"}, {"cpu": 1, "memory": "14336Mi"}),
        ({"executor": {"memory": "512m", "memoryOverhead": "100"}}, {"cpu": 1, "memory": "612Mi"}),
        (
            {
                "sparkConf": {
                    "spark.executor.cores": "2",
                    "spark.memory.offHeap.enabled": "true",
                    "spark.memory.offHeap.size": "1g",
                }
            },
            {"cpu": "2", "memory": "2432Mi"},
        ),
    ],
)
def test_a_spark_executor_asks_for_its_heap_and_overhead(spec, requests):
    _, executor = read(spark(**spec))

    assert executor.written["spec"]["containers"][0]["resources"]["requests"] == requests


@pytest.mark.parametrize(
    ("written", "field", "cause"),
    [
        (pytorch(-1), "spec.pytorchReplicaSpecs.Worker.replicas", "negative"),
        (pytorch("two"), "spec.pytorchReplicaSpecs.Worker.replicas", "Expected a whole number"),
        (pytorch(1, "lots"), "Master.template.spec.containers[0].resources.requests.cpu", "quantity"),
        (document("PyTorchJob", pytorchReplicaSpec={}), "spec.pytorchReplicaSpecs", "no pods"),
        (document("RayCluster", **RAY | {"workerGroupSpecs": [{}]}), "spec.workerGroupSpecs[0].template", "missing"),
        (
            document("TFJob", tfReplicaSpecs={"PS": {"replica": 4, "template": template()}}),
            "PS.replica",
            "Write replicas",
        ),
        (
            document("RayCluster", headGroupSpec=role(1), workerGroupSpec=[]),
            "workerGroupSpec",
            "Write workerGroupSpecs",
        ),
        (spark(executor={"instance": 9}), "spec.executor.instance", "Write instances"),
        (document("PytorchJob", "kubeflow.org/v1"), "kind", "Write PyTorchJob"),
        (spark(driver={"memory": "1.5g"}), "spec.driver.memory", "512m or 4g"),
        (spark(driver=["cores"]), "spec.driver", "Expected a mapping"),
    ],
)
def test_a_fault_names_its_field(written, field, cause):
    with pytest.raises(BadQuestion) as raised:
        read(written)

    assert raised.value.field.endswith(field)
    assert cause in say(raised.value.cause)


def test_another_kind_says_what_was_assumed():
    [found] = read(document("Rollout", "argoproj.io/v1alpha1", **role(7)))

    assert "spec.template for a pod template and spec.replicas for the number" in worded(found.assumptions)[0]


@pytest.fixture
def tried(tmp_path, capsys):
    def run(written, *objects, options=()):
        (tmp_path / "dump").write_text(json.dumps({"kind": "List", "items": [*scene.installation(), *NODES, *objects]}))
        (tmp_path / "try").write_text(json.dumps(written))
        assert main(["analyze", str(tmp_path / "dump"), "--try", str(tmp_path / "try"), "-o", "json", *options]) == 0
        return json.loads(capsys.readouterr().out)["tried"]

    return run


@pytest.mark.parametrize("options", [(), ("--each",)])
@pytest.mark.parametrize(("workers", "fit"), [(2, [1, 2]), (3, [0, 0])])
def test_the_roles_of_a_gang_start_together_or_not_at_all(tried, workers, fit, options):
    answer = tried(pytorch(workers), options=options)

    assert [each["replicas"]["fit"] for each in answer] == fit
    assert any("one gang of its pods" in text for text in answer[0]["explanation"]["assumptions"])


def test_another_kind_may_have_fields_of_its_own_in_a_template(tried):
    [answer] = tried(document("Service", "serving.knative.dev/v1", template=template(timeoutSeconds=30)))

    assert (answer["replicas"]["fit"], "timeoutSeconds" in answer["warnings"][0]) == (1, True)


def test_a_placement_that_is_not_modelled_is_unknown(tried):
    alone = {"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}}

    [answer] = tried(document("LeaderWorkerSet", None, alone, leaderWorkerTemplate=GROUP))

    assert answer["explanation"]["verdict"] == "unknown"


def test_a_remedy_patches_the_roles_own_template(tried):
    written = document("JobSet", replicatedJobs=[{"name": "w", "template": {"spec": {"template": template("9")}}}])

    [change] = tried(written)[0]["explanation"]["remedies"][0]["changes"]

    assert (change["kind"], change["name"]) == ("JobSet", "x")
    assert tried(jsonpatch.apply_patch(written, change["patch"]))[0]["explanation"]["verdict"] == "fits"


def test_a_lower_minimum_is_written_where_the_operator_reads_it():
    lower = [{"op": "add", "path": "/metadata/annotations/gang.scheduling.koordinator.sh~1min-available", "value": "3"}]
    written, ray = pytorch(3), document("RayCluster", None, RAY_GANG, **RAY)

    patched = jsonpatch.apply_patch(written, read(written)[1].in_document(lower))

    assert patched == pytorch(3, runPolicy={"schedulingPolicy": {"minAvailable": 3}})
    assert read(ray)[0].in_document(lower) == []


def test_a_patch_makes_the_maps_that_a_template_lacks():
    written, label = pytorch(1), [{"op": "add", "path": "/metadata/labels/a", "value": "b"}]

    patched = jsonpatch.apply_patch(written, read(written)[1].in_document(label))

    assert patched["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["metadata"] == {"labels": {"a": "b"}}


def test_a_claim_template_replaces_the_volume_of_its_name():
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("data", "shared")]
    claims = [{"metadata": {"name": "data"}}]

    [found] = read(document("StatefulSet", template=template(volumes=volumes), volumeClaimTemplates=claims))

    assert ([v["name"] for v in found.written["spec"]["volumes"]], len(found.claim_templates)) == (["shared"], 1)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(
    "written",
    [
        pytorch(1, runPolicy={"schedulingPolicy": {"minAvailable": 1}}),
        document("RayJob", None, RAY_GANG, rayClusterSpec=RAY | {"enableInTreeAutoscaling": True}),
        document("JobSet", replicatedJobs=[{"name": "w", "template": {"spec": JOB}}]),
        document("LeaderWorkerSet", leaderWorkerTemplate=GROUP | {"volumeClaimTemplates": [{"metadata": {}}]}),
        document("Job", "batch.volcano.sh/v1alpha1", tasks=[role(1, name="ps"), role(4)]),
        spark(
            driver={"template": template(), "volumeMounts": [{"name": "v"}], "gpu": {"name": "a/b", "quantity": 1}},
            executor={"cores": 1, "instances": 2, "labels": {"a": "b"}, "sidecars": [{}], "affinity": {}},
            volumes=[{"name": "v"}],
            sparkConf={"spark.executor.memory": "1g", "spark.kubernetes.node.selector.a": "b"},
        ),
    ],
)
def test_a_value_of_any_type_is_read_or_refused_by_its_field(written):
    written, refused = json.loads(json.dumps(written)), 0
    for holder, key in list(places(written)):
        own = holder[key]
        for odd in ("text", -1, 2.5, True, [], ["text"], {}, {"a": 1}) if key != "kind" else ():
            holder[key] = odd
            try:
                read(written)
            except BadQuestion as error:
                refused += bool(error.field and say(error.message))
        holder[key] = own
    assert refused
