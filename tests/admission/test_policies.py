"""LimitRanges, ResourceQuotas, RuntimeClasses, the webhook's gates, and pods that name their node."""

import pytest

from koordweb.kube import keys
from tests.admission.trying import answer, controller, pod, tried
from tests.engine.builders import Cluster
from tests.support import scene

NODE = scene.node("a", "8")
CORE = {"cpu": "1"}


def quota(hard, used=None, **spec):
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") | (used or {})}
    return scene.manifest("ResourceQuota", "cap", "default", spec={"hard": hard, **spec}, status=status)


def limit_range(**limit):
    return scene.manifest("LimitRange", "bounds", "default", spec={"limits": [{"type": "Container"} | limit]})


def manager(gates=""):
    return scene.deployment("koord-manager", f"--feature-gates={gates}") | {"status": {"readyReplicas": 1}}


def running(count):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f9c7b6d", "controller": True}
    labels = {"app": "web", "pod-template-hash": "5d8f9c7b6d"}
    pods = [scene.pod(f"web-5d8f9c7b6d-{n}", "1", on="a", labels=labels) for n in range(count)]
    return [each | {"metadata": each["metadata"] | {"ownerReferences": [owner]}} for each in pods]


@pytest.mark.parametrize(
    ("found", "fit"),
    [
        (quota({"pods": "2"}), 2),
        (quota({"requests.cpu": "4"}, {"requests.cpu": "500m"}), 3),
        (quota({"limits.cpu": "9"}), 4),
        (quota({"cpu": "4"}, {"cpu": "5"}), 0),
        (quota({"requests.memory": "9Gi"}), 0),
        (quota({"requests.nvidia.com/gpu": "0", "services": "0"}), 5),
        (quota({"pods": "1"}, scopes=["BestEffort"]), 5),
        (quota({"pods": "1"}, scopes=["NotBestEffort", "NotTerminating"]), 1),
        (
            quota(
                {"pods": "1"},
                scopeSelector={"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]},
            ),
            5,
        ),
    ],
)
def test_a_resource_quota_bounds_the_replicas(found, fit):
    trial = tried(Cluster(NODE, found), controller(pod(requests=CORE, limits={"cpu": "2"}), replicas=5))

    assert (trial.replicas.wanted, trial.replicas.fit, trial.replicas.exact) == (5, fit, True)
    assert (trial.explanation.cause == "admission-refused") == (trial.explanation.choice is None) == (fit == 0)
    assert ("ResourceQuota default/cap" in (trial.replicas.limit or trial.explanation.headline)) == (fit < 5)


def test_workloads_share_a_quota_unless_each_is_judged_alone():
    cluster, both = Cluster(NODE, quota({"pods": "4"})), [controller(pod(name), replicas=3) for name in ("a", "b")]

    assert [trial.replicas.fit for trial in answer(cluster, *both).workloads] == [3, 1]
    assert [trial.replicas.fit for trial in answer(cluster, *both, each=True).workloads] == [3, 3]


def test_a_quota_in_the_manifest_counts_the_pods_that_exist():
    new = scene.manifest("ResourceQuota", "cap", "default", spec={"hard": {"cpu": "3"}})

    assert tried(Cluster(NODE, *running(2)), new, controller(pod("api", requests=CORE), replicas=3)).replicas.fit == 1


@pytest.mark.parametrize(("strategy", "completes"), [("RollingUpdate", False), ("Recreate", True)])
def test_a_full_quota_stops_only_a_rollout_that_adds_pods_first(strategy, completes):
    cluster = Cluster(NODE, *running(2), quota({"pods": "2"}, {"pods": "2"}))

    trial = tried(cluster, controller(pod(requests=CORE), replicas=2, strategy={"type": strategy}))

    assert trial.rollout.completes is completes


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"maxLimitRequestRatio": {"cpu": "1.5"}}, "container main request cpu, with a limit of at most 1.5 times"),
        ({"type": "Pod", "max": {"cpu": "1500m"}}, "has the pod set a limit of at most 1.5 cores"),
        ({"maxLimitRequestRatio": {"cpu": "2"}, "min": CORE}, "It fits"),
    ],
)
def test_a_limit_range_bounds_ratios_and_whole_pods(limit, words):
    trial = tried(Cluster(NODE, limit_range(**limit)), pod(requests=CORE, limits={"cpu": "2"}))

    assert words in trial.explanation.headline


@pytest.mark.parametrize(("requests", "cpu"), [({}, 3000), (CORE, 1000)])
def test_a_pod_level_limit_gives_a_request(requests, cpu):
    assert tried(Cluster(NODE), pod(requests=requests, resources={"limits": {"cpu": "3"}})).requests == {"cpu": cpu}


