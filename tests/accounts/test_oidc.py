from dataclasses import replace
from datetime import timedelta

import pytest
import requests
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured
from django.db.models import F
from django.test import Client
from django.utils import timezone

from koordweb.accounts.access import access_of
from koordweb.accounts.credentials import create_token
from koordweb.accounts.models import Identity
from koordweb.accounts.oidc import recheck
from koordweb.accounts.provider import configured_provider
from tests.accounts.provider import OTHER_KEY, started_provider

pytestmark = pytest.mark.django_db
ROLES = {"sre": "admin", "staff": "viewer", "cn=shop,ou=teams": {"test": "editor", "prod": "viewer"}}
ROLES |= {"tills": ["tills"], "jobs": {"prod": ["jobs", "jobs-dev"]}}


@pytest.fixture
def provider(settings, monkeypatch):
    cache.clear()
    with started_provider() as provider:
        for name, value in provider.variables(ROLES).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        settings.OIDC_PROVIDER = configured_provider()
        provider.claims = {"sub": "1", "preferred_username": "ana", "groups": ["staff"]}
        yield provider


def answer_for(client, query=""):
    at_provider = client.get(f"/oidc/start/{query}").url
    return requests.get(at_provider, allow_redirects=False, timeout=10).headers["Location"]


def sign_in(query=""):
    client = Client()
    return client, client.get(answer_for(client, query), follow=True)


def api_status(secret):
    return Client().get("/api/v1/clusters/", headers={"Authorization": f"Bearer {secret}"}).status_code


def fall_due():
    cache.clear()
    Identity.objects.update(check_due_at=F("check_due_at") - timedelta(minutes=15))


def with_token():
    client, _ = sign_in()
    return client, create_token("ci", "viewer", owner=get_user(client))


def through_the_provider(client):
    """Opens a page as a browser would when a check is owed. Returns what the provider was asked, and the last page."""
    start = client.get("/tokens/", follow=True)["Refresh"].partition("url=")[2]
    at_provider = client.get(start).url
    answer = requests.get(at_provider, allow_redirects=False, timeout=10).headers["Location"]
    return at_provider, client.get(answer, follow=True)


@pytest.mark.parametrize(
    ("offered", "registered"), [("", "basic"), ("post basic", "basic"), ("post", "post"), ("post basic", "post")]
)
def test_the_secret_goes_by_basic_authentication_unless_the_provider_lacks_it(provider, offered, registered):
    provider.description = {"token_endpoint_auth_methods_supported": [f"client_secret_{m}" for m in offered.split()]}
    provider.registered_method = f"client_secret_{registered}"

    assert get_user(sign_in()[0]).is_authenticated


@pytest.mark.parametrize("with_id_token", [True, False])
def test_groups_are_read_again_every_15_minutes(provider, with_id_token):
    provider.claims["groups"], provider.refreshes_id_tokens = ["sre"], with_id_token
    client, secret = with_token()
    provider.claims["groups"] = provider.user_info["groups"] = ["staff"]
    assert (client.get("/admin/auth/user/").status_code, provider.refreshes) == (200, 0)

    fall_due()
    assert (client.get("/admin/auth/user/").status_code, api_status(secret), provider.refreshes) == (403, 200, 1)

    provider.claims["groups"] = provider.user_info["groups"] = []
    fall_due()
    assert (api_status(secret), client.get("/tokens/").status_code, provider.refreshes) == (401, 302, 2)


def test_a_refresh_that_names_no_groups_does_not_renew_them(provider):
    provider.refreshes_id_tokens = False
    (client, _), confirmed_at = with_token(), Identity.objects.get().confirmed_at

    fall_due()

    assert (client.get("/tokens/").status_code, provider.refreshes) == (200, 1)
    assert Identity.objects.get().confirmed_at == confirmed_at


@pytest.mark.parametrize("error", ["invalid_grant", "invalid_request"])
def test_a_refusal_stops_tokens_and_ends_sessions_for_good(provider, error):
    client, secret = with_token()
    provider.failure = 400, {"error": error}

    fall_due()
    assert (api_status(secret), client.get("/api/v1/clusters/").status_code) == (401, 401)

    provider.failure = None
    sign_in()
    assert (api_status(secret), get_user(client).is_authenticated) == (200, False)


def test_refusing_the_user_info_is_a_refusal_too(provider):
    _, secret = with_token()
    provider.refreshes_id_tokens, provider.user_info = False, None

    fall_due()

    assert api_status(secret) == 401


@pytest.mark.parametrize("refreshes", [True, False])
def test_a_provider_that_is_down_refuses_nobody(provider, refreshes):
    provider.gives_refresh_tokens = refreshes
    client, secret = with_token()
    provider.failure = 503, {}

    fall_due()
    assert (client.get("/tokens/").status_code, api_status(secret)) == (200, 200)

    provider.failure = None
    provider.refresh_tokens.clear()
    fall_due()
    assert client.get("/tokens/").status_code == 302


