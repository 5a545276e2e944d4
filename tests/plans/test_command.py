"""`koordweb plan`."""

import json

import pytest

from koordweb.cli.main import main
from koordweb.kube.kinds import KINDS
from tests.engine.builders import NOW, container, node, pod
from tests.plans.clusters import POOL, big, owned
from tests.support import scene


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    def plan(goal, *options, status=0):
        assert main(["plan", goal, "dump.json", "--at", NOW.isoformat(), *options]) == status
        out, err = capsys.readouterr()
        return err if status else out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    items = [big("a"), node("b", "4"), owned("x", "4", on="a"), pod("job", "8")]
    (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": items}))
    each = {"containers": [container("3")], "nodeSelector": {"pool": "big"}}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": each}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    (tmp_path / "web.json").write_text(json.dumps(deployment))
    return plan


def test_json_has_the_steps_of_each_goal(run):
    start = json.loads(run("start", "--pod", "default/job", "-o", "json"))

    assert [(m["namespace"], m["name"], m["from"], m["to"]) for m in start["moves"]] == [("default", "x", "a", "b")]
    assert [(p["name"], p["to"]) for p in start["placements"]] == [("job", "a")]
    assert start["script"].startswith("#!/bin/sh\n# Moving 1 pod would start Pod default/job.\n")
    assert json.loads(run("remove", "-l", POOL, "-o", "json"))["remove"] == ["a"]
    assert json.loads(run("add", "-l", POOL, "-o", "json"))["add"] == [{"name": "a-copy-1", "like": "a"}]


def test_the_terminal_leads_with_the_answer(run):
    found, none = run("start", "--try", "web.json"), run("start", "--pod", "job", "--exclude-label", "app=x")

    assert found.startswith("Moving 1 pod would start the manifest.\nNo plan does better.\n")
    assert "default/x: from a to b" in found and "default/web-1: on a" in found
    assert "/api/v1/namespaces/default/pods/x/eviction" in found and "kubectl" not in none
    assert none.startswith("No moves were found that start Pod default/job.")
    assert "a: Pod default/x is excluded from the plan." in none


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["start"], "Give one of --pod"),
        (["start", "--pod", "default/x"], "No Pod 'default/x' is waiting for a node."),
        (["start", "--pod", "job", "--exclude-label", "a=("], "--exclude-label: "),
        (["remove", "-l", "pool=none"], "--selector: "),
        (["add", "-l", POOL, "--exclude-node", "z"], "--exclude-node: "),
    ],
)
def test_a_bad_question_names_its_fault(run, arguments, said):
    assert said in run(*arguments, status=2)


def test_a_misspelt_namespace_does_not_pass_for_an_excluded_one(run):
    said = run("start", "--pod", "job", "--exclude-namespace", "defualt", status=2)

    assert "The cluster has no namespace defualt" in said
    assert "Pod default/x is excluded" in run("start", "--pod", "job", "--exclude-namespace", "default")


def test_no_pod_is_moved_on_an_export_that_has_lost_local_volumes_and_marks(run, tmp_path):
    dump = json.loads((tmp_path / "dump.json").read_text())

    def removal(kinds):
        lists = [{"name": kind, "kind": kind, "state": "listed"} for kind in kinds]
        export = {"koordwebFormat": 1} | dump | {"capture": {"at": NOW.isoformat(), "lists": lists}}
        (tmp_path / "dump.json").write_text(json.dumps(export))
        return json.loads(run("remove", "-l", POOL, "-o", "json"))

    old = removal(KINDS.keys() - {"PodDisruptionBudget"})

    assert removal(KINDS)["remove"] == ["a"]
    assert (old["found"], old["moves"], old["script"]) == (False, [], None)
    assert "Export the cluster again" in old["headline"]


def test_a_misspelt_label_does_not_pass_for_an_excluded_one(run):
    said = run("start", "--pod", "job", "--exclude-label", "app=x", "--exclude-label", "ap=x", status=2)

    assert "--exclude-label: No pod matches 'ap=x', so excluding it would protect nothing." in said


@pytest.mark.parametrize(
    "command",
    [
        "why --from dump.json -n default -- job",
        "why job -n default -o markdown --from dump.json",
        "analyze dump.json",
        "analyze dump.json --try job.json",
    ],
)
def test_scattered_room_comes_with_the_command_that_plans(run, tmp_path, capsys, command):
    items = [node("a", "8"), node("b", "8"), owned("x", "4", on="a"), owned("y", "4", on="b")]
    waiting = [] if "--try" in command else [pod("job", "8")]
    (tmp_path / "dump.json").write_text(json.dumps([*items, *waiting]))
    (tmp_path / "job.json").write_text(json.dumps(scene.pod("job", "8")))

    assert main(command.split()) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if "koordweb plan start" in line]

    assert main(line.replace("DUMP", "dump.json").split()[1:]) == 0
    assert capsys.readouterr().out.startswith("Moving 1 pod would start")
