"""Documents and changes act together, as they would in the cluster."""

import json
import subprocess

import jsonpatch
import pytest
import yaml

from koordweb.cli.main import main
from koordweb.kube import keys
from tests.support import scene
from tests.support.mirrored import Mirrored

NODES = [scene.node("a", "8"), scene.node("b", "4")]
WEB = {"app": "web"}
HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture
def analyze(tmp_path, capsysbinary):
    """`analyze(objects, documents, *options)` gives the JSON, with the exit status under `status`."""

    def run(objects, documents=(), *options, output="json"):
        (tmp_path / "dump").write_text(json.dumps([*scene.installation(), *objects]))
        (tmp_path / "new").write_text(yaml.safe_dump_all(documents))
        tried = ["--try", str(tmp_path / "new")] if documents else []
        status = main(["analyze", str(tmp_path / "dump"), *tried, *options, "-o", output])
        out, error = (text.decode() for text in capsysbinary.readouterr())
        return (json.loads(out) if output == "json" and status < 2 else {"text": out + error}) | {"status": status}

    return run


def workload(kind, cpu, name="web", pod=None, annotations=None, **spec):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels, "annotations": annotations or {}},
        "spec": scene.pod_spec(cpu, **pod or {}),
    }
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def running(name, cpu, on, kind="ReplicaSet", owner="web-5d9c", labels=WEB, **spec):
    pod = scene.pod(name, cpu, on=on, labels=labels, **spec)
    pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner, "controller": True}]
    return pod


def pooled(name, **labels):
    node = scene.node(name)
    node["metadata"]["labels"] |= labels
    return [node, scene.metric(name)]


def quota(name, low, high):
    return scene.manifest("ElasticQuota", name, "default", spec={"min": {"cpu": low}, "max": {"cpu": high}})


def budget(allowed, name="web"):
    spec = {"selector": {"matchLabels": WEB}}
    return scene.manifest("PodDisruptionBudget", name, "default", spec=spec, status={"disruptionsAllowed": allowed})


def fits(report):
    return [trial["replicas"]["fit"] for trial in report["tried"]]


def test_each_workload_counts_against_the_next_unless_each_is_judged_alone(analyze):
    documents = [scene.reservation(f"r{n}", "6", None, "web") for n in range(3)]

    assert fits(analyze(NODES, documents)) == [1, 0, 0]
    assert fits(analyze(NODES, documents, "--each")) == [1, 1, 1]
    assert fits(analyze(NODES, [workload("Deployment", "4", n, replicas=2) for n in "pq"])) == [2, 1]
    assert fits(analyze(NODES, [workload("DaemonSet", "3"), scene.pod("late", "6")])) == [2, 0]


@pytest.mark.parametrize("step", [1, -1])
def test_a_reservation_is_there_for_its_owners_wherever_it_stands(analyze, step):
    owners = workload("Deployment", "3", replicas=2, annotations={keys.RESERVATION_AFFINITY: "{}"})

    assert fits(analyze(NODES, [scene.reservation("r", "6", None, "web"), owners][::step]))[::step] == [1, 2]


def test_a_pod_waits_for_the_later_one_that_its_affinity_asks_for(analyze):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": WEB}}
    follower = scene.pod(
        "cache", "1", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    )

    assert fits(analyze(NODES, [follower, workload("Deployment", "1")])) == [1, 1]


def test_a_pending_owner_starts_in_a_new_reservation(analyze):
    owner = scene.pod("owner", "1", labels=WEB, annotations={keys.RESERVATION_AFFINITY: {}})

    [change] = analyze([*NODES, owner], [scene.reservation("r", "6", None, "web")])["what_if"]["pending"]

    assert (change["before"], change["after"], change["node"]) == ("blocked", "fits", "a")


def test_a_reservation_that_has_its_node_is_changed_there(analyze):
    cluster = [*NODES, scene.reservation("r", "6", "a", "other")]

    assert fits(analyze(cluster, [scene.reservation("r", "6", None, "web"), workload("Deployment", "6")])) == [1]


def test_nothing_is_said_to_fit_behind_pods_that_could_not_be_placed(analyze):
    foreign = scene.pod("first", "8", schedulerName="volcano")

    assert fits(analyze(NODES, [foreign, scene.pod("second", "8")])) == [None, None]


