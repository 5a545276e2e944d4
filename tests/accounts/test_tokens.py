import re
from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.utils import timezone

from koordweb.accounts.access import access_of
from koordweb.accounts.credentials import create_token
from koordweb.accounts.models import Token
from koordweb.inventory.models import Cluster


@pytest.fixture(autouse=True)
def clusters(db):
    for name in ("prod", "test"):
        Cluster.objects.create(name=name, origin="live")


def make(client, **fields):
    page = client.post("/tokens/", {"name": "ci", "role": "viewer"} | fields)
    found = re.search(r"kw_[\w-]{43}", page.text)
    return page, found and found[0]


def seen_with(secret):
    """The clusters' names, or the error's code."""
    body = Client().get("/api/v1/clusters/", headers={"Authorization": f"Bearer {secret}"}).json()
    return body.get("code") or [cluster["name"] for cluster in body["results"]]


def test_a_token_is_shown_once_and_works_until_it_is_revoked(signed_in):
    viewer = signed_in("viewer")
    page, secret = make(viewer, name="<b>ci</b>")
    assert "no-store" in page["Cache-Control"]
    assert seen_with(secret) == ["prod", "test"]

    listed = viewer.get("/tokens/").text
    assert secret not in listed and "<b>ci" not in listed and "&lt;b&gt;ci" in listed

    viewer.post(re.search(r"/tokens/\d+/revoke/", listed)[0])
    assert seen_with(secret) == "authentication_failed"


def test_a_token_may_be_limited_to_a_cluster_and_expire(signed_in):
    admin = signed_in("admin")
    _, secret = make(admin, cluster="test", days=7)
    assert seen_with(secret) == ["test"]
    assert (Token.objects.get().expires_at - timezone.now()).days == 6

    Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert seen_with(secret) == "token_expired"
    assert ">expired<" in admin.get("/tokens/").text


@pytest.mark.parametrize(
    "fields",
    [
        {"role": "admin", "cluster": "test"},
        {"role": "editor", "cluster": "prod"},
        {"role": "editor", "cluster": ""},
        {"cluster": "missing"},
        {"name": "two\nlines"},
        {"days": "-1"},
    ],
)
def test_nobody_makes_a_token_above_their_role_or_out_of_shape(signed_in, fields):
    user = signed_in("viewer")
    get_user(user).grants.create(role="editor", cluster="test")

    page, _ = make(user, **fields)

    assert (page.status_code, Token.objects.count()) == (400, 0)
    assert re.search(r"not one of the available|do not have the role|printable characters", page.text)


def test_a_token_shrinks_with_its_owners_roles_and_never_grows(signed_in):
    client = signed_in("editor")
    owner, (_, secret) = get_user(client), make(client, role="editor")

    def roles_when(**grant):
        owner.grants.update(**grant)
        return access_of(Token.objects.get()).roles

    assert roles_when(role="admin") == {"": "editor"}
    assert roles_when(role="viewer", cluster="prod") == {"prod": "viewer"}
    Token.objects.update(cluster="test")
    assert seen_with(secret) == "token_suspended"


def test_a_token_ends_with_its_owner(signed_in):
    client, admin = signed_in("viewer"), signed_in("admin")
    page, (_, secret) = f"/admin/auth/user/{get_user(client).pk}", make(client)

    get_user(client).grants.all().delete()
    assert seen_with(secret) == "token_suspended"
    admin.post(f"{page}/delete/", {"post": "yes"})
    assert seen_with(secret) == "authentication_failed"


@pytest.mark.parametrize(
    ("role", "cluster", "left"),
    [("editor", "", ["all", "prod", "test"]), ("admin", "test", ["all", "prod"]), ("admin", "", [])],
)
def test_administrators_revoke_other_peoples_tokens_within_their_clusters(signed_in, role, cluster, left):
    for scope in ("", "prod", "test"):
        create_token(scope or "all", "viewer", scope)
    client = signed_in(role, cluster)
    assert len(client.get("/tokens/").context["revocable"]) == 3 - len(left)

    for token in Token.objects.all():
        client.post(f"/tokens/{token.pk}/revoke/")

    assert sorted(Token.objects.values_list("name", flat=True)) == left


def test_a_token_opens_no_page_and_cannot_be_raised_in_the_admin(signed_in):
    bearer = Client(headers={"Authorization": f"Bearer {create_token('ci', 'editor')}"})
    form = f"/admin/accounts/token/{Token.objects.get().pk}/change/"

    assert make(bearer)[0].url.startswith("/sign-in/")
    assert signed_in("admin").post(form, {"name": "ci", "role": "admin"}).status_code == 403


def namespaces_seen_with(secret):
    body = Client().get("/api/v1/clusters/", headers={"Authorization": f"Bearer {secret}"}).json()
    return body.get("code") or {cluster["name"]: cluster["namespaces"] for cluster in body["results"]}


def test_a_token_never_has_more_namespaces_than_it_was_made_with_or_its_owner_has(signed_in):
    user = signed_in("editor", "test")
    grants = get_user(user).grants
    grants.create(role="viewer", cluster="prod", namespaces=["jobs", "shop"])
    whole, inherited = make(user, cluster="test")[1], make(user, cluster="prod")[1]
    narrow = make(user, cluster="test", namespaces="shop, other")[1]
    assert namespaces_seen_with(whole) == {"test": None}
    assert namespaces_seen_with(inherited) == {"prod": ["jobs", "shop"]}
    assert namespaces_seen_with(narrow) == {"test": ["other", "shop"]}

    grants.filter(cluster="prod").update(namespaces=[])
    grants.filter(cluster="test").update(role="viewer", namespaces=["jobs", "shop"])
    assert namespaces_seen_with(whole) == {"test": ["jobs", "shop"]}
    assert namespaces_seen_with(inherited) == {"prod": ["jobs", "shop"]}
    assert namespaces_seen_with(narrow) == {"test": ["shop"]}

    grants.filter(cluster="test").update(namespaces=["jobs"])
    assert namespaces_seen_with(narrow) == "token_suspended"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cluster": "prod", "namespaces": "shop, other"}, "your namespaces are shop"),
        ({"cluster": "prod", "role": "editor"}, "do not have the role editor"),
        ({"cluster": "test", "role": "editor", "namespaces": "shop"}, "Only a viewer can be limited"),
        ({"cluster": "test", "namespaces": "shop-*"}, "without patterns"),
        ({"cluster": "test", "namespaces": ","}, "leave this out"),
        ({"cluster": ""}, "do not have the role viewer in every cluster"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(signed_in, fields, cause):
    user = signed_in("editor", "test")
    get_user(user).grants.create(role="viewer", cluster="prod", namespaces=["shop"])

    page, _ = make(user, **fields)

    assert (page.status_code, Token.objects.count(), cause in page.text) == (400, 0, True)
