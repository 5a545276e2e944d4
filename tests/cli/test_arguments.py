import json
import re
import subprocess
import sys

import pytest

from koordweb import __version__
from tests.support.console import environment, koordweb

TOKEN_COMMANDS = ("token", "token create", "token list", "token revoke")
COMMANDS = ("", "serve", "analyze", "login-link", *TOKEN_COMMANDS, "setup", "web", "worker", "beat")


def test_version():
    assert koordweb("--version").stdout == f"koordweb {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "koordweb", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)

    assert done.stdout.startswith("Usage: koordweb")
    assert not re.search(r"\b(django|celery|kubernetes|msgspec)\b", done.stderr)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("to", "plain,token"),
        ("serve --allow", "plain,--allow-writes"),
        ("analyze a -o j", "plain,json"),
        ("serve --from a", "file,a"),
    ],
)
def test_a_shell_can_complete_commands_options_and_values(line, offered):
    words = {"COMP_WORDS": f"koordweb {line}", "COMP_CWORD": len(line.split())}

    assert koordweb(env=environment(_KOORDWEB_COMPLETE="bash_complete", **words)).stdout == f"{offered}\n"


def test_token_create_prints_just_a_token_even_before_the_first_start(tmp_path):
    done = koordweb("token", "create", "ci", "--role", "editor", "--data-dir", tmp_path / "new")

    assert re.fullmatch(r"kw_[\w-]{43}\n", done.stdout)
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ("serve --kubeconfig missing", {}, "missing cannot be read"),
        ("serve --kubeconfig config --context c", {}, "has no context c. Its contexts are: a, b."),
        ("serve --kubeconfig config", {}, "has no current context"),
        ("serve --kubeconfig broken", {}, "invalid YAML at line 1"),
        ("serve --context a", {}, "--context needs a kubeconfig"),
        ("serve --demo 0", {}, "not a number from 1"),
        ("serve --demo --data-dir config", {}, "The data folder cannot be used"),
        ("serve --demo", {"DATABASE_URL": "mysql://x/y"}, "DATABASE_URL must begin with postgres://"),
        ("serve --demo", {"KOORDWEB_URL": "example.com"}, "KOORDWEB_URL must be"),
        ("worker sync", {}, "Set REDIS_URL"),
    ],
)
def test_what_cannot_be_used_gets_a_sentence(tmp_path, arguments, variables, words):
    (tmp_path / "config").write_text(json.dumps({"contexts": [{"name": "a"}, {"name": "b"}]}))
    (tmp_path / "broken").write_text("token: hunter2: [")

    done = koordweb(*arguments.split(), cwd=tmp_path, env=environment(KOORDWEB_DATA_DIR=tmp_path / "data", **variables))

    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr and "hunter2" not in done.stderr


def test_several_contexts_and_the_demo_can_be_followed_together(tmp_path):
    (tmp_path / "config").write_text(json.dumps({"contexts": [{"name": "a"}, {"name": "b"}], "current-context": "a"}))
    env = environment(KUBECONFIG=tmp_path / "config", KOORDWEB_DATA_DIR=tmp_path / "data")

    assert koordweb("setup", env=env).stdout.startswith("Following a, read-only.\nSign in")
    assert koordweb("setup", "--context", "b", "--context", "a", "--demo", "--allow-writes", env=env).stdout.startswith(
        "Following b, with edits allowed.\nFollowing a, with edits allowed.\nShowing the demo"
    )
