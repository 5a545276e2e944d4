"""What filters offer and accept, what columns sort by, and where a list's links lead."""

import html
import re

import pytest

from koordweb.accounts.models import Grant
from koordweb.kube import keys
from tests.support import scene

GANG = {"gang.scheduling.koordinator.sh/name": "train", "gang.scheduling.koordinator.sh/min-available": "1"}


@pytest.fixture
def visit(mirrored, signed_in):
    viewer = signed_in("viewer")
    return lambda path: viewer.get(f"/clusters/test/{path}").text


def options(page, name):
    select = re.search(rf'<select name="{name}">(.*?)</select>', page)
    return select and dict(re.findall(r'<option value="([^"]+)"[^>]*>([^<]*)', select[1]))


def column(page, number):
    rows = page.partition("<tbody>")[2].partition("</tbody>")[0].split("<tr>")[1:]
    cells = (re.split("<t[hd][^>]*>", row)[number + 1].partition("<div")[0] for row in rows)
    return [html.unescape(re.sub("<[^>]*>", "", cell)).strip() for cell in cells]


def pod_in(namespace, name, cpu="99", **more):
    pod = scene.pod(name, cpu, **more)
    pod["metadata"]["namespace"] = namespace
    return pod


def test_a_filter_offers_the_values_that_occur_in_words(mirrored, visit):
    causes = {row.equivalence.cause for row in mirrored.results.pending()} - {""}
    assert set(options(visit("pending/"), "cause")) == causes and "scheduling-gated" not in causes

    mirrored.change(scene.pod("gated", "1", schedulingGates=[{"name": "a"}])).settle()

    assert options(visit("pending/"), "cause")["scheduling-gated"] == "It waits for its scheduling gates"
    assert options(visit("nodes/"), "taken")["cpu:0-25"] == "CPU: up to 25%"
    assert options(visit("nodes/"), "gpus") is None


@pytest.mark.parametrize("path", ["nodes/?", "batch/?", "reservations/?", "findings/?", "pending/?by=pod&"])
def test_whatever_is_offered_has_rows(visit, path):
    page = visit(path)
    offers = [
        (name, value)
        for name in re.findall(r'<select name="(\w+)"><option value="">All', page)
        for value in options(page, name)
    ]

    assert offers and [offer for offer in offers if not column(visit(path + "=".join(offer)), 0)] == []


def test_a_chosen_value_stays_chosen_when_it_no_longer_occurs(visit):
    assert '"claim-lost" selected>A claim has lost its volume<' in visit("pending/?cause=claim-lost")


def test_a_name_is_taken_as_it_is_shown_and_as_search_takes_it(mirrored, visit):
    mirrored.change(pod_in("shop", "web")).change(pod_in("node", "web-2")).settle()

    for typed in ("shop/web", "Pod shop/web", "pod/shop/web", "OP/WE"):
        assert column(visit(f"pending/?by=pod&name={typed}"), 0) == ["web"], typed
    assert "web-2" in column(visit("pending/?by=pod&name=node/web"), 0)
    assert column(visit("reservations/?name=reservation.scheduling.koordinator.sh/for-web"), 0) == ["for-web"]
    assert len(column(visit("nodes/?name=node/policy"), 0)) == 2


def test_a_page_takes_part_of_a_nodes_name_unless_it_is_a_whole_one(mirrored, visit, api):
    for node in ("ip-1", "ip-10"):
        mirrored.change(scene.node(node)).change(scene.reservation(f"on-{node}", "1", node, "web"))
    mirrored.settle()

    assert column(visit("reservations/?node=node/ip-1"), 0) == ["on-ip-1"]
    assert len(column(visit("reservations/?node=IP-"), 0)) == 2
    assert api.get("/api/v1/clusters/test/reservations/?node=ip-").json()["count"] == 0


def test_why_not_takes_names_as_search_does(mirrored, visit):
    mirrored.change(pod_in("shop", "lone-1")).change(pod_in("shop", "lone-2")).settle()

    for pod in ("pod/lone-1", "LONE-1", "ne-1"):
        assert "/pods/shop/lone-1/" in visit(f"why-not/?pod={pod}&reservation=reservation/for-web"), pod
    assert "may be the pod shop/lone-1 or shop/lone-2." in visit("why-not/?pod=lone&reservation=for-web")


def test_a_column_sorts_by_what_it_shows(mirrored, visit):
    old = pod_in("a", "z", annotations={keys.RESERVATION_AFFINITY: "{"})
    old["metadata"]["creationTimestamp"] = "2001-01-01T00:00:00Z"
    mirrored.change(old).change(scene.node("b", annotations={keys.NODE_RESERVATION: "{"})).settle()

    for path, number in (("pending/?by=pod&sort=why", 3), ("findings/?sort=finding", 1), ("findings/?sort=name", 2)):
        shown = column(visit(path), number)
        assert len(set(shown)) > 1 and shown in (sorted(shown), sorted(shown, key=str.lower)), path
    assert column(visit("pending/?by=pod&sort=-waiting"), 0)[0] == "z"


def test_a_running_gang_leads_to_its_members(mirrored, visit):
    mirrored.change(scene.pod("worker", "1", on="classes", annotations=GANG)).settle()

    link = re.search(r'<a href="([^"#]+)#members">default/train', visit("gangs/"))[1]

    members = visit(f"gangs/{link}").partition('id="members"')[2]
    assert (column(members, 0), column(members, 1)) == (["default/worker"], ["classes"])


def test_a_viewer_of_some_namespaces_is_offered_only_their_own_values(mirrored, signed_in):
    mirrored.change(pod_in("shop", "web", "1", schedulingGates=[{"name": "a"}])).settle()
    viewer = signed_in("viewer")
    Grant.objects.update(namespaces=["shop"])

    page = viewer.get("/clusters/test/pending/").text

    assert (list(options(page, "namespace")), list(options(page, "cause"))) == (["shop"], ["scheduling-gated"])
    assert {viewer.get(f"/clusters/test/{path}/").status_code for path in ("findings", "gangs")} == {200}
