"""What the web server does with a request before Django gets it."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
import requests
import uvicorn
from django.conf import settings as django_settings

from koordweb.accounts.credentials import create_token
from koordweb.analysis import turns, whatif
from koordweb.cli import gateway
from koordweb.engine.whatif.answers import Simulation
from koordweb.inventory.models import DumpImport
from tests.support import scene
from tests.support.mirrored import Mirrored

UPLOAD = "/api/v1/clusters/?name=large"
ROOM = 4096


@pytest.fixture
def port(transactional_db, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = ROOM
    server = uvicorn.Server(uvicorn.Config(gateway.Gateway(), lifespan="off", log_config=None, proxy_headers=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = server.force_exit = True
        thread.join()


def begin(port, path, *headers, body=b""):
    """A request whose body never ends."""
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall("\r\n".join((f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", "")).encode() + body)
    return client


def reply(client):
    with client, HTTPResponse(client) as response:
        response.begin()
        return response.status, json.load(response)["code"]


@pytest.mark.parametrize(
    ("path", "role", "expected"),
    [
        (UPLOAD, None, (401, "not_authenticated")),
        (UPLOAD, "viewer", (403, "permission_denied")),
        ("/api/v1/clusters/demo/simulate/", "admin", (413, "too_large")),
    ],
)
def test_a_body_of_no_stated_length_is_cut_off(port, path, role, expected):
    token = f"Authorization: Bearer {create_token('t', role) if role else ''}"
    chunk = b"%x\r\n%s\r\n" % (ROOM + 1, bytes(ROOM + 1))

    assert reply(begin(port, path, token, "Transfer-Encoding: chunked", body=chunk)) == expected


def test_a_signed_in_editor_gets_room_on_the_page(port, signed_in):
    cookie = django_settings.SESSION_COOKIE_NAME
    with requests.Session() as browser:
        browser.cookies[cookie] = signed_in("editor").cookies[cookie].value
        page = browser.get(f"http://127.0.0.1:{port}/dumps/").text
        form = dict(re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', page))
        files = {"file": ("large.json", bytes(10 * ROOM))}
        sent = browser.post(f"http://127.0.0.1:{port}/dumps/", form, files=files, allow_redirects=False)

    assert (sent.status_code, DumpImport.objects.get().total) == (302, 10 * ROOM)


def test_a_body_that_is_cut_short_is_never_acted_on(port, monkeypatch):
    headers = f"Authorization: Bearer {create_token('t', 'admin')}", "Content-Length: 100"
    begin(port, UPLOAD, *headers, body=b"{}").close()
    monkeypatch.setattr(gateway, "_SILENCE_SECONDS", 0.3)

    assert reply(begin(port, UPLOAD, *headers, body=b"{}")) == (408, "request_timeout")
    assert not DumpImport.objects.exists()


def test_slow_clients_hold_no_thread(port):
    with ExitStack() as clients:
        for _ in range(20):
            clients.enter_context(begin(port, "/sign-in/", "Content-Length: 100"))

        assert requests.get(f"http://127.0.0.1:{port}/healthz", timeout=30).ok


def test_a_header_cannot_pass_for_another(port):
    page = f"http://127.0.0.1:{port}/tokens/"

    assert "HX-Redirect" in requests.get(page, headers={"HX-Request": "true"}, allow_redirects=False).headers
    assert "HX-Redirect" not in requests.get(page, headers={"HX_Request": "true"}, allow_redirects=False).headers


@pytest.mark.parametrize("path", ["/sign/sign-in/", "/sign-in/", "//sign-in/"])
def test_a_proxy_may_keep_or_strip_the_prefix(port, settings, path):
    settings.URL_PREFIX = "/sign"

    assert 'name="password"' in requests.get(f"http://127.0.0.1:{port}{path}", allow_redirects=False).text


def test_questions_leave_threads_for_pages_and_only_a_callers_surplus_is_refused(port, monkeypatch, signed_in):
    Mirrored().list([*scene.installation(), scene.node("a")]).settle()
    begun, may_end = threading.Semaphore(0), threading.Event()
    tokens, browser = [create_token(f"t{number}", "viewer") for number in range(14)], signed_in("viewer")

    def held(*_, **__):
        begun.release()
        assert may_end.wait(30)
        return Simulation()

    def send(method, path, token, **options):
        with requests.Session() as http:
            http.trust_env, http.headers["Authorization"] = False, f"Bearer {token}"
            return http.request(method, f"http://127.0.0.1:{port}{path}", timeout=30, **options)

    def ask(token):
        return send("POST", "/api/v1/clusters/test/simulate/", token, json={"drain": ["a"]})

    def under_way(function, *arguments):
        sent = pool.submit(function, *arguments)
        assert begun.acquire(timeout=30)
        return sent

    monkeypatch.setattr(whatif, "simulate", held)
    with ThreadPoolExecutor(20) as pool, ExitStack() as stack:
        stack.callback(may_end.set)
        sent = [under_way(ask, tokens[0]) for _ in range(turns.MOST_OF_ONE_CALLER)]
        refused = ask(tokens[0])
        sent += [under_way(browser.post, "/clusters/test/what-if/", {"drain": "a"}) for _ in range(3)]
        page = browser.post("/clusters/test/what-if/", {"manifest": "kind: Typed", "csv": "nodes"})
        sent += [under_way(ask, token) for token in tokens[1:6]]
        sent += [pool.submit(ask, token) for token in tokens[6:]]
        others = [send("GET", path, tokens[0]) for path in ("/healthz", "/api/v1/clusters/test/nodes/")]
        may_end.set()
        assert {own.result().status_code for own in sent} == {own.status_code for own in others} == {200}

    assert (refused.status_code, refused.json()["code"]) == (429, "too_many_questions")
    assert (page.status_code, page["Retry-After"], refused.headers["Retry-After"]) == (429, "5", "5")
    assert "kind: Typed</textarea>" in page.text and refused.json()["detail"] in page.text
    assert [ask(tokens[0]).status_code for _ in range(5)] == [200] * 5
