"""Seeded slips in good manifests, put to koordweb and to a real API server."""

import copy
import random

import pytest
import yaml

from koordweb.engine.admission.errors import BadQuestion
from koordweb.wording import say
from tests.admission.trying import controller, tried
from tests.engine.builders import Cluster
from tests.support import scene
from tests.support.control_plane import started_control_plane

ROUNDS = 400
POD = yaml.safe_load("""
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web, tier: front}}
spec:
  priorityClassName: high
  runtimeClassName: kata
  nodeSelector: {zone: east}
  initContainers: [{name: side, image: app, restartPolicy: Always, resources: {limits: {cpu: 500m}}}]
  containers:
  - name: main
    image: app
    ports: [{containerPort: 80, hostPort: 8080, protocol: TCP}]
    resources: {requests: {cpu: 1, memory: 1Gi, example.com/disk: 1}, limits: {memory: 2Gi, example.com/disk: 1}}
  tolerations: [{key: spot, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60}]
  topologySpreadConstraints:
  - {maxSkew: 1, minDomains: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor,
     labelSelector: {matchLabels: {app: web}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: zone, operator: In, values: [east]}]
        - matchFields: [{key: metadata.name, operator: In, values: [a]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 5, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: zone
        namespaces: [default]
        labelSelector: {matchExpressions: [{key: app, operator: In, values: [db]}]}
""")
GOOD = [POD, POD, controller(POD, replicas=1), controller(POD, "StatefulSet"), controller(POD, "DaemonSet")]
POLICIES = [
    scene.manifest("PriorityClass", "high", value=100),
    scene.manifest("RuntimeClass", "kata", handler="kata", overhead={"podFixed": {"cpu": "100m"}}),
    scene.manifest("LimitRange", "bounds", "default", spec={"limits": [{"type": "Container", "max": {"cpu": "4"}}]}),
]
VALUES = [
    "",
    "Exists",
    "NotIn",
    "Gt",
    "a b",
    "east",
    "0",
    "5",
    "1.5",
    "3Gi",
    0,
    -1,
    2,
    101,
    70000,
    True,
    [],
    {},
    ["a", "b"],
]
UNRELATED = {"apiVersion", "kind", "name", "image"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = {"disable-admission-plugins": "ServiceAccount"}
    with started_control_plane(tmp_path_factory.mktemp("admission"), crds=(), apiserver_flags=flags) as plane:
        for policy in POLICIES:
            plane.create(policy)
        yield plane


def server_refusal(server, manifest):
    """As `kubectl apply --dry-run=server` asks for a new object."""
    url, query = server.url + server.path(manifest["kind"], namespace="default"), "dryRun=All&fieldValidation=Strict"
    response = server.http.post(f"{url}?{query}", json=manifest, timeout=30)
    assert response.status_code in (201, 400, 403, 422, 500), response.text
    return "" if response.ok else response.json()["message"]


def places(value, above=None):
    """Each mapping or list, with one of its keys and the mapping around it."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if key not in UNRELATED:
            yield value, key, above
            yield from places(value[key], value if isinstance(value, dict) else above)


def misspelt(word, draw):
    at = draw.randrange(len(word))
    start, letter, rest = word[:at], word[at], word[at + 1 :]
    return start + draw.choice([rest, letter.swapcase() + rest, letter * 2 + rest, rest[:1] + letter + rest[1:]])


def mutated(draw):
    manifest = copy.deepcopy(draw.choice(GOOD))
    holder, key, above = draw.choice([found for found in places(manifest) if found[0] is not manifest])
    slip = draw.choice(["key", "key", "word", "value", "value", "value", "drop", "dedent"])
    if slip == "key" and isinstance(key, str):
        holder[misspelt(key, draw)] = holder.pop(key)
    elif slip == "word" and isinstance(holder[key], str):
        holder[key] = misspelt(holder[key], draw)
    elif slip == "dedent" and isinstance(key, str) and key not in above:
        above[key] = holder.pop(key)
    elif slip == "drop":
        del holder[key]
    else:
        holder[key] = draw.choice(VALUES)
    return manifest, f"{slip} at {key}"


def test_what_the_server_refuses_never_fits_and_what_it_accepts_is_never_refused(server):
    node = scene.node("a")
    node["metadata"]["labels"]["zone"] = "east"
    node["status"]["allocatable"]["example.com/disk"] = "200"
    cluster, draw, wrong, refused = Cluster(node, *POLICIES), random.Random(1), [], 0
    for good in GOOD:
        assert (server_refusal(server, good), tried(cluster, good).explanation.verdict) == ("", "fits")

    for _ in range(ROUNDS):
        manifest, slip = mutated(draw)
        theirs = server_refusal(server, manifest)
        try:
            why = tried(cluster, manifest).explanation
            # A controller is accepted even if its pods will not be.
            ours = why.headline if why.cause == "admission-refused" and (theirs or manifest["kind"] == "Pod") else ""
            fits = why.verdict == "fits"
        except BadQuestion as error:
            ours, fits = say(error.message), False
        refused += bool(theirs)
        is_unrelated = "image: Required value" in theirs
        if (theirs and fits and not is_unrelated) or (ours and not theirs):
            wrong.append((manifest["kind"], slip, theirs, ours))

    assert wrong == []
    assert ROUNDS / 10 < refused < ROUNDS * 9 / 10