def test_a_missing_priority_class_is_a_refusal_that_names_the_others():
    cluster = Cluster(NODE, scene.manifest("PriorityClass", "high", value=9))

    assert "no PriorityClass hihg. It has high." in tried(cluster, pod(priorityClassName="hihg")).explanation.headline


def test_unread_kinds_are_named_and_block_only_what_needs_them():
    unread = {kind: f"{kind}s are forbidden." for kind in ("LimitRange", "ResourceQuota", "RuntimeClass")}
    cluster = Cluster(NODE, unread=unread)

    plain, sandboxed = (tried(cluster, each).explanation for each in (pod(), pod(runtimeClassName="kata")))

    assert (plain.verdict, sandboxed.verdict) == ("fits", "unknown")
    assert sum("are forbidden" in text for text in plain.assumptions) == 2
    assert "RuntimeClasss are forbidden." in sandboxed.unchecked


@pytest.mark.parametrize(
    ("gates", "written", "is_refused"),
    [
        ("", pod(labels={keys.QOS_CLASS: "BE"}), True),
        ("PodValidatingWebhook=false", pod(labels={keys.QOS_CLASS: "BE"}), False),
        ("WebhookFramework=false", pod(labels={keys.QOS_CLASS: "BE"}), False),
        ("", pod(labels={keys.QUOTA_NAME: "org"}), True),
        ("SupportParentQuotaSubmitPod=true", pod(labels={keys.QUOTA_NAME: "org"}), False),
        ("", pod(limits={keys.GPU_CORE: "50"}), False),
        ("ValidatePodDeviceResource=true", pod(limits={keys.GPU_CORE: "50"}), True),
        ("", pod(requests={keys.GPU: "50"}), False),
        ("PodMutatingWebhook=false", pod(requests={keys.GPU: "50"}), True),
    ],
)
def test_the_managers_gates_switch_its_rules(gates, written, is_refused):
    parent = scene.manifest("ElasticQuota", "org", "ops", labels={keys.QUOTA + "is-parent": "true"})

    assert (
        tried(Cluster(NODE, parent, manager(gates)), written).explanation.cause == "admission-refused"
    ) == is_refused


def guarded(effect):
    """No scheduler would use this node, of whose 8 cores 6 are reserved."""
    found = scene.node("a", "8", {keys.NODE_RESERVATION: {"resources": {"cpu": "6"}}})
    return found | {"spec": {"unschedulable": True, "taints": [{"key": "keep", "effect": effect}]}}


@pytest.mark.parametrize(
    ("effect", "spec", "fit", "cause"),
    [
        ("NoSchedule", {}, 2, None),
        ("NoSchedule", {"limits": {"example.com/unadvertised": "1"}}, 2, None),
        ("NoExecute", {}, 0, "untolerated-taint"),
        ("NoSchedule", {"nodeSelector": {"disk": "ssd"}}, 0, "node-affinity"),
        ("NoSchedule", {"requests": {"cpu": "9"}}, 0, "insufficient-resource"),
        ("NoSchedule", {"nodeName": "gone"}, 0, "named-node-missing"),
    ],
)
def test_a_pod_with_a_node_name_meets_only_that_kubelet(effect, spec, fit, cause):
    written = controller(pod(**{"nodeName": "a", "requests": {"cpu": "3"}} | spec), replicas=3)

    trial = tried(Cluster(guarded(effect), scene.node("b", "64")), written)

    assert (trial.replicas.fit, trial.explanation.cause) == (fit, cause)


def test_a_pod_with_a_node_name_takes_room_from_later_ones():
    trials = answer(Cluster(NODE), pod("first", requests={"cpu": "8"}, nodeName="a"), pod(requests=CORE)).workloads

    assert [trial.explanation.verdict for trial in trials] == ["fits", "blocked"]


@pytest.mark.parametrize(
    ("hard", "node", "fit"),
    [({"cpu": "9"}, "a", 3), ({"pods": "3"}, "a", 1), ({"count/pods": "3"}, "a", 0), ({"cpu": "9"}, "gone", 0)],
)
def test_a_pod_that_its_kubelet_fails_gives_its_quota_back(hard, node, fit):
    two_of_three = controller(pod(requests={"cpu": "3"}, nodeName=node), replicas=3) | {"metadata": {"name": "named"}}
    later = controller(pod(requests=CORE), replicas=5)

    trials = answer(Cluster(NODE, scene.node("b", "64"), quota(hard)), two_of_three, later).workloads

    assert trials[1].replicas.fit == fit
