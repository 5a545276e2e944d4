"""What must hold after every fault."""

import html
import json
from itertools import count

from koordweb.inventory import mirror
from koordweb.kube.kinds import concerns_koordinator
from koordweb.sources.feeds import feeds_for
from tests.support import scene

CLUSTER = "prod"
ADMIN = {"token": "admin-token"}
_PAGES = ("", "pending/", "findings/", "nodes/", "batch/", "reservations/", "quotas/", "gangs/", "history/")
_DETAILS = ("nodes/classes/", "pods/default/pinned/", "reservations/for-web/", "search/?q=a", "what-if/")
_API = ("", "nodes/", "pods/", "pending/", "nodes/classes/", "pods/default/pinned/explanation/")
_numbers = count()


def write_kubeconfig(path, **contexts):
    """Each context is its `cluster` and its `user`."""
    config = {
        "clusters": [{"name": name, "cluster": cluster} for name, (cluster, _) in contexts.items()],
        "users": [{"name": name, "user": user} for name, (_, user) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
        "current-context": CLUSTER,
    }
    replace(path, json.dumps(config))
    return path


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def add_pod(plane, name="", cpu="10m"):
    """Named so that it is on the first page of a list."""
    return plane.create(scene.pod(name or f"a-{999 - next(_numbers)}", cpu, on="classes"))["metadata"]["name"]


def held_by(plane):
    held = {}
    for feed in feeds_for():
        selectors = {"labelSelector": feed.label_selector, "fieldSelector": feed.field_selector}
        reply = plane.http.get(plane.url + feed.path, params=selectors, timeout=30)
        for item in () if reply.status_code == 404 else reply.json()["items"]:
            found = feed.kind.read(json.dumps(item).encode())
            found.metadata.resource_version = ""
            if concerns_koordinator(found):
                held[feed.kind.name, mirror.key_of(found.namespace, found.name)] = found
    return held


def assert_mirrors(held, query):
    """`query` runs SQL in koordweb's database, where CLUSTER must be the only one with objects."""
    rows = query("SELECT kind, key, body, unreadable FROM inventory_mirroredobject")
    assert {(kind, key): mirror.restore(kind, body, unreadable) for kind, key, body, unreadable in rows} == held
    return True


def assert_in_step(held, get):
    response = get(f"/api/v1/clusters/{CLUSTER}/")
    assert response.status_code == 200
    report = response.json()
    assert (bool(report["as_of"]), report["stale"], report["problems"]) == (True, False, [])
    assert report["totals"] and report["totals"]["nodes"] == sum(kind == "Node" for kind, _ in held)
    return True


def text_of(response):
    return " ".join(html.unescape(response.text).split())


def assert_pages_answer(get, saying=""):
    """Every page that is about the cluster says it, and no page or API route fails."""
    pages = {path: get(f"/clusters/{CLUSTER}/{path}") for path in (*_PAGES, *_DETAILS)}
    routes = {f"api/{path}": get(f"/api/v1/clusters/{CLUSTER}/{path}") for path in _API}
    statuses = {path: response.status_code for path, response in (pages | routes).items()}
    assert set(statuses.values()) <= {200, 404}, statuses
    silent = [path for path in _PAGES if saying not in text_of(pages[path]) or statuses[path] != 200]
    assert not silent, f"{silent} do not say {saying!r}"