def test_a_changed_node_keeps_what_the_manifest_leaves_out(analyze):
    labelled = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b", "labels": {"disk": "ssd"}}}
    choosy = workload("Deployment", "2", replicas=5, pod={"nodeSelector": {"disk": "ssd"}})

    assert fits(analyze(NODES, [choosy, labelled])) == [2]
    assert fits(analyze(NODES, [scene.pod("big", "30"), scene.node("new", "32")])) == [1]


def test_a_quota_is_refused_or_names_who_loses(analyze):
    cluster = [*NODES, quota("team", "2", "8"), scene.pod("busy", "6", on="a", labels={keys.QUOTA_NAME: "team"})]
    cluster[len(NODES)]["metadata"]["annotations"][keys.QUOTA + "shared-weight"] = '{"cpu": "8"}'
    ready = scene.deployment("koord-manager") | {"status": {"readyReplicas": 1}}

    refused, lowered = (analyze([*cluster, ready], [quota("team", low, "4")]) for low in ("5", "2"))

    assert ([own["name"] for own in refused["refused"]], refused["what_if"]["losers"]) == (["team"], [])
    assert [(own["name"], own["after"], own["held"]) for own in lowered["what_if"]["losers"]] == [("team", 4000, 6000)]


def test_the_managers_config_may_be_a_document_and_nodes_may_lose(analyze):
    batch = scene.pod("spark", None, on="n", labels={keys.QOS_CLASS: "BE"})
    batch["spec"]["containers"][0]["resources"] = {"requests": {keys.BATCH_CPU: "5000"}}

    answer = analyze([*pooled("n"), batch], [scene.colocation_config(cpuReclaimThresholdPercent=25)])["what_if"]

    assert [(own["name"], own["after"], own["held"]) for own in answer["losers"]] == [("n", 3000, 5000)]


@pytest.mark.parametrize(
    ("target", "fit"), [("Deployment/default/web", 1), ("pod/web-5d9c-x", 0), ("Reservation/r", 1), ("Node/b", 0)]
)
def test_what_is_deleted_gives_way_unless_it_is_made_again(analyze, target, fit):
    cluster = [*NODES, running("web-5d9c-x", "5", "a"), scene.reservation("r", "4", "b", "other")]

    assert fits(analyze(cluster, [scene.pod("new", "4")], "--delete", target)) == [fit]


def test_copies_of_a_node_bring_its_daemons_and_pending_pods_compete_for_them(analyze):
    cluster = [*pooled("n"), running("agent-x", "2", "n", "DaemonSet", "agent"), scene.pod("full", "14", on="n")]
    waiting = [scene.pod("too-big", "15"), *(scene.pod(f"p{n}", "8", priority=n) for n in range(4))]

    report = analyze(
        [*cluster, *waiting],
        [workload("Deployment", "4", replicas=9, pod={"schedulerName": "default-scheduler"})],
        "--add-nodes",
        "n=2",
    )

    answer = report["what_if"]
    assert (answer["starting"], fits(report)) == ({"fit": 4, "start": 2}, [2])
    assert {change["name"] for change in answer["pending"] if change["node"]} == {"p2", "p3"}
    assert [(n["name"], n["added"]) for n in answer["nodes"]] == [("n-copy-1", True), ("n-copy-2", True)]


def rolling(**update):
    return {"strategy": {"rollingUpdate": update}}


@pytest.mark.parametrize(
    ("cpu", "spec", "words"),
    [
        ("4", {}, "sticks at 0 of 3 new pods, with 3 old pods left"),
        ("4", rolling(maxUnavailable=1), "completes"),
        ("4", rolling(maxSurge=0, maxUnavailable="34%"), "completes"),
        ("4", {"strategy": {"type": "Recreate"}}, "completes"),
        ("4", {"replicas": 2}, "completes"),
        ("5", rolling(maxUnavailable=2), "sticks at 1 of 3 new pods, with 0 old pods left"),
        ("5", {"strategy": {"type": "Recreate"}}, "then only 1 of 3"),
    ],
)
def test_a_deployment_that_runs_is_rolled_out(analyze, cpu, spec, words):
    old = [running(f"web-5d9c-{n}", "4", node) for n, node in enumerate("aab")]
    other = running("web-cache-7f-x", None, "a", owner="web-cache-7f")

    report = analyze(
        [*NODES, *old, other], [workload("Deployment", cpu, **{"replicas": 3} | spec)], "--fail-on", "blocked"
    )

    rollout = report["tried"][0]["rollout"]
    assert words in rollout["detail"]
    assert ("Set maxUnavailable to 1" in str(report["tried"][0]["explanation"]["suggestions"])) == (not spec)
    assert (rollout["running"], rollout["completes"], report["status"]) == (
        3,
        words == "completes",
        words != "completes",
    )


