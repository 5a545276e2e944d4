"""The services of docker-compose.yml, run as plain processes against a real PostgreSQL and Redis."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from tests.support.console import KOORDWEB, Console, environment, koordweb
from tests.support.programs import ROOT, eventually, free_port, program, running

_PASSWORD = "test"


@contextmanager
def postgresql(log):
    server = Path(program("postgres"))
    folder, port = Path(tempfile.mkdtemp(prefix="koordweb-postgres-")), free_port()
    # PostgreSQL refuses to run as root.
    as_user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
    if as_user:
        shutil.chown(folder, "nobody")
    try:
        initdb = [
            server.with_name("initdb"),
            "-D",
            folder / "data",
            "-U",
            "koordweb",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **as_user)
        with running(
            [server, "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"], log, **as_user
        ):
            address = f"postgres://koordweb@127.0.0.1:{port}/postgres"
            with eventually(lambda: psycopg.connect(address, autocommit=True), errors=psycopg.Error) as connection:
                connection.execute("CREATE DATABASE koordweb")
            yield port
    finally:
        shutil.rmtree(folder)


@contextmanager
def redis(log):
    port = free_port()
    with running([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""], log):
        yield port


def services(**variables):
    command = [program("docker-compose"), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    env = environment(POSTGRES_PASSWORD=_PASSWORD, **variables)
    return json.loads(subprocess.run(command, env=env, check=True, capture_output=True).stdout)["services"]


@contextmanager
def composed(folder, kubeconfig, setup_arguments):
    """Only addresses and paths are changed from the file: containers' become loopback's and the test's."""
    ours = {name: s for name, s in services(KOORDWEB_SETUP_ARGS=setup_arguments).items() if "build" in s}
    log, port = folder / "services.log", free_port()
    with ExitStack() as stack:
        places = {
            "postgres:5432": f"127.0.0.1:{stack.enter_context(postgresql(folder / 'postgres.log'))}",
            "redis:6379": f"127.0.0.1:{stack.enter_context(redis(folder / 'redis.log'))}",
            "127.0.0.1:8000": f"127.0.0.1:{port}",
        }
        whole = {"koordweb": KOORDWEB, "0.0.0.0": "127.0.0.1", "8000": port, "/data": folder / "data"}
        whole["/kube/config"] = kubeconfig

        def local(word):
            for theirs, here in places.items():
                word = word.replace(theirs, here)
            return str(whole.get(word, word))

        settings = {}
        for name in sorted(ours, key=lambda name: name != "setup"):
            whole["/tmp/heartbeat"] = folder / f"{name}.heartbeat"
            given = {key: local(value) for key, value in ours[name]["environment"].items() if value is not None}
            settings[name] = environment(KOORDWEB_PORT=port, **given)
            process = stack.enter_context(running(map(local, ours[name]["command"]), log, env=settings[name]))
            if name == "setup":
                assert process.wait(120) == 0, log.read_text()
        console = Console(f"http://127.0.0.1:{port}", settings["web"], log)
        for name in ours.keys() - {"setup"}:
            wait_until_healthy(ours[name]["healthcheck"]["test"][1:], settings[name])
        yield console


def wait_until_healthy(command, env):
    assert command[0] == "koordweb"
    eventually(lambda: koordweb(*command[1:], env=env).returncode == 0)
