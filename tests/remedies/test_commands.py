"""Each kind of command, run by a shell with the real kubectl against a real API server."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from koordweb.engine.admission.webhook import expand_gpu
from koordweb.kube import keys
from koordweb.kube.quantity import nanos
from tests.engine.builders import MUST_RESERVE, container, make, metric, node, pod, quota, reservation, topology
from tests.engine.test_devices import PLENTY
from tests.remedies.checking import Scene, identity
from tests.remedies.test_constraints import TAINT, WEB, beside, needing, spread
from tests.remedies.test_requests import PINNED
from tests.support.programs import program

NOT_READY = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}
BATCH = {keys.PRIORITY_CLASS: "koord-batch", keys.QOS_CLASS: "BE"}
HOSTILE = '\'; touch pwned; echo "$(touch pwned)" `touch pwned` 节点'


class Live:
    def __init__(self, plane, folder):
        self.plane, self.folder, self.made = plane, folder, []

    def create(self, *manifests):
        for manifest in manifests:
            self.plane.create(manifest)
            self.made.append(identity(manifest))

    def objects(self):
        paths = (self.plane.url + self.plane.path(kind, name, space) for kind, space, name in dict.fromkeys(self.made))
        return [reply.json() for reply in (self.plane.http.get(path, timeout=30) for path in paths) if reply.ok]

    def scene(self):
        return Scene(*self.objects())

    def run(self, code, name="p"):
        remedy = self.scene().remedies(name)[code]
        assert remedy.commands
        for command in remedy.commands:
            done = self.shell(command)
            assert done.returncode == 0, (command, done.stderr)

    def shell(self, command):
        path = os.pathsep.join((str(Path(program("kubectl")).parent), os.defpath))
        environment = {"PATH": path, "HOME": str(self.plane.folder), "KUBECONFIG": str(self.plane.kubeconfig())}
        return subprocess.run(["sh", "-c", command], env=environment, cwd=self.folder, capture_output=True)

    def verdict(self, name="p"):
        return self.scene().explanation(name).verdict


@pytest.fixture
def live(control_plane, tmp_path):
    cluster = Live(control_plane, tmp_path)
    yield cluster
    for kind, namespace, name in map(identity, cluster.objects()):
        control_plane.delete(kind, name, namespace)


def owned_by(kind, name, api_version="apps/v1"):
    return {
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": "1", "controller": True}]
    }


def through_workload(live, kind, name, written, code, admit=lambda pod: pod):
    """Plays the controllers: a pod is made from the template, before the commands and again after them."""
    path = f"/apis/apps/v1/namespaces/default/{kind.lower()}s"
    metadata = {
        "labels": written["metadata"]["labels"] | {"set": name},
        "annotations": written["metadata"]["annotations"],
    }
    spec = {"selector": {"matchLabels": {"set": name}}, "template": {"metadata": metadata, "spec": written["spec"]}}
    live.plane.call("POST", path, {"metadata": {"name": name}, "spec": spec})

    def create_pod(pod_name):
        template = live.plane.call("GET", f"{path}/{name}")["spec"]["template"]
        owner = owned_by("ReplicaSet", f"{name}-5d8f") if kind == "Deployment" else owned_by(kind, name)
        labels = template["metadata"]["labels"] | ({"pod-template-hash": "5d8f"} if kind == "Deployment" else {})
        annotations = template["metadata"].get("annotations")
        spec = template["spec"] | {"tolerations": [*template["spec"].get("tolerations", []), NOT_READY]}
        live.create(admit(make("Pod", pod_name, labels=labels, annotations=annotations, meta=owner, spec=spec)))

    create_pod("p")
    live.run(code)
    create_pod("successor")
    assert live.verdict("successor") == "fits"
    live.plane.call("DELETE", f"{path}/{name}")


@pytest.mark.parametrize(
    ("code", "objects"),
    [
        ("add-toleration", [node(taints=[TAINT]), pod(tolerations=[NOT_READY])]),
        ("remove-gates", [node(), pod(schedulingGates=[{"name": "example.com/queue"}])]),
        ("drop-reservation-affinity", [node(), pod(annotations=MUST_RESERVE)]),
        ("uncordon-node", [node(unschedulable=True), pod()]),
        ("release-reservation", [node(), reservation("r", "6"), pod("p", "4")]),
        ("raise-load-threshold", [node(), metric(cpu="6"), pod("p", "1")]),
        ("raise-quota", [node(), quota("team", "1", "2"), pod("p", "3", labels={keys.QUOTA_NAME: "team"})]),
        ("shrink-reserved-cpus", [node(annotations={keys.NODE_RESERVATION: {"reservedCPUs": "0-3"}}), pod("p", "5")]),
        ("lower-request", [node(), reservation("p", "9", on=None)]),
        (
            "lower-gang-minimum",
            [
                node(),
                make("PodGroup", "g", spec={"minMember": 3}),
                *(pod(name, labels={"pod-group.scheduling.sigs.k8s.io": "g"}) for name in "pq"),
            ],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_command_makes_the_very_pod_fit(live, code, objects):
    live.create(*objects)
    live.run(code)
    assert live.verdict() == "fits"


def test_text_from_the_cluster_stays_text(live):
    reserved = {"resources": {"memory": "8Gi"}, "by": HOSTILE}
    live.create(node(annotations={keys.NODE_RESERVATION: reserved}), pod("p", "1", "60Gi"))
    live.run("change-apply-policy")
    written = live.plane.get("Node", "a")["metadata"]["annotations"][keys.NODE_RESERVATION]
    assert (live.verdict(), json.loads(written)["by"], list(live.folder.iterdir())) == ("fits", HOSTILE, [])


@pytest.mark.parametrize(
    ("kind", "code", "written"),
    [
        ("Deployment", "lower-request", pod("p", limits={"cpu": "20"}, initContainers=[container("19", name="setup")])),
        ("Deployment", "drop-node-selector", pod(nodeSelector={"example.com/disk": "ssd"})),
        ("Deployment", "drop-node-affinity", pod(affinity=needing(["x"]))),
        ("Deployment", "relax-spread", pod(**spread(minDomains=2))),
        ("StatefulSet", "drop-pod-affinity", pod(affinity=beside("podAffinity", "db"))),
        ("StatefulSet", "unpin-cpus", pod("p", "1500m", labels=PINNED["labels"])),
        ("DaemonSet", "lower-request", pod("p", "20")),
        (
            "ReplicaSet",
            "relax-bind-policy",
            pod("p", "3", annotations={keys.RESOURCE_SPEC: {"requiredCPUBindPolicy": "FullPCPUs"}}, **PINNED),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_command_changes_the_workload_so_that_its_next_pod_fits(live, kind, code, written):
    live.create(node(cpu="16"), topology())
    through_workload(live, kind, code, written, code)
    is_deleted = ("Pod", "default", "p") not in map(identity, live.objects())
    assert is_deleted == (kind in ("StatefulSet", "ReplicaSet"))


@pytest.mark.parametrize("own", [[], [{"key": "other", "operator": "Exists"}]])
def test_a_combination_goes_into_the_template_whole(live, own):
    live.create(node(taints=[TAINT]))
    written = pod("p", "9", labels=WEB, tolerations=own, schedulingGates=[{"name": "example.com/queue"}])
    through_workload(live, "Deployment", "web", written, "combination")
    assert live.plane.get("Pod", "successor", "default")["spec"]["tolerations"][: len(own)] == own


def test_a_template_is_given_cpu_where_the_webhook_wrote_batch_cpu_and_added_a_container(live):
    def admit(manifest):
        (main,) = manifest["spec"]["containers"]
        millicores = {keys.BATCH_CPU: str(nanos(main["resources"]["requests"]["cpu"]) // 10**6)}
        manifest["spec"]["containers"] = [container(name="proxy"), container(asks=millicores, limits=millicores)]
        return manifest

    live.create(node(offers={keys.BATCH_CPU: "2500"}), make("ClusterColocationProfile", "spark", spec={}))
    written = pod("p", "4", limits={"cpu": "4"}, labels=BATCH)
    through_workload(live, "Deployment", "spark", written, "lower-request", admit)


@pytest.mark.parametrize(
    "asks", [{keys.GPU: "200"}, {keys.GPU_CORE: "200", keys.GPU_MEMORY_RATIO: "200"}, {keys.GPU_MEMORY_RATIO: "200"}]
)
def test_a_gpu_request_is_lowered_whichever_name_the_template_has(live, asks):
    def admit(manifest):
        expand_gpu(manifest["spec"]["containers"][0]["resources"])
        return manifest

    live.create(node(offers=PLENTY | {keys.GPU_CORE: "100", keys.GPU_MEMORY_RATIO: "100"}))
    through_workload(live, "Deployment", "train", pod("p", asks=asks, limits=asks), "lower-request", admit)


def template_resources(*objects, **written):
    subject = pod("p", meta=owned_by("DaemonSet", "d"), **written)
    (command,) = Scene(*objects, subject).remedies()["lower-request"].commands
    patch = json.loads(shlex.split(command)[-1].removeprefix("--patch="))
    return patch["spec"]["template"]["spec"]["containers"][0]["resources"]


@pytest.mark.parametrize(
    ("labels", "profile"),
    [
        ({}, {"spec": {}}),
        (BATCH, {"spec": {"selector": {"matchLabels": {"overwritten": "since"}}}}),
        (BATCH, {"spec": {}, "annotations": {"config.koordinator.sh/skip-update-resources": ""}}),
    ],
)
def test_where_cpu_may_not_be_translated_the_template_gets_the_pods_own_name_and_loses_the_other(labels, profile):
    cluster = node(offers={keys.BATCH_CPU: "2000"}), make("ClusterColocationProfile", "any", **profile)
    labels = labels or {keys.PRIORITY_CLASS: "koord-prod"}
    assert template_resources(
        *cluster, asks={keys.BATCH_CPU: "3000"}, limits={keys.BATCH_CPU: "5000"}, labels=labels
    ) == {
        "requests": {"cpu": None, keys.BATCH_CPU: "2000"},
        "limits": {"cpu": None, keys.BATCH_CPU: "5000"},
    }


def test_cpu_that_was_added_after_translation_is_not_written_to_the_template():
    cluster = node(offers={keys.BATCH_CPU: "2000"}), make("ClusterColocationProfile", "any", spec={})
    subject = pod("p", "9", asks={keys.BATCH_CPU: "1000"}, labels=BATCH, meta=owned_by("StatefulSet", "s"))
    remedy = Scene(*cluster, subject).remedies()["lower-request"]
    assert (remedy.commands, "LimitRange" in remedy.note) == ([], True)


def members(owners, minimum, cpu="1"):
    gang = {"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": str(minimum)}
    return [
        pod(name, cpu, annotations=gang, labels={"pod-template-hash": "5d8f"}, meta=meta)
        for name, meta in zip("pqrs", owners, strict=False)
    ]


def create_workload(live, kind, name, member, **spec):
    path = f"/apis/apps/v1/namespaces/default/{kind.lower()}s"
    metadata = {"labels": {"set": name}, "annotations": member["metadata"]["annotations"]}
    spec |= {"selector": {"matchLabels": {"set": name}}, "template": {"metadata": metadata, "spec": member["spec"]}}
    live.plane.call("POST", path, {"metadata": {"name": name}, "spec": spec})
    return f"{path}/{name}"


@pytest.mark.parametrize("code", ["lower-gang-minimum", "lower-request"])
def test_a_gangs_deployment_replaces_its_members_together(live, code):
    gang = members([owned_by("ReplicaSet", f"{code}-5d8f")] * 3, 3, "3")
    live.create(node(), *gang)
    path = create_workload(live, "Deployment", code, gang[0], replicas=3)
    live.run(code)
    spec = live.plane.call("GET", path)["spec"]
    live.plane.call("DELETE", path)
    assert (spec["strategy"], spec["replicas"]) == ({"type": "Recreate"}, 3)
    template = spec["template"]
    successors = [make("Pod", n, annotations=template["metadata"]["annotations"], spec=template["spec"]) for n in "pqr"]
    assert Scene(node(), *successors).explanation("p").verdict == "fits"


@pytest.mark.parametrize(
    ("spec", "sizes"),
    [
        ({"replicas": 2}, [0, 0, 2]),
        ({"replicas": 5}, [5, 5, 5]),
        ({"replicas": 2, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}, [2, 2, 2]),
    ],
)
def test_a_gangs_statefulset_is_emptied_for_a_new_minimum_unless_that_loses_something(live, spec, sizes):
    gang = members([owned_by("StatefulSet", "gang")] * 2, 3)
    path = create_workload(live, "StatefulSet", "gang", gang[0], **spec)
    down, wait, change, up = Scene(node(), *gang).remedies()["lower-gang-minimum"].commands
    seen = []
    for command in (down, f"{wait} && {change}", up):
        live.shell(command)
        seen.append(live.plane.call("GET", path)["spec"])
    live.plane.call("DELETE", path)
    assert [each["replicas"] for each in seen] == sizes
    assert seen[1]["template"]["metadata"]["annotations"]["gang.scheduling.koordinator.sh/min-available"] == "2"


def test_a_gang_with_a_job_among_its_owners_gets_no_command_that_would_replace_half_of_it():
    gang = members([owned_by("Job", "j", "batch/v1"), owned_by("StatefulSet", "s")], 3)
    remedy = Scene(node(), *gang).remedies()["lower-gang-minimum"]
    assert remedy.commands == []
    assert remedy.note.endswith("until every member is gone: delete them all before any is created anew.")


@pytest.mark.parametrize(
    ("meta", "note"),
    [
        ({}, "A pod cannot be changed in this way, so it must be recreated with this change."),
        (
            owned_by("Job", "j", "batch/v1"),
            "A Job's template is immutable, so Job j must be recreated with this change.",
        ),
        (
            owned_by("StatefulSet", "s", "apps.kruise.io/v1beta1"),
            "The pod must be recreated: make this change in StatefulSet.apps.kruise.io s, which owns it.",
        ),
    ],
)
def test_where_no_command_would_work_none_is_given(meta, note):
    remedy = Scene(node(), pod("p", "9", meta=meta)).remedies()["lower-request"]
    assert (remedy.commands, remedy.note) == ([], note)


def test_what_a_colocation_profile_imposes_is_to_be_changed_there():
    profile = make("ClusterColocationProfile", "pinned", spec={"qosClass": "LSR"})
    remedy = Scene(node(), profile, pod("p", "2", meta=owned_by("StatefulSet", "s"), **PINNED)).remedies()["unpin-cpus"]
    assert remedy.commands == []
    assert remedy.note.startswith("ClusterColocationProfile pinned sets this")


@pytest.mark.parametrize(
    ("code", "written", "patch"),
    [
        ("drop-node-selector", {"nodeSelector": {"disk": "ssd"}}, {"nodeSelector": {"disk": "ssd"}}),
        ("lower-request", {"cpu": "9"}, {"containers": [container("9")]}),
    ],
)
def test_what_a_profiles_patch_sets_is_to_be_changed_there(code, written, patch):
    profile = make("ClusterColocationProfile", "patching", spec={"patch": {"spec": patch}})
    remedy = Scene(node(), profile, pod("p", meta=owned_by("StatefulSet", "s"), **written)).remedies()[code]
    assert (remedy.commands, remedy.note.split()[1]) == ([], "patching")


@pytest.mark.parametrize("name", [HOSTILE, "--server=elsewhere"])
def test_a_name_from_a_dump_stays_one_word_and_is_no_option(name):
    (command,) = Scene(node(name, unschedulable=True), pod()).remedies()["uncordon-node"].commands
    assert shlex.split(command) == ["kubectl", "uncordon", f"node/{name}"]