@pytest.mark.parametrize(
    ("kind", "cpu", "spec", "fit"),
    [
        ("StatefulSet", "4", {"replicas": 2}, 2),
        ("StatefulSet", "6", {"replicas": 2}, 0),
        ("StatefulSet", "6", {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 2}}}, 2),
        ("DaemonSet", "4", {}, 2),
        ("DaemonSet", "4", {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}, 1),
    ],
)
def test_other_controllers_roll_out_in_their_own_way(analyze, kind, cpu, spec, fit):
    old = [running(f"web-{n}", "4", node, kind, "web") for n, node in enumerate("ab")]

    [trial] = analyze([*NODES, *old], [workload(kind, cpu, **spec)])["tried"]

    assert (trial["replicas"]["fit"], trial["rollout"]["completes"]) == (fit, fit == 2)


def test_an_old_pod_that_was_pending_is_replaced_too(analyze):
    assert fits(
        analyze([*NODES, running("web-0", "8", None, "StatefulSet", "web")], [workload("StatefulSet", "8")])
    ) == [1]


def test_an_old_pod_takes_its_load_along(analyze):
    busy = scene.metric("a", {"web-0": "9"})
    busy["status"]["nodeMetric"]["nodeUsage"]["resources"]["cpu"] = "10"
    cluster = [scene.node("a"), busy, running("web-0", "8", "a", "StatefulSet", "web")]

    assert fits(analyze(cluster, [workload("StatefulSet", "8")])) == [1]
    assert fits(analyze(cluster, [scene.pod("new", "8")])) == [0]
    assert fits(analyze(cluster, [scene.pod("new", "8")], "--delete", "StatefulSet/web")) == [1]


@pytest.mark.parametrize("old", [[], [running("web-5d9c-x", "4", "a")]])
def test_remedies_make_room_for_every_replica(analyze, old):
    document = workload("Deployment", "4", replicas=4)

    [change] = analyze(NODES + old, [document])["tried"][0]["explanation"]["remedies"][0]["changes"]

    assert fits(analyze(NODES + old, [jsonpatch.apply_patch(document, change["patch"])])) == [4]


POOLS = [*pooled("g1", pool="gpu", zone="a"), *pooled("g2", pool="gpu"), *pooled("c1", zone="a"), *pooled("c2")]
GPU = {"name": "gpu", "nodeSelector": {"matchLabels": {"pool": "gpu"}}, "memoryReclaimThresholdPercent": 20}
HALF = {"cpuReclaimThresholdPercent": 50}


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        (["cpuReclaimThresholdPercent=50"], {"c1", "c2", "g1", "g2"}),
        (["cpuReclaimThresholdPercent=50", "--pool", "zone=a"], {"c1", "g1"}),
        (["cpuReclaimThresholdPercent=50", "--pool", "pool=gpu"], {"g1", "g2"}),
        ([f"nodeConfigs={json.dumps([{'name': 'gpu'} | HALF])}"], {"g1", "g2"}),
        ([f"nodeConfigs={json.dumps([{'nodeSelector': {'matchLabels': {HOSTNAME: 'c2'}}} | HALF])}"], {"c2"}),
    ],
)
def test_a_colocation_change_moves_its_pool_alone_and_its_command_loses_nothing(analyze, tmp_path, options, changed):
    config = scene.colocation_config(nodeConfigs=[GPU | {"extensions": {"key": "not kept"}}])
    answer = analyze([*POOLS, config], (), "--colocation", *options)["what_if"]
    (tmp_path / "config").write_text(json.dumps(config))
    kubectl = 'kubectl() { if [ "$1" = get ]; then cat config; else cat; fi; }; '

    made = subprocess.run(kubectl + answer["config_patch"]["command"], shell=True, cwd=tmp_path, capture_output=True)

    assert {node["name"] for node in answer["nodes"]} == changed
    assert all(len(set(node["computed"][keys.BATCH_MEMORY].values())) == 1 for node in answer["nodes"])
    assert (answer["config_patch"]["patch"], b"not kept" in made.stdout) == (None, True)
    assert analyze([*POOLS, config], [json.loads(made.stdout)])["what_if"]["nodes"] == answer["nodes"]


