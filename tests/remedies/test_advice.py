"""Combinations, gangs, tried manifests, and the bounds on the search."""

from itertools import count

import msgspec
import pytest

from koordweb.engine.explain.advice import Advice
from koordweb.engine.remedies import advise
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.pods import Resources
from koordweb.kube.quantity import nanos
from koordweb.wording import say
from tests.engine.builders import make, node, pod, quota, read, reservation
from tests.engine.test_gangs import members
from tests.remedies.checking import Scene
from tests.remedies.test_constraints import TAINT


def test_where_no_single_change_is_enough_the_nearest_node_is_opened():
    far = node("a", "1", unschedulable=True, taints=[TAINT])
    (remedy,) = Scene(far, node("b", unschedulable=True), pod("p", "9")).remedies().values()
    assert (remedy.code, remedy.text) == (
        "combination",
        "Uncordon node b. Lower its cpu request from 9 cores to 8 cores.",
    )


def test_a_combination_holds_no_step_that_it_can_do_without():
    holds = reservation("small", "1"), reservation("large", "7")
    (remedy,) = Scene(node(taints=[TAINT]), *holds, pod("p", "6")).remedies().values()
    assert remedy.text == "Tolerate the taint dedicated=db:NoSchedule. Delete the idle Reservation large on a."


def test_a_change_after_which_the_verdict_is_unknown_is_no_remedy():
    scene = Scene(node(), pod("p", "9", resourceClaims=[{"name": "gpu"}]))
    assert (scene.blocked(), scene.remedies()) == (["p"], {})


@pytest.mark.parametrize("subject", [pod("p", "1"), pod("p", "99", schedulerName="volcano")])
def test_only_a_blocked_pod_is_advised(subject):
    assert Scene(node(), subject).advice() == {"p": Advice()}


@pytest.mark.parametrize("where", ["stored", "tried"])
def test_a_gang_is_changed_in_all_its_waiting_members(where):
    gang = members(3)
    scene = Scene(node(), *gang) if where == "stored" else Scene(node(), tried=gang)
    remedies = scene.remedies("g-1")
    assert [remedy.text for remedy in remedies.values()] == [
        "Lower its cpu request from 3 cores to 2.666 cores. This changes all 3 waiting members of its gang.",
        "Lower the minimum of gang default/g from 3 to 2. This changes all 3 waiting members of its gang.",
    ]


def test_members_of_different_shapes_share_their_gangs_remedies():
    scene = Scene(node(), *members(1, "1", needs=3), *members(2, "4", needs=3, start=1))
    driver, worker = (scene.remedies(name)["lower-request"] for name in ("g-0", "g-2"))
    assert driver.changes == worker.changes
    assert [change.name for change in driver.changes] == ["g-1", "g-2"]
    assert (
        driver.text == "Change 2 of the 3 waiting members of its gang, g-1 and g-2. "
        "For each of them: Lower its cpu request from 4 cores to 3.5 cores."
    )


def test_a_gang_may_need_several_nodes_opened():
    nodes = (node(name, unschedulable=True) for name in "abc")
    assert Scene(*nodes, *members(2, "8")).remedies("g-0")["combination"].commands == [
        "kubectl uncordon node/a",
        "kubectl uncordon node/b",
    ]


def test_a_quota_is_raised_for_the_whole_gang():
    gang = members(4, "2", labels={keys.QUOTA_NAME: "team"})
    remedy = Scene(node(), quota("team", "0", "3"), *gang).remedies("g-0")["raise-quota"]
    assert remedy.text == "Raise quota team's max cpu by 5 cores to 8 cores."


def test_missing_members_are_asked_for_in_words():
    group = make("PodGroup", "g", spec={"minMember": 4})
    scene = Scene(node(), group, *(pod(name, labels={"pod-group.scheduling.sigs.k8s.io": "g"}) for name in "pq"))
    assert scene.advice()["p"].suggestions == [
        "Supply 2 more members of gang default/g, which has 2 of the 4 that it needs."
    ]
    assert [change.kind for change in scene.remedies()["lower-gang-minimum"].changes] == ["PodGroup"]


def test_a_missing_claim_is_asked_for_in_words():
    advice = Scene(node(), pod(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])).advice()["p"]
    assert advice == Advice([], ['Create the claim that it mounts (persistentvolumeclaim "data" not found).'])


def test_pods_of_one_shape_share_a_search_and_each_gets_its_own_changes():
    def runs(*names):
        scene, asked = Scene(node(), *(pod(name, "9") for name in names)), count()
        advice = scene.advice(out_of_time=lambda: next(asked) < 0)
        assert [[c.name for r in advice[name].remedies for c in r.changes] for name in names] == [[n] for n in names]
        return next(asked)

    assert runs("p", "q", "r") == runs("p")


def test_patches_aim_at_the_manifest_as_written():
    def admit(written):
        millicores = {keys.BATCH_CPU: str(nanos(written.spec.containers[0].resources.limits["cpu"]) // 10**6)}
        stored = msgspec.convert(msgspec.to_builtins(written), type(written))
        stored.spec.containers[0].resources = Resources(millicores, millicores)
        return stored

    scene = Scene(node(offers={keys.BATCH_CPU: "2500"}))
    (remedy,) = advise(*read([pod(limits={"cpu": "3500m"})]), scene.cluster.state, admit=admit).remedies
    assert remedy.changes[0].patch == [
        {"op": "add", "path": "/spec/containers/0/resources/limits/cpu", "value": "2500m"}
    ]
    assert (remedy.commands, say(remedy.note)) == ([], "Make this change in the manifest before you apply it.")


def test_a_search_that_runs_out_of_time_says_so_and_keeps_what_it_has():
    scene = Scene(node("a", "6"), node("b", unschedulable=True), pod("p", "7"))
    whole, seen = scene.advice()["p"], set()
    for allowed in range(20):
        asked = count()
        advice = scene.advice(out_of_time=lambda asked=asked, allowed=allowed: next(asked) >= allowed)["p"]
        assert all(remedy in whole.remedies for remedy in advice.remedies)
        seen.add((len(advice.remedies), advice.stopped_early))
    assert seen == {(0, True), (1, True), (2, False)}


def looking_up(scene, lookup):
    state = scene.cluster.state
    return ClusterState(state.ledgers, state.objects, state.installation, state.now, lookup)


def test_few_nodes_are_looked_up_and_each_once():
    scene, asked = Scene(*(node(f"n{at}", unschedulable=True) for at in range(200)), pod("p", "9")), []
    state = looking_up(scene, lambda names: asked.extend(names) or scene.cluster.objects.by_node)
    assert advise(scene.subjects[0], state).remedies
    assert 0 < len(asked) == len(set(asked)) <= 10


def test_a_node_that_has_gone_since_the_snapshot_is_passed_over():
    scene = Scene(node(unschedulable=True), pod())
    assert advise(scene.subjects[0], looking_up(scene, lambda names: {})).remedies == []


@pytest.mark.parametrize("text", ["", "[]", "null", "{", '{"resources":{"cpu":"1e30"}}', '{"reservedCPUs":"3-1"}'])
def test_malformed_annotations_raise_nothing(text):
    names = (keys.NODE_RESERVATION, keys.USAGE_THRESHOLDS, keys.RESOURCE_SPEC, keys.RESERVATION_AFFINITY)
    odd = dict.fromkeys(names, text)
    scene = Scene(node(annotations=odd), pod("p", "9", annotations=odd))
    advice = scene.advice()["p"]
    assert scene.remedies() or advice.suggestions
