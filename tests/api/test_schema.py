import re
from io import StringIO

import pytest
import schemathesis
import yaml
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from koordweb.accounts.credentials import create_token
from tests.api.furnished import COMMITTED, DOCUMENT, Furnished, rolled_back
from tests.support.programs import ROOT

OPERATIONS = [(method.upper(), path) for path, methods in DOCUMENT["paths"].items() for method in methods]
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
EXAMPLES_PER_MODE = 5


def test_the_committed_schema_is_valid_current_and_without_warnings():
    generated = StringIO()

    call_command("spectacular", "--validate", "--fail-on-warn", stdout=generated)

    if generated.getvalue().strip() != COMMITTED.strip():
        pytest.fail("docs/openapi.yaml differs from the API. Run `make schema`, and review the change.")


def test_it_is_served_as_json_or_yaml_and_knows_the_url_prefix(api, settings):
    assert api.get("/api/v1/schema/").json() == DOCUMENT

    settings.URL_PREFIX = "/koordweb"
    as_yaml = api.get("/api/v1/schema/", headers={"Accept": "application/yaml"}).text
    assert yaml.load(as_yaml, yaml.CSafeLoader) == DOCUMENT | {"servers": [{"url": "/koordweb"}]}


def test_the_api_page_lists_every_route():
    page = (ROOT / "docs/api.md").read_text()
    routes = {re.sub(r"^/api/v1/(clusters/{cluster}/)?", "", path) for path in DOCUMENT["paths"]}

    assert [route for route in sorted(routes) if route and f"`{route}`" not in page] == []


@pytest.fixture
def application(db):
    """As with Django's test client, a request must not close the connection that holds the test's transaction."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def test_schemathesis_finds_no_server_error_and_no_mismatch(application, subtests):
    """Each operation gets one request that must succeed, then made-up ones, valid and invalid, at real objects."""
    cluster = Furnished()
    schema = schemathesis.openapi.from_dict(DOCUMENT)
    schema.app = application
    token = {"Authorization": f"Bearer {create_token('schemathesis', 'admin')}"}
    for method, path in OPERATIONS:
        with subtests.test(f"{method} {path}"):
            exercise(schema[path][method], cluster, token)


def exercise(operation, cluster, token):
    names, example = (
        cluster.path_parameters(operation.method, operation.path),
        cluster.example(operation.definition.raw),
    )

    def send(case):
        # The real ETag lets made-up bodies past the precondition.
        case.cookies, case.headers = {}, {**(case.headers or {}), **example.get("headers", {})}
        with rolled_back():
            return case.call_and_validate(headers=token, checks=CHECKS)

    answer = send(operation.Case(path_parameters=names, **example))
    assert answer.status_code < 300, answer.text
    if any(parameter["name"] == "dry_run" for parameter in operation.definition.raw.get("parameters", ())):
        preview = send(operation.Case(path_parameters=names, **example | {"query": {"dry_run": "true"}}))
        assert preview.status_code == 200, preview.text

    def generated(mode):
        @settings(max_examples=EXAMPLES_PER_MODE, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode, path_parameters=names))
        def run(case):
            send(case)

        run()

    parameters = operation.definition.raw.get("parameters", ())
    if "requestBody" in operation.definition.raw or any(parameter["in"] != "path" for parameter in parameters):
        for mode in schemathesis.GenerationMode:
            generated(mode)
