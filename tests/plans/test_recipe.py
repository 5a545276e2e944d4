"""What a plan's commands make, and that kubectl and a real API server take them."""

import os
import subprocess
import threading
from pathlib import Path

import pytest
import yaml

from koordweb import wording
from koordweb.engine.plans.plan import PLAN_KEY, Move, Placement, Plan
from koordweb.engine.plans.recipe import recipe_for
from koordweb.kube import keys
from koordweb.kube.messages import verbatim
from tests.engine.builders import NOW, Cluster, component, make, node, pod, quota, reservation, scheduler_config
from tests.support.programs import eventually, program

GANG = {"gang.scheduling.koordinator.sh/name": "train", "gang.scheduling.koordinator.sh/min-available": "1"}


def owned(name, cpu, by="web", kind="ReplicaSet", **options):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": by, "uid": f"uid-{by}", "controller": True}
    return pod(name, cpu, meta={"ownerReferences": [owner]}, terminationGracePeriodSeconds=0, **options)


def plan_of(*moves, starts=(), remove=()):
    moved = [Move("default", *move) for move in moves]
    placed = [Placement("default", *placement) for placement in starts]
    return Plan("remove" if remove else "start", NOW, True, verbatim(""), 1, 1, moved, placed, list(remove))


def text_of(steps):
    return "\n".join(command for step in steps for command in step.commands)


def reservations_in(recipe):
    texts = (part.partition("\nMANIFESTS")[0] for part in text_of(recipe.steps).split("<<'MANIFESTS'\n")[1:])
    return {found["metadata"]["name"]: found for text in texts for found in yaml.safe_load_all(text)}


def one_move(*more, moved=None, waiting=None, **settings):
    moved, waiting = moved or owned("web-0", "2", on="a"), waiting or pod("big", "8")
    cluster = Cluster(node("a"), node("b"), moved, waiting, *more, **settings)
    return recipe_for(cluster.state, plan_of(("web-0", "a", "b"), starts=[("big", "a")]), "p")


def cautions(recipe):
    return {caution.code.removeprefix("recipe.") for caution in recipe.cautions} - {"stops-first"}


def test_reservations_neither_preempt_nor_join_a_gang_or_a_quota():
    labels = {keys.QOS_CLASS: "LSR", keys.QUOTA_NAME: "default"}
    member = owned("big", "8", "train", "Job", labels=labels, annotations=GANG)

    made = reservations_in(one_move(quota("default", "1", "2"), reservation(on="b"), waiting=member))

    steering, hold = made["p-move-1"]["spec"], made["p-hold-1"]["spec"]
    assert [own["template"]["spec"]["preemptionPolicy"] for own in (steering, hold)] == ["Never", "Never"]
    assert hold["template"]["metadata"] == {"namespace": "kube-public", "labels": {keys.QOS_CLASS: "LSR"}}
    assert hold["template"]["spec"]["tolerations"] == [{"key": PLAN_KEY, "operator": "Exists"}]
    assert [own["owners"][0]["controller"]["uid"] for own in (steering, hold)] == ["uid-web", "uid-train"]
    assert (steering["allocatePolicy"], hold.get("allocatePolicy")) == ("Aligned", None)


def test_the_cautions_are_those_of_this_cluster():
    many, fenced = [node(f"n{number}") for number in range(100)], [{"key": PLAN_KEY, "effect": "NoSchedule"}]
    stock = one_move(moved=owned("web-0", "2", on="a", schedulerName="default-scheduler"), release="v1.7")

    assert cautions(one_move(release="v1.7")) == set()
    assert cautions(one_move(component(tag="v1.8.0"), release="")) == {"may-crash"}
    assert cautions(one_move(component(tag="v1.8.1"), release="")) == set()
    assert cautions(one_move(*many, release="v1.7")) == {"may-miss"}
    assert cautions(one_move(node("c", taints=fenced), release="v1.7")) == {"other-plan"}
    assert cautions(one_move(moved=owned("web-0", "2", kind="Job", on="a"), release="v1.7")) == {"of-jobs"}
    assert (cautions(stock), list(reservations_in(stock))) == ({"unsteered"}, ["p-hold-1"])
    assert "default/web-0" in wording.say(stock.cautions[-1])


def test_a_scheduler_that_scores_every_node_misses_no_target():
    config = scheduler_config()
    config["data"]["koord-scheduler-config"] += "percentageOfNodesToScore: 100\n"

    assert cautions(one_move(config, *(node(f"n{number}") for number in range(100)), release="v1.7")) == set()


def test_a_target_that_is_itself_fenced_is_reserved_and_opened_at_its_turn():
    pods = [owned("web-0", "4", on="a"), owned("web-1", "6", on="b")]
    state = Cluster(node("a"), node("b"), node("c"), *pods, pod("big", "8")).state

    text = text_of(recipe_for(state, plan_of(("web-1", "b", "c"), ("web-0", "a", "b")), "p").steps)

    marks = ("pods/web-1/", "name: p-move-2", f"nodes b {PLAN_KEY}-", "pods/web-0/", f"nodes b {PLAN_KEY}=")
    assert sorted(marks, key=text.index) == list(marks)


def test_a_pod_without_a_uid_gets_no_commands():
    moved = owned("web-0", "2", on="a")
    del moved["metadata"]["uid"]

    assert text_of(one_move(moved=moved).steps) == ""


