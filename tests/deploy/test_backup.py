"""Backups of SQLite. That of PostgreSQL is restored in test_installed_chart.py."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from koordweb.cli import backup as backup_commands
from koordweb.cli.main import main
from tests.support.console import KOORDWEB, environment, koordweb, serving
from tests.support.keepsakes import Keepsakes, edit_a_node


def token_names(folder):
    with closing(sqlite3.connect(folder / "koordweb.sqlite3")) as database:
        return [name for (name,) in database.execute("SELECT name FROM accounts_token")]


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    """Taken while the server runs. It is then killed, which leaves a journal beside its database."""
    folder = tmp_path_factory.mktemp("backed-up")
    with serving(folder, "--demo", 4) as console:
        console.wait_until_ready("demo")
        node = console.api("clusters/demo/nodes/")["results"][0]["name"]
        assert edit_a_node(console, "demo", node).status_code == 200
        keepsakes = Keepsakes(console, "demo")
        console.run("backup", folder / "backup")
        console.run("token", "create", "too-late", "--role", "viewer")
        refusal = koordweb("restore", folder / "backup", env=console.env)
        console.process.kill()
    return folder, keepsakes, refusal


@pytest.fixture
def in_process(tmp_path, monkeypatch, capsys):
    """Runs `backup` or `restore` on the test's folder, without the cost of a new process."""
    monkeypatch.setattr(backup_commands, "_sqlite_file", lambda *_: tmp_path / "koordweb.sqlite3")
    return lambda *arguments: (main(list(map(str, arguments))), capsys.readouterr().err)


def test_a_restore_is_refused_while_the_server_runs(backed_up):
    assert (backed_up[2].returncode, "Another koordweb is using" in backed_up[2].stderr) == (2, True)


def test_a_backup_is_private_and_overwrites_nothing(backed_up, in_process):
    folder = backed_up[0]

    assert (folder / "backup").stat().st_mode & 0o077 == 0
    assert "exists already" in in_process("backup", folder / "backup")[1]


def test_a_restore_over_a_damaged_database_brings_back_accounts_tokens_the_audit_log_and_history(backed_up):
    folder, keepsakes, _ = backed_up
    assert (folder / "data/koordweb.sqlite3-wal").stat().st_size
    (folder / "data/koordweb.sqlite3").write_bytes(b"damaged" * 1000)

    assert koordweb("restore", folder / "backup", "--data-dir", folder / "data").returncode == 0

    with serving(folder, "--demo", 4) as console:
        keepsakes.assert_found_in(console)
    assert "too-late" not in token_names(folder / "data")
    assert next((folder / "data").glob("koordweb-replaced-*.sqlite3")).read_bytes().startswith(b"damaged")


def test_a_backup_can_be_piped_into_a_restore_elsewhere(backed_up, tmp_path):
    def run(*arguments, **options):
        return subprocess.run([KOORDWEB, *arguments], env=environment(), check=True, capture_output=True, **options)

    backup = run("backup", "-", "--data-dir", backed_up[0] / "data").stdout
    run("restore", "-", "--data-dir", tmp_path, input=backup)

    assert "editor" in token_names(tmp_path)


def from_a_later_release(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('edits', '9999_x', '2030-01-01')")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "Nothing was restored"),
        (lambda path: path.write_bytes(b""), "not a backup of koordweb"),
        (from_a_later_release, "A later release"),
    ],
)
def test_a_bad_backup_replaces_nothing(backed_up, tmp_path, in_process, spoil, words):
    backup, database = tmp_path / "backup", tmp_path / "koordweb.sqlite3"
    backup.write_bytes((backed_up[0] / "backup").read_bytes())
    database.write_bytes(b"the present one")
    spoil(backup)

    status, said = in_process("restore", backup)

    assert (status, words in said) == (2, True), said
    assert database.read_bytes() == b"the present one"


def test_an_older_release_does_not_open_an_upgraded_database(backed_up, tmp_path):
    (tmp_path / "koordweb.sqlite3").write_bytes((backed_up[0] / "backup").read_bytes())
    from_a_later_release(tmp_path / "koordweb.sqlite3")

    assert "A later release" in koordweb("setup", "--demo", "--data-dir", tmp_path).stderr
