"""What if this manifest were applied?"""

import copy
import json

import jsonpatch
import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from koordweb.kube import keys
from tests.support import scene
from tests.support.console import koordweb

NODES = [scene.node("a", "8"), scene.node("b", "4")]
BATCH_NODE = scene.node("a")
BATCH_NODE["status"]["allocatable"] |= {keys.BATCH_CPU: "4k", keys.BATCH_MEMORY: "8Gi"}
CLASSES = [
    scene.manifest("PriorityClass", name, value=value) for name, value in (("koord-batch", 5000), ("koord-prod", 9000))
]


def workload(kind, cpu="1", labels=None, annotations=None, pod=None, **spec):
    labels = {"app": "web"} | (labels or {})
    spec = ({} if kind == "Job" else {"selector": {"matchLabels": {"app": "web"}}}) | spec
    template = {"metadata": {"labels": labels, "annotations": annotations or {}}, "spec": scene.pod_spec(cpu)}
    template["spec"] |= pod or {}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": {"template": template, **spec}}


def limited(**limits):
    return {"containers": [{"name": "main", "resources": {"limits": limits}}]}


def profile(name="spark", **spec):
    spark = {
        "selector": {"matchLabels": {"spark-role": "executor"}},
        "qosClass": "BE",
        "priorityClassName": "koord-batch",
    }
    return scene.manifest("ClusterColocationProfile", name, spec=spark | spec)


def executor(cpu="1.5", **spec):
    return workload("Deployment", labels={"spark-role": "executor"}, pod=limited(cpu=cpu, memory="1Gi"), **spec)


def only(answer):
    [trial] = answer["workloads"]
    return trial


@pytest.mark.parametrize(
    ("manifest", "wanted", "fit"),
    [
        (scene.pod("web", "8"), 1, 1),
        (scene.pod("web", "9"), 1, 0),
        (workload("Deployment", "3", replicas=10), 10, 3),
        (workload("Deployment", "3", replicas=0), 0, 0),
        (workload("StatefulSet", "2", replicas=5), 5, 5),
        (workload("Job", "4", parallelism=9, completions=4), 4, 3),
        (workload("DaemonSet", "5"), 2, 1),
        (workload("DaemonSet", pod={"nodeSelector": {"kubernetes.io/hostname": "b"}}), 1, 1),
        (scene.reservation("web", "6", None, "web"), 1, 1),
    ],
)
def test_how_many_replicas_fit(ask, manifest, wanted, fit):
    replicas = only(ask(NODES, manifest=yaml.safe_dump(manifest)))["replicas"]

    assert (replicas["wanted"], replicas["fit"], replicas["exact"]) == (wanted, fit, True)


def test_replicas_count_against_each_others_host_ports(ask):
    pod = {"hostNetwork": True, "containers": [{"name": "main", "ports": [{"containerPort": 80}]}]}

    replicas = only(ask(NODES, manifest=workload("Deployment", pod=pod, replicas=3)))["replicas"]

    assert replicas["fit"] == 2
    assert "didn't have free ports" in replicas["limit"]


def test_replicas_count_against_their_quota(ask):
    quota = scene.manifest("ElasticQuota", "default", "default", spec={"min": {"cpu": "1"}, "max": {"cpu": "5"}})

    assert only(ask([*NODES, quota], manifest=workload("Deployment", "2", replicas=4)))["replicas"]["fit"] == 2


@pytest.mark.parametrize(("members", "verdict", "fit"), [(3, "fits", 3), (4, "blocked", 0)])
def test_a_gang_fits_whole_or_not_at_all(ask, members, verdict, fit):
    gang = {"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": str(members)}

    trial = only(ask(NODES, manifest=workload("Job", "4", annotations=gang, parallelism=members)))

    assert (trial["explanation"]["verdict"], trial["replicas"]["fit"]) == (verdict, fit)


def test_a_daemon_set_also_runs_on_cordoned_nodes(ask):
    cordoned = scene.node("c") | {"spec": {"unschedulable": True}}

    assert only(ask([*NODES, cordoned], manifest=workload("DaemonSet")))["replicas"]["fit"] == 3


@pytest.mark.parametrize(("mode", "verdict"), [("WaitForFirstConsumer", "fits"), ("Immediate", "unknown")])
def test_a_stateful_sets_claims_are_created_with_it(ask, mode, verdict):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    disks = scene.manifest("StorageClass", "disks", annotations=default, provisioner="x.io", volumeBindingMode=mode)
    claim = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}}
    manifest = workload("StatefulSet", replicas=2, volumeClaimTemplates=[claim])

    assert only(ask([*NODES, disks], manifest=manifest))["explanation"]["verdict"] == verdict
    assert only(ask(NODES, manifest=manifest))["explanation"]["cause"] == "claim-unbound"


