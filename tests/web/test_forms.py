"""Forms that are sent twice, or after their session has ended, by a browser without JavaScript."""

import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from html.parser import HTMLParser
from urllib.parse import urljoin

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client

from koordweb.accounts.credentials import create_link, find_token
from koordweb.accounts.models import Token
from koordweb.edits.models import BulkEdit, Change
from koordweb.inventory.models import Cluster
from koordweb.web import sealed, submissions
from koordweb.web.models import SealedRow
from koordweb.web.views import tokens
from tests.accounts.test_oidc import answer_for, provider  # noqa: F401
from tests.api.furnished import Furnished
from tests.support.dumps import uploaded

PASSWORD = "long enough 1"
NEW_USER = {"username": "bo", "password1": "bo's own secret", "password2": "bo's own secret"}


class Form(HTMLParser):
    """The form that has a button, with the values that its page shows."""

    def __init__(self, page, button):
        super().__init__()
        self.client, here = page.client, page.wsgi_request.get_full_path()
        forms = re.findall(r"<form.*?</form>", page.text, re.DOTALL)
        self.values, self.button, self.headers = {}, button, {"Origin": "http://testserver", "Referer": here}
        self.feed(next(form for form in forms if re.search(f'value="{button}"|>{button}</button>', form)))
        self.url = urljoin(here, self.action).partition("#")[0]

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        kind, self.name = given.get("type"), given.get("name", getattr(self, "name", None))
        self.in_text = tag == "textarea"
        if tag == "form":
            self.action = given.get("action") or ""
        elif tag == "option" and ("selected" in given or self.name not in self.values):
            self.values[self.name] = given.get("value", "")
        elif tag == "input" and "name" in given and kind != "file":
            is_box = kind in ("checkbox", "radio")
            if "checked" in given if is_box else kind != "submit" or given["value"] == self.button:
                self.values[self.name] = given.get("value", "on" if is_box else "")

    def handle_data(self, data):
        if getattr(self, "in_text", False):
            self.values[self.name], self.in_text = data.removeprefix("\n"), False

    def send(self, typed=(), follow=True, **headers):
        values = self.values | dict(typed)
        if "file" in values:
            values["file"] = io.BytesIO(values["file"])
        return self.client.post(self.url, values, follow=follow, headers=self.headers | headers)

    def double_click(self, typed=()):
        """The browser drops the first answer, with its cookies."""
        cookies = deepcopy(self.client.cookies)
        first = self.send(typed, follow=False)
        self.client.cookies = cookies
        second = self.send(typed)
        assert first.status_code != 302 or second.redirect_chain[0][0] == first.url
        return second


def sign_in(page):
    return Form(page, "Sign in").send({"username": "ana", "password": PASSWORD})


def secret_on(page):
    return re.search(r"kw_[\w-]{20,}", page.text)[0]


@pytest.fixture
def stranger(db):
    User.objects.create_superuser("ana", password=PASSWORD)
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def ana(stranger):
    sign_in(stranger.get("/sign-in/"))
    return stranger


def end_sessions():
    Session.objects.all().delete()


def test_each_edit_form_acts_once(ana):
    cluster = Furnished()
    changes, bulks = Change.objects.count(), BulkEdit.objects.count()

    running = ana.get(f"/admin/edits/bulkedit/{cluster.names['running']}/change/")
    assert Form(running, "Cancel the rest").double_click().status_code == 200

    finished = ana.get(f"/admin/edits/bulkedit/{cluster.names['bulk-edits']}/change/")
    Form(Form(finished, "Undo it all…").send(), "Undo").double_click()
    assert BulkEdit.objects.count() == bulks + 1

    opened = ana.get(f"/admin/analysis/noderesult/{cluster.node.pk}/change/")
    saved = Form(Form(opened, "Preview").send({"reserved_memory": "2Gi"}), "Save").double_click()
    assert (saved.text.count("was patched"), Change.objects.count()) == (1, changes + 1)

    entry = ana.get(f"/admin/edits/change/{Change.objects.latest('pk').pk}/change/")
    assert "was undone" in Form(entry, "Undo").double_click().text
    assert Change.objects.count() == changes + 2

    typed = {"nodes": cluster.node.key, "reserved_memory": "1Gi"}
    Form(Form(ana.get("/admin/edits/bulkedit/add/?cluster=demo"), "Preview").send(typed), "Start").double_click()
    assert BulkEdit.objects.count() == bulks + 2


def test_a_token_is_made_once_shown_to_each_repeat_and_never_stored(ana):
    form = Form(ana.get("/tokens/"), "Make token")

    secret = secret_on(form.double_click({"name": "ci"}))

    assert find_token(secret) == Token.objects.get()
    assert secret_on(form.send({"name": "ci"})) == secret
    stored = str([*SealedRow.objects.values(), *(session.get_decoded() for session in Session.objects.all())])
    assert secret not in stored and form.values["csrfmiddlewaretoken"] not in stored
    assert "is revoked" in Form(ana.get("/tokens/"), "Revoke").double_click().text


