"""The real web server, under a URL prefix, with a real browser."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.accounts.provider import started_provider
from tests.support.console import KOORDWEB, environment, koordweb
from tests.support.programs import eventually, free_port, program, running


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    url, log = f"http://127.0.0.1:{port}/under", folder / "web.log"
    with started_provider() as provider:
        provider.claims = {"sub": "1", "preferred_username": "ana", "groups": ["shop"]}
        variables = provider.variables({"shop": {"demo": "editor"}}) | {"KOORDWEB_OIDC_NAME": "Acme"}
        env = environment(KOORDWEB_DATA_DIR=folder, KOORDWEB_URL=url, KOORDWEB_PROXIES=1, **variables)
        link = koordweb("setup", "--demo", env=env).stdout.split()[-1]
        with running([KOORDWEB, "web", "--port", port], log, env=env):
            eventually(lambda: requests.get(f"{url}/sign-in/", timeout=30).ok, errors=(OSError,))
            yield url, link, log


def test_single_sign_on_a_token_and_the_api_browser_work_with_nothing_from_elsewhere(served):
    url, hosts, complaints = served[0], set(), []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=program("chromium"), args=quiet).new_page()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))

        page.goto(f"{url}/tokens/")
        page.get_by_role("link", name="Sign in with Acme").click()
        page.get_by_placeholder("What it is for").fill("ci")
        page.get_by_role("button", name="Make token").click()
        token = page.locator("#secret").inner_text()

        page.goto(f"{url}/api/v1/docs/")
        page.get_by_role("button", name="GET /api/v1/clusters/", exact=True).click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text(f"{url}/api/v1/clusters/demo/", timeout=30_000)

    assert (hosts - {None}, complaints) == ({"127.0.0.1"}, [])
    assert requests.get(f"{url}/api/v1/clusters/demo/", headers={"Authorization": f"Bearer {token}"}, timeout=30).ok


def test_the_web_servers_own_refusal_has_the_apis_shape(served):
    with closing(http.client.HTTPConnection(urlsplit(served[0]).netloc, timeout=30)) as connection:
        connection.request("POST", "/under/api/v1/clusters/demo/simulate/", headers={"Content-Length": str(10**9)})
        response = connection.getresponse()

        assert (response.status, json.load(response)["code"]) == (413, "too_large")


def test_the_log_has_the_forwarded_address_and_no_link(served):
    url, link, log = served
    with requests.Session() as browser:
        assert "Form refused" in browser.post(link, timeout=30).text
        browser.get(f"{url}/sign-in/", timeout=30)
        form = {"username": "admin", "password": "a guess", "csrfmiddlewaretoken": browser.cookies["koordweb_csrf"]}
        browser.post(f"{url}/sign-in/", form, headers={"X-Forwarded-For": "192.0.2.7"}, timeout=30)

    assert "login failure by 192.0.2.7" in log.read_text()
    assert "/sign-in/***/" in log.read_text()
    assert link.split("/")[-2] not in log.read_text()
