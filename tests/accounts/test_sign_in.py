from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from koordweb.accounts.credentials import administrator, create_link, create_token
from koordweb.accounts.models import SignInLink, Token
from koordweb.analysis.models import NodeResult

pytestmark = pytest.mark.django_db
CLUSTER_PATHS = ("", "nodes/", "nodes/classes/", "reservations/", "pending/", "pods/default/six/")


@pytest.mark.parametrize("path", CLUSTER_PATHS)
def test_a_cluster_needs_a_sign_in_and_a_role_in_it(mirrored, client, signed_in, path):
    page, endpoint = f"/clusters/test/{path}", f"/api/v1/clusters/test/{path}"
    viewer, stranger = signed_in("viewer", "test"), signed_in("admin", "another")

    assert client.get(page).url.startswith("/sign-in/")
    assert client.get(endpoint).status_code == 401
    assert [viewer.get(url).status_code for url in (page, endpoint)] == [200, 200]
    assert [stranger.get(url).status_code for url in (page, endpoint)] == [404, 404]


def test_the_admin_shows_only_what_a_role_allows(mirrored, client, signed_in):
    form = f"/admin/analysis/noderesult/{NodeResult.objects.first().pk}/change/"

    assert client.get(form, follow=True).request["PATH_INFO"] == "/sign-in/"
    assert signed_in("editor", "another").get(form).status_code == 404
    assert [
        signed_in(*role).get("/admin/auth/user/").status_code for role in (["editor"], ["admin", "test"], ["admin"])
    ] == [
        403,
        403,
        200,
    ]


def test_a_token_is_stored_only_as_a_digest_and_stops_working_when_deleted():
    secret = create_token("ci", "viewer")
    bearer = Client(headers={"Authorization": f"Bearer {secret}"})

    assert secret not in str(Token.objects.values().get())
    assert bearer.get("/api/v1/clusters/").status_code == 200
    Token.objects.all().delete()
    assert bearer.get("/api/v1/clusters/").status_code == 401


def test_looking_at_a_link_with_head_does_not_use_it_up(client):
    link = f"/sign-in/{create_link(administrator())}/"

    client.head(link)

    assert client.get(link).url == "/"


def test_an_expired_link_signs_nobody_in(client):
    link = f"/sign-in/{create_link(administrator())}/"
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert "has expired" in client.get(link, follow=True).text


def test_an_ordinary_account_called_admin_is_not_made_the_administrator():
    ordinary = User.objects.create_user("admin")

    assert administrator() != ordinary
    assert administrator() == administrator()


def test_an_administrator_adds_a_user_who_signs_in_with_a_password(mirrored, client, signed_in):
    fields = {"username": "ana", "password1": "long enough 1", "password2": "long enough 1", "usable_password": "true"}
    roles = {"grants-TOTAL_FORMS": 1, "grants-INITIAL_FORMS": 0, "grants-0-role": "viewer"}
    signed_in("admin").post("/admin/auth/user/add/", fields | roles)

    response = client.post("/sign-in/", {"username": "ana", "password": "long enough 1"}, follow=True)

    assert response.request["PATH_INFO"] == "/clusters/test/"