def test_other_values_or_a_new_page_make_a_new_submission(ana):
    form = Form(ana.get("/tokens/"), "Make token")

    form.send({"name": "ci"})
    again = form.send({"name": "cd"})
    Form(again, "Make token").send({"name": "cd"})

    assert sorted(Token.objects.values_list("name", flat=True)) == ["cd", "cd", "ci"]


def test_an_answer_is_not_given_again_after_signing_out(ana):
    form = Form(page := ana.get("/tokens/"), "Make token")
    secret = secret_on(form.send({"name": "ci"}))
    Form(page, "Sign out ana").double_click()

    assert secret not in form.send({"name": "ci"}).text


def test_an_upload_and_a_deletion_act_once_and_a_refused_one_is_judged_anew(ana):
    uploaded("taken", b"{}")
    form, typed = Form(ana.get("/dumps/"), "Upload"), {"name": "taken", "file": b"[]"}
    assert form.send(typed).status_code == 409

    assert "taken is deleted" in Form(ana.get("/dumps/taken/delete/"), "Delete taken").double_click().text

    assert form.double_click(typed).request["PATH_INFO"] == "/clusters/taken/"
    assert Cluster.objects.filter(active=True).count() == 1
    assert form.send(typed | {"file": b"{}"}).status_code == 409


def test_the_forms_of_accounts_act_once(ana):
    assert "was added" in Form(ana.get("/admin/auth/user/add/"), "Save").double_click(NEW_USER).text

    passwords = {"old_password": PASSWORD, "new_password1": "another one 22", "new_password2": "another one 22"}
    changed = Form(ana.get("/admin/password_change/"), "Change my password").double_click(passwords)

    assert changed.request["PATH_INFO"] == "/admin/password_change/done/"


def test_signing_in_twice_makes_one_session_whichever_cookies_the_browser_took(stranger):
    typed = {"username": "ana", "password": PASSWORD}
    form, other_tab = (Form(stranger.get("/sign-in/?next=/tokens/"), "Sign in") for _ in range(2))

    pages = form.double_click(typed), form.send(typed), other_tab.send(typed)

    assert [page.request["PATH_INFO"] for page in pages] == ["/tokens/"] * 3
    assert Session.objects.count() == 1
    form.client = Client(enforce_csrf_checks=True)
    assert form.send(typed, Origin="http://elsewhere.invalid").status_code == 403


def test_a_wrong_password_that_is_sent_again_later_counts_again(stranger):
    form = Form(stranger.get("/sign-in/"), "Sign in")

    for _ in range(2):
        form.send({"username": "ana", "password": "wrong"})

    assert AccessAttempt.objects.get().failures_since_start == 2


@pytest.mark.django_db(transaction=True)
def test_a_repeat_that_overlaps_waits_for_the_first_or_says_that_it_still_runs(ana, monkeypatch):
    form, create_token = Form(ana.get("/tokens/"), "Make token"), tokens.create_token
    running, may_end = threading.Event(), threading.Event()

    def slowly(**fields):
        running.set()
        may_end.wait(30)
        return create_token(**fields)

    def first():
        try:
            return form.send({"name": "ci"})
        finally:
            connection.close()

    monkeypatch.setattr(tokens, "create_token", slowly)
    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as impatient:
        sent = pool.submit(first)
        running.wait(30)
        impatient.setattr(submissions, "WAIT_SECONDS", 0)
        assert "It was not run a second time" in form.send({"name": "ci"}).text
        impatient.undo()
        monkeypatch.setattr(submissions.time, "sleep", lambda seconds: may_end.set())
        assert secret_on(form.send({"name": "ci"})) == secret_on(sent.result())
    assert Token.objects.count() == 1


def test_an_edit_comes_back_after_the_sign_in_and_still_meets_a_rival_one(ana):
    url = f"/admin/analysis/noderesult/{Furnished().node.pk}/change/"
    typed = {"reserved_memory": "2Gi", "apply_policy": "ReservedCPUsOnly", "reserved_cpus": "0"}
    typed |= {"reserved_cpu": "", "system_qos_cpus": "3", "reason": '"<why>'}
    form, changes = Form(Form(ana.get(url), "Preview").send(typed), "Save"), Change.objects.count()
    del form.values["system_qos_exclusive"]
    Form(Form(ana.get(url), "Preview").send({"reserved_memory": "1Gi"}), "Save").send()
    end_sessions()

    asked = form.send()
    back = sign_in(asked)

    assert "Your session has ended" in asked.text and "What you typed is back in the form" in back.text
    restored = Form(back, "Save")
    assert restored.values.items() >= typed.items() and "system_qos_exclusive" not in restored.values
    assert Change.objects.count() == changes + 1
    assert restored.send().status_code == 409


