"""A viewer of some namespaces gets an operator's verdicts, and nothing that names another team."""

import html
import json
import re
from itertools import product
from urllib.parse import urljoin

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import get_resolver, resolve
from django.utils import timezone

from koordweb.accounts.credentials import create_token
from koordweb.analysis.models import PodRecord
from koordweb.analysis.teams.routes import SCOPED
from koordweb.edits.models import Change
from koordweb.kube import keys
from tests.accounts.test_routes import patterns
from tests.support import scene, tenants
from tests.support.dumps import imported
from tests.support.mirrored import Mirrored
from tests.support.tenants import MARKER, THEIRS, ours, theirs

API, PAGES = "/api/v1/clusters/test", "/clusters/test"
ARGUMENTS = {
    "cluster": ["test"],
    "name": ["full", "for-shop", f"{MARKER}-spare", f"{MARKER}-waiting", f"{MARKER}-victim-0", "crowded", THEIRS],
    "namespace": ["shop", THEIRS],
    "reservation": [f"{MARKER}-spare"],
    "goal": ["start"],
}
"""Real names for the parameters of routes. Any other gets 1."""


@pytest.fixture
def cluster(db):
    mirrored, left = Mirrored().list(tenants.manifests()), [theirs("left", "99"), ours("left", "99")]
    for exists in (True, False):
        for written in left:
            mirrored.change(written, exists)
        mirrored.settle()
    words = {"headline": f"As an older release put it: {THEIRS}.", "summary": THEIRS, "verdict": "blocked"}
    PodRecord.objects.create(cluster=mirrored.cluster, key="shop/old", ended_at=timezone.now(), **words)
    return mirrored