def test_a_limit_without_a_request_and_a_priority_class_are_applied_and_shown(ask):
    manifest = workload("Deployment", pod=limited(cpu=9) | {"priorityClassName": "koord-prod"})

    trial = only(ask([*NODES, *CLASSES], manifest=manifest))

    assert (trial["requests"], trial["explanation"]["verdict"]) == ({"cpu": 9000}, "blocked")
    assert [(r["field"], r["before"], r["after"]) for r in trial["rewrites"]] == [
        ("spec.containers[0].resources.requests.cpu", None, 9),
        ("spec.priority", None, 9000),
    ]


def test_a_spark_executor_is_judged_on_batch_cpu(ask):
    trial = only(ask([BATCH_NODE, *CLASSES, profile()], manifest=executor(replicas=5)))

    assert trial["requests"] == {keys.BATCH_CPU: 1500, keys.BATCH_MEMORY: scene.GIB}
    assert trial["replicas"]["fit"] == 2
    assert {"ClusterColocationProfile spark", "koord-manager, for a koord-batch pod"} < {
        r["by"] for r in trial["rewrites"]
    }


@pytest.mark.parametrize(
    ("objects", "resource", "verdict"),
    [
        ([profile(namespaceSelector={"matchLabels": {"team": "data"}})], "cpu", "fits"),
        ([profile(), scene.manifest("Namespace", "default", labels={"control-plane": ""})], "cpu", "fits"),
        ([profile(probability=0)], "cpu", "fits"),
        ([profile(probability="50%")], keys.BATCH_CPU, "unknown"),
        ([profile(), profile("z", priorityClassName="koord-prod", qosClass="LS")], "cpu", "fits"),
        ([profile(patch={"spec": {"nodeSelector": {"disk": "ssd"}}})], keys.BATCH_CPU, "blocked"),
    ],
)
def test_which_profiles_apply(ask, objects, resource, verdict):
    trial = only(ask([BATCH_NODE, *CLASSES, *objects], manifest=executor()))

    assert (trial["requests"][resource], trial["explanation"]["verdict"]) == (1500, verdict)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"qosClass": ""}, "must be labelled with QoS class BE"),
        ({"priorityClassName": "gone"}, "there is no PriorityClass gone"),
        ({"patch": {"spec": {"containers": [{"image": "x"}]}}}, "has no name"),
    ],
)
def test_a_pod_that_the_webhook_would_refuse_is_blocked(ask, spec, cause):
    explanation = only(ask([BATCH_NODE, *CLASSES, profile(**spec)], manifest=executor()))["explanation"]

    assert (explanation["cause"], explanation["remedies"]) == ("admission-refused", [])
    assert cause in explanation["headline"]


def test_a_remedy_patches_the_workload_as_it_was_written(ask):
    cluster, manifest = [BATCH_NODE, *CLASSES, profile()], executor("6")

    [change] = only(ask(cluster, manifest=manifest))["explanation"]["remedies"][0]["changes"]
    mended = only(ask(cluster, manifest=jsonpatch.apply_patch(manifest, change["patch"])))

    assert (change["kind"], change["name"]) == ("Deployment", "web")
    assert (mended["explanation"]["verdict"], mended["requests"][keys.BATCH_CPU]) == ("fits", 4000)


def broken(path, value):
    manifest = copy.deepcopy(workload("Deployment"))
    return jsonpatch.apply_patch(manifest, [{"op": "add", "path": path, "value": value}])


CONTAINER = "/spec/template/spec/containers/0"