class Stage:
    """A real API server, on which the test plays the scheduler and the controllers."""

    def __init__(self, plane):
        self.plane, self.kubeconfig = plane, plane.kubeconfig()

    def create(self, *manifests):
        for manifest in manifests:
            self.plane.create(manifest)

    def all(self, kind):
        return {own["metadata"]["name"]: own | {"kind": kind} for own in self.plane.get(kind)["items"]}

    def recipe(self, plan, name):
        return recipe_for(Cluster(*self.all("Node").values(), *self.all("Pod").values()).state, plan, name)

    def start(self, steps, patience=60):
        variables = {"KUBECONFIG": str(self.kubeconfig), "PAUSE": "0.1", "PATIENCE": str(patience)}
        variables |= {"PATH": f"{Path(program('kubectl')).parent}:{os.defpath}", "HOME": str(self.plane.folder)}
        script = ["sh", "-euc", text_of(steps)]
        return subprocess.Popen(script, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def run(self, steps, **options):
        with self.start(steps, **options) as shell:
            errors = shell.stderr.read()
        return shell.returncode, errors

    def reserve(self, name):
        eventually(lambda: self.plane.patch("Reservation", name, {"status": {"phase": "Available"}}, "", "/status"))

    def fenced(self):
        taints = {name: own["spec"].get("taints", []) for name, own in self.all("Node").items()}
        return [name for name in taints if any(taint["key"] == PLAN_KEY for taint in taints[name])]


@pytest.fixture
def stage(control_plane):
    return Stage(control_plane)


def test_the_commands_keep_the_budget_and_the_room_and_clean_up(stage):
    plane, ready = stage.plane, {"conditions": [{"type": "Ready", "status": "True"}]}
    web = owned("web-0", "2", on="a", labels={"app": "web"}, status=ready)
    budget = make("PodDisruptionBudget", "web", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}})
    stage.create(node("a"), node("b"), node("c"), web, owned("web-1", "2", on="b"), pod("big", "8"), budget)
    # A sibling that is on its way out, as after an earlier move, must not be counted on.
    plane.call("DELETE", plane.path("Pod", "web-1", "default"), params={"gracePeriodSeconds": 600})

    def allow(count):
        status = {
            "observedGeneration": 1,
            "disruptionsAllowed": count,
            "desiredHealthy": 1,
            "currentHealthy": 1 + count,
        }
        plane.patch("PodDisruptionBudget", "web", {"status": status}, "default", "/status")

    def happened(check):
        eventually(lambda: check() or shell.poll() is not None)
        assert shell.poll() is None, shell.stderr.read()

    allow(0)
    recipe = stage.recipe(plan_of(("web-0", "a", "b"), starts=[("big", "a")]), "p")
    shell = stage.start(recipe.steps)
    watchdog = threading.Timer(90, shell.kill)
    watchdog.start()
    try:
        happened(lambda: "p-move-1" in stage.all("Reservation"))
        assert (stage.fenced(), "web-0" in stage.all("Pod")) == (["a"], True)
        stage.reserve("p-move-1")
        assert "TooManyRequests" in shell.stderr.readline()
        allow(1)
        happened(lambda: "web-0" not in stage.all("Pod"))
        plane.delete("Pod", "web-1", "default")
        # It misses its target, which is no reason to stop.
        stage.create(owned("web-2", "2", on="c"))
        assert stage.fenced() == ["a"]
        stage.reserve("p-hold-1")
        happened(lambda: "koordweb/retry" in stage.all("Pod")["big"]["metadata"].get("annotations", {}))
        assert (stage.fenced(), len(stage.all("Reservation"))) == ([], 2)
        binding = {"metadata": {"name": "big"}, "target": {"kind": "Node", "name": "a"}}
        plane.call("POST", plane.path("Pod", "big", "default") + "/binding", binding)
        assert shell.wait() == 0, shell.stderr.read()
    finally:
        watchdog.cancel()
        shell.kill()
        shell.communicate()

    assert stage.all("Reservation") == {}
    assert "annotations" not in stage.all("Pod")["big"]["metadata"]


def test_no_pod_is_evicted_without_its_place_or_in_place_of_another_and_abandoning_takes_all_back(stage):
    stage.create(node("d"), node("e"), node("f"), owned("db-0", "2", "db", "StatefulSet", on="d"))
    recipe = stage.recipe(plan_of(("db-0", "d", "e"), remove=["d", "f"]), "q")

    status, errors = stage.run(recipe.steps, patience=0)
    assert (status, stage.fenced(), "db-0" in stage.all("Pod")) == (1, ["d", "f"], True)
    assert "Gave up waiting for: reserved q-move-1" in errors

    stage.reserve("q-move-1")
    stage.plane.delete("Pod", "db-0", "default")
    stage.create(owned("db-0", "2", "db", "StatefulSet", on="e"))
    assert stage.run(recipe.steps[:-1]) == (0, "")
    assert "db-0" in stage.all("Pod")
    assert [name for name, own in stage.all("Node").items() if own["spec"].get("unschedulable")] == ["d", "f"]

    stage.plane.patch("Node", "f", {"spec": {"taints": [{"key": PLAN_KEY, "value": "q", "effect": "NoSchedule"}]}})
    assert stage.run(recipe.abandon)[0] == 0
    assert (stage.fenced(), stage.all("Reservation")) == ([], {})
    assert not any(own["spec"].get("unschedulable") for own in stage.all("Node").values())
