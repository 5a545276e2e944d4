"""Text reaches a viewer of some namespaces only where it is declared to be no other team's."""

import json
import typing

import msgspec
import pytest
from django.test import Client

from koordweb.accounts.credentials import create_token
from koordweb.analysis.models import PastWait
from koordweb.analysis.teams.hiding import PLAIN_TEXT, shown
from koordweb.analysis.teams.scope import Scope
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.reports.eviction import EvictionRisk
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.engine.whatif.answers import Simulation
from koordweb.kube import keys
from koordweb.kube.gangs import NETWORK_INDEX, NETWORK_SPEC
from koordweb.kube.messages import Message, Reference
from koordweb.wording import say, template
from tests.accounts.test_namespaces import API, ask, leaks
from tests.engine.test_network_plans import LAYERS
from tests.support import scene, tenants
from tests.support.mirrored import Mirrored
from tests.support.tenants import GANG, MARKER, THEIRS, ours, theirs

SCOPE = Scope(frozenset(["shop"]), state=None, find_reservation=lambda _: None, link_to=str, gaps={})

FIELDS_WITH_TEXT = """
Blocker plugin stage code
Cause code plugin
Change kind namespace name patch
Choice node weights
ConfigPatch namespace name patch command
DomainReport layer name
Eviction node
EvictionRisk risk
Explanation kind namespace name scheduler cause message summary chosen
Finding code kind namespace name node commands
FunnelStep plugin stage
GangEntry namespace name
GangReport name group
Held namespace name node
Loser kind namespace name resource
Move namespace name node to
NetworkReport must_gather
NodeChange name schedulable computed
NodeVerdict name plugin stage reasons devices scores
PastWait namespace name node verdict cause summary
Preemption plugin chosen
QuotaEntry name namespace parent resources borrowed limited_by
QuotaLevel name namespace resources
QuotaReport name chosen_by limited_by asked
Recorded message
Recreated namespace name node
Reference kind name namespace
Refused kind namespace name
Remedy code commands operator_url
Rewrite field before after
Rollout strategy
RootCause code
ScoredNode name scores
Shortage resource
Shortfall resource
Simulation gained
Stranded namespace name node
Trial kind namespace name requests
TriedExplanation admitted
VerdictChange kind namespace name node
"""
"""A new one needs a rule in `hiding.py`, unless it can hold nothing of another team's. Then add it here."""


def fields_with_text(hint, seen):
    if isinstance(hint, type) and issubclass(hint, msgspec.Struct) and hint not in seen:
        seen.add(hint)
        for name, own in typing.get_type_hints(hint).items():
            if holds_text(own) and not any(hasattr(base, name) for base in hint.__bases__):
                yield f"{hint.__name__}.{name}"
            yield from fields_with_text(own, seen)
    for part in typing.get_args(hint):
        yield from fields_with_text(part, seen)


def holds_text(hint):
    return hint in (str, typing.Any) or any(map(holds_text, typing.get_args(hint)))


def test_every_field_of_a_report_that_holds_text_is_accounted_for():
    reports = tuple[Explanation, Simulation, Finding, GangEntry, QuotaEntry, PastWait, EvictionRisk]
    known = {f"{line.split()[0]}.{name}" for line in FIELDS_WITH_TEXT.strip().splitlines() for name in line.split()[1:]}
    assert set(fields_with_text(reports, set())) - known == set()


def test_text_that_is_not_declared_is_hidden_and_figures_stay():
    assert shown(Message("new.message", who=MARKER, all=[MARKER], count=3), SCOPE).values == {
        "who": "(hidden)",
        "all": ["(hidden)"],
        "count": 3,
    }
    nested = Message("common.paragraph", parts=[Message("cost.neighbour-of", pod=MARKER)])
    assert say(shown(nested, SCOPE)) == "The pods that it avoids, such as (hidden), may get it as a neighbour."


def test_what_is_declared_is_a_value_of_a_template():
    used = {code: {name for _, name, _ in template(code)} for code in PLAIN_TEXT}
    assert {code: names - used[code] for code, names in PLAIN_TEXT.items() if names - used[code]} == {}


@pytest.mark.parametrize(("namespace", "name"), [("shop", MARKER), (THEIRS, "(hidden)")])
def test_declared_text_goes_with_the_object_that_it_is_about(namespace, name):
    root = Message("root.rollout-waits", name=MARKER, pods=[Reference("Pod", "a", namespace)], node="n")
    assert shown(root, SCOPE).values["name"] == name


def test_the_root_cause_of_another_teams_member_goes_with_its_reasons():
    blocked = Message("headline.gang-blocked", member=Reference("Pod", "a", THEIRS))
    headline = Message("common.paragraph", parts=[blocked, Message("root.offered-by-other-name", names=[MARKER])])
    assert shown(headline, SCOPE) == Message("team.gang-blocked")


@pytest.fixture
def team(db):
    return Client(headers={"Authorization": f"Bearer {create_token('ours', 'viewer', namespaces=['shop'])}"})


def test_a_group_without_a_network_plan_shows_no_figures_of_another_teams_member(team, api):
    def gang(name, index):
        spec = {"gatherStrategy": [{"layer": "Block", "strategy": "MustGather"}]}
        group = ["shop/ours", f"{THEIRS}/{MARKER}"]
        network = {NETWORK_SPEC: spec, NETWORK_INDEX: index}
        return {f"{GANG}name": name, f"{GANG}min-available": "1", f"{GANG}groups": group} | network

    network = scene.manifest("ClusterNetworkTopology", "default", spec={"networkTopologySpec": LAYERS})
    first = theirs("a", "1", annotations=gang(MARKER, "0"), nodeSelector={MARKER: MARKER})
    Mirrored().list([network, scene.node("a"), first, ours("b", "1", annotations=gang("ours", "1"))]).settle()

    whole, limited = (client.get(f"{API}/pods/shop/b/explanation/") for client in (api, team))

    assert f"{MARKER}={MARKER}" in whole.text and not leaks(limited)
    assert [limited.json()[field] for field in ("verdict", "cause")] == ["blocked", whole.json()["cause"]]
    assert limited.json()["headline"] == say(Message("team.gang-blocked"))


def test_a_what_if_does_not_show_the_taints_of_another_teams_reservation(team, api):
    reservation = scene.reservation(f"{MARKER}-spare", "1", "a", "web")
    reservation["spec"]["taints"] = [{"key": MARKER, "value": MARKER, "effect": "NoSchedule"}]
    Mirrored().list([*scene.installation(), scene.node("a"), reservation]).settle()
    affinity = {keys.RESERVATION_AFFINITY: {"reservationSelector": {tenants.HOST: "a"}}}
    tried = json.dumps(ours("b", "1", labels={"app": "web"}, annotations=affinity) | {"status": {}})

    whole, limited = ask(api, manifest=tried), ask(team, manifest=tried)

    assert f"taint {{{MARKER}: " in whole.text
    assert (limited.status_code, leaks(limited)) == (200, [])
