import logging
import subprocess
import sys

import pytest

from koordweb.logs import WithoutCredentials
from tests.accounts.provider import started_provider
from tests.support.console import environment
from tests.support.programs import ROOT

SECRET = "Zm9v-bar_" * 4 + "1234567"


def check_deploy(**variables):
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    return subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True)


def test_djangos_deployment_checks_are_clean_with_nothing_silenced():
    with started_provider() as provider:
        done = check_deploy(KOORDWEB_URL="https://koordweb.example.com", **provider.variables({"sre": "admin"}))

    assert (done.stdout, done.stderr) == ("System check identified no issues (0 silenced).\n", "")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"Forbidden (CSRF cookie not set.): /under/sign-in/{SECRET}/", "/under/sign-in/***/"),
        (f"no token kw_{SECRET} is known", "kw_*** is known"),
        (f"GET /oidc/callback/?code={SECRET}&state=1", "?code=***&state=1"),
        (f"cannot reach redis://:{SECRET}@cache:6379/0", "redis://:***@cache:6379/0"),
        ("Internal Server Error: /sign-in/ at http://localhost:8000/", "/sign-in/ at http://localhost:8000/"),
    ],
)
def test_credentials_are_masked_in_messages_and_tracebacks(line, shown):
    record = logging.makeLogRecord({"msg": "%s", "args": (line,), "exc_info": (OSError, OSError(line), None)})

    logged = WithoutCredentials().format(record)

    assert logged.count(shown) == 2
    assert SECRET not in logged
