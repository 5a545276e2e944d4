"""The ElasticQuota writes that koord-manager refuses."""

import json

import pytest

from koordweb.engine.admission.quotas import as_stored, deletion_refusal, write_refusal
from koordweb.kube import keys
from koordweb.kube.kinds import KINDS
from tests.engine import builders as b
from tests.support.worded import worded

PARENT, FORCED = {keys.QUOTA + "is-parent": "true"}, {keys.QUOTA + "allow-force-update": "true"}
WEIGHT, NAMESPACES = keys.QUOTA + "shared-weight", keys.QUOTA + "namespaces"
STRICT = {keys.QUOTA + "max-strict-check-resource-keys": ["cpu"]}
BOTH = {"cpu": "20", "memory": "1Gi"}
OBJECTS = [
    b.node(),
    b.make("Namespace", "ops", labels={"control-plane": "x"}),
    b.quota("org", "10", "20", labels=PARENT, annotations={WEIGHT: {"cpu": "20"}}),
    b.quota("web", "4", "20", "org", annotations={NAMESPACES: ["shop"]}),
    b.quota("ml", "4", "20", "org") | {"status": {"used": {"cpu": "8"}}},
    b.quota("koordinator-system-quota", "0", "99"),
    b.pod("trainer", "8", on="a", labels={keys.QUOTA_NAME: "ml"}),
]


def read(manifest):
    return KINDS["ElasticQuota"].read(json.dumps(manifest).encode())


def refusal(manifest, *more, release="v1.8"):
    return worded(write_refusal(read(manifest), b.Cluster(*OBJECTS, *more, release=release).state)) or ""


@pytest.mark.parametrize(
    ("refused", "words", "admitted"),
    [
        (b.quota("new", "3", "20", "org"), "come to 11 cores", b.quota("new", "2", "20", "org")),
        (
            b.quota("org", "7", "20", labels=PARENT),
            "come to 8 cores",
            b.quota("org", "7", "20", labels=PARENT | FORCED),
        ),
        (b.quota("new", "2", "1"), "above its max", b.quota("new", "2", "1", namespace="ops")),
        (b.quota("new", "-1", "1"), "negative", b.quota("new", "900", "900")),
        (b.quota("new", "1", BOTH, "org"), "only one has memory", b.quota("new", "1", "99", "org")),
        (b.quota("new", "1", "20", "gone"), "does not exist", b.quota("new", "1", "20")),
        (b.quota("new", "1", "20", "web"), "is not labelled", b.quota("web", "4", "20", "org", PARENT)),
        (b.quota("ml", "4", "20", "org", PARENT), "It has pods", b.quota("ml", "4", "20")),
        (b.quota("org", "10", "20"), "must stay true", b.quota("org", "10", "20", "org", PARENT | FORCED)),
        (b.quota("web", "1", "2", namespace="other"), "has that name", b.quota("web", "1", "2")),
        (
            b.quota("new", "1", "2", annotations={NAMESPACES: ["shop"]}),
            "already lists shop",
            b.quota("new", "1", "2", annotations={NAMESPACES: ["lab"]}),
        ),
        (
            b.quota("ml", "4", "21", "org", annotations={WEIGHT: "["}),
            "no JSON object",
            b.quota("ml", "4", "20", "org", annotations={WEIGHT: "["}),
        ),
        (b.quota("web", "4", "20", "org", {keys.QUOTA + "tree-id": "t"}), "cannot be changed", OBJECTS[3]),
        (b.quota("koordinator-system-quota", "0", "98"), "built-in", OBJECTS[5]),
    ],
)
def test_a_write_is_refused_and_its_twin_is_not(refused, words, admitted):
    assert words in refusal(refused)
    assert refusal(admitted) == ""


@pytest.mark.parametrize(
    ("manifest", "refusing", "admitting"),
    [
        (b.quota("ml", "4", "7", "org", annotations=STRICT), "v1.7", "v1.6"),
        (b.quota("org", {}, "20", labels=PARENT | FORCED), "v1.6", "v1.5"),
        (b.quota("new", "1", "2", annotations={WEIGHT: {"pods": "-1"}}), "v1.5", "v1.6"),
    ],
)
def test_releases_differ(manifest, refusing, admitting):
    assert (bool(refusal(manifest, release=refusing)), refusal(manifest, release=admitting)) == (True, "")


@pytest.mark.parametrize("gate", ["ElasticQuotaEnableUpdateResourceKey=true", "ElasticValidatingWebhook=false"])
def test_the_managers_gates_count(gate):
    wider = b.quota("org", "10", BOTH, labels=PARENT)

    assert refusal(wider)
    assert refusal(wider, b.component("koord-manager", "v1.8.0", f"--feature-gates={gate}")) == ""


def test_a_raised_max_leaves_the_weight_behind():
    cluster = b.Cluster(*OBJECTS).state

    old, new = (as_stored(read(b.quota(name, "10", "40")), cluster) for name in ("org", "new"))

    assert [json.loads(each.metadata.annotations[WEIGHT]) for each in (old, new)] == [{"cpu": "20"}, {"cpu": "40"}]


def test_only_a_leaf_without_labelled_pods_can_be_deleted():
    cluster = b.Cluster(*OBJECTS).state

    assert [deletion_refusal(read(each), cluster) is None for each in OBJECTS[2:6]] == [False, True, False, False]