@pytest.fixture
def team(db):
    user, client = User.objects.create_user("shopper"), Client()
    user.grants.create(role="viewer", namespaces=["shop"])
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def addresses():
    for route, _ in patterns(get_resolver()):
        # A cluster's name with slashes in it leads to the same views.
        route = route.replace(r"(?P<cluster>[^/\x00]+)", "<cluster>")
        if "(?P<cluster>" not in route and "oidc" not in route and "sign-" not in route and "log" not in route:
            template = re.sub(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", lambda m: f"{{{m[1] or m[2]}}}", route)
            names = re.findall(r"{(\w+)}", template := re.sub(r"[\^$]", "", template))
            for values in product(*(ARGUMENTS.get(name, [1]) for name in names)):
                yield "/" + template.format(**dict(zip(names, values, strict=True)))


def leaks(response, asked=""):
    """Without the words of the request itself, which an answer may repeat."""
    text = response.content.decode() + response.get("Location", "")
    for word in sorted(set(re.findall(rf"{MARKER}[\w-]*", asked)), key=len, reverse=True):
        text = text.replace(word, "") if response.status_code >= 300 else text
    return re.findall(rf".{{0,80}}{MARKER}.{{0,40}}", text)


def crawl(client, first):
    """Each answer, with those of the links and downloads that it offers."""
    queue, seen = list(first), set()
    for url in queue:
        if url not in seen:
            seen.add(url)
            response = client.get(url)
            yield url, response
            links = re.findall(r'href="(\?[^"]*csv=[^"]*|/clusters/[^"#]*)', response.content.decode())
            queue += [urljoin(url, html.unescape(link)) for link in links if "?" not in url or "csv=" in link]


def own_pods(cluster):
    names = [row.key.partition("/")[2] for row in cluster.results.pods().filter(key__startswith="shop/")]
    return [f"{root}/pods/shop/{name}/{part}" for name in [*names, "left", "old"] for root, part in POD_ROUTES]


POD_ROUTES = ((PAGES, ""), (API, ""), (API, "explanation/"), (API, "choice/"))


@pytest.mark.parametrize("spoken", ["en", "zh-hans"])
def test_no_route_or_download_names_another_team(cluster, team, spoken, monkeypatch):
    """Some names are found by the words around them, so each language is walked, in pages, replies and files."""
    monkeypatch.setattr("koordweb.language.named", lambda _: spoken)
    Change.objects.record("full", {}, {keys.NODE_RESERVATION: "{}"}, cluster="test", actor=MARKER, reason=MARKER)
    walked = list(addresses())
    searches = [f"{root}/search/?q={text}" for root in (PAGES, API) for text in ("z", "7", "e")]
    groups = [f"{at}?by={by}" for at in (f"{PAGES}/pending/", f"{API}/pending/groups/") for by in ("cause", "gang")]
    first = [*walked, *own_pods(cluster), *searches, *groups, f"{PAGES}/pending/?by=pod"]

    answers = dict(crawl(team, first))

    assert {url: found for url, response in answers.items() if (found := leaks(response, url))} == {}
    in_cluster = {url: resolve(url.partition("?")[0]) for url in answers if "/clusters/test/" in url}
    opened = {match.view_name for url, match in in_cluster.items() if answers[url].status_code == 200}
    assert opened == SCOPED.keys() - {"api:simulate"}
    assert [url for url, response in answers.items() if url not in first and response.status_code >= 400] == []
    assert sum("csv" in response.get("Content-Type", "") for response in answers.values()) > 15
    for url in (url for url in walked if url in in_cluster and in_cluster[url].view_name not in SCOPED):
        for method in (team.post, team.put, team.delete):
            response = method(url, {}, content_type="application/json")
            assert (url, response.status_code in (302, 403, 404, 405), leaks(response, url)) == (url, True, [])


def test_an_operator_would_have_seen_them_in_each_situation(cluster, api, team):
    """So the walk had something to hide. The verdicts are the same all the same."""
    names = ("crowded", "repelled", "avoider", "second-listener", "beside-reservation", "under-parent", "short-0")
    same = ("verdict", "cause", "fitting_nodes", "total_nodes")
    for name in (*names, "stuck-0"):
        whole, limited = (client.get(f"{API}/pods/shop/{name}/explanation/") for client in (api, team))

        assert leaks(whole), name
        assert [limited.json()[field] for field in same] == [whole.json()[field] for field in same]
        if name in names:
            assert [remedy["code"] for remedy in limited.json()["remedies"]] == [
                r["code"] for r in whole.json()["remedies"]
            ]


def test_other_teams_appear_as_amounts(cluster, team):
    explained = team.get(f"{API}/pods/shop/crowded/explanation/").json()

    assert [victim["name"] for victim in explained["preemption"]["nodes"][0]["victims"]] == [
        "3 pods of other namespaces"
    ]
    assert "3 pods of other namespaces" in team.get(f"{PAGES}/pods/shop/crowded/").text


def test_lists_have_what_is_theirs_and_filters_count_nothing_else(cluster, team):
    def names(path, **query):
        page = team.get(f"{API}/{path}/", query).json()
        assert page["count"] == len(page["results"])
        return {row["name"] for row in page["results"]}

    assert names("quotas") == {"shop-quota", "shop-own", "shop-orphan"}
    assert names("gangs") == {"short", "stuck"}
    assert {"typo", "near-miss", "shop-orphan"} <= names("findings")
    assert names("history/pods") == {"left", "old"}
    assert team.get(f"{API}/pods/shop/till/").json()["reservation"] == "for-shop"
    for path in ("pods", "pending", "findings", "quotas", "gangs", "history/pods"):
        assert names(path, name=MARKER) == set()
    assert names("pods", namespace=THEIRS) == names("pending", quota=f"{MARKER}-quota") == set()
    real, invented = (team.get(f"{API}/pods/{THEIRS}/{name}/") for name in (f"{MARKER}-loner", "invented"))
    assert (real.status_code, real.json()) == (404, invented.json())


def test_a_remedy_that_is_the_operators_says_so_with_a_link(cluster, team, api):
    url = f"http://testserver{PAGES}/pods/shop/beside-reservation/"
    path = f"{API}/pods/shop/beside-reservation/explanation/"

    remedies = {remedy["code"]: remedy for remedy in team.get(path).json()["remedies"]}

    release = remedies.pop("release-reservation")
    assert (release["operator_url"], release["commands"], release["changes"]) == (url, [], [])
    assert release["note"] == f"This is the operator's to carry out. Pass on this link: {url}"
    assert remedies and all(own["operator_url"] is None and own["changes"] for own in remedies.values())
    assert {remedy["operator_url"] for remedy in api.get(path).json()["remedies"]} == {None}


def test_what_could_not_be_read_is_not_named_in_answers_or_metrics(cluster, team, api):
    cluster.change(theirs("broken", MARKER, on="full")).change(theirs("lost", MARKER))
    cluster.trouble("PodGroup", "forbidden", f"Not allowed in {THEIRS}.").settle()
    token = Client(headers={"Authorization": f"Bearer {create_token('ours', 'viewer', namespaces=['shop'])}"})
    lists = [f"{root}/{page}/" for root in (PAGES, API) for page in ("pending", "findings", "gangs", "quotas")]
    pods = [f"{root}/pods/shop/{name}/{part}" for name in ("crowded", "short-0") for root, part in POD_ROUTES]

    assert leaks(api.get(f"{API}/pods/shop/crowded/explanation/"))
    assert {url: found for url in (f"{API}/", *lists, *pods) if (found := leaks(team.get(url)))} == {}
    metrics, waiting = token.get("/metrics"), team.get(f"{API}/pending/").json()["count"]
    assert not leaks(metrics)
    assert f'koordweb_pending_pods{{cluster="test"}} {waiting}.0' in metrics.text


def test_a_dump_is_scoped_too_and_its_report_is_closed(db, team):
    imported("test", json.dumps([*tenants.manifests(), theirs("broken", MARKER)]).encode())

    pages = ["/dumps/", "/api/v1/clusters/", f"{API}/", f"{API}/dump/", f"{PAGES}/dump/", f"{PAGES}/pending/"]

    assert [found for page in pages for found in leaks(team.get(page))] == []
    assert team.get(f"{API}/dump/").status_code == 403
    assert team.get(f"{API}/pending/").json()["count"] > 5


def ask(client, **question):
    return client.post(f"{API}/simulate/", question, content_type="application/json")


def test_what_ifs_get_an_operators_verdicts_and_name_nobody(cluster, team, api):
    waiting = [m for m in tenants.manifests() if m["metadata"].get("namespace") == "shop" and m["kind"] == "Pod"]
    tried = [
        m for m in waiting if m["metadata"]["name"] in ("crowded", "repelled", "beside-reservation", "under-parent")
    ]
    text = "\n---\n".join(json.dumps(m | {"status": {}}) for m in (*tried, tenants.quota("shop-own", "shop", "1", "3")))
    question = {"manifest": text, "each": True, "delete": ["Pod/shop/typo"]}

    whole, limited = ask(api, **question), ask(team, **question)
    page = team.post(f"{PAGES}/what-if/", {"manifest": text, "each": "on"})
    tables = set(re.findall(r'name="csv" value="([^"]+)"', page.text))
    files = [team.post(f"{PAGES}/what-if/", {"manifest": text, "each": "on", "csv": name}) for name in tables]

    assert leaks(whole) and files
    assert [found for response in (limited, page, *files) for found in leaks(response)] == []
    verdicts = [[own["explanation"]["verdict"] for own in answer.json()["workloads"]] for answer in (whole, limited)]
    assert verdicts[0] == verdicts[1] == ["blocked"] * 4
    assert [change["name"] for change in limited.json()["pending"]] == ["over-quota"]


def test_a_templates_own_namespace_leads_nowhere_and_odd_labels_are_refused(cluster, team):
    def job(**metadata):
        template = {"metadata": metadata, "spec": scene.pod_spec("1", restartPolicy="Never")}
        return scene.manifest("Job", "job", "shop", spec={"template": template}) | {"apiVersion": "batch/v1"}

    (trial,) = ask(team, manifest=job(namespace=THEIRS)).json()["workloads"]

    assert trial["explanation"]["namespace"] == trial["explanation"]["admitted"]["metadata"]["namespace"] == "shop"
    assert ask(team, manifest=job(labels={keys.QUOTA_NAME: ["a"]})).status_code == 400


def probes(word, namespace):
    """Questions whose answer would tell whether `word` or `namespace` exists."""
    selector, gang = {"matchLabels": {"tier": word}}, {f"{tenants.GANG}groups": [f"{namespace}/{word}-stuck"]}
    preferred = {
        "weight": 1,
        "podAffinityTerm": {"labelSelector": selector, "topologyKey": "a", "namespaces": [namespace]},
    }
    manifests = [
        tenants.pod(namespace, f"{word}-loner", "1"),
        ours("a", "1", affinity=tenants.avoiding(selector, namespaces=[namespace])),
        ours("a", "1", affinity=tenants.avoiding(selector, namespaceSelector={})),
        ours("a", "1", affinity={"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preferred]}}),
        ours("a", "1", labels={keys.QUOTA_NAME: f"{word}-quota"}),
        ours("a", "1", annotations={f"{tenants.GANG}name": "a"} | gang),
        ours("a", "1", annotations={keys.RESERVATION_AFFINITY: {"name": f"{word}-spare"}}),
        scene.manifest("PodGroup", "a", "shop", annotations=gang, spec={"minMember": 1}),
        scene.reservation(f"{word}-spare", "1", None, "a"),
        tenants.quota(f"{word}-quota", "shop", "1", "1"),
        tenants.quota("shop-own", "shop", "1", "1", f"{word}-org"),
        scene.manifest("Namespace", namespace),
    ]
    deleted = (f"Pod/{namespace}/{word}-loner", f"Namespace/shop/{namespace}", f"Reservation/shop/{word}-spare")
    return [
        *({"manifest": manifest} for manifest in manifests),
        *({"delete": [target]} for target in deleted),
        *({"drain": ["full"]}, {"drain_selector": tenants.HOST}, {"koordinator": "v1.7"}, {"add_nodes": {"full": 1}}),
    ]


def test_a_what_if_cannot_look_another_team_up(cluster, team):
    for real, invented in zip(probes(MARKER, THEIRS), probes("zq9", "zq9-team"), strict=True):
        answers = ask(team, **real), ask(team, **invented)

        assert [answer.status_code for answer in answers] == [400, 400], real
        assert "shop" in answers[0].json()["detail"].rpartition(": ")[2], answers[0].json()
        assert answers[0].text.replace(MARKER, "zq9") == answers[1].text
