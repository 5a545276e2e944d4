"""koordweb as its users run it: real processes, reached over HTTP."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.programs import eventually, running

KOORDWEB = str(Path(sys.executable).with_name("koordweb"))


def environment(**more):
    inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    return inherited | {name: str(value) for name, value in more.items()}


def koordweb(*arguments, env=None, **options):
    command = [KOORDWEB, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env or environment(), timeout=120, **options)


def processes():
    listing = subprocess.run(
        ["ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True, check=True
    )
    rows = (line.split(maxsplit=3) for line in listing.stdout.splitlines())
    return {int(pid): (int(parent), command) for pid, parent, state, command in rows if not state.startswith("Z")}


class Console:
    def __init__(self, url, env, log, process=None):
        self.url, self.env, self.log, self.process = url, env, log, process
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers["Authorization"] = f"Bearer {self.run('token', 'create', 'tests', '--role', 'viewer')}"

    def run(self, *arguments):
        done = koordweb(*arguments, env=self.env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def api(self, path):
        response = self.http.get(f"{self.url}/api/v1/{path}", timeout=30)
        assert response.ok, response.text
        return response.json()

    def wait_until_ready(self, cluster):
        eventually(lambda: self.api(f"clusters/{cluster}/")["ready"], 120, errors=(AssertionError, OSError))


@contextmanager
def serving(folder, *arguments, command=(KOORDWEB,), seconds=60, **variables):
    log, env = folder / "serve.log", environment(KOORDWEB_DATA_DIR=folder / "data", **variables)
    log.write_text("")
    with running([*command, "serve", "--port", 0, *arguments], log, env=env, cwd=folder) as process:

        def address():
            if process.poll() is not None:
                raise RuntimeError(log.read_text())
            return re.search(r"is at (http://\S+)/ ", log.read_text())

        yield Console(eventually(address, seconds)[1], env, log, process)