@pytest.mark.parametrize(
    ("budgets", "room", "outcome"),
    [
        ([budget(1)], "12", (3, 0, 0)),
        ([budget(1)], "4", (1, 1, 1)),
        ([budget(0)], "12", (0, 0, 3)),
        ([budget(5), budget(5, "second")], "12", (0, 0, 3)),
    ],
)
def test_a_drain_goes_as_far_as_disruption_budgets_let_it(analyze, budgets, room, outcome):
    cluster = [scene.node("a"), scene.node("b", room), *(running(f"web-{n}", "4", "a") for n in range(3)), *budgets]

    report = analyze(cluster, (), "--drain-selector", f"{HOSTNAME}=a", "--fail-on", "blocked")

    drain = report["what_if"]["drain"]
    assert ([move["to"] for move in drain["moves"]].count("b"), len(drain["stranded"]), len(drain["held"])) == outcome
    assert report["status"] == (outcome != (3, 0, 0))


def test_a_budget_in_the_manifest_counts_the_pods_that_run(analyze):
    cluster = [*NODES, running("web-0", "1", "a"), running("web-1", "1", "b")]
    documents = [budget(9) | {"spec": {"selector": {"matchLabels": WEB}, "minAvailable": n}} for n in (1, "100%")]

    assert [len(analyze(cluster, [own], "--drain", "a")["what_if"]["drain"]["held"]) for own in documents] == [0, 1]


def test_an_upgrade_names_the_running_pods_that_could_not_be_made_again(analyze):
    sidecar = {"initContainers": [{"name": "proxy", "image": "proxy", "restartPolicy": "Always"}]}
    cluster = [*NODES, running("web-0", "1", "a", **sidecar), running("web-1", "1", "b", **sidecar)]

    [refused] = analyze([*cluster, scene.pod("large", "7", on="a")], (), "--upgrade", "v1.7")["what_if"]["recreated"]

    assert (refused["name"], refused["pods"]) == ("web-0", 2)


def test_the_gate_passes_only_if_every_replica_fits_and_the_tried_come_first(analyze):
    some, everything = (
        analyze(NODES, [workload("Deployment", "4", replicas=n)], "--fail-on", "blocked", output="text") for n in (4, 3)
    )

    assert (some["status"], everything["status"]) == (1, 0)
    assert some["text"].startswith("Tried Deployment web: 3 of 4 would fit")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--delete", "web"], "--delete: 'web' is neither Kind/name"),
        (["--delete", "Deployment/web"], "--delete: the cluster has no 'Deployment/web'"),
        (["--add-nodes", "a"], "--add-nodes: 'a' is not NODE=N"),
        (["--add-nodes", "a=1001"], "at most 1,000"),
        (["--annotate", "z:a-"], "--annotate: the cluster has no node z"),
        (["--drain-selector", "pool=x"], "--drain-selector: no node has 'pool=x'"),
        (["--pool", "a=b"], "--pool: it says which nodes"),
        (["--colocation", "degradeTimeMinutes=0", "--pool", HOSTNAME], "degradeTimeMinutes may not be 0"),
        (["--colocation", "nodeConfigs=[3]"], "koord-manager would reject it"),
        (["--upgrade", "v9"], "--upgrade: 'v9' is not one of"),
    ],
)
def test_a_bad_option_is_named(analyze, options, words):
    report = analyze(NODES, (), *options)

    assert report["status"] == 2
    assert words in report["text"]


def test_the_api_takes_the_same_parts(ask):
    documents = [scene.pod(name, "8") for name in "xyz"]

    answers = [ask(NODES, manifest=documents, add_nodes={"a": 2}, delete=["Node/a"], each=own) for own in (False, True)]

    assert [[trial["replicas"]["fit"] for trial in own["workloads"]] for own in answers] == [[1, 1, 0], [1, 1, 1]]


