"""What if the cluster were changed?"""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from koordweb.analysis import whatif
from koordweb.engine.ledger.cpus import machine
from koordweb.engine.ledger.koordlet import pick_cpus
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.kube import cpulist, keys
from koordweb.sources.demo.machines import Pool, topology_json
from tests.engine.test_recordings import RECORDINGS, cluster_of, load, offered
from tests.support import scene

SITUATIONS = scene.five_situations()[len(scene.installation()) :]


def flips(answer):
    return {change["name"]: (change["before"], change["after"]) for change in answer["pending"]}


def owned(pod, kind="ReplicaSet"):
    pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": "owner", "controller": True}]
    return pod


def test_a_node_reservation_lowers_schedulable_pinnable_and_batch(ask):
    edit = {keys.NODE_RESERVATION: {"reservedCPUs": "0-5"}}

    answer = ask(SITUATIONS, annotations={"policy-cpus": edit, "counted-once": edit})

    node = answer["nodes"][1]
    assert (node["name"], node["schedulable"]["cpu"]) == ("policy-cpus", {"before": 16000, "after": 10000})
    assert node["pinnable"] == {"before": 12, "after": 10}
    assert node["computed"][keys.BATCH_CPU] == {"before": 5600, "after": 3600}
    assert answer["gained"]["cpu"] == -12000
    assert flips(answer) == {"six": ("fits", "blocked")}


def test_removing_system_qos_lets_a_pinned_pod_fit(ask):
    assert flips(ask(SITUATIONS, annotations={"system-qos": {keys.SYSTEM_QOS: None}})) == {
        "pinned": ("blocked", "fits")
    }


def test_an_annotation_that_koordinator_would_ignore_is_pointed_out(ask):
    answer = ask(SITUATIONS, annotations={"classes": {keys.NODE_RESERVATION: '{"resources":{"cpu":"1C"}}'}})

    assert answer["nodes"] == []
    assert answer["notes"][0].startswith("classes: ") and "ignored whole" in answer["notes"][0]


def test_findings_that_an_annotation_would_bring_are_noted(ask):
    answer = ask(SITUATIONS, annotations={"policy-cpus": {keys.NODE_RESERVATION: {"reservedCPUs": "90-91"}}})

    assert any("90-91" in note for note in answer["notes"])


def test_a_misspelt_annotation_is_refused(ask):
    error = ask(SITUATIONS, 400, annotations={"policy-cpus": {keys.NODE_RESERVATION + "s": "{}"}})

    assert f"Write {keys.NODE_RESERVATION}" in error["detail"]


def test_colocation_settings_move_batch_and_the_pods_that_wait_for_it(ask):
    spark = scene.pod("spark", None, labels={keys.QOS_CLASS: "BE"})
    spark["spec"]["containers"][0]["resources"] = {"requests": {keys.BATCH_CPU: "8000"}}

    answer = ask([*SITUATIONS, spark], colocation={"cpuReclaimThresholdPercent": 70})

    assert {node["name"]: node["computed"][keys.BATCH_CPU]["after"] for node in answer["nodes"]} == {
        "classes": 8200,
        "policy-cpus": 7200,
        "policy-default": 7200,
    }
    assert flips(answer) == {"spark": ("blocked", "fits")}


def test_another_release_is_rehearsed(ask):
    sidecar = scene.pod("sidecar", "1", initContainers=[{"name": "proxy", "restartPolicy": "Always"}])

    assert flips(ask([*SITUATIONS, sidecar], koordinator="v1.7")) == {"sidecar": ("fits", "blocked")}
    assert flips(ask([*SITUATIONS, sidecar], koordinator="v1.8")) == {}


def test_a_drain_names_the_pods_left_without_a_place(ask):
    cluster = [
        *(scene.node("a"), scene.node("b", "8")),
        owned(scene.pod("important", "5", on="a", priority=10)),
        owned(scene.pod("ordinary", "5", on="a")),
        owned(scene.pod("small", "1", on="a")),
        owned(scene.pod("agent", "1", on="a"), "DaemonSet"),
        scene.pod("bare", "1", on="a"),
        scene.pod("waiting", "4"),
    ]

    answer = ask(cluster, drain=["a"])

    assert (answer["drain"]["evicted"], answer["drain"]["placed"]) == (4, 2)
    assert [pod["name"] for pod in answer["drain"]["stranded"]] == ["bare", "ordinary"]
    assert flips(answer) == {"waiting": ("fits", "blocked")}


def remedies(answer):
    return {remedy["code"]: remedy for remedy in answer["workloads"][0]["explanation"]["remedies"]}


def test_a_remedy_after_a_drain_counts_the_pods_that_moved(ask):
    reserving = scene.node("b", "8", annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "3"}}})
    cluster = [scene.node("a"), reserving, owned(scene.pod("moves", "4", on="a"))]

    assert "change-apply-policy" not in remedies(ask(cluster, drain=["a"], manifest=scene.pod("web", "6")))
    assert "change-apply-policy" in remedies(ask(cluster, drain=["a"], manifest=scene.pod("web", "4")))