@pytest.mark.parametrize("way", ["link", "provider", "another tab", "no cookies"])
def test_every_way_of_signing_in_leads_back_to_the_input(ana, mirrored, request, way):
    form = Form(ana.get("/clusters/test/what-if/"), "Simulate")
    end_sessions()
    if way == "another tab":
        sign_in(ana.get("/sign-in/"))
    if way == "no cookies":
        ana.cookies.clear()

    page = form.send({"manifest": "kind: Pod\n" + "# a secret\n" * 50_000})
    assert b"secret" not in b"".join(SealedRow.objects.values_list("content", flat=True))
    if way == "link":
        page = ana.get(f"/sign-in/{create_link(User.objects.get())}/", follow=True)
    elif way == "provider":
        request.getfixturevalue("provider")
        page = ana.get(answer_for(ana, re.search(r"\?next=.*", page.wsgi_request.get_full_path())[0]), follow=True)
    elif way == "no cookies":
        page = sign_in(page)

    assert Form(page, "Simulate").values["manifest"].count("# a secret") == 50_000
    assert "answer" not in page.context


def test_a_preview_by_htmx_keeps_the_input_too(ana):
    form = Form(ana.get(f"/admin/analysis/noderesult/{Furnished().node.pk}/change/"), "Save")
    end_sessions()

    lapsed = form.send({"reserved_cpus": "0-3"}, HX_Request="true")

    assert Form(sign_in(ana.get(lapsed["HX-Redirect"])), "Save").values["reserved_cpus"] == "0-3"


def test_passwords_and_files_are_not_kept_and_the_page_says_so(ana):
    roles = {"grants-0-role": "editor", "grants-TOTAL_FORMS": "2", "grants-1-role": "viewer"}
    user, upload = Form(ana.get("/admin/auth/user/add/"), "Save"), Form(ana.get("/dumps/"), "Upload")
    end_sessions()

    page = sign_in(user.send(NEW_USER | roles))
    assert "Type the password again" in page.text and "own secret" not in page.text
    assert Form(page, "Save").values.items() >= ({"username": "bo"} | roles).items()
    assert User.objects.count() == 1

    page = upload.send({"name": "prod", "file": b"{}"})
    assert "Choose the files again" in page.text and Form(page, "Upload").values["name"] == "prod"


def test_a_lone_button_leads_back_to_its_page(ana):
    Form(ana.get("/tokens/"), "Make token").send({"name": "ci"})
    form = Form(ana.get("/tokens/"), "Revoke")
    end_sessions()

    page = sign_in(form.send())

    assert (page.request["PATH_INFO"], "nothing was done" in page.text, Token.objects.count()) == ("/tokens/", True, 1)


def test_a_draft_shows_only_in_the_browser_that_typed_it_and_never_comes_from_another_site(ana, signed_in):
    form = Form(ana.get("/tokens/"), "Make token")
    end_sessions()
    link = form.send({"name": "planted"}).context["next"]

    assert "planted" not in signed_in("admin").get(link).text
    ana.cookies.clear()
    assert form.send({"name": "planted"}, Origin="http://elsewhere.invalid").status_code == 403


def test_strangers_share_a_bounded_room_and_push_out_no_users_input(ana, monkeypatch):
    own = Form(ana.get("/tokens/"), "Make token")
    end_sessions()
    asked, stranger = own.send({"name": "mine"}), Client(enforce_csrf_checks=True)
    strangers = SealedRow.objects.filter(pk__gt=SealedRow.objects.latest("pk").pk)
    monkeypatch.setattr(sealed, "POOL_ROWS", 5)
    monkeypatch.setattr(sealed, "POOL_BYTES", 3000)
    form = Form(stranger.get("/sign-in/"), "Sign in")
    form.url = "/tokens/"

    for number in range(8):
        form.send({"username": number}, follow=False)
    assert strangers.count() == 5
    for _ in range(3):
        form.send({"username": " ".join(map(str, range(500)))}, follow=False)
    assert 0 < sum(map(len, strangers.values_list("content", flat=True))) <= 3000
    assert Session.objects.count() == 0
    assert Form(sign_in(asked), "Make token").values["name"] == "mine"


def test_input_that_has_been_sent_again_is_not_offered_a_third_time(ana):
    form = Form(ana.get("/tokens/"), "Make token")
    end_sessions()
    restored = Form(sign_in(form.send({"name": "ci"})), "Make token")

    restored.send()

    back = ana.get(restored.url)
    assert (Token.objects.get().name, Form(back, "Make token").values["name"]) == ("ci", "")
    assert "nothing was done" not in back.text
