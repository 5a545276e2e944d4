"""A slip in a manifest is named, with its path and what was probably meant."""

import json

import pytest
import yaml

from koordweb.engine.admission.errors import BadQuestion
from koordweb.wording import say
from tests.admission.trying import answer, controller, pod, tried
from tests.engine.builders import Cluster
from tests.support import scene

CLUSTER = Cluster(scene.node("a"))
GOOD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: app, env: [{name: A, value: b}], ports: [{containerPort: 80, hostPort: 80}]}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]
"""


def refusal(*documents):
    with pytest.raises(BadQuestion) as raised:
        answer(CLUSTER, *documents)
    return say(raised.value.message)


@pytest.mark.parametrize(
    ("good", "slip", "words"),
    [
        ("{labels", "{lables", "spec.template.metadata.lables: no such field. Write labels."),
        ("namespace", "namspace", "metadata.namspace: no such field. Write namespace."),
        ("hostPort", "hostport", "containers[0].ports[0].hostport: no such field. Write hostPort."),
        ("matchLabels", "matchLabel", "spec.selector.matchLabel: no such field. Write matchLabels."),
        ("Ignored", "Ignore", "Write requiredDuringSchedulingIgnoredDuringExecution."),
        ("DoNotSchedule", "DoNotSchedul", "whenUnsatisfiable: there is no 'DoNotSchedul'. Write DoNotSchedule."),
        ("operator: In", "operator: in", "matchExpressions[0].operator: there is no 'in'. Write In."),
        ("spec:\n  replicas: 2", "replicas: 2\nspec:", "Check its indentation: there is spec.replicas."),
        ("  selector: {matchLabels: {app: web}}\n", "", "spec.selector: a Deployment needs one"),
        ("{matchLabels: {app: web}}", "{matchLabels: {app: www}}", "spec.selector: it selects app=www"),
        ("value: b", "value: 8080", "env[0].value: Expected text, got a whole number. Put it in quotes."),
    ],
)
def test_a_slip_is_named(good, slip, words):
    assert words in refusal(GOOD.replace(good, slip))


def test_a_field_that_is_only_newer_blocks_nobody():
    trial = tried(CLUSTER, GOOD.replace("image: app", "image: app, warmthPolicy: {level: 3}"))

    assert trial.explanation.verdict == "fits"
    assert ["containers[0].warmthPolicy is no field" in warning for warning in trial.warnings] == [True]
    assert tried(CLUSTER, GOOD).warnings == []


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("  replicas: 2", "  replicas: 7\n  replicas: 2"),
        json.dumps({"kind": "List", "items": [yaml.safe_load(GOOD)]}).replace(
            '"replicas"', '"replicas": 7, "replicas"'
        ),
    ],
)
def test_of_a_repeated_key_the_last_counts_with_a_warning(text):
    trial = tried(CLUSTER, text)

    assert trial.replicas.wanted == 2
    assert trial.warnings == ["spec.replicas is written more than once. The last value counts."]


def test_a_flood_of_unknown_fields_is_refused():
    assert "like 20 others before it" in refusal(pod(**{f"novelty{number}": 1 for number in range(30)}))


def test_a_key_that_overrides_a_merged_one_is_not_repeated():
    assert tried(CLUSTER, GOOD.replace("  replicas: 2", "  <<: {replicas: 7}\n  replicas: 2")).warnings == []


def test_other_kinds_have_their_slips_named_too():
    template = controller(pod(nodeSelectr={"a": "b"}))["spec"]["template"]
    foreign = {"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "f"}, "spec": {"hand": template}}
    group = scene.manifest("PodGroup", "g", "default", spec={"minMembers": 2, "scheduleTimeoutSeconds": 9})

    assert "spec.hand.spec.nodeSelectr: no such field. Write nodeSelector." in refusal(foreign)
    assert "spec.minMembers: no such field. Write minMember." in refusal(group)
    assert "Write globalDefault." in refusal(scene.manifest("PriorityClass", "p", value=1, globaldefault=True))


def test_a_namespace_that_a_partial_list_lacks_is_named():
    cluster = Cluster(scene.node("a"), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})

    def assumed(text):
        [trial] = answer(cluster, yaml.safe_load(text)).workloads
        return " ".join(map(say, trial.explanation.assumptions))

    assert "No Namespace 'defualt' was found" in assumed(GOOD.replace("default", "defualt"))
    assert "Namespace" not in assumed(GOOD.replace("default", "shop"))
