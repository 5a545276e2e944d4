"""What a released version stored opens whole. `released/README.md` says what the archives hold."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import requests
from django.core.management import call_command
from django.utils import timezone

from koordweb.analysis.models import BatchHistory, PodRecord
from tests.dumps.samples import read
from tests.support import scene
from tests.support.console import environment, koordweb, serving
from tests.support.marked import MARKER
from tests.support.mirrored import Mirrored

USERS_DATA = [
    "auth_user",
    "accounts_grant",
    "accounts_token",
    "accounts_identity",
    "accounts_signinlink",
    "edits_change",
    "edits_bulkedit",
    "edits_target",
    "analysis_totalssample",
    "analysis_batchhistory",
    "analysis_podrecord",
    "inventory_cluster",
    "inventory_demoedit",
    "inventory_dumpimport",
    "inventory_feedstate",
    "inventory_mirroredobject",
]
CLEANED = {"body", "digest", "headline", "report_json"}
"""The columns of the mirror, of history and of a dump's report in which 0.2.0 kept secrets."""
CARD_LABELS = f'"labels":{{"key":"{MARKER}"}}'.encode()
"""0.2.0's cluster marks a card's labels as unread. Device selectors read them."""
RENAMED = {"shape": "schema_hash"}


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)

    assert "No changes detected" in capsys.readouterr().out


@pytest.fixture(params=sorted(Path(__file__).with_name("released").glob("*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def users_data(file):
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        return {table: list(map(dict, database.execute(f"SELECT * FROM {table} ORDER BY 1"))) for table in USERS_DATA}


def succeeds(folder, *arguments):
    done = koordweb(*arguments, env=environment(KOORDWEB_DATA_DIR=folder))
    assert done.returncode == 0, done.stderr
    return done.stdout


def is_marked(content):
    """But for that card's labels, in its Device and in its ledger, which has them as JSON within JSON."""
    in_ledger = (b'"amounts":{},' + CARD_LABELS).replace(b'"', b'\\"')
    return MARKER.encode() in content.replace(b'"type":"gpu",' + CARD_LABELS, b"").replace(in_ledger, b"")


def marked_files(folder):
    return [file.name for file in folder.iterdir() if is_marked(file.read_bytes())]


def test_a_restored_backup_keeps_every_row_and_none_of_the_secrets(released):
    before, folder = users_data(released / "backup.sqlite3"), released / "restored"
    succeeds(folder, "restore", released / "backup.sqlite3")
    assert marked_files(folder)

    assert "operations" in succeeds(folder, "token", "list")

    assert not marked_files(folder)
    for table, rows in users_data(folder / "koordweb.sqlite3").items():
        assert len(rows) == len(before[table]) > 0, table
        for old, new in zip(before[table], rows, strict=True):
            may_change = CLEANED if table == "inventory_mirroredobject" or MARKER in str(old) else ()
            assert {
                name: new[RENAMED.get(name, name)] for name in old if name not in may_change
            }.items() <= old.items(), table


def test_a_data_folder_serves_what_it_held(released):
    facts = json.loads((released / "facts.json").read_text())
    assert marked_files(released / "data")

    with serving(released, "--demo", 3) as console, requests.Session() as browser:
        console.http.headers["Authorization"] = f"Bearer {facts['tokens']['operations']}"
        console.wait_until_ready("incident")
        pending = console.api("clusters/incident/pending/")["results"]
        assert {pod["name"]: pod["verdict"] for pod in pending} == facts["verdicts"]
        assert len(console.api("clusters/incident/dump/")["bad_objects"]) == 2
        assert console.api("clusters/incident/history/")["results"]

        console.http.headers["Authorization"] = f"Bearer {facts['tokens']['laptop']}"
        assert [cluster["name"] for cluster in console.api("clusters/")["results"]] == ["demo"]
        reasons = [change["reason"] for change in console.api("clusters/demo/changes/")["results"]]
        assert reasons == ["not needed", "room for logging", "room for logging", "for the agents"]
        assert console.api("clusters/demo/bulk-edits/1/")["state"] == "done"

        browser.trust_env = False
        form = browser.get(f"{console.url}/sign-in/", timeout=30).text
        fields = dict(re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', form))
        browser.post(f"{console.url}/sign-in/", fields | {"username": "ann", "password": "correct horse battery"})
        for path in ("admin/edits/change/1/change/", "admin/edits/bulkedit/1/change/", "clusters/incident/findings/"):
            assert browser.get(f"{console.url}/{path}", timeout=30, allow_redirects=False).status_code == 200, path
        assert not marked_files(released / "data")


def test_history_that_was_stored_as_text_is_read_and_found(released, db, api):
    stored = users_data(released / "backup.sqlite3")
    cluster = Mirrored().list(scene.five_situations()).settle().cluster
    wait, batch = stored["analysis_podrecord"][0], stored["analysis_batchhistory"][0]
    words = {name: wait[name] for name in ("key", "verdict", "cause", "headline", "summary")}
    PodRecord.objects.create(cluster=cluster, ended_at=timezone.now(), **words)
    BatchHistory.objects.filter(node="classes").update(changes=json.loads(batch["changes"]))

    def listed(path):
        return api.get(f"/api/v1/clusters/test/{path}").json()["results"]

    name = wait["key"].partition("/")[2]
    assert [found["headline"] for found in listed(f"history/pods/?name={name}")] == [wait["headline"]]
    assert [hit["name"] for hit in listed(f"search/?q={name}")] == [name]
    assert listed("history/nodes/classes/") == json.loads(batch["changes"]) != []


def test_an_export_is_read_without_the_secrets_that_it_holds(released):
    content = (released / "export.json").read_bytes()
    dump = read(content)

    assert MARKER.encode() in content
    assert sum(map(len, dump.by_kind.values())) == len(json.loads(content)["items"]) + len(dump.bad_objects)
    assert not is_marked(msgspec.json.encode((dump.by_kind, dump.report())))