@pytest.mark.parametrize(
    ("manifest", "field", "cause"),
    [
        (broken(f"{CONTAINER}/resources/requests/cpu", "2 cores"), "containers[0].resources.requests.cpu", "quantity"),
        (broken(f"{CONTAINER}/resources/limits", {"cpu": "500m"}), "resources.requests.cpu", "more than its limit"),
        (broken(f"{CONTAINER}/resources/request", {}), "resources.request", "no such field"),
        (broken("/spec/template/spec/nodeSelectors", {}), "spec.template.spec.nodeSelectors", "Write nodeSelector"),
        (broken("/spec/template/spec/affinity", {"nodeaffinity": {}}), "affinity.nodeaffinity", "Write nodeAffinity"),
        (broken("/spec/replica", 3), "spec.replica", "Write replicas"),
        (broken("/spec/tolerations", []), "spec.tolerations", "indentation"),
        (broken("/spec/template/nodeSelector", {}), "spec.template.nodeSelector", "indentation"),
        (broken(f"{CONTAINER}/limits", {}), "containers[0].limits", "indentation"),
        (broken("/spec/template/spec/containers", []), "spec.template.spec.containers", "at least one"),
        (broken(f"{CONTAINER}/resources/requests/cpus", "1"), "resources.requests.cpus", "Write cpu"),
        (broken("/spec/template/metadata/labels/version", 1), "labels.version", "Expected text"),
        (broken("/spec/replicas", -1), "spec.replicas", "negative"),
        (broken("/spec/replicas", "two"), "spec.replicas", "Expected a whole number"),
        (broken("/apiVersion", "apps/v1beta1"), "apiVersion", "apps/v1"),
    ],
)
def test_a_bad_manifest_names_the_document_the_field_and_the_cause(ask, manifest, field, cause):
    error = ask([*NODES, *CLASSES], 400, manifest=yaml.safe_dump_all([scene.pod("fine", "1"), manifest]))

    assert error["document"] == "Document 2 (Deployment web)"
    assert error["field"].endswith(field)
    assert cause in error["detail"]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({}, "Nothing was asked"),
        ({"manifests": "x"}, "unknown field `manifests`"),
        ({"manifest": "kind: Pod\n---\nkind: Pod\n\tspec: {}"}, "document 2, line 4"),
        ({"manifest": '{"kind": "Pod",'}, "not usable YAML or JSON"),
        ({"manifest": "kind: Pod\nspec:\n  {{- include 'x' . }}\n"}, "helm template"),
        ({"manifest": {"kind": "deployment", "metadata": {"name": "s"}}}, "Write Deployment"),
        ({"manifest": "just words"}, "nothing to schedule"),
        ({"manifest": {"kind": "Ingress", "metadata": {"name": "s"}}}, "Document 1 (Ingress s): kind"),
        ({"manifest": "#" * (2 * 1024**2 + 1)}, "larger than 2 MiB"),
    ],
)
def test_a_question_that_cannot_be_read(ask, question, words):
    assert words in ask(NODES, 400, **question)["detail"]


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (f"{CONTAINER}/resources/requests/memory", "512m", "Was Mi or Gi meant?"),
        ("/spec/template/spec/somethingNewer", True, "somethingNewer is no field"),
        ("/spec/template/metadata/labels", {"app": "web", keys.QOS_CLASS: "be"}, "which is no class"),
        ("/spec/template/metadata/labels", {"app": "web", keys.QUOTA_NAME: "team-x"}, "No quota has that name"),
    ],
)
def test_a_likely_slip_is_judged_as_written_with_a_warning(ask, path, value, words):
    cluster = [*NODES, scene.manifest("ElasticQuota", "team-a", "default", spec={"max": {"cpu": "4"}})]

    [warning] = only(ask(cluster, manifest=broken(path, value)))["warnings"]

    assert words in warning
    assert only(ask(cluster, manifest=workload("Deployment")))["warnings"] == []


def test_a_daemon_set_names_the_nodes_that_it_misses(ask):
    assert only(ask(NODES, manifest=workload("DaemonSet", "6")))["replicas"]["limit"] == "It does not fit on b."


def test_other_kinds_in_a_manifest_are_passed_over_with_a_note(ask):
    answer = ask(NODES, manifest=[scene.manifest("Ingress", "web"), workload("Deployment")])

    assert (len(answer["workloads"]), "(Ingress web) was passed over" in answer["notes"][0]) == (1, True)


def test_a_manifest_can_be_uploaded_as_a_file(mirrored, api):
    upload = SimpleUploadedFile("pod.json", json.dumps(scene.pod("web", "1"), indent="\t").encode("utf-16"))

    assert only(api.post("/api/v1/clusters/test/simulate/", {"manifest": upload}).json())["replicas"]["fit"] == 1


def test_analyze_takes_the_same_manifests(tmp_path):
    (tmp_path / "dump").write_text(json.dumps([BATCH_NODE, *CLASSES, profile()]))
    (tmp_path / "good").write_text(yaml.safe_dump(executor(replicas=5)))
    (tmp_path / "bad").write_text(yaml.safe_dump(broken("/spec/replicas", -1)))

    report = json.loads(koordweb("analyze", "dump", "--try", "good", "-o", "json", cwd=tmp_path).stdout)
    refusal = koordweb("analyze", "dump", "--try", "bad", cwd=tmp_path)

    assert (report["pending"][0]["verdict"], report["tried"][0]["replicas"]["fit"]) == ("fits", 2)
    assert "Tried Deployment web: 2 of 5 would fit" in koordweb("analyze", "dump", "--try", "good", cwd=tmp_path).stdout
    assert (refusal.returncode, "bad: Document 1 (Deployment web): spec.replicas" in refusal.stderr) == (2, True)


@pytest.mark.parametrize(("workloads", "terms"), [(26, 0), (1, 25)])
def test_a_question_of_too_much_work_is_refused(ask, workloads, terms):
    avoided = [{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": f"a{i}"}}} for i in range(terms)]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": avoided}}
    spec = workload("Deployment", pod={"affinity": affinity}, replicas=1000)["spec"]
    items = [scene.manifest("Deployment", f"web-{i}", spec=spec) for i in range(workloads)]

    error = ask([scene.node("a")], 400, manifest={"kind": "List", "items": items})

    assert "units of work, and a question may have 25,000" in error["detail"]