@pytest.mark.parametrize(
    ("failure", "page"),
    [((429, {}), 200), ((403, "a proxy's page"), 200), ((401, {"error": "invalid_client"}), 302)],
)
def test_an_error_that_is_not_about_the_user_stops_no_token(provider, failure, page):
    client, secret = with_token()
    provider.failure = failure

    fall_due()

    assert (api_status(secret), client.get("/tokens/").status_code, provider.refreshes) == (200, page, 1)


def test_requests_that_come_together_use_the_refresh_token_once(provider):
    sign_in()
    fall_due()
    together = Identity.objects.get(), Identity.objects.get()

    assert ([recheck(identity) for identity in together], provider.refreshes) == ([True, True], 1)


def test_the_refresh_token_is_of_no_use_without_the_secret_key(provider, settings):
    _, secret = with_token()
    [refresh_token] = provider.refresh_tokens
    assert refresh_token not in str([*Identity.objects.values(), *(s.get_decoded() for s in Session.objects.all())])

    settings.SECRET_KEY = "another key"
    fall_due()

    assert (api_status(secret), provider.refreshes) == (200, 0)


def test_without_a_refresh_token_the_browser_makes_the_check(provider):
    provider.gives_refresh_tokens = False
    client, secret = with_token()
    csrf = client.cookies["koordweb_csrf"].value

    fall_due()
    assert api_status(secret) == 200
    asked, page = through_the_provider(client)
    assert ("prompt=none" in asked, page.request["PATH_INFO"]) == (True, "/tokens/")
    assert client.cookies["koordweb_csrf"].value == csrf

    provider.refusal = "login_required"
    fall_due()
    _, page = through_the_provider(client)
    assert ("login_required" in page.text, "Refresh" in page, api_status(secret)) == (True, False, 401)
    assert "prompt" not in client.get("/oidc/start/").url


def test_offline_access_is_asked_for_where_it_is_offered_and_allowed(provider, client):
    provider.description, provider.forbidden_scope = {"scopes_supported": ["offline_access"]}, "offline_access"

    again = client.get(answer_for(client, "?next=/tokens/")).url

    assert client.get(answer_for(client, again.removeprefix("/oidc/start/"))).url == "/tokens/"
    assert [asked["scope"].split()[-1] for asked in provider.codes.values()] == ["offline_access"]


def test_a_deleted_user_stays_out(provider, signed_in):
    client, secret = with_token()

    signed_in("admin").post(f"/admin/auth/user/{get_user(client).pk}/delete/", {"post": "yes"})

    assert "switched off" in sign_in()[1].text
    assert (get_user(client).is_authenticated, api_status(secret)) == (False, 401)


def test_signing_in_leads_to_the_page_that_was_asked_for(provider, mirrored):
    assert "/oidc/start/?next=%2Fclusters%2Ftest%2Fnodes%2F" in Client().get("/clusters/test/nodes/", follow=True).text

    client, page = sign_in("?next=/clusters/test/nodes/")

    assert (page.status_code, page.request["PATH_INFO"]) == (200, "/clusters/test/nodes/")
    assert client.session.get_expiry_age() <= 12 * 3600


def test_next_cannot_lead_elsewhere(provider, client):
    assert client.get(answer_for(client, "?next=https://elsewhere.invalid/")).url == "/"


@pytest.mark.parametrize(
    ("groups", "roles"),
    [
        (["staff", "sre", "unmapped"], {"": "admin"}),
        (["cn=shop,ou=teams"], {"test": "editor", "prod": "viewer"}),
        ("staff", {"": "viewer"}),
    ],
)
def test_groups_give_roles(provider, groups, roles):
    provider.claims["groups"] = groups

    assert access_of(get_user(sign_in()[0])).roles == roles


@pytest.mark.parametrize(
    ("groups", "in_prod", "in_test"),
    [(["tills", "jobs"], {"tills", "jobs", "jobs-dev"}, {"tills"}), (["tills", "staff"], set(), set())],
)
def test_groups_give_namespaces_which_add_up_and_yield_to_a_whole_role(provider, groups, in_prod, in_test):
    provider.claims["groups"] = groups

    access = access_of(get_user(sign_in()[0]))

    assert (access.limited_to("prod"), access.limited_to("test")) == (in_prod, in_test)
    assert access.allows("viewer", "prod") == (not in_prod)


def test_groups_may_come_from_user_info_about_the_same_subject(provider):
    provider.user_info = {"groups": provider.claims.pop("groups")}
    assert get_user(sign_in()[0]).is_authenticated

    provider.user_info["sub"] = "2"
    assert "about someone else" in sign_in()[1].text


def test_each_sign_in_reads_the_groups_again_and_tokens_follow(provider):
    provider.claims["groups"] = ["sre"]
    earlier, _ = sign_in()
    secret = create_token("ci", "admin", owner=get_user(earlier))

    provider.claims["groups"] = ["staff"]
    sign_in()
    assert (earlier.get("/admin/auth/user/").status_code, api_status(secret)) == (403, 200)

    provider.claims["groups"] = ["unmapped"]
    assert "None of your groups" in sign_in()[1].text
    assert api_status(secret) == 401


