import json

import pytest

from koordweb.kube import keys
from tests.engine import builders as b
from tests.findings.clusters import DAY, aged, alibaba, codes, commands, only

CLUSTER = [b.node(), b.pod("other", "1", on="a"), b.scheduler_config()]


def patch_of(found):
    ((*_, option),) = commands(found)
    (operation,) = json.loads(option.removeprefix("--patch="))
    return operation["path"], operation["value"]


def test_a_reservation_that_nothing_has_come_to_use():
    old = b.reservation(meta=aged(DAY / 2))
    found = only("reservation-idle", *CLUSTER, old)

    assert (found.kind, found.name, found.node, found.severity) == ("Reservation", "r", "a", "info")
    assert "2 cores of cpu on a since 2026-03-01 00:00 UTC" in found.evidence
    assert "expires at 2026-03-02 00:00 UTC" in found.evidence
    assert codes(*CLUSTER, old, b.owner(cpu="100m", on="a", inside="r")) == []
    assert codes(*CLUSTER, b.reservation(meta=aged(600))) == []


def test_idleness_runs_from_when_it_got_its_node():
    waited = b.reservation(meta=aged(DAY / 2))
    waited["status"]["conditions"] = [{"type": "Scheduled", "status": "True", "lastTransitionTime": b.ago(60)}]
    assert codes(*CLUSTER, waited) == []


def test_without_pods_no_reservation_is_known_to_be_idle():
    old = b.reservation(meta=aged(DAY / 2))
    assert codes(b.node(), old) == codes(*CLUSTER, old, unread={"Pod": "Forbidden."}) == []


def test_a_template_that_names_no_koordinator_scheduler():
    nameless = b.reservation(on=None, template={"schedulerName": ""}, meta=aged(5))
    found = only("reservation-never-scheduled", *CLUSTER, nameless)

    assert "addressed to default-scheduler" in found.evidence
    assert patch_of(found) == ("/spec/template/spec/schedulerName", "koord-scheduler")
    assert codes(*CLUSTER, b.reservation(on=None, meta=aged(5))) == []
    assert codes(b.node(), b.scheduler_config(name="default-scheduler"), nameless) == []
    assert codes(b.node(), alibaba(), nameless) == []


def test_a_reservation_that_has_waited_long():
    waiting = b.reservation(cpu="20", on=None, meta=aged(3600))
    waiting["status"]["conditions"] = [{"type": "Scheduled", "status": "False", "message": "1 Insufficient cpu."}]

    assert "1 Insufficient cpu." in only("reservation-never-scheduled", *CLUSTER, waiting).evidence
    waiting["status"]["phase"] = "Failed"
    assert codes(*CLUSTER, waiting) == []


@pytest.mark.parametrize("on", ["a", None])
@pytest.mark.parametrize(
    ("options", "evidence"),
    [
        ({"owners": []}, "no owners"),
        ({"owners": [{"labelSelector": {"matchExpressions": [{"key": "app", "operator": "In"}]}}]}, "'app In' is"),
        ({"owners": [{"object": {"apiVersion": "v1", "name": "p"}}]}, "apiVersion"),
        ({"policy": "Restricted", "annotations": {keys.RESTRICTED_OPTIONS: "cpu"}}, "shuts out every owner"),
        ({"cpu": None, "template": {"limits": {"cpu": "2"}}}, "reserves nothing"),
    ],
)
def test_a_reservation_that_no_pod_can_use(on, options, evidence):
    assert evidence in only("reservation-unusable", *CLUSTER, b.reservation(on=on, meta=aged(5), **options)).evidence
    assert codes(*CLUSTER, b.reservation(on=on, meta=aged(5), owners=[{"object": {"name": "p"}}])) == []


@pytest.mark.parametrize(("ttl", "evidence"), [("24h", "ends it at 2026-03-02 12:00"), ("0s", "all expiry off")])
def test_a_ttl_that_overrides_expires(ttl, evidence):
    def expiring(ttl):
        return b.reservation(meta=aged(0), expires=b.ago(-7 * DAY), ttl=ttl)

    found = only("reservation-expiry-overridden", *CLUSTER, expiring(ttl))

    assert evidence in found.evidence
    assert codes(*CLUSTER, expiring(patch_of(found)[1])) == []


def test_a_deadline_beyond_the_calendar_is_none():
    assert codes(*CLUSTER, b.reservation(meta={"creationTimestamp": "9999-12-31T12:00:00Z"})) == []


def test_an_owner_that_the_status_lists_and_the_scheduler_does_not_count():
    held = b.reservation(meta=aged(5))
    held["status"]["currentOwners"] = [{"namespace": "default", "name": "p", "uid": "p"}] * 3

    assert "lists default/p, which" in only("reservation-owner-unmarked", *CLUSTER, held, b.owner(on="a")).evidence
    assert codes(*CLUSTER, held, b.owner(on="a", inside="r")) == []
    assert codes(*CLUSTER, held, b.owner(on="a", meta={"uid": "its-successor"})) == []
