import pytest

from koordweb.analysis.models import NodeResult
from tests.api.furnished import DOCUMENT, Furnished
from tests.support.mirrored import Mirrored

ROOT = "/api/v1/clusters/test"


def column(api, url, field="name"):
    return [item[field] for item in api.get(url).json()["results"]]


def test_every_list_has_a_filter_bounded_pages_and_orderings_that_all_work(api, subtests):
    cluster = Furnished()
    reads = {path: methods["get"] for path, methods in DOCUMENT["paths"].items() if "get" in methods}
    lists = {path: read for path, read in reads.items() if "'results'" in str(read["responses"]["200"])}
    assert len(lists) >= 5

    for path, read in lists.items():
        with subtests.test(path):
            parameters = {p["name"]: p["schema"] for p in read["parameters"] if p["in"] == "query"}
            url, needed = path.format(**cluster.path_parameters("GET", path)), cluster.example(read).get("query", {})
            whole = api.get(url, needed).json()["count"]
            orderings = parameters["ordering"]["items"]["enum"]
            assert {api.get(url, needed | {"ordering": name}).json()["count"] for name in orderings} == {whole}
            assert parameters["page_size"]["maximum"] == 1000
            assert set(parameters) > {"ordering", "page", "page_size"}


def test_nodes_sort_by_a_figure_and_then_by_name_across_pages(mirrored, api):
    nodes = api.get(f"{ROOT}/nodes/").json()["results"]
    expected = [node["name"] for node in sorted(nodes, key=lambda n: (-n["resources"]["cpu"]["free"], n["name"]))]

    pages = [column(api, f"{ROOT}/nodes/?ordering=-free_cpu&page_size=2&page={page}") for page in (1, 2, 3)]

    assert [name for page in pages for name in page] == expected != sorted(expected)


@pytest.mark.parametrize("ordering", ["free_cpu", "-free_cpu"])
def test_what_is_unknown_comes_last_either_way(mirrored, api, ordering):
    NodeResult.objects.filter(key="classes").update(free_cpu=None)

    assert column(api, f"{ROOT}/nodes/?ordering={ordering}")[-1] == "classes"


def test_clusters_are_filtered_and_ordered_too(api):
    for name, origin in (("eu-prod", "live"), ("us-prod", "live"), ("demo", "demo")):
        Mirrored(name, origin=origin)

    assert column(api, "/api/v1/clusters/?ordering=origin,-name") == ["demo", "us-prod", "eu-prod"]
    assert column(api, "/api/v1/clusters/?ordering=origin,&ordering= -name") == ["demo", "us-prod", "eu-prod"]
    assert column(api, "/api/v1/clusters/?name=PROD&page_size=1") == ["eu-prod"]


def test_an_unknown_ordering_is_refused_with_the_known_ones(mirrored, api):
    response = api.get(f"{ROOT}/pods/?ordering=body")

    assert (response.status_code, response.json()["code"]) == (400, "invalid")
    assert "Use any of node, phase, name" in response.json()["detail"]


def test_a_list_that_is_worked_out_on_request_is_filtered_and_ordered_alike(mirrored, api):
    everything = api.get(f"{ROOT}/search/?q=e").json()["results"]
    nodes = [hit["name"] for hit in everything if hit["kind"] == "Node"]

    assert 1 < len(nodes) < len(everything)
    assert column(api, f"{ROOT}/search/?q=e&kind=Node&ordering=-name") == sorted(nodes, reverse=True)
