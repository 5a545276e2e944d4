"""What a preview says, and which edits need a confirmation."""

import json
import shlex
import subprocess

import pytest
import yaml

from koordweb.kube import keys
from tests.edits.rig import pinned_pod, reserving
from tests.support import scene
from tests.support.programs import program


def preview(rig, body, part="reservation"):
    response = rig.put(body, "dry_run=true", part, etag="")
    assert response.status_code == 200, response.text
    return response.json()


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def test_it_gives_the_diff_and_the_amounts_and_writes_nothing(rig):
    shown = preview(rig, {"reservedCPUs": "0-3"})

    assert shown["diff"] == [{"annotation": keys.NODE_RESERVATION, "before": None, "after": '{"reservedCPUs":"0-3"}'}]
    assert shown["amounts"]["schedulable"]["cpu"] == {"before": 16000, "after": 12000}
    assert shown["amounts"]["pinnable"] == {"before": 16, "after": 12}
    # 16 cores less a margin of 6.4, less the larger of the system's 1 and the 4 reserved.
    assert shown["amounts"]["computed"][keys.BATCH_CPU] == {"before": 8600, "after": 5600}
    assert (shown["server_check"]["state"], shown["warnings"]) == ("accepted", [])
    assert (rig.annotations(), rig.log()) == ({}, [])


def test_it_starts_from_the_cluster_when_the_mirror_lags(rig):
    rig.annotate({keys.SYSTEM_QOS: '{"cpuset":"0-3"}'})

    shown = preview(rig, {"cpuset": "0"}, "system-qos")

    assert shown["amounts"]["pinnable"] == {"before": 12, "after": 15}


def test_it_names_the_pending_pods_that_would_stop_or_start_fitting(rig):
    rig.add(scene.pod("small", "1"), scene.pod("large", "9"))
    body = {"resources": {"cpu": "8"}}

    assert [(p["name"], p["after"]) for p in preview(rig, body)["pending"]] == [("large", "blocked")]
    rig.put(body)
    assert [(p["name"], p["after"]) for p in preview(rig, {})["pending"]] == [("large", "fits")]


@pytest.mark.parametrize("way", ["command", "manifest"])
def test_its_command_and_manifest_make_the_same_edit(rigged, tmp_path, way):
    rig = rigged({keys.SYSTEM_QOS: '{"cpuset":"1"}'})
    body = {"reservedCPUs": "0", "note": "it's $HOME; `date`"}
    kubectl = [program("kubectl"), f"--kubeconfig={rig.kubeconfig}", f"--cache-dir={tmp_path}"]

    for shown in (preview(rig, body), preview(rig, {}, "system-qos")):
        merge = ["patch", f"node/{rig.name}", "--type=merge", f"--patch={shown['manifest']}"]
        words = shlex.split(shown["commands"][0])[1:] if way == "command" else merge
        subprocess.run([*kubectl, *words], check=True, capture_output=True)

    assert json.loads(rig.annotations()[keys.NODE_RESERVATION]) == body
    assert keys.SYSTEM_QOS not in rig.annotations()


@pytest.mark.parametrize("flags", [[], ["--validate=false"], ["--server-side"]])
def test_applying_its_manifest_prunes_nothing(rig, tmp_path, flags):
    apply = [program("kubectl"), f"--kubeconfig={rig.kubeconfig}", f"--cache-dir={tmp_path}", "apply", "--filename=-"]
    earlier = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": rig.name, "annotations": {"team": "ml"}}}
    subprocess.run(apply, input=json.dumps(earlier), text=True, check=True, capture_output=True)
    manifest = preview(rig, {"reservedCPUs": "0"})["manifest"]

    applied = subprocess.run([*apply, *flags], input=manifest, text=True, capture_output=True)

    node = subprocess.run([*apply[:3], "get", f"node/{rig.name}", "--output=json"], capture_output=True).stdout
    assert (applied.returncode, json.loads(node)["metadata"]["annotations"].get("team")) == (1, "ml")


@pytest.mark.parametrize(
    "text", ['{"cpuset":"1","note":"\u202e\x1b[2J\x85\n"}\n', "{broken\0\u2066"], ids=["escapes", "nul"]
)
def test_control_characters_are_spelled_out_and_still_restored_exactly(rigged, tmp_path, text):
    rig = rigged({keys.SYSTEM_QOS: text})
    change = rig.put({"cpuset": "2"}, part="system-qos")["Koordweb-Change"]
    shown = rig.post(f"changes/{change}/undo/?dry_run=true").json()
    kubectl = shlex.join([str(program("kubectl")), f"--kubeconfig={rig.kubeconfig}", f"--cache-dir={tmp_path}"])

    subprocess.run(shown["commands"][0].replace("kubectl", kubectl, 1), shell=True, check=True, capture_output=True)

    assert all(line.isprintable() for line in (*shown["commands"], *shown["manifest"].split("\n")))
    assert rig.annotations() == yaml.safe_load(shown["manifest"])["metadata"]["annotations"] == {keys.SYSTEM_QOS: text}


