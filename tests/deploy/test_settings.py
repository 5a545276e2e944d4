"""Settings come from the environment, and a wrong one is refused in a sentence."""

import os
import re
import runpy
import socket

import pytest
from django.core.exceptions import ImproperlyConfigured

from koordweb import environment as settings
from koordweb.cli.main import main
from koordweb.cli.options import HEARTBEAT_FILE, OPTION_VARIABLES
from tests.support.compose import services
from tests.support.console import environment, koordweb
from tests.support.programs import ROOT

EVERY = {*settings.VARIABLES, *OPTION_VARIABLES, HEARTBEAT_FILE}
OF_WHY = {"KOORDWEB_SERVER", "KOORDWEB_TOKEN"}
"""A client's, and so no settings of a server."""


def parsed(line, **variables):
    """What the command would be run with, or else the exit status."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(f"KOORDWEB_{name}", value)
        patch.setattr("koordweb.cli.django_setup.start_django", lambda: None)
        patch.setattr(f"koordweb.cli.services.{line.split()[0]}", dict)
        return main(line.split())


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_the_table_has_every_variable_that_the_code_names_and_no_other():
    table = re.findall(r"^\| `([A-Z_]+)`", (ROOT / "docs/running.md").read_text(), re.MULTILINE)
    code = "".join(path.read_text() for path in (ROOT / "koordweb").rglob("*.py"))

    assert sorted(table) == sorted({*EVERY, "KUBECONFIG"})
    assert set(re.findall(r"\bKOORDWEB_[A-Z_]*[A-Z]\b", code)) - {"KOORDWEB_OIDC"} <= EVERY | OF_WHY
    assert all(f"`{name}`" in (ROOT / "docs/terminal.md").read_text() for name in OF_WHY)


def test_compose_passes_on_every_setting_and_checks_every_service():
    defined = services()
    fixed = {"KOORDWEB_HOST", "KOORDWEB_PORT", "KOORDWEB_KUBECONFIG", "KOORDWEB_FROM"}

    assert defined["sync"]["environment"].keys() >= EVERY - fixed
    assert [name for name, service in defined.items() if "test" not in service["healthcheck"]] == ["setup"]


def test_no_two_compose_services_build_one_tag():
    tags = [service.get("image", name) for name, service in services().items() if "build" in service]

    assert len(tags) == len(set(tags)) == 5


def test_variables_stand_for_the_options_of_serve():
    variables = {"HOST": "::1", "PORT": "9", "CONTEXTS": "a, b", "ALLOW_WRITES": "True", "KOORDINATOR": "v1.7"}
    line = "serve --host ::1 --port 9 --context a --context b --allow-writes --koordinator v1.7 --demo --kubeconfig k"

    assert parsed("serve", **variables, DEMO="yes", KUBECONFIG="k") == parsed(line)


def test_each_path_in_the_variable_is_a_dump_of_its_own():
    assert parsed("setup", FROM="a.json,b") == parsed("setup --from=a.json --from=b")


def test_demo_may_have_a_value_and_from_several():
    arguments = parsed("serve --from a b,c - --demo --from d --allow-writes")

    assert (arguments["dumps"], arguments["demo"], arguments["allow_writes"]) == ((["a", "b,c", "-"], ["d"]), 24, True)
    assert [parsed("serve --demo 1")["demo"], parsed("serve", DEMO="1")["demo"], parsed("serve")["demo"]] == [1, 24, 0]
    assert parsed("serve")["allow_writes"] is False
    assert parsed("serve --from") == parsed("serve --from --demo") == parsed("serve --from a --port 1 b") == 2


def test_an_option_wins_even_when_it_repeats_the_default():
    arguments = parsed("serve --port 8000 --context c", PORT="9", CONTEXTS="a,b", DEMO="50")

    assert (arguments["port"], arguments["contexts"], arguments["demo"]) == (8000, ("c",), 50)


def test_false_and_the_port_that_kubernetes_injects_change_nothing():
    arguments = parsed("serve", PORT="tcp://10.96.0.9:80", ALLOW_WRITES="false", DEMO="0", HOST="")

    assert arguments == parsed("serve")


@pytest.mark.parametrize(("name", "value"), [("PORT", "70000"), ("ALLOW_WRITES", "maybe"), ("DEMO", "many")])
def test_a_wrong_option_names_its_variable(capsys, name, value):
    assert parsed("serve", **{name: value}) == 2
    assert re.fullmatch(rf"koordweb: KOORDWEB_{name}: '{value}' is n.*\.\n", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "me:hunter2@db/name"),
        ("DATABASE_URL", "postgres://me:hunter2/x@db/name"),
        ("DATABASE_URL", "postgres://me:12/hunter2@db/name"),
        ("DATABASE_URL", "postgres://me:hunter2@db:port/name"),
        ("DATABASE_URL", "postgres://me:hunter2@[db/name"),
        ("DATABASE_URL", "postgres://me:hunter2@db"),
        ("REDIS_URL", "redis://:hunter2#x@cache/0"),
        ("REDIS_URL", "redis://:hunter2@cache/first"),
        ("REDIS_URL", "redis://[cache"),
        ("KOORDWEB_URL", "koordweb.example.com"),
        ("KOORDWEB_URL", "https://koordweb.example.com:https"),
        ("KOORDWEB_URL", "https://me:hunter2@koordweb.example.com"),
        ("KOORDWEB_URL", "https://[koordweb"),
        ("KOORDWEB_ALLOWED_HOSTS", "a.example.com,b.example.com:8000"),
        ("KOORDWEB_PROXIES", "-1"),
        ("KOORDWEB_PRINT_LINK", "never"),
    ],
)
def test_a_malformed_setting_is_named_without_its_password(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=f"^{name}") as refusal:
        runpy.run_path(ROOT / "koordweb/settings.py")

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "variables", "words"),
    [
        ("web --port 0", {"DATABASE_URL": "postgres://me:hunter2@127.0.0.1:{port}/k"}, "The database cannot be used"),
        ("worker work", {"REDIS_URL": "redis://:hunter2@127.0.0.1:{port}"}, "Redis cannot be used"),
        ("token list", {"KOORDWEB_DATA_DIR": "{folder}/file/data"}, "The data folder cannot be used"),
        ("beat", {"KOORDWEB_HEARTBEAT_FILE": "{folder}/none/file"}, "KOORDWEB_HEARTBEAT_FILE must name"),
    ],
)
def test_a_command_stops_with_one_sentence(tmp_path, closed_port, line, variables, words):
    (tmp_path / "file").touch()
    given = {name: value.format(port=closed_port, folder=tmp_path) for name, value in variables.items()}

    done = koordweb(*line.split(), env=environment(**{"KOORDWEB_DATA_DIR": tmp_path} | given))

    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True), done.stderr
    assert "hunter2" not in done.stderr


def test_a_misspelt_variable_is_pointed_out_and_those_of_kubernetes_are_not(tmp_path):
    injected = {"KOORDWEB_SERVICE_HOST": "10.96.0.9", "KOORDWEB_SERVICE_PORT": 80, "KOORDWEB_PORT_80_TCP_PORT": 80}
    injected |= {"KOORDWEB_PORT": "tcp://10.96.0.9:80", "KOORDWEB_DB_PORT": "tcp://10.96.0.8:5432"}
    env = environment(KOORDWEB_ALOW_WRITES="true", KOORDWEB_REDIS_URL="redis://cache", **injected)

    assert koordweb("backup", tmp_path / "backup", "--data-dir", tmp_path, env=env).stderr.splitlines()[:-1] == [
        "koordweb: KOORDWEB_ALOW_WRITES is ignored. Did you mean KOORDWEB_ALLOW_WRITES?",
        "koordweb: KOORDWEB_REDIS_URL is ignored. Did you mean REDIS_URL?",
    ]


def test_the_secret_key_is_made_once_on_a_volume_without_links(tmp_path, monkeypatch):
    def unsupported(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", unsupported)

    assert settings.secret_key(tmp_path) == settings.secret_key(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["secret-key"]


def test_the_health_check_fails_for_a_silent_worker_and_a_missing_server(tmp_path, closed_port):
    heartbeat = tmp_path / "heartbeat"
    heartbeat.touch()
    env = environment(KOORDWEB_HEARTBEAT_FILE=heartbeat)
    assert koordweb("health", env=env).returncode == 0

    os.utime(heartbeat, (0, 0))

    assert koordweb("health", env=env).returncode == koordweb("health", "--port", closed_port).returncode == 1
