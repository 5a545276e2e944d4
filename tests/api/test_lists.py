import pytest

from koordweb.kube import keys
from tests.support import scene
from tests.support.mirrored import Mirrored

ROOT = "/api/v1/clusters/test"
LISTS = ("nodes", "reservations", "pods", "pending")


def names(response):
    return [item["name"] for item in response.json()["results"]]


@pytest.mark.parametrize("kind", LISTS)
def test_following_next_gives_every_item_once(mirrored, api, kind):
    seen, url = [], f"{ROOT}/{kind}/?page_size=1"
    while url:
        response = api.get(url)
        seen, url = seen + names(response), response.json()["next"]

    assert seen == names(api.get(f"{ROOT}/{kind}/"))
    assert len(seen) == response.json()["count"] > 1


@pytest.mark.parametrize("kind", LISTS)
def test_a_list_takes_the_same_few_queries_whatever_its_length(mirrored, api, kind, django_assert_num_queries):
    with django_assert_num_queries(5):
        api.get(f"{ROOT}/{kind}/")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("nodes/?apply_policy=ReservedCPUsOnly", ["policy-cpus"]),
        ("nodes/?name=%25", []),
        ("pods/?node=classes", ["best-effort", "burstable"]),
        ("pods/?namespace=def", []),
        ("pending/?verdict=fits", ["six"]),
        ("reservations/?node=restricted", ["for-payments"]),
    ],
)
def test_filters(mirrored, api, query, expected):
    assert names(api.get(f"{ROOT}/{query}")) == expected


@pytest.mark.parametrize(
    ("path", "status", "code", "words"),
    [
        ("/api/v1/clusters/other/nodes/", 404, "not_found", "no cluster named other"),
        (f"{ROOT}/nodes/nope/", 404, "not_found", "no Node nope"),
        (f"{ROOT}/nodes/a%00b/", 404, "not_found", "no such route"),
        (f"{ROOT}/pods/default/web-0/explanation/", 404, "not_pending", "on node counted-once"),
        (f"{ROOT}/pending/?verdict=maybe", 400, "invalid", "verdict"),
        (f"{ROOT}/nodes/?page=9", 404, "not_found", "Invalid page"),
    ],
)
def test_errors_have_a_code_and_name_the_cause(mirrored, api, path, status, code, words):
    response = api.get(path)

    assert (response.status_code, response.json()["code"]) == (status, code)
    assert words in response.json()["detail"]


def test_a_pending_entry_links_to_its_full_explanation(mirrored, api):
    mirrored.change(scene.reservation("too-big", "99", None, "web")).settle()

    for entry in api.get(f"{ROOT}/pending/").json()["results"]:
        full = api.get(entry["url"]).json()
        assert (full["name"], full["verdict"], len(full["nodes"])) == (entry["name"], entry["verdict"], 6)


def test_before_the_first_sync_an_empty_list_says_that_it_is_incomplete(api):
    Mirrored().change(scene.pod("early", "1"))

    assert "first sync" in api.get(f"{ROOT}/nodes/").json()["incomplete"]
    assert api.get(f"{ROOT}/pods/default/early/explanation/").json()["verdict"] == "unknown"


def test_forbidden_pods_make_figures_unknown_rather_than_zero(mirrored, api):
    mirrored.trouble("Pod", "forbidden").settle()

    node = api.get(f"{ROOT}/nodes/classes/").json()
    assert (node["resources"]["cpu"]["free"], node["reclaimed"][keys.BATCH_CPU]["state"]) == (None, "unknown")
    assert api.get(f"{ROOT}/").json()["totals"]["resources"]["cpu"]["free"] is None
    assert api.get(f"{ROOT}/reservations/for-web/").json()["allocated"] is None
    assert "pods could not be read" in api.get(f"{ROOT}/pods/").json()["incomplete"]


def test_forbidden_reservations_turn_fits_into_unknown(mirrored, api):
    mirrored.trouble("Reservation", "forbidden").settle()

    assert api.get(f"{ROOT}/pods/default/over-six/explanation/").json()["verdict"] == "unknown"


@pytest.mark.parametrize(
    "name", ["arn:aws:eks:eu-west-1:1:cluster/prod", "default/api-example:6443/kube:admin", "生产"]
)
def test_a_cluster_keeps_its_contexts_name(api, name):
    Mirrored(name).list([scene.node("pods")]).settle()

    cluster = api.get("/api/v1/clusters/").json()["results"][0]
    assert cluster["name"] == name
    assert api.get(f"{cluster['url']}nodes/pods/").json()["name"] == "pods"


def test_a_percent_sign_in_a_bad_selector_is_quoted_back(mirrored, api):
    response = api.get("/api/v1/clusters/test/nodes/", {"selector": "%s %"})

    assert response.status_code == 400 and "%s %" in response.text


def test_groups_take_a_name_with_its_namespace(mirrored, api):
    groups = api.get("/api/v1/clusters/test/pending/groups/", {"name": "default/six"}).json()["results"]

    assert [(group["count"], group["example"]["name"]) for group in groups] == [(1, "six")]