def test_squeezing_the_shared_pool_needs_a_confirmation(rig):
    rig.add(scene.pod("web", "12", on=rig.name, labels={keys.QOS_CLASS: "LS"}))
    only_cpus = {"reservedCPUs": "0-13", "applyPolicy": "ReservedCPUsOnly"}

    for body, part in (({"cpuset": "0-13"}, "system-qos"), (only_cpus, "reservation")):
        shown = preview(rig, body, part)
        assert shown["amounts"]["shared_pool"] == {"before": 16, "after": 2}
        assert "2 CPUs for pods that request 12 cores" in shown["warnings"][0]["detail"]
        assert [pod["name"] for pod in shown["pods"]] == ["web"]
        assert codes(rig.put(body, part=part).json()) == ["shared_pool"]
    for harmless in ({"cpuset": "0-3"}, {"cpuset": "0-15", "cpusetExclusive": False}):
        assert codes(preview(rig, harmless, "system-qos")) == []
    assert rig.post("bulk-edits/", {"nodes": rig.names, "reservation": only_cpus}).json()["code"] == "unconfirmed"
    asked = rig.post("simulate/", {"annotations": {rig.name: {keys.NODE_RESERVATION: only_cpus}}})
    assert "2 CPUs for pods that request 12 cores" in asked.json()["notes"][0]

    assert rig.put(only_cpus, "confirm=true").status_code == 200
    eased = rig.put(only_cpus | {"reservedCPUs": "0-9"})["Koordweb-Change"]
    assert codes(rig.post(f"changes/{eased}/undo/").json()) == ["shared_pool"]


def test_an_empty_shared_pool_is_refused_even_when_confirmed(rigged):
    rig = rigged({keys.SYSTEM_QOS: '{"cpuset":"0-15"}'})
    repair = rig.put({"cpuset": "0-1"}, part="system-qos")["Koordweb-Change"]
    rig.sync()
    rig.add(pinned_pod("db", rig.name, "14-15"))

    answers = {
        "cpuset": rig.post(f"changes/{repair}/undo/?confirm=true"),
        "reservedCPUs": rig.put({"reservedCPUs": "2-13"}, "confirm=true"),
        "resources.cpu": rig.put({"resources": {"cpu": "16"}}, "confirm=true"),
        rig.name: rig.post("bulk-edits/?confirm=true", {"nodes": rig.names, "system_qos": {"cpuset": "0-13"}}),
    }
    for field, answer in answers.items():
        assert "leaves no CPU in the shared pool" in answer.json()["fields"][field][0]
    rig.mirrored.change(rig.topologies[rig.name], exists=False).settle()
    assert "leaves no CPU" in rig.put({"cpuset": "0-15"}, "confirm=true", "system-qos").json()["detail"]
    assert rig.annotations() == {keys.SYSTEM_QOS: '{"cpuset":"0-1"}'}


def test_another_field_manager_is_named_but_blocks_nothing(rig):
    rig.annotate(reserving("0"), manager="argocd-controller")

    assert "argocd-controller owns" in preview(rig, {"reservedCPUs": "1"})["warnings"][0]["detail"]
    assert codes(preview(rig, {"cpuset": "1"}, "system-qos")) == []
    assert rig.put({"reservedCPUs": "1"}).status_code == 200
    assert codes(preview(rig, {"reservedCPUs": "2"})) == []


@pytest.mark.parametrize(
    ("body", "code", "harmless"),
    [
        ({"reservedCPUs": "5-6"}, "pinned_overlap", {"reservedCPUs": "6"}),
        ({"reservedCPUs": "7"}, "pinned_overlap", {"reservedCPUs": "6"}),
        ({"reservedCPUs": "0"}, "double_deduction", {"reservedCPUs": "0", "applyPolicy": "ReservedCPUsOnly"}),
        ({"resources": {"cpu": "1"}}, "double_deduction", {"resources": {"memory": "1Gi"}}),
        ({"reservedCPUs": "9-15"}, "oversold", {"reservedCPUs": "10-15"}),
    ],
)
def test_harm_needs_a_confirmation(rigged, body, code, harmless):
    by_kubelet = [{"namespace": "default", "name": "k", "uid": "u", "cpuset": "7", "managedByKubelet": True}]
    rig = rigged(
        reported={keys.KUBELET_CPU_POLICY: {"policy": "static", "reservedCPUs": "0,8"}, keys.POD_CPU_ALLOCS: by_kubelet}
    )
    rig.add(pinned_pod("db", rig.name, "4-5"), scene.pod("web", "8", on=rig.name))

    refused = rig.put(body)

    assert (refused.status_code, refused.json()["code"], codes(refused.json())) == (400, "unconfirmed", [code])
    assert (rig.annotations(), codes(preview(rig, harmless))) == ({}, [])
    assert rig.put(body, "confirm=true").status_code == 200
    assert rig.log("confirmed") == [([refused.json()["warnings"][0]["detail"]],)]


def test_affected_pods_are_named(rig):
    system = scene.pod("agent", None, on=rig.name, labels={keys.QOS_CLASS: "SYSTEM"})
    rig.add(pinned_pod("db", rig.name, "4-5"), pinned_pod("cache", rig.name, "6-7"), system)

    assert [(pod["name"], pod["effect"]) for pod in preview(rig, {"cpuset": "3-4"}, "system-qos")["pods"]] == [
        ("db", "is pinned to CPU 4, which this withholds"),
        ("agent", "moves to CPUs 3-4"),
    ]


def test_pods_that_cannot_be_read_are_unknown_rather_than_safe(rig):
    rig.mirrored.trouble("Pod", "forbidden").settle()

    shown = preview(rig, {"reservedCPUs": "0"})

    assert (shown["pods"], shown["pending"], shown["amounts"]["pinnable"]["after"]) == (None, None, None)
    assert shown["amounts"]["shared_pool"] == {"before": None, "after": None}
    assert codes(rig.put({"reservedCPUs": "0"}).json()) == ["unchecked"]
