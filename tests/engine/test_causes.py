"""The headline names the real cause, and the advice is for that cause."""

import pytest

from koordweb.engine.remedies.advice import advise
from koordweb.kube import keys
from tests.engine.builders import Cluster, ago, component, config_map, make, metric, node, pod, quota, read, reservation
from tests.support.worded import worded

GPU, STOCK = "nvidia.com/gpu", {"schedulerName": "default-scheduler"}


def gpus(name, count, cpu="8", **options):
    return node(name, cpu, offers={GPU: str(count)}, **options)


def wanting(count, name="p", cpu=None, **options):
    return pod(name, cpu, asks={GPU: str(count)}, **STOCK | options)


def answer(waiting, *manifests):
    cluster = Cluster(*manifests, waiting)
    return cluster.explain(waiting), worded(advise(read([waiting])[0], cluster.state)).suggestions


def root_of(waiting, *manifests):
    root = Cluster(*manifests, waiting).explain(waiting).root_cause
    return root and root.code


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize(
    ("size", "used", "kind", "words"),
    [
        (0, 0, "not-offered", "no node offers nvidia.com/gpu"),
        (1, 0, "too-large", "is that large: the largest offers 1 GPU"),
        (5, 4, "scattered", "at most 1 GPU on one node"),
        (5, 5, "taken", "is taken, with none left"),
    ],
)
def test_four_shortages_are_told_apart(count, size, used, kind, words):
    nodes = [gpus(f"n{at}", size) for at in range(count)]
    running = [wanting(used, f"r{at}", on=f"n{at}", namespace=f"team-{at}") for at in range(count)]
    explanation = Cluster(*nodes, *running, node("plain")).explain(wanting(2))
    found = explanation.shortage

    assert (found.kind, found.largest, found.most_free) == (kind, size, size - used)
    assert (found.offered, found.free, found.holder) == (count * size, count * (size - used), None)
    assert words in explanation.headline


def test_free_gpus_without_cpu_beside_them_are_scattered():
    running = pod("busy", "8", on="a"), wanting(2, "full", on="b")
    explanation = Cluster(gpus("a", 2), gpus("b", 2), *running).explain(wanting(1, cpu="1"))
    assert explanation.shortage.kind == "scattered"


def test_a_gang_counts_all_the_members_that_it_still_needs():
    gang = {"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": "5"}
    members = [pod(f"g-{at}", "5", annotations=gang) for at in range(5)]
    explanation = Cluster(node("a"), node("b"), *members).explain(members[0])

    assert (explanation.shortage.kind, explanation.shortage.holder) == ("taken", None)
    assert "the members before it would leave only 6 cores of 16 cores" in explanation.headline


@pytest.mark.parametrize("count", [2, 40])
def test_a_namespace_with_over_half_is_named(count):
    manifests = [
        m for at in range(count) for m in (gpus(f"n{at}", 4), wanting(4, f"r{at}", on=f"n{at}", namespace="ml"))
    ]
    assert f"Pods of namespace ml hold {4 * count} GPUs" in Cluster(*manifests).explain(wanting(1)).headline


def test_unused_reservations_are_named_only_if_they_are_in_the_way():
    cluster = Cluster(node(), reservation("spare", "3"), pod("busy", "4", on="a"))
    assert "Reservations keep 3 cores of cpu unused there, and without spare" in cluster.explain(pod(cpu="4")).headline
    assert cluster.explain(pod(cpu="5")).shortage.holder is None


@pytest.mark.parametrize(
    ("resource", "others", "code"),
    [
        (GPU, [], "device-plugin-missing"),
        (
            GPU,
            [node("b", offers={"nvidia.com/mig-1g.10gb": "7", "nvidia.com/gpu.shared": "4"})],
            "offered-by-other-name",
        ),
        ("acme.io/dongel", [node("b", offers={"acme.io/dongle": "1"})], "offered-by-other-name"),
        (keys.RDMA, [], "devices-unreported"),
        ("hugepages-2Mi", [], "hugepages-missing"),
        (keys.BATCH_CPU, [metric()], "colocation-off"),
        (keys.MID_CPU, [config_map("slo-controller-config", colocation_config={"enable": True})], "no-usage"),
    ],
)
def test_what_no_node_offers_is_not_cured_by_adding_a_node(resource, others, code):
    explanation, suggestions = answer(pod(asks={resource: "100"}), node(), *others)
    assert (explanation.root_cause.code, suggestions) == (code, [explanation.root_cause.advice])