def test_the_page_shows_and_downloads_what_sticks(signed_in):
    sidecar = {"initContainers": [{"name": "proxy", "image": "proxy", "restartPolicy": "Always"}]}
    cluster = [*scene.installation(), *NODES, running("web-0", "1", "a", **sidecar), budget(0)]
    Mirrored("c").list(cluster).settle()
    client = signed_in("viewer")
    question = {"drain_selector": f"{HOSTNAME}=a", "add_nodes": "b=2", "koordinator": "v1.7"}

    page = client.post("/clusters/c/what-if/", question).text

    for words in (" pod cannot be evicted", "allows no disruption", "b-copy-2"):
        assert words in page
    for table in ("held", "recreated"):
        assert b"web-0,default,a," in client.post("/clusters/c/what-if/", question | {"csv": table}).getvalue()
    assert 'name="pool" value="zone=a"' in client.get("/clusters/c/batch/?selector=zone=a").text


def test_of_two_documents_for_one_object_the_last_counts(analyze):
    first, last = (workload("Deployment", "4", replicas=n) for n in (3, 2))
    last["metadata"]["namespace"] = "default"

    report = analyze(NODES, [first, last])

    assert fits(report) == [2]
    assert report["what_if"]["notes"] == [
        "Document 1 (Deployment web) was passed over: Document 2 (Deployment web) is the same object, "
        "and kubectl apply keeps the last."
    ]
    assert fits(analyze(NODES, [first, last], "--each")) == [3, 2]


def test_what_only_an_earlier_definition_of_a_node_says_is_dropped(analyze):
    cordoned = NODES[0] | {"spec": {"unschedulable": True}}

    assert fits(analyze(NODES, [cordoned, NODES[0], workload("Deployment", "8")])) == [1]


def test_documents_of_another_kind_or_namespace_or_with_a_generated_name_are_other_objects(analyze):
    web = workload("Deployment", "1")
    generated = scene.pod("job", "1") | {"metadata": {"generateName": "job-"}}
    elsewhere = web | {"metadata": {"name": "web", "namespace": "koordinator-system"}}

    assert fits(analyze(NODES, [web, elsewhere, workload("StatefulSet", "1"), generated, generated])) == [1] * 5


@pytest.mark.parametrize(
    ("policy", "ready", "desired", "held", "is_doubted"),
    [
        ("", 2, 2, 2, False),
        ("", 1, 2, 2, False),
        ("", 0, 1, 2, False),
        ("", 1, 1, 2, True),
        ("AlwaysAllow", 1, 2, 2, True),
        ("AlwaysAllow", 0, 2, 0, False),
    ],
)
def test_a_drain_learns_of_unready_pods_from_their_budget(analyze, policy, ready, desired, held, is_doubted):
    own = budget(0)
    own["spec"]["unhealthyPodEvictionPolicy"] = policy
    own["status"] |= {"expectedPods": 2, "currentHealthy": ready, "desiredHealthy": desired}

    report = analyze([*NODES, own, running("web-0", "1", "a"), running("web-1", "1", "a")], (), "--drain", "a")

    drain = report["what_if"]["drain"]
    assert (len(drain["held"]), drain["placed"]) == (held, 2 - held)
    assert ("1 of its 2 pods is not ready" in json.dumps(drain["held"])) == is_doubted


@pytest.mark.parametrize("replicas", [1, 2])
def test_no_remedy_deletes_a_reservation_of_the_same_manifest(analyze, replicas):
    objects = [scene.node("a", "8"), scene.reservation("old", "4", "a", "other")]
    documents = [
        scene.reservation("new", "2", None, "other"),
        workload("Deployment", f"{4 / replicas}", replicas=replicas),
    ]

    remedies = analyze(objects, documents)["tried"][1]["explanation"]["remedies"]

    assert [change["name"] for own in remedies for change in own["changes"] if change["kind"] == "Reservation"] == [
        "old"
    ]


@pytest.mark.parametrize(
    ("known", "written", "is_refused"),
    [
        (["default"], [], True),
        (["default", "shop"], [], False),
        (["default"], ["shop"], False),
        ([], [], False),
        ([], ["default"], False),
        (["other"], [], False),
    ],
)
def test_a_missing_namespace_fails_the_gate_where_the_namespaces_are_known(analyze, known, written, is_refused):
    def namespaces(names):
        return [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]

    limits = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": []}}
    documents = [*namespaces(written), limits, workload("Deployment", "1")]

    answer = analyze([*NODES, *namespaces(known)], documents, "-n", "shop", "--fail-on", "blocked")

    assert answer["status"] == is_refused
    assert [own["kind"] for own in answer["refused"]] == ["Deployment", "LimitRange"] * is_refused
    assert all("The cluster has no Namespace shop." in own["message"] for own in answer["refused"])
