"""Separate workers, beat and web server, on a real PostgreSQL and Redis."""

import os
import shlex
import signal
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from redis import Redis

from koordweb.jobs.outages import Outage
from tests.faults.checks import add_pod, assert_pages_answer
from tests.faults.deployed import CONTEXTS, STOP_SECONDS, Deployed, descendants, three_clusters
from tests.faults.proxy import started_proxy
from tests.support.compose import postgresql, redis
from tests.support.console import KOORDWEB, Console, environment, koordweb, processes
from tests.support.programs import eventually, free_port, program, running


class Services(Deployed):
    def __init__(self, plane, folder, kubeconfig, stack):
        self.stack, self.log, self.processes = stack, folder / "services.log", {}
        self.database = f"postgres://koordweb@127.0.0.1:{stack.enter_context(postgresql(folder / 'pg.log'))}/koordweb"
        self.redis_port, port = stack.enter_context(redis(folder / "redis.log")), free_port()
        self.env = environment(
            KOORDWEB_DATA_DIR=folder / "data",
            KOORDWEB_URL=f"http://127.0.0.1:{port}",
            DATABASE_URL=self.database,
            REDIS_URL=f"redis://127.0.0.1:{self.redis_port}/0",
        )
        setup = koordweb("setup", "--kubeconfig", kubeconfig, *CONTEXTS, env=self.env)
        assert setup.returncode == 0, setup.stderr
        self.start("web", "web", "--port", port)
        self.start("sync", "worker", "sync")
        self.start("work", "worker", "work")
        self.start("beat", "beat")
        super().__init__(plane, Console(f"http://127.0.0.1:{port}", self.env, self.log), self._query)

    def start(self, name, *arguments):
        # With SIGINT ignored, as a shell starts a job in the background.
        command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", KOORDWEB, *arguments]
        self.processes[name] = self.stack.enter_context(running(command, self.log, env=self.env))
        return self.processes[name]

    def _query(self, sql):
        with psycopg.connect(self.database, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def holders(self):
        return {holder for (holder,) in self.query("SELECT holder FROM jobs_job WHERE queue = 'sync'")}


@pytest.fixture(scope="module")
def services(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    with started_proxy(plane) as proxy, three_clusters(folder, proxy) as kubeconfig, ExitStack() as stack:
        services = Services(plane, folder, kubeconfig, stack)
        services.proxy = proxy
        yield services


def test_a_worker_that_gets_no_task_is_healthy(services, tmp_path):
    alone = {"KOORDWEB_DATA_DIR": tmp_path, "REDIS_URL": f"redis://127.0.0.1:{services.redis_port}/1"}
    env = environment(KOORDWEB_HEARTBEAT_FILE=tmp_path / "heartbeat", **alone)

    with running([KOORDWEB, "worker", "work"], tmp_path / "log", env=env):
        eventually((tmp_path / "heartbeat").exists)
        assert koordweb("health", env=env).returncode == 0


def test_redis_restarted_empty(services, plane):
    Redis("127.0.0.1", services.redis_port, retry=None).shutdown(nosave=True)
    name = add_pod(plane)
    eventually(lambda: services.has_pod(name))
    services.says_once_stale(Outage.BROKER.value)

    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", services.redis_port, "--save", ""]
    services.stack.enter_context(running(command, services.log.with_name("redis.log")))

    services.expire_leases(queue="work")
    services.converges()


def test_postgresql_restarted(services, plane):
    data = Path(services.query("SHOW data_directory")[0][0])
    command, server = shlex.split((data / "postmaster.opts").read_text()), (data / "postmaster.pid").read_text()
    os.kill(pid := int(server.split()[0]), signal.SIGINT)
    eventually(lambda: pid not in processes())
    add_pod(plane)

    page, route, nowhere = map(services.get, ("/clusters/prod/nodes/", "/api/v1/clusters/prod/", "/nowhere/"))
    as_user = {"user": data.stat().st_uid} if os.geteuid() == 0 else {}
    again = services.stack.enter_context(running(command, services.log.with_name("pg.log"), cwd=data, **as_user))
    services.stack.callback(again.send_signal, signal.SIGINT)
    eventually(services.holders, errors=psycopg.OperationalError)

    assert [response.status_code for response in (page, route, nowhere)] == [503] * 3
    assert page.text.startswith(Outage.DOWN.value) and route.json()["code"] == "database_unavailable"
    assert_pages_answer(services.get)
    services.converges()


def test_a_change_commits_and_is_not_forgotten_while_the_recalculation_is_writing(services, plane):
    def pods():
        return services.console.api("clusters/prod/")["totals"]["pods"]

    before = pods()
    with psycopg.connect(services.database) as connection:
        connection.execute("SELECT 1 FROM jobs_job WHERE task = 'koordweb.recalculate' FOR UPDATE")
        name = add_pod(plane)
        eventually(lambda: services.has_pod(name))

    # Sooner than the pass that the clock would bring anyway.
    eventually(lambda: pods() == before + 1, seconds=25)


def test_a_worker_that_freezes_is_taken_over_and_then_cannot_write(services, plane):
    first = services.processes["sync"]
    services.start("second", "worker", "sync")
    before = eventually(lambda: len(held := services.holders() - {""}) == 3 and held)
    with psycopg.connect(services.database) as connection:
        # Frozen inside a transaction, it would keep its rows until PostgreSQL ended the session.
        connection.execute("LOCK jobs_job")
        first.send_signal(signal.SIGSTOP)
    try:
        services.query(_END_TRANSACTIONS)
        doomed = add_pod(plane)
        services.expire_leases(queue="sync")
        eventually(lambda: services.has_pod(doomed))
        plane.delete("Pod", doomed, "default")
        services.converges()
        assert services.holders().isdisjoint(before)
    finally:
        first.send_signal(signal.SIGCONT)

    eventually(lambda: "prod: koordweb.sync was taken over" in services.log.read_text())
    services.converges()


def test_a_worker_killed_in_the_middle_of_a_batch_is_succeeded_when_its_lease_runs_out(services, plane):
    victim = services.processes.pop("second")
    with psycopg.connect(services.database) as connection:
        connection.execute("LOCK inventory_nodemark IN SHARE MODE")
        name = add_pod(plane)
        eventually(lambda: services.query(_WAITING_WITH_ROWS_WRITTEN))
        for pid in [victim.pid, *descendants(victim.pid)]:
            os.kill(pid, signal.SIGKILL)
    assert not services.has_pod(name)
    services.says_once_stale("This data is")

    services.expire_leases(queue="sync")

    services.converges()
    assert len(services.proxy.seen("pods", "list")) == 1


def test_every_service_stops_on_a_signal_and_frees_its_jobs(services):
    sync = services.processes["sync"]
    children = eventually(lambda: descendants(sync.pid))
    endings = {"web": signal.SIGINT, "beat": signal.SIGINT, "work": signal.SIGINT, "sync": signal.SIGTERM}

    for name, ending in endings.items():
        services.processes[name].send_signal(ending)

    assert {name: services.processes[name].wait(STOP_SECONDS) for name in endings} == dict.fromkeys(endings, 0)
    assert services.query("SELECT 1 FROM jobs_job WHERE holder <> '' OR (queue = 'sync' AND due_at IS NULL)") == []
    eventually(lambda: processes().keys().isdisjoint(children), STOP_SECONDS)


_END_TRANSACTIONS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE xact_start IS NOT NULL AND pid <> pg_backend_pid()"
)
_WAITING_WITH_ROWS_WRITTEN = (
    "SELECT 1 FROM pg_locks AS waiting JOIN pg_locks AS held USING (pid) WHERE NOT waiting.granted "
    "AND held.relation = 'inventory_mirroredobject'::regclass AND held.mode = 'RowExclusiveLock'"
)
