"""`koordweb serve` on SQLite, beside two clusters that never answer: killed, locked out, out of space and stopped."""

import os
import resource
import signal
import sqlite3
from base64 import b64encode
from contextlib import closing, contextmanager

import pytest
from django.db import connection

from koordweb.jobs.outages import Outage
from tests.faults.certificates import self_signed
from tests.faults.checks import ADMIN, add_pod, assert_pages_answer, write_kubeconfig
from tests.faults.deployed import CONTEXTS, STOP_SECONDS, Deployed, descendants, three_clusters
from tests.faults.proxy import hold, started_proxy
from tests.support.console import processes, serving
from tests.support.programs import eventually

_IN_FIRST_PAGE = "SELECT 1 FROM inventory_feedstate WHERE name = 'pods' AND state = 'listing' AND objects_listed > 0"


def connect(folder, timeout=30):
    return closing(sqlite3.connect(folder / "data" / "koordweb.sqlite3", timeout=timeout, isolation_level=None))


@contextmanager
def served(plane, folder, kubeconfig, earlier=None):
    def query(sql):
        with connect(folder) as database:
            return database.execute(sql).fetchall()

    with serving(folder, "--kubeconfig", kubeconfig, *CONTEXTS) as console:
        yield Deployed(plane, console, query, earlier and earlier.browser)
    assert "Traceback" not in console.log.read_text()


@pytest.fixture(scope="module")
def setting(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with started_proxy(plane) as proxy, three_clusters(folder, proxy) as kubeconfig:
        yield folder, proxy, kubeconfig


def workers_of(server):
    found = eventually(lambda: [pid for pid, line in descendants(server.pid).items() if "spawn_main" in line])
    assert len(found) == 2
    return found


def kill_workers(running):
    doomed = workers_of(running.console.process)
    # Nothing can end the plugin of a worker that is killed outright.
    for pid in [*doomed, *(child for worker in doomed for child in descendants(worker))]:
        os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def running(plane, setting):
    with served(plane, setting[0], setting[2]) as deployed:
        yield deployed


def assert_stops(running, ending):
    server = running.console.process
    children = eventually(lambda: "sleep 600" in (found := descendants(server.pid)).values() and found)

    server.send_signal(ending)

    assert server.wait(STOP_SECONDS) == (-ending if ending == signal.SIGKILL else 0)
    eventually(lambda: processes().keys().isdisjoint(children), STOP_SECONDS)


def test_a_locked_database_stops_writes_and_no_reads(rig, plane, monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.5)
    rig.start().converges()

    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=30)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        add_pod(plane)
        rig.every_page_says(Outage.BUSY.value)

    rig.converges()


def test_clusters_that_never_answer_hold_up_no_other(running):
    running.converges()

    assert running.get("/clusters/silent/").ok and running.get("/clusters/stuck/").ok


def test_workers_killed_in_the_middle_of_a_batch_and_then_of_a_list(running, plane, setting):
    folder, proxy, _ = setting
    endless = ", ".join(f"inventory_mirroredobject AS t{number}" for number in range(12))
    running.query(
        "CREATE TRIGGER stall AFTER INSERT ON inventory_mirroredobject WHEN NEW.key = 'default/a-stalling' "
        f"BEGIN SELECT count(*) FROM {endless}; END"
    )
    add_pod(plane, "a-stalling")

    def stalled():
        with connect(folder, timeout=1) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    eventually(stalled)
    assert_pages_answer(running.get)
    kill_workers(running)
    running.query("DROP TRIGGER stall")
    running.converges()
    assert running.has_pod("a-stalling") and len(proxy.seen("pods", "list")) == 1

    # As if the context had come to mean another cluster, which is then listed.
    rule = proxy.inject(hold, "pods", "continue")
    running.query("UPDATE inventory_cluster SET fingerprint = '', demo_nodes = 1")
    eventually(lambda: rule.hits and running.query(_IN_FIRST_PAGE))
    kill_workers(running)
    plane.delete("Pod", "a-stalling", "default")
    assert running.has_pod("pinned")
    assert_pages_answer(running.get)
    proxy.heal()
    running.converges()
    assert running.console.log.read_text().count("restarting it") == 4


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process's files")
def test_a_full_disk_stops_writes_and_no_reads(running, plane):
    server = running.console.process
    limited = [server.pid, *workers_of(server)]
    running.get("/tokens/")
    form = {"csrfmiddlewaretoken": running.browser.cookies["koordweb_csrf"]}
    for pid in limited:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    try:
        name = add_pod(plane)
        running.says_once_stale(Outage.FULL.value)
        signing_out = running.browser.post(f"{running.console.url}/sign-out/", form, timeout=30)
        assert running.console.api("clusters/prod/nodes/")["count"] and not running.has_pod(name)
    finally:
        for pid in limited:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    assert (signing_out.status_code, signing_out.text.startswith(Outage.FULL.value)) == (503, True)
    running.converges()


def test_a_stop_leaves_no_child_and_the_next_start_goes_on_from_the_cursors(running, plane, setting):
    folder, proxy, kubeconfig = setting
    deleted, lists = add_pod(plane), len(proxy.seen("pods", "list"))
    running.converges()

    assert_stops(running, signal.SIGINT)
    plane.delete("Pod", deleted, "default")
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with served(plane, folder, kubeconfig, running) as again:
            again.converges()
            assert_stops(again, ending)

    assert len(proxy.seen("pods", "list")) == lists


def test_a_stop_leaves_no_copy_of_a_client_key(plane, tmp_path):
    certificate, key = (b64encode(pem.encode()).decode() for pem in self_signed("nobody"))
    user = ADMIN | {"client-certificate-data": certificate, "client-key-data": key}
    cluster = {"server": plane.url, "certificate-authority": str(plane.certificate)}
    kubeconfig = write_kubeconfig(tmp_path / "config", prod=(cluster, user))
    (temporary := tmp_path / "temporary").mkdir()

    def copies():
        return [path for path in temporary.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]

    with serving(tmp_path, "--kubeconfig", kubeconfig, TMPDIR=temporary) as console:
        console.wait_until_ready("prod")
        assert copies() == []

    assert not copies()
