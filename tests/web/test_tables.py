"""Lists: their filters, their cost in queries, and their downloads."""

import csv
import html
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from koordweb.kube import keys
from tests.support import scene

GANG = {"gang.scheduling.koordinator.sh/name": "train", "gang.scheduling.koordinator.sh/min-available": "3"}
QUERIES = {
    "": 14,
    "nodes/": 11,
    "batch/": 10,
    "reservations/": 10,
    "pending/": 11,
    "pending/?by=pod": 10,
    "findings/": 10,
    "quotas/": 11,
    "gangs/": 10,
    "history/": 11,
    "search/?q=o": 20,
}
DETAILS = ("nodes/counted-once/", "reservations/for-payments/", "pods/default/over-six/", "?by=kubernetes.io/hostname")


def quota(name, low, high, parent=""):
    labels = {keys.QUOTA + "parent": parent} if parent else {keys.QUOTA + "is-parent": "true"}
    return scene.manifest("ElasticQuota", name, "default", labels, spec={"min": {"cpu": low}, "max": {"cpu": high}})


def grow(mirrored, count):
    for n in range(count):
        broken = {keys.NODE_RESERVATION: "{"}
        for manifest in (
            scene.node(f"more-{n}", annotations=broken),
            scene.reservation(f"more-{n}", "1", f"more-{n}", "web"),
            quota(f"more-{n}", "1", "2"),
            scene.pod(f"more-{n}", "1", annotations=GANG | {"gang.scheduling.koordinator.sh/name": f"more-{n}"}),
            scene.pod(f"gone-{n}", "99"),
        ):
            mirrored.change(manifest)
    mirrored.settle()
    for n in range(count):
        mirrored.change(scene.pod(f"gone-{n}", "99"), exists=False)
    return mirrored.settle()


@pytest.fixture
def visit(signed_in):
    viewer = signed_in("viewer")
    return lambda path: viewer.get(f"/clusters/test/{path}")


def rows(response):
    assert response["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"))))


def first_column(visit, path):
    return [row[0] for row in rows(visit(path))[1:]]


@pytest.mark.parametrize("size", [1, 6])
def test_list_pages_take_a_fixed_number_of_queries(mirrored, visit, size):
    grow(mirrored, size)
    visit("")

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert visit(path).status_code == 200
        return len(captured)

    assert {path: queries(path) for path in QUERIES} == QUERIES


def test_every_table_of_every_page_downloads(mirrored, visit):
    grow(mirrored, 1)
    for path in (*QUERIES, *DETAILS, "why-not/?pod=six&reservation=for-web"):
        page = visit(path).text
        links = re.findall(r'class="download" href="([^"]+)"', page)
        tables = re.findall(r'<table[^>]* data-name="([^"]+)"', page)

        assert len(tables) == page.count("<table") > 0, path
        assert set(tables) <= {link.rpartition("csv=")[2] for link in links}, path
        for link in links:
            heading, *body = rows(visit(path.partition("?")[0] + html.unescape(link)))
            assert body and {len(row) for row in body} == {len(heading)}, (path, link)


def test_a_download_has_every_page_with_exact_amounts_and_their_unit(mirrored, visit, monkeypatch):
    monkeypatch.setattr("koordweb.web.views.base.ROWS_PER_PAGE", 2)

    heading, *body = rows(visit("nodes/?csv=nodes&sort=-cpu&page=2"))

    assert len(body) == 6
    assert body[0][heading.index("Schedulable CPU (millicores)")] == "16000"
    assert body[-1][heading.index("Free memory (bytes)")] == str(64 * scene.GIB)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("selector=kubernetes.io/hostname in (classes, restricted)", ["classes", "restricted"]),
        (
            "selector=kubernetes.io/hostname,kubernetes.io/hostname!=classes,!gpu&name=policy",
            ["policy-cpus", "policy-default"],
        ),
        ("apply_policy=ReservedCPUsOnly", ["policy-cpus"]),
        ("taken=cpu:0-25&name=counted", ["counted-once"]),
        ("taken=cpu:25-50", []),
    ],
)
def test_nodes_are_filtered(mirrored, visit, query, expected):
    assert first_column(visit, f"nodes/?csv=nodes&{query}") == expected


