import subprocess
import sys

from tests.accounts.provider import started_provider
from tests.support.console import environment
from tests.support.programs import ROOT


def check_deploy(**variables):
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    return subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True)


def test_djangos_deployment_checks_are_clean_with_nothing_silenced():
    with started_provider() as provider:
        done = check_deploy(KOORDWEB_URL="https://koordweb.example.com", **provider.variables({"sre": "admin"}))

    assert (done.stdout, done.stderr) == ("System check identified no issues (0 silenced).\n", "")
