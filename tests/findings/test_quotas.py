import pytest

from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import codes, followed, only

RESEARCH = b.quota("research", "2", "4")


def member(quota, **options):
    return b.pod(cpu="1", labels={keys.QUOTA_NAME: quota}, **options)


@pytest.mark.parametrize("on", ["a", None])
def test_a_label_that_names_no_quota(on):
    pod = member("reserch", on=on)
    found = only("quota-label-unknown", b.node(), RESEARCH, pod)

    assert "falls into koordinator-default-quota" in found.evidence
    assert codes(b.node(), RESEARCH, followed(found, pod)) == []
    assert codes(b.node(), pod) == codes(b.node(), RESEARCH, pod, unread={"ElasticQuota": "Forbidden."}) == []


def test_no_quota_is_guessed_among_equally_near_ones():
    quotas = [b.quota(name, "1", "2") for name in ("team-a", "team-b")]
    assert "kubectl" not in only("quota-label-unknown", b.node(), *quotas, member("team-x")).fix


@pytest.mark.parametrize(
    ("quota", "evidence"),
    [
        (b.quota("q", "3", "2"), "3 cores of cpu, is above its max of 2 cores"),
        (b.quota("q", "1", "2", "reserch"), "'reserch' (probably research) does not exist"),
        (b.quota("q", "1", "2", "q"), "leads back to it"),
    ],
)
def test_a_quota_that_makes_no_sense(quota, evidence):
    assert evidence in only("quota-invalid", b.node(), RESEARCH, quota).evidence
    assert codes(b.node(), RESEARCH, b.quota("q", "1", "2", "research")) == []


def test_a_malformed_list_of_namespaces():
    def covering(namespaces):
        return b.quota("q", "1", "2", annotations={keys.QUOTA + "namespaces": namespaces})

    assert only("annotation-ignored", b.node(), covering("a,b")).kind == "ElasticQuota"
    assert codes(b.node(), covering(["a", "b"])) == []


def test_children_that_are_promised_more_than_their_parent():
    found = only(
        "quota-min-oversold", b.node(), RESEARCH, b.quota("x", "2", "4", "research"), b.quota("y", "1", "4", "research")
    )
    assert (found.name, "x and y come to 3 cores of cpu, but its own min is 2 cores" in found.evidence) == (
        "research",
        True,
    )


def test_mins_that_the_cluster_cannot_honour():
    quotas = [b.node(), RESEARCH, b.quota("serving", "5", "5")]
    found = only("quota-min-oversold", *quotas, b.pod(cpu="2", on="a"))

    assert found.name == "serving"
    assert "come to 7 cores" in found.evidence
    assert found.evidence.endswith("is 6 cores.")
    assert codes(*quotas, b.pod(cpu="2", on="a", labels={keys.QUOTA_NAME: "serving"})) == codes(*quotas) == []
