"""Who may use each route. A route that the table lacks fails the test."""

import re
from copy import deepcopy

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.urls import get_resolver, resolve

from koordweb.accounts.credentials import create_token, find_token
from koordweb.inventory.models import Cluster
from tests.accounts.route_table import ROUTES, SIGN_IN
from tests.api.furnished import Furnished, rolled_back

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def patterns(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = prefix + str(entry.pattern)
        yield from patterns(entry, route) if hasattr(entry, "url_patterns") else [(route, entry.callback)]


def methods_of(view):
    """A function does not say which it takes, so any one will do for it."""
    cls = getattr(view, "view_class", None)
    own = cls and cls.__module__.startswith("koordweb.")
    return [method for method in _METHODS if hasattr(cls, method.lower())] if own else []


def test_the_table_has_every_route_and_each_of_its_methods():
    walked = {(resolve(re.sub(r"{[\w-]+}", "1", path.partition("?")[0])).func, m) for m, path, *_ in ROUTES}
    walked |= {(view, "any") for view, _ in walked}

    missing = {
        view: f"{method} {route}"
        for route, view in reversed([*patterns(get_resolver())])
        for method in methods_of(view) or ["any"]
        if (view, method) not in walked
    }

    assert list(missing.values()) == [], "Add these to tests/accounts/route_table.py."


@pytest.fixture
def walk(db, signed_in):
    cluster = Furnished()
    Cluster.objects.create(name="other", origin="demo", allow_writes=True)
    viewer, editor, stranger = signed_in("viewer", "demo"), signed_in("editor", "demo"), signed_in("admin", "other")
    token = find_token(create_token("someone's", "viewer", "demo"))
    names = cluster.names | {"node_id": cluster.node.pk, "user": get_user(viewer).pk, "token": token.pk}
    nodes = list(cluster.results.nodes().values_list("key", flat=True))

    callers = (Client(), viewer, editor, stranger)

    def send(client, method, path, options):
        """It leaves nothing behind, not even a sign-out."""
        cookies = deepcopy(client.cookies)
        with rolled_back():
            response = getattr(client, method.lower())(path.format(**names), **(options(cluster) if options else {}))
        client.cookies = cookies
        return response

    def outcomes(method, path, options=None):
        responses = [send(client, method, path, options) for client in callers]
        for outsider in (responses[0], responses[-1]):
            shown = outsider.text + outsider.get("Location", "")
            assert [node for node in nodes if node in shown and node not in path.format(**names)] == []
        return tuple(SIGN_IN if r.get("Location", "").startswith("/sign-in/") else r.status_code for r in responses)

    return outcomes


def test_each_route_answers_anonymous_viewer_editor_and_stranger_as_the_table_says(walk, subtests):
    for method, path, expected, *options in ROUTES:
        with subtests.test(f"{method} {path}"):
            assert walk(method, path, *options) == expected
