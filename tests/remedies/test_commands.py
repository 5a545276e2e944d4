"""Each kind of command, run by a shell with the real kubectl against a real API server."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from koordweb.kube import keys
from koordweb.kube.quantity import nanos
from tests.engine.builders import MUST_RESERVE, container, make, metric, node, pod, quota, reservation, topology
from tests.remedies.checking import Scene, identity
from tests.remedies.test_constraints import TAINT, WEB, beside, needing, spread
from tests.remedies.test_requests import PINNED
from tests.support.programs import program

NOT_READY = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}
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
        path = os.pathsep.join((str(Path(program("kubectl")).parent), os.defpath))
        environment = {"PATH": path, "HOME": str(self.plane.folder), "KUBECONFIG": str(self.plane.kubeconfig())}
        assert remedy.commands
        for command in remedy.commands:
            done = subprocess.run(["sh", "-c", command], env=environment, cwd=self.folder, capture_output=True)
            assert done.returncode == 0, (command, done.stderr)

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
    live.create(node(annotations={keys.NODE_RESERVATION: {"reservedCPUs": "0-3", "by": HOSTILE}}), pod("p", "5"))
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
    through_workload(live, "Deployment", "spark", pod("p", "4", limits={"cpu": "4"}), "lower-request", admit)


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


@pytest.mark.parametrize("name", [HOSTILE, "--server=elsewhere"])
def test_a_name_from_a_dump_stays_one_word_and_is_no_option(name):
    (command,) = Scene(node(name, unschedulable=True), pod()).remedies()["uncordon-node"].commands
    assert shlex.split(command) == ["kubectl", "uncordon", f"node/{name}"]