def test_a_token_pauses_while_its_owner_stays_away(provider):
    secret = create_token("ci", "viewer", owner=get_user(sign_in()[0]))

    Identity.objects.update(confirmed_at=timezone.now() - timedelta(days=8))
    assert api_status(secret) == 401
    sign_in()
    assert api_status(secret) == 200


def test_users_are_matched_by_issuer_and_subject_alone(provider, settings):
    local = User.objects.create_superuser("ana", "ana@example.com")
    provider.claims["email"] = local.email
    first = get_user(sign_in()[0])
    provider.claims["preferred_username"] = "renamed"
    renamed = get_user(sign_in()[0])
    provider.claims |= {"sub": "2", "preferred_username": "ana"}
    namesake = get_user(sign_in()[0])
    Identity.objects.update(issuer="https://earlier.invalid")
    of_new_issuer = get_user(sign_in()[0])

    assert (first.username, renamed) == ("sso:ana", first)
    assert len({local, first, namesake, of_new_issuer}) == 4
    assert access_of(User.objects.get(pk=first.pk)).roles == {}


@pytest.mark.parametrize(
    ("claims", "attributes", "words"),
    [
        ({"aud": "another-client"}, {}, "Audience"),
        ({"aud": ["koordweb", "other"], "azp": "other"}, {}, "another client"),
        ({"iss": "https://elsewhere.invalid"}, {}, "issuer"),
        ({"exp": 1}, {}, "expired"),
        ({"nonce": "replayed"}, {}, "Nonce"),
        ({"sub": ""}, {}, "subject"),
        ({"groups": ["unmapped"]}, {}, "None of your groups"),
        ({"groups": None}, {}, "sent no"),
        ({}, {"signing_key": OTHER_KEY}, "Signature"),
        ({}, {"signing_key": None, "algorithm": "none"}, "alg"),
        ({}, {"refusal": "access_denied"}, "access_denied"),
    ],
)
def test_an_answer_that_will_not_do_signs_nobody_in_and_says_why(provider, claims, attributes, words):
    provider.claims |= claims
    vars(provider).update(attributes)

    _, page = sign_in()

    assert page.request["PATH_INFO"] == "/sign-in/"
    assert words in " ".join(map(str, page.context["messages"]))
    assert not User.objects.exists()


def test_an_answer_works_only_in_the_browser_that_asked(provider, client):
    answer = answer_for(client)

    assert "not started in this browser" in Client().get(answer, follow=True).text
    assert not User.objects.exists()


def test_a_stray_error_signs_nobody_out(provider):
    client, _ = sign_in()

    client.get("/oidc/callback/?error=access_denied")

    assert get_user(client).is_authenticated


def test_a_user_who_is_switched_off_is_out_at_once_and_cannot_be_given_a_password(provider, signed_in):
    client, _ = sign_in()
    admin, page = signed_in("admin"), f"/admin/auth/user/{get_user(client).pk}"
    assert "viewer of every cluster" in admin.get(f"{page}/change/").text
    assert admin.get(f"{page}/password/").status_code == 403

    admin.post(f"{page}/change/", {})

    assert not get_user(client).is_authenticated
    assert "switched off" in sign_in()[1].text


def test_a_wrong_client_secret_is_named_but_not_repeated(provider, settings, caplog):
    settings.OIDC_PROVIDER = replace(settings.OIDC_PROVIDER, client_secret="hunter2")

    _, page = sign_in()

    assert "answered koordweb with 401" in page.text and "with 401" in caplog.text
    assert "hunter2" not in page.text + caplog.text


def test_a_provider_that_cannot_be_found_gets_a_sentence(provider, settings, client):
    provider.description = {"issuer": f"{provider.issuer}/"}
    assert "calls itself" in client.get("/oidc/start/", follow=True).text

    settings.OIDC_PROVIDER = replace(settings.OIDC_PROVIDER, issuer=f"{provider.issuer}/misspelt")
    assert "could not be read" in client.get("/oidc/start/", follow=True).text


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("CLIENT_SECRET", "", "Set KOORDWEB_OIDC_CLIENT_SECRET too"),
        ("ISSUER", "http://idp.invalid", "must be an https:// address"),
        ("ROLES", "sre=admin", "Write JSON such as"),
        ("ROLES", '{"sre": "root"}', "'root'"),
        ("ROLES", '{"sre": {"": "admin"}}', "length >= 1"),
        ("ROLES", '{"sre": []}', "length >= 1"),
        ("ROLES", '{"sre": ["shop-*"]}', "matching regex"),
        ("ALGORITHM", "HS256", "must be one of RS256"),
        ("SCOPES", "openid,groups", "separated by spaces"),
        ("TRUST_DAYS", "0", "whole number from 1"),
    ],
)
def test_a_wrong_setting_is_named(provider, monkeypatch, name, value, words):
    monkeypatch.setenv(f"KOORDWEB_OIDC_{name}", value)

    with pytest.raises(ImproperlyConfigured, match=words):
        configured_provider()
