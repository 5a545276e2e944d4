import io
import json
import re

import pytest
from django.contrib.auth import get_user
from django.core.cache import cache
from django.test import Client

from koordweb.accounts.credentials import create_token
from koordweb.analysis.results import Results
from koordweb.sources.documents import LARGEST_MANIFEST_BYTES
from tests.support import scene

ROOT = "/api/v1/clusters/test"
JSON = "application/json"


def outcome(response):
    assert response["Content-Type"] == JSON
    assert response.json()["detail"].endswith(".")
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize(
    ("method", "path", "options", "expected"),
    [
        ("GET", "/api/v2/", {}, (404, "not_found")),
        ("GET", "/api/v1/nothing/", {}, (404, "not_found")),
        ("GET", f"{ROOT}/history/?since=0001-01-01T00:00:00%2B20:00", {}, (400, "invalid")),
        ("DELETE", f"{ROOT}/nodes/", {}, (405, "method_not_allowed")),
        ("GET", f"{ROOT}/", {"headers": {"Accept": "text/csv"}}, (406, "not_acceptable")),
        ("GET", f"{ROOT}/", {"headers": {"Host": "unnamed.invalid"}}, (400, "bad_request")),
        ("GET", "/api/v1/schema/?format=yaml", {"headers": {"Authorization": ""}}, (401, "not_authenticated")),
        ("POST", f"{ROOT}/simulate/", {"data": "a: b", "content_type": "text/yaml"}, (415, "unsupported_media_type")),
        ("POST", f"{ROOT}/simulate/", {"data": "{", "content_type": JSON}, (400, "parse_error")),
        ("POST", f"{ROOT}/simulate/", {"data": r'{"drain": ["\ud800"]}', "content_type": JSON}, (400, "parse_error")),
    ],
)
def test_every_refusal_has_the_one_shape(mirrored, api, method, path, options, expected):
    assert outcome(api.generic(method, path, **options)) == expected


def test_a_browser_needs_its_csrf_token_to_post(mirrored, signed_in):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(get_user(signed_in("viewer")), "django.contrib.auth.backends.ModelBackend")
    token = str(browser.get("/api/v1/docs/").context["csrf_token"])
    question = (f"{ROOT}/simulate/", {"drain": ["classes"]}, JSON)

    assert outcome(browser.post(*question)) == (403, "csrf_failed")
    assert browser.post(*question, headers={"X-CSRFToken": token}).status_code == 200


def test_a_crash_has_the_shape_too_and_gives_nothing_away(mirrored, api, monkeypatch):
    def crash(*arguments):
        raise RuntimeError("an inner detail")

    monkeypatch.setattr(Results, "node", crash)
    api.raise_request_exception = False

    response = api.get(f"{ROOT}/nodes/classes/")

    assert outcome(response) == (500, "server_error")
    assert "inner" not in response.text


def test_the_largest_manifest_passes_however_it_is_encoded_and_far_more_does_not(mirrored, api, signed_in):
    pod = json.dumps(scene.pod("padded", "1"))
    padding = "\n#" + ":" * (LARGEST_MANIFEST_BYTES - len(pod) - 2)
    form = "manifest=" + "".join(f"%{byte:02X}" for byte in (pod + padding).encode())

    page = signed_in("viewer").post("/clusters/test/what-if/", form, "application/x-www-form-urlencoded")
    assert (page.status_code, ">fits<" in page.text) == (200, True)
    assert api.post(f"{ROOT}/simulate/", {"manifest": pod + padding}, JSON).status_code == 200
    assert outcome(api.post(f"{ROOT}/simulate/", {"manifest": padding * 9}, JSON)) == (413, "too_large")


@pytest.fixture
def uncounted():
    cache.clear()
    yield
    cache.clear()


def test_the_rate_limit_is_for_each_caller_and_ends_with_its_minute(api, uncounted, settings, monkeypatch):
    assert settings.API_REQUESTS_PER_MINUTE >= 2 * 50 * 60
    other = Client(headers={"Authorization": f"Bearer {create_token('other', 'viewer')}"})
    settings.API_REQUESTS_PER_MINUTE = 3
    monkeypatch.setattr("time.time", lambda: 4e9)
    *allowed, refused = (api.get("/api/v1/") for _ in range(4))

    assert [response.status_code for response in allowed] == [200] * 3
    assert (outcome(refused), refused["Retry-After"]) == ((429, "throttled"), "60")
    assert other.get("/api/v1/").status_code == 200
    monkeypatch.setattr("time.time", lambda: 4e9 + 61)
    assert api.get("/api/v1/").status_code == 200


def test_options_names_the_methods_of_a_route_that_has_no_serializer(mirrored, api):
    response = api.options(f"{ROOT}/simulate/")

    assert (response.status_code, response["Allow"]) == (200, "POST, OPTIONS")


@pytest.mark.parametrize("path", ["/api/v1/clusters/", "/dumps/"])
def test_a_bad_request_names_its_own_cause(signed_in, settings, path):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE, settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 2**20, 50
    admin = signed_in("admin")
    answers = {
        "more than 100 files": admin.post(path, {"file": [io.BytesIO(b"{}") for _ in range(101)]}),
        "more than 50 fields": admin.post(path, {"name": ["a"] * 60}),
        "50 fields or parameters": admin.get(f"{path}?{'a=b&' * 60}"),
        "Send a dump as a file": admin.post(path, {"file": "x" * 2**21}),
        "(?i)multipart form": admin.generic("POST", path, "{}", "multipart/form-data"),
    }

    for cause, answer in answers.items():
        assert (answer.status_code, "Host" in answer.text) == (400, False)
        assert re.search(cause, answer.text)
    assert "KOORDWEB_ALLOWED_HOSTS" in admin.get(path, headers={"Host": "unnamed.invalid"}).text