def test_every_heading_that_sorts_leads_to_a_page(mirrored, visit):
    grow(mirrored, 1)
    links = [
        (path.partition("?")[0], html.unescape(link))
        for path in QUERIES
        for link in re.findall(r'<th[^>]*><a href="([^"]*sort=[^"]+)"', visit(path).text)
    ]

    assert len(links) > 30
    assert {visit(path + link).status_code for path, link in links} == {200}


def test_a_page_and_the_api_sort_alike(mirrored, visit, api):
    names = [node["name"] for node in api.get("/api/v1/clusters/test/nodes/?ordering=batch_cpu").json()["results"]]

    assert first_column(visit, "nodes/?csv=nodes&sort=batch_cpu") == names != sorted(names)


def test_nodes_are_filtered_by_finding(mirrored, visit):
    code = grow(mirrored, 1).results.findings().filter(kind="Node", name="more-0").first().code

    assert first_column(visit, f"nodes/?csv=nodes&finding={code}") == ["more-0"]


@pytest.mark.parametrize("selector", ["a b", "a in ()x", "!a=b", "a=(", "a/b/c"])
def test_a_bad_selector_is_named(mirrored, visit, selector):
    assert "is not a selector such as" in visit(f"nodes/?selector={selector}").text


def test_a_download_is_refused_rather_than_left_unfiltered(mirrored, visit):
    response = visit("nodes/?csv=nodes&selector=a b")

    assert (response.status_code, "is not a selector such as" in response.text) == (400, True)


def test_a_name_is_found_as_kubectl_prints_it(mirrored, api):
    hits = api.get("/api/v1/clusters/test/search/?q=node/classes").json()["results"]

    assert (hits[0]["kind"], hits[0]["name"]) == ("Node", "classes")


def test_a_search_that_stops_at_its_limit_says_so(mirrored, api, monkeypatch):
    monkeypatch.setattr("koordweb.analysis.summaries.MOST_HITS", 2)

    many, one = (api.get(f"/api/v1/clusters/test/search/?q={text}").json() for text in ("c", "classes"))

    assert ("may be more" in many["incomplete"], one["incomplete"]) == (True, None)


def test_why_not_finds_a_pods_namespace(mirrored, visit):
    mirrored.change(scene.pod("lone", "1") | {"metadata": {"name": "lone", "namespace": "shop"}}).settle()

    assert "/pods/shop/lone/" in visit("why-not/?pod=lone&reservation=for-web").text


def test_a_gang_is_one_entry_whatever_its_members_are(mirrored, api):
    for name, cpu in (("driver", "1"), ("worker", "2")):
        mirrored.change(scene.pod(name, cpu, annotations=GANG))
    mirrored.settle()

    largest = api.get("/api/v1/clusters/test/pending/groups/?by=workload").json()["results"][0]
    [gang] = api.get("/api/v1/clusters/test/gangs/").json()["results"]
    assert (largest["title"], largest["count"]) == ("Gang default/train", 2)
    assert (gang["state"], gang["present"], gang["needed"]) == ("incomplete", 2, 3)


def test_quotas_come_as_a_tree_with_what_each_has_borrowed(mirrored, api):
    mirrored.change(quota("z-parent", "4", "10")).change(quota("a-child", "1", "10", "z-parent"))
    mirrored.change(quota("orphan", "1", "2", "gone"))
    mirrored.change(scene.pod("q", "3", on="classes", labels={keys.QUOTA_NAME: "a-child"})).settle()

    entries = api.get("/api/v1/clusters/test/quotas/").json()["results"]

    assert [(e["name"], e["depth"], e["borrowed"]) for e in entries] == [
        ("z-parent", 0, {"cpu": 0}),
        ("a-child", 1, {"cpu": 2000}),
        ("orphan", 0, {}),
    ]
    assert "does not lead to the root" in entries[2]["problem"]


def test_totals_by_label_add_up_to_the_clusters(mirrored, api):
    groups = api.get("/api/v1/clusters/test/totals/?by=kubernetes.io/hostname").json()["results"]

    assert [len(groups), sum(group["resources"]["cpu"]["allocatable"] for group in groups)] == [6, 76000]
    assert groups[0]["requested_by_class"]["koord-prod"]["cpu"] == 3000
