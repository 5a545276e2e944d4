import random

import pytest

from koordweb.engine.plugins import reservation as plugin
from koordweb.kube import keys
from tests.engine.builders import MUST_RESERVE, Cluster, container, node, owner, pod, reservation

USED = owner("first", "1", on="a", inside="r")
BY_NAME = {keys.RESERVATION_AFFINITY: {"name": "r"}}


def test_a_pod_inside_a_reservation_is_counted_once():
    cluster = Cluster(node(), reservation(), USED)
    assert cluster.nodes["a"].resources["cpu"].free == 6000
    assert (cluster.verdict(pod(cpu="6")), cluster.verdict(pod(cpu="6100m"))) == ("fits", "blocked")


def test_asking_by_name_brings_the_figures_into_the_message():
    held_back = {keys.NODE_RESERVATION: {"resources": {"cpu": "500m"}}}
    cluster = Cluster(node(), reservation(policy="Restricted", annotations=held_back), USED)
    explanation = cluster.explain(owner(cpu="2", annotations=BY_NAME))
    assert "1 Reservation(s) Insufficient cpu, requested: 2000, used: 1000, capacity: 1500." in explanation.message
    assert explanation.summary == "0/1 nodes are available: 1 Insufficient cpu by reservation."
    assert "Reservation r is short by 1.5 cores" in explanation.headline


def test_a_restricted_reservation_can_run_out_of_pod_slots():
    cluster = Cluster(node(), reservation(policy="Restricted", asks={"pods": "1"}), USED)
    assert cluster.reasons(owner(cpu="1", annotations=MUST_RESERVE)) == ["Reservation(s) Too many pods"]


def test_a_terminating_reservation_can_be_named_but_not_used():
    cluster = Cluster(node(), reservation(meta={"deletionTimestamp": "2026-01-01T00:00:00Z"}))
    assert cluster.reasons(owner(cpu="1", annotations=BY_NAME)) == ["target reservation is terminating"]
    assert cluster.explain(owner(cpu="1", annotations=MUST_RESERVE)).cause == "no-matching-reservation"


def test_a_used_allocate_once_reservation_is_called_transitional():
    explanation = Cluster(node(), reservation(), USED).explain(owner(cpu="1"))
    assert not any("allocateOnce" in text for text in explanation.assumptions)
    explanation = Cluster(node(), reservation(allocateOnce=True), USED).explain(owner(cpu="1"))
    assert any("allocateOnce" in text for text in explanation.assumptions)


@pytest.mark.parametrize(("release", "second_owner"), [("v1.7", "blocked"), ("v1.8", "fits")])
def test_a_reserved_port_is_kept_for_owners(release, second_owner):
    port = {"containers": [container("1", ports=[{"hostPort": 80}])]}
    objects = [node(), reservation(template=port)]
    cluster = Cluster(*objects, release=release)
    assert (cluster.verdict(pod(**port)), cluster.verdict(owner(**port))) == ("blocked", "fits")
    assert (
        Cluster(*objects, owner("first", on="a", inside="r", **port), release=release).verdict(owner(**port))
        == second_owner
    )


@pytest.mark.parametrize(("ready", "verdict"), [("True", "fits"), ("False", "blocked")])
def test_a_ready_pod_can_operate_as_a_reservation(ready, verdict):
    placeholder = pod(
        "placeholder",
        "8",
        on="a",
        labels={keys.OPERATING_MODE: "Reservation"},
        annotations={keys.RESERVATION_OWNERS: [{"object": {"name": "p"}}]},
        status={"conditions": [{"type": "Ready", "status": ready}]},
    )
    answers = Cluster(node(), placeholder).explain_all(pod("p", "4"), pod("q", "4"))
    assert [answer.verdict for answer in answers] == [verdict, "blocked"]


def test_why_a_reservation_is_pending():
    cluster = Cluster(node(), node("b"), reservation(policy=""))
    assert cluster.explain(reservation("new", on=None, template={"nodeName": "a"})).message == (
        "0/2 nodes are available: 1 node(s) didn't match the nodeName specified by reservation, "
        "1 node(s) reservation allocate policy conflict."
    )
    astray = cluster.explain(reservation("new", on=None, template={"schedulerName": ""}))
    assert (astray.verdict, astray.cause) == ("unknown", "unknown-scheduler")


def adopting(cpu, policy="Restricted", required=False, **options):
    labels = {keys.SCHEDULING + "pre-allocation-required": "true"} if required else {}
    return reservation("new", cpu, on=None, policy=policy, preAllocation=True, labels=labels, **options)


def test_pre_allocation_needs_only_the_room_that_its_pods_do_not_take():
    objects = [node(), owner("one", "3", on="a"), owner("two", "3", on="a")]
    cluster = Cluster(*objects)
    assert cluster.reasons(adopting("5")) == []
    assert cluster.reasons(adopting("6")) == ["Insufficient cpu by node"]
    assert cluster.reasons(adopting("6", preAllocationPolicy={"enableMultiple": True})) == []
    assert cluster.reasons(adopting("2", required=True)) == ["Reservation(s) Insufficient cpu"] * 2
    assert Cluster(*objects, release="v1.6").reasons(adopting("5")) == ["Insufficient cpu"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"policy": "Aligned"}, "pre-allocation-unsupported"),
        ({"preAllocationPolicy": {"mode": "Cluster"}}, "pre-allocation-unsupported"),
        ({"required": True}, "no-pod-to-adopt"),
    ],
)
def test_pre_allocation_that_cannot_be(options, cause):
    assert Cluster(node()).explain(adopting("1", **options)).cause == cause


@pytest.mark.parametrize("release", ["v1.5", "v1.6", "v1.7", "v1.8"])
def test_nodes_with_like_reservations_are_judged_as_they_would_be_one_by_one(release, monkeypatch):
    chance, objects = random.Random(release), []
    for name in (f"n{number:02}" for number in range(80)):
        objects += [
            node(name, chance.choice("468"), chance.choice(("4Gi", "8Gi"))),
            reservation(f"r-{name}", "2", "2Gi", on=name, policy=chance.choice(("Aligned", "Restricted"))),
            pod(f"other-{name}", chance.choice("1234"), chance.choice(("1Gi", "4Gi")), on=name),
            *chance.choice(([], [owner(f"first-{name}", "1", on=name, inside=f"r-{name}")])),
        ]
    probes = [
        owner("p", cpu, memory, annotations=annotations)
        for cpu in "1358"
        for memory in (None, "1Gi", "5Gi")
        for annotations in ({}, MUST_RESERVE)
    ]
    together = Cluster(*objects, release=release).explain_all(*probes)
    monkeypatch.setattr(plugin, "_FEW", 1000)

    assert together == Cluster(*objects, release=release).explain_all(*probes)
    assert {explanation.verdict for explanation in together} == {"fits", "blocked"}