def test_a_gpu_pod_is_explained_on_the_nodes_that_have_gpus():
    plain = [node(f"plain-{at}", labels={"pool": "cpu"}) for at in range(3)]
    tainted = gpus("z", 8, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert Cluster(*plain, tainted).explain(wanting(1)).cause == "untolerated-taint"
    assert root_of(wanting(1, nodeSelector={"pool": "cpu"}), *plain, tainted) == "offered-elsewhere"


def device(name, count):
    whole = {keys.GPU_CORE: "100", keys.GPU_MEMORY_RATIO: "100", keys.GPU_MEMORY: "16Gi"}
    cards = [{"type": "gpu", "minor": at, "health": True, "resources": whole} for at in range(count)]
    return make("Device", name, spec={"devices": cards})


@pytest.mark.parametrize(("names", "kind"), [("a", "taken"), ("ab", "scattered")])
def test_cards_that_are_held_under_another_name_are_counted(names, kind):
    held = {keys.DEVICE_ALLOCATED: {"gpu": [{"minor": 0, "resources": {keys.GPU_CORE: "100"}}]}}
    machines = [m for n in names for m in (gpus(n, 2), device(n, 2), pod(f"r{n}", on=n, annotations=held))]
    shortage = Cluster(*machines).explain(pod(asks={GPU: "2"})).shortage
    assert (shortage.kind, shortage.most_free) == (kind, 100)


def test_the_nearest_miss_has_gpus_and_is_large_enough():
    held = {keys.DEVICE_ALLOCATED: {"gpu": [{"minor": at, "resources": {keys.GPU_CORE: "100"}} for at in range(3)]}}
    machines = node("a"), gpus("b", 2), device("b", 2), gpus("c", 4), device("c", 4)
    explanation = Cluster(*machines, wanting(3, "busy", on="c", annotations=held)).explain(pod(asks={GPU: "4"}))

    assert [row.name for row in explanation.nodes] == ["c", "b", "a"]
    assert explanation.headline.count("short by") == 1


def replica(revision, deployment="web", meta=None, **options):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{deployment}-{revision}", "controller": True}
    name, labels = f"{deployment}-{revision}-"[:58] + "x2k4z", {"app": "web", "pod-template-hash": revision}
    return pod(name, labels=labels, meta={"ownerReferences": [owner]} | (meta or {}), **options)


@pytest.mark.parametrize("deployment", ["web", "w" * 52])
@pytest.mark.parametrize(
    "need", [{"cpu": "5"}, {"containers": [{"name": "c", "ports": [{"containerPort": 80, "hostPort": 80}]}]}]
)
def test_a_rollout_waits_for_its_own_old_pod(need, deployment):
    old, new = replica("6d5f7c9b8", deployment, on="a", **need), replica("7b9c4d5f6", deployment, **need)
    explanation, suggestions = answer(new, node(), old)

    assert f"without the old pod {old['metadata']['name']}" in explanation.headline
    assert ["maxUnavailable" in text for text in suggestions] == [True]


@pytest.mark.parametrize(
    "running",
    [
        [replica("6d5f7c9b8", "web-api", cpu="5", on="a")],
        [replica("6d5f7c9b8", cpu="5", on="a", meta={"deletionTimestamp": ago(5)})],
        [replica("6d5f7c9b8", cpu="1", on="a"), pod("other", "6", on="a")],
    ],
)
def test_a_rollout_is_not_blamed_for_others_or_while_it_moves(running):
    assert root_of(replica("7b9c4d5f6", cpu="5"), node(), *running) is None


@pytest.mark.parametrize(("low", "code"), [("6", "quota-lent"), ("3", None)])
def test_a_borrower_is_named_to_a_pod_within_its_min(low, code):
    quotas = quota("mine", low, "8"), quota("theirs", "0", "8")
    borrowed = pod("crunch", "6", on="a", labels={keys.QUOTA_NAME: "theirs"})
    assert root_of(pod(cpu="4", labels={keys.QUOTA_NAME: "mine"}), node(), *quotas, borrowed) == code


def storage(provisioner="ebs.csi.aws.com", mode="WaitForFirstConsumer"):
    return make("StorageClass", "ssd", provisioner=provisioner, volumeBindingMode=mode)


def drivers(*names):
    return make("CSINode", "a", spec={"drivers": [{"name": name} for name in names]})


@pytest.mark.parametrize(
    ("named", "others", "code"),
    [
        (None, [storage()], "claim-without-class"),
        ("", [], "claim-without-class"),
        ("fast", [storage()], "storage-class-missing"),
        ("ssd", [storage(mode="Immediate")], "claim-unprovisioned"),
        ("ssd", [storage(mode="Immediate"), drivers()], "csi-driver-missing"),
        ("ssd", [storage(), drivers("efs.csi.aws.com")], "csi-driver-missing"),
        ("ssd", [storage(), drivers("ebs.csi.aws.com")], None),
        ("ssd", [storage()], None),
        ("ssd", [storage("rancher.io/local-path"), drivers()], None),
    ],
)
def test_an_unbound_claim_is_followed_to_its_class_and_driver(named, others, code):
    claim = make("PersistentVolumeClaim", "data", spec={"storageClassName": named})
    mounting = pod(volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
    explanation, suggestions = answer(mounting, node(), claim, *others)

    assert explanation.verdict == ("blocked" if code else "fits")
    assert (explanation.root_cause and explanation.root_cause.code) == code
    assert ["claim data" in text for text in suggestions] == [True] * bool(code)


def test_of_like_pods_only_those_that_were_never_tried_are_said_to_be():
    tried = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no"}]}
    pods = [
        pod("old", meta={"creationTimestamp": ago(9000)}),
        pod("new", meta={"creationTimestamp": ago(20)}),
        pod("tried", meta={"creationTimestamp": ago(9000)}, status=tried),
    ]
    headlines = [found.headline for found in Cluster(node(), *pods).explain_all(*pods)]
    assert ["No attempt by koord-scheduler" in headline for headline in headlines] == [True, False, False]


def test_a_pod_that_fits_is_told_that_its_scheduler_is_down():
    down = component() | {"status": {"replicas": 1, "unavailableReplicas": 1}}
    assert (root_of(pod(), node(), down), root_of(pod(**STOCK), node(), down)) == ("scheduler-down", None)


def test_gkes_scheduler_is_kube_scheduler_and_packs():
    cluster, gke = (
        Cluster(node("a"), node("b"), pod("busy", "4", "32Gi", on="b")),
        "gke.io/optimize-utilization-scheduler",
    )
    assert cluster.explain(pod(cpu="1", schedulerName=gke)).chosen == "b"
    assert cluster.explain(pod(cpu="9", schedulerName=gke)).message == "0/2 nodes are available: 2 Insufficient cpu."


@pytest.mark.parametrize(
    ("options", "verdict", "words"),
    [
        ({"cpu": "9"}, "blocked", "whatever its scheduler, volcano, decides"),
        ({"nodeSelector": {"pool": "x"}}, "blocked", "node selector"),
        ({"cpu": "1"}, "unknown", "1 of 1 node would take it"),
        ({"asks": {"volcano.sh/vgpu-memory": "1"}}, "unknown", "no node offers volcano.sh/vgpu-memory"),
    ],
)
def test_a_foreign_schedulers_pod_is_blocked_only_by_what_kubelet_checks(options, verdict, words):
    explanation = Cluster(node()).explain(pod(schedulerName="volcano", **options))

    assert (explanation.verdict, explanation.message, explanation.chosen) == (verdict, None, None)
    assert words in explanation.headline
    assert not explanation.nodes[0].fits


def test_a_headline_rounds_cores_so_that_too_little_never_reads_as_enough():
    found = Cluster(node("a", "7960m"), node("b", "4")).explain(pod("p", "8"))
    far = Cluster(node("a", "5331m"), node("b", "4")).explain(pod("p", "8"))

    assert "the largest offers 7.9 cores" in found.headline and "short by 0.04 cores" in found.headline
    assert "the largest offers 5.3 cores" in far.headline and "short by 2.7 cores" in far.headline
    assert far.shortage.largest == 5331


def test_a_node_that_lacks_a_little_of_two_resources_is_nearer_than_one_that_lacks_nearly_all_of_one():
    running = [wanting(7, "x", on="a"), wanting(1, "y", "5", on="b")]
    found = Cluster(gpus("a", 8), gpus("b", 8), *running).explain(wanting(8, cpu="4"))

    assert [own.name for own in found.nodes] == ["b", "a"] and "on b, the nearest miss" in found.headline


def test_of_many_lacks_the_headline_keeps_the_one_that_it_is_about():
    busy = [pod(f"x-{on}", "5", "6Gi", asks={GPU: "6"}, on=on, **STOCK) for on in "ab"]
    nodes = [node(name, "8", "8Gi", offers={GPU: "8"}) for name in "ab"]
    found = Cluster(*nodes, *busy).explain(pod("p", "4", "3Gi", asks={GPU: "8"}, **STOCK))

    assert found.shortage.resource == GPU and "short by 6 GPUs" in found.headline
