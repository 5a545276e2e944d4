from datetime import timedelta

import pytest
from axes.models import AccessAttempt, AccessLog
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from koordweb.accounts.credentials import create_link

PASSWORD = "long enough 1"


@pytest.fixture(autouse=True)
def ana(db):
    return User.objects.create_superuser("ana", password=PASSWORD)


def attempt(password, name="ana", forwarded="", **meta):
    fields = {"username": name, "password": password}
    return Client().post("/sign-in/", fields, headers={"X-Forwarded-For": forwarded}, **meta)


def guess(times=5, **options):
    return [attempt("a wrong guess", **options).status_code for _ in range(times)]


def test_five_wrong_passwords_lock_that_name_at_that_address_for_a_while():
    User.objects.create_user("bo", password=PASSWORD)
    assert guess() == [200, 200, 200, 200, 429]

    locked = attempt(PASSWORD)
    assert (locked.status_code, locked["Retry-After"]) == (429, "900")
    assert "Try again in 15 minutes" in locked.text
    assert attempt(PASSWORD, name="bo").status_code == 302
    assert attempt(PASSWORD, REMOTE_ADDR="127.0.0.2").status_code == 302

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert attempt(PASSWORD).status_code == 302


def try_in(browser, password, name="ana"):
    return browser.post("/sign-in/", {"username": name, "password": password}).status_code


def known_browser(user):
    browser = Client()
    browser.get(f"/sign-in/{create_link(user)}/")
    browser.post("/sign-out/")
    return browser


def test_others_cannot_lock_out_a_browser_that_has_signed_in_before(ana):
    laptop, phone, of_bo = known_browser(ana), known_browser(ana), known_browser(User.objects.create_user("bo"))

    assert guess()[-1] == 429
    assert [try_in(phone, "a wrong guess") for _ in range(5)] == [200, 200, 200, 200, 429]

    assert [try_in(browser, PASSWORD) for browser in (laptop, phone, of_bo, Client())] == [302, 429, 429, 429]


def test_a_new_password_lifts_every_lock(ana, signed_in):
    laptop, new = known_browser(ana), "long enough 2"
    assert guess()[-1] == [try_in(laptop, "a wrong guess") for _ in range(5)][-1] == 429

    form = {"password1": new, "password2": new, "usable_password": "true"}
    signed_in("admin").post(f"/admin/auth/user/{ana.pk}/password/", form)

    assert attempt(new).status_code == try_in(laptop, new) == 302


def test_a_success_clears_the_count():
    guess(4)
    attempt(PASSWORD)

    assert guess(4) == [200] * 4


def test_a_link_works_while_the_administrators_password_is_locked(ana, client):
    assert guess()[-1] == 429

    client.get(f"/sign-in/{create_link(ana)}/")

    assert client.get("/admin/auth/user/").status_code == 200


@pytest.mark.parametrize(
    ("proxies", "guesser", "next_caller", "status"),
    [
        (0, "192.0.2.1", "192.0.2.2", 429),
        (1, "192.0.2.1", "192.0.2.2", 302),
        (1, "192.0.2.1", "192.0.2.2, 192.0.2.1", 429),
        (1, "192.0.2.1:4001", "192.0.2.1:4002", 429),
        (1, "2001:db8::1", "[2001:db8::2]:4001", 429),
        (1, "not an address", "", 429),
        (2, "192.0.2.1, 192.0.2.9", "192.0.2.2, 192.0.2.9", 302),
    ],
)
def test_only_what_trusted_proxies_forward_tells_callers_apart(settings, proxies, guesser, next_caller, status):
    settings.PROXIES = proxies
    guess(forwarded=guesser)

    assert attempt(PASSWORD, forwarded=next_caller).status_code == status


def test_no_password_or_link_is_logged_or_stored(ana, client, caplog):
    link = create_link(ana)
    client.get(f"/sign-in/{link}/")
    guess(name=PASSWORD)

    stored = str([*AccessAttempt.objects.values(), *AccessLog.objects.values()])
    assert "Locking out 127.0.0.1" in caplog.text
    assert PASSWORD not in caplog.text
    assert not any(secret in caplog.text + stored for secret in (link, "a wrong guess"))
