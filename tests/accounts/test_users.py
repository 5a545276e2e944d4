"""Switching users off, deleting them, and the built-in administrator."""

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client

from koordweb.accounts.access import access_of
from koordweb.accounts.credentials import administrator, create_link, create_token, find_token, redeem_link

pytestmark = pytest.mark.django_db


def save(admin, user, role=None, **fields):
    roles = {"grants-TOTAL_FORMS": int(bool(role)), "grants-INITIAL_FORMS": 0}
    roles |= {"grants-0-role": role, "grants-0-cluster": ""} if role else {}
    return admin.post(f"/admin/auth/user/{user.pk}/change/", {"username": user.username} | roles | fields)


@pytest.mark.parametrize("in_the_admin", [True, False])
def test_switching_a_user_on_again_revives_nothing(signed_in, in_the_admin):
    admin, browser = signed_in("admin"), signed_in("viewer")
    user = get_user(browser)
    token, link = create_token("ci", "viewer", owner=user), create_link(user)
    save(admin, user, is_active="on")
    assert get_user(browser) == find_token(token).owner

    if in_the_admin:
        save(admin, user)
    else:
        User.objects.filter(pk=user.pk).update(is_active=False)
    assert save(admin, user, is_active="on").status_code == 302

    assert (get_user(browser).is_authenticated, find_token(token), redeem_link(link)) == (False, None, None)
    assert redeem_link(create_link(user)) == user
    assert get_user(admin).is_authenticated


@pytest.mark.parametrize("from_the_list", [True, False])
def test_the_role_changes_that_a_user_made_outlast_them(signed_in, from_the_list):
    admin, leaver, bo = signed_in("admin"), signed_in("admin"), User.objects.create_user("bo")
    user = get_user(leaver)
    token = create_token("ci", "viewer", owner=user)
    save(leaver, bo, "editor", is_active="on")

    if from_the_list:
        admin.post("/admin/auth/user/", {"action": "delete_selected", "_selected_action": user.pk, "post": "yes"})
    else:
        admin.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"})

    history = admin.get(f"/admin/auth/user/{bo.pk}/history/").text
    assert f"{user.username} (deleted" in history and "editor of every cluster" in history
    assert (get_user(leaver).is_authenticated, find_token(token), user.grants.count()) == (False, None, 0)
    assert not User.objects.filter(username=user.username).exists()


def test_a_user_who_changed_nothing_is_deleted_outright(signed_in):
    bo = User.objects.create_user("bo")

    signed_in("admin").post(f"/admin/auth/user/{bo.pk}/delete/", {"post": "yes"})

    assert not User.objects.filter(pk=bo.pk).exists()
    assert LogEntry.objects.get().object_repr == "bo"


def test_the_built_in_administrator_is_offered_no_lower_role_and_refuses_one():
    user, browser = administrator(), Client()
    browser.get(f"/sign-in/{create_link(user)}/")
    assert "grants-0-role" not in browser.get(f"/admin/auth/user/{user.pk}/change/").text

    page = save(browser, user, "viewer", is_active="on")

    assert "always admin of every cluster" in str(page.context["errors"])
    assert (access_of(user).roles, user.grants.count()) == ({"": "admin"}, 0)
    assert save(browser, user, is_active="on").status_code == 302


def test_an_administrator_limits_a_viewer_to_namespaces(signed_in):
    admin, bo, limit = signed_in("admin"), User.objects.create_user("bo"), {"grants-0-namespaces": "shop jobs"}

    assert "Only a viewer can be limited" in save(admin, bo, "editor", is_active="on", **limit).text
    assert save(admin, bo, "viewer", is_active="on", **limit).status_code == 302

    assert (access_of(bo).roles, access_of(bo).limited_to("any")) == ({}, {"jobs", "shop"})
    assert 'value="jobs, shop"' in admin.get(f"/admin/auth/user/{bo.pk}/change/").text
