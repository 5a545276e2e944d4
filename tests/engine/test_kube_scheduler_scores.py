"""Stock scores and default spread constraints against a real kube-scheduler, which logs what it gave each node."""

import json
import random
import re
from collections import defaultdict
from functools import partial

from tests.engine.builders import HOST, REQUIRED, ZONE, Cluster, config_map, container, make, node, pod
from tests.engine.test_kube_scheduler import once_tried
from tests.support.programs import eventually, program, running

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APPS, IMAGES = ("web", "db", "cache"), {"small": 90 << 20, "large:1": 1500 << 20}
SCORED = re.compile(r'"Plugin scored node for pod" pod="default/(\S+)" plugin="(\w+)" node="(\S+)" score=(\d+)')
CURVE = [{"utilization": 10, "score": 2}, {"utilization": 60, "score": 9}, {"utilization": 90, "score": 0}]
WEIGHED = [{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 1}, {"name": "example.com/widget", "weight": 2}]
TUNED = {
    "PodTopologySpread": {
        "defaultingType": "List",
        "defaultConstraints": [
            {"topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"},
            {"topologyKey": HOST, "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"},
        ],
    },
    "NodeResourcesFit": {
        "scoringStrategy": {
            "type": "RequestedToCapacityRatio",
            "resources": WEIGHED,
            "requestedToCapacityRatio": {"shape": CURVE},
        }
    },
    "NodeResourcesBalancedAllocation": {"resources": [{"name": resource["name"]} for resource in WEIGHED]},
    "InterPodAffinity": {"hardPodAffinityWeight": 30},
}
PACKING = {"scoringStrategy": {"type": "MostAllocated", "resources": WEIGHED}}
PROFILES = [
    {
        "schedulerName": "tuned",
        "plugins": {
            "multiPoint": {"enabled": [{"name": "NodeAffinity", "weight": 7}]},
            "score": {"enabled": [{"name": "ImageLocality", "weight": 4}, {"name": "TaintToleration"}]},
        },
        "pluginConfig": [{"name": plugin, "args": arguments} for plugin, arguments in TUNED.items()],
    },
    {
        "schedulerName": "packing",
        "pluginConfig": [{"name": "NodeResourcesFit", "args": PACKING}],
    },
]


def random_node(chance, name):
    images = [{"names": [n if ":" in n else f"{n}:latest"], "sizeBytes": size} for n, size in IMAGES.items()]
    return node(
        name,
        chance.choice(["16", "24", "32"]),
        offers={"example.com/widget": chance.choice("089")},
        labels={ZONE: chance.choice("xyz")} if name != "node-0" else {},
        taints=[{"key": key, "effect": "PreferNoSchedule"} for key in "ab" if chance.random() < 0.25],
        status={"images": chance.sample(images, chance.randint(0, 2))},
    )


def random_pod(chance, name, on=None):
    choice, app = chance.choice, chance.choice(APPS)

    def term():
        return {"topologyKey": choice([HOST, ZONE]), "labelSelector": {"matchLabels": {"app": choice(APPS)}}}

    def some(rate, **fields):
        return {field: value for field, value in fields.items() if chance.random() < rate}

    def weighted(**what):
        return {PREFERRED: [{"weight": chance.randint(1, 100)} | what]}

    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [choice("xyz")]}]}
    affinity = some(
        0.25,
        nodeAffinity=weighted(preference=in_zone),
        podAffinity=weighted(podAffinityTerm=term()) | ({REQUIRED: [term()]} if on else {}),
        podAntiAffinity=weighted(podAffinityTerm=term()),
    )
    widgets = some(0.2, **{"example.com/widget": "1"})
    sizes = choice([None, "250m", "1"]), choice([None, "1Gi", "5Gi"])
    spec = some(
        0.2,
        tolerations=[{"key": "a", "operator": "Exists"}],
        topologySpreadConstraints=[term() | {"maxSkew": choice([1, 3]), "whenUnsatisfiable": "ScheduleAnyway"}],
        initContainers=[container(choice([None, "2"]), name="init", image="large:1")],
        nodeSelector={ZONE: choice("xyz")},
    )
    spec["containers"] = [container(*sizes, asks=widgets, limits=widgets, image=choice(list(IMAGES)))]
    kind = choice(["ReplicaSet", "StatefulSet", "ReplicationController"])
    owner = {"apiVersion": make(kind, app)["apiVersion"], "kind": kind, "name": app, "uid": app, "controller": True}
    return pod(
        name,
        on=on,
        labels={"app": app, "tier": choice("12")},
        meta=some(0.7, ownerReferences=[owner]),
        schedulerName=choice(["default-scheduler", "tuned", "packing"]),
        preemptionPolicy="Never",
        affinity=affinity,
        **spec,
    )


def selecting():
    yield make("Service", "first-tier", spec={"selector": {"tier": "1"}, "ports": [{"port": 80}]})
    for kind, app in zip(["ReplicaSet", "StatefulSet", "ReplicationController"], APPS, strict=True):
        template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container()]}}
        selector = {"app": app} if kind == "ReplicationController" else {"matchLabels": {"app": app}}
        yield make(kind, app, spec={"selector": selector, "template": template})


def test_kube_scheduler_gives_each_node_the_scores_that_koordweb_gives(control_plane, tmp_path):
    chance, names, log = random.Random(1), [f"node-{i}" for i in range(8)], tmp_path / "scheduler.log"
    manifests = [*(random_node(chance, name) for name in names), *selecting()]
    manifests += [random_pod(chance, f"bound-{i}", chance.choice(names)) for i in range(20)]
    objects = list(map(control_plane.create, manifests))
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(control_plane.kubeconfig())},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "default-scheduler"}, *PROFILES],
    }
    (path := tmp_path / "config.json").write_text(json.dumps(config))
    # koordweb reads profiles only from koord-scheduler's ConfigMap. That one embeds the same stock plugins.
    objects.append(config_map("koord-scheduler-config", koord_scheduler_config={"profiles": PROFILES}))
    version, ours = control_plane.call("GET", "/version")["gitVersion"], {}

    with running([program("kube-scheduler"), f"--config={path}", "--secure-port=0", "--vmodule=schedule_one=10"], log):
        for probe in (random_pod(chance, f"probe-{i}") for i in range(45)):
            told = Cluster(*objects, api_version=version).explain(probe)
            assert told.verdict != "unknown", told.unchecked
            if (told.fitting_nodes or 0) > 1:
                ours[told.name] = {row.name: positive(row.scores) for row in told.nodes if row.fits}
                control_plane.create(probe)
                objects.append(eventually(partial(once_tried, control_plane, told.name)))
                assert objects[-1]["spec"]["nodeName"] in [row.name for row in told.nodes[: told.choice.tied]]

    theirs = defaultdict(lambda: defaultdict(dict))
    for name, plugin, where, score in SCORED.findall(log.read_text()):
        theirs[name][where] |= positive({plugin: int(score)})
    assert len(ours) > 35
    for name, scores in ours.items():
        assert scores == theirs[name], name


def positive(scores):
    return {plugin: score for plugin, score in scores.items() if score}