def test_a_remedy_starts_from_the_proposal(ask):
    node = scene.node("a", "8", annotations={keys.NODE_RESERVATION: {"resources": {"cpu": "1"}}})
    proposal = {"a": {keys.NODE_RESERVATION: {"resources": {"cpu": "6"}}}}

    found = remedies(ask([node], annotations=proposal, manifest=scene.pod("web", "4")))

    assert found["shrink-reserved-cpus"]["text"] == "Reserve 4 instead of 6 CPUs on a."


@pytest.mark.parametrize(("room", "placed"), [("12", 3), ("8", 0)])
def test_a_drained_gang_starts_again_whole_or_not_at_all(ask, room, placed):
    gang = {"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": "3"}
    members = [owned(scene.pod(f"g-{i}", "4", on="a", annotations=gang)) for i in range(3)]
    late = scene.pod("g-3", "0", annotations=gang)

    answer = ask([scene.node("a"), scene.node("b", room), *members], drain=["a"], manifest=late)

    assert (answer["drain"]["placed"], len(answer["drain"]["stranded"])) == (placed, 3 - placed)
    report = answer["workloads"][0]["explanation"]["gang"]
    assert (report["present"], report["bound"]) == (4, placed)


def test_a_manifest_is_tried_on_the_cluster_as_the_proposal_leaves_it(ask):
    cluster, pod = [scene.node("a"), scene.node("b", "8")], scene.pod("web", "12")

    verdicts = [
        ask(cluster, manifest=pod, drain=nodes)["workloads"][0]["explanation"]["verdict"] for nodes in (["b"], ["a"])
    ]

    assert verdicts == ["fits", "blocked"]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"drain": ["nope"]}, "drain: the cluster has no node nope"),
        ({"drain": "classes"}, "drain: Expected a list"),
        ({"annotations": {"classes": {"note": "x"}}}, "Koordinator reads no annotation note"),
        ({"colocation": {"cpuReclaimPercent": 70}}, "colocation.cpuReclaimPercent: v1.8 calculates with no such"),
        ({"colocation": {"cpuReclaimThresholdPercent": "70"}}, "koord-manager would reject it"),
        ({"koordinator": "v2"}, "not one of v1.5, v1.6, v1.7, v1.8"),
    ],
)
def test_a_bad_proposal_is_named(ask, question, words):
    assert words in ask(SITUATIONS, 400, **question)["detail"]


def test_work_that_runs_out_of_time_says_so_and_claims_nothing_more(ask, monkeypatch):
    monkeypatch.setattr(whatif, "SECONDS", -1)
    nodes = [scene.node(f"n{number}") for number in range(101)]

    answer = ask(nodes, koordinator="v1.7", manifest=scene.pod("web", "1"))

    assert answer["stopped_early"].startswith("Time ran out after 100 of 101 nodes")
    assert (answer["pending"], answer["workloads"]) == (None, [])


def test_nothing_is_written_and_later_answers_are_untouched(mirrored, api):
    explanation = "/api/v1/clusters/test/pods/default/six/explanation/"
    question = {"drain": ["counted-once"], "colocation": {"enable": False}, "manifest": scene.pod("six", "1")}
    before = api.get(explanation).json()

    with CaptureQueriesContext(connection) as queries:
        assert api.post("/api/v1/clusters/test/simulate/", question, content_type="application/json").status_code == 200

    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert api.get(explanation).json() == before


def test_without_pods_there_is_no_answer(mirrored, api):
    mirrored.trouble("Pod", "forbidden").settle()

    response = api.post("/api/v1/clusters/test/simulate/", {"drain": ["classes"]}, content_type="application/json")

    assert (response.status_code, response.json()["code"]) == (409, "not_ready")


@pytest.mark.parametrize(("count", "cpus"), [(3, "0-1,8"), (8, "0-3,8-11"), (10, "0-4,8-12"), (17, "")])
def test_koordlet_picks_whole_sockets_then_cores(count, cpus):
    assert cpulist.render(pick_cpus(machine(topology_json(Pool("test", 16, 64))), count)) == cpus


@pytest.mark.parametrize("path", [path for path in RECORDINGS if path.name.startswith(("batch-", "mid-", "mixed-001"))])
def test_colocation_settings_give_the_same_from_a_ledgers_sums_as_from_its_objects(path):
    recording = load(path)
    probes = [manifest for probe in recording["probes"] for manifest in offered(probe)]
    cluster = cluster_of(recording, [*recording["cluster"]["items"], *probes])
    bare = [replace(ledger, manager=None, takes_figures_as_they_are=False) for ledger in cluster.state.ledgers]
    slow = ClusterState.of(cluster.objects, cluster.installation, cluster.now, bare)
    settings = {"enable": True, "cpuReclaimThresholdPercent": 95, "memoryCalculatePolicy": "maxUsageRequest"}

    answers = [simulate(state, Proposal(colocation=settings), None) for state in (cluster.state, slow)]

    assert any(ledger.takes_figures_as_they_are for ledger in cluster.state.ledgers)
    assert answers[0] == answers[1]
