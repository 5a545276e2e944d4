from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from koordweb.inventory.models import Cluster
from koordweb.jobs import scheduling, tasks
from koordweb.jobs.backoff import LONGEST_SECONDS, Backoff
from koordweb.jobs.leases import Lease, LeaseLost
from koordweb.jobs.models import Job
from koordweb.jobs.tasks import perform
from tests.support.mirrored import lease_for

pytestmark = pytest.mark.django_db


@pytest.fixture
def tick(monkeypatch):
    """Returns the ids of the jobs that a tick sends to the broker."""

    def run():
        sent = []
        monkeypatch.setattr(scheduling.current_app, "send_task", lambda name, arguments, **_: sent.extend(arguments))
        scheduling.dispatch("work")
        return sent

    return run


def let_time_run_out():
    Job.objects.update(busy_until=timezone.now() - timedelta(seconds=1))


def test_requests_coalesce_into_one_message(tick):
    scheduling.request("test", "a")
    scheduling.request("test", "a")

    assert (len(tick()), tick()) == (1, [])


def test_a_lost_message_is_sent_again(tick):
    scheduling.request("test", "a")
    sent = tick()
    let_time_run_out()

    assert tick() == sent


def test_a_later_request_does_not_postpone_an_earlier_one(tick):
    scheduling.request("test", "a", at=timezone.now() + timedelta(hours=1))
    assert tick() == []

    scheduling.request("test", "a")
    scheduling.request("test", "a", at=timezone.now() + timedelta(hours=1))
    assert len(tick()) == 1


def test_only_one_worker_gets_the_lease(tick):
    lease = lease_for("a")
    scheduling.request("test", "a")

    assert Lease.claim(lease.job.pk) is None
    assert tick() == []
    lease.release()
    assert tick() == [lease.job.pk]


def test_a_worker_whose_job_was_taken_over_cannot_write(tick):
    slow = lease_for("a")
    let_time_run_out()
    assert Lease.claim(*tick())

    with pytest.raises(LeaseLost), slow.writing():
        pytest.fail("the transaction began")


def test_a_failed_job_keeps_its_error_and_runs_again_after_a_pause(tick, monkeypatch):
    monkeypatch.setattr("koordweb.jobs.tasks.close_old_connections", lambda: None)
    perform(lambda lease: 1 / 0, lease_for("a"))

    assert "ZeroDivisionError" in Job.objects.get().error
    assert tick() == []
    let_time_run_out()
    perform(lambda lease: None, Lease.claim(*tick()))
    assert Job.objects.get().error == ""


def test_the_log_names_the_cluster_whose_job_failed(monkeypatch, caplog):
    monkeypatch.setattr("koordweb.jobs.tasks.close_old_connections", lambda: None)
    cluster = Cluster.objects.create(name="prod")

    perform(lambda lease: 1 / 0, lease_for(cluster.pk), about=Cluster)

    assert caplog.messages == ["prod: test failed"]


def test_a_job_asked_for_while_it_runs_runs_again_without_the_broker(tick):
    runs = []

    def work(lease):
        runs.append(lease.job.holder)
        scheduling.request("test", "a", at=timezone.now() + timedelta(hours=len(runs) // 3))

    perform(work, lease_for("a"))

    assert (len(runs), len(set(runs)), tick(), Job.objects.get().holder) == (3, 1, [], "")


@pytest.fixture
def clock(monkeypatch):
    """Passes only as jobs sleep. Its `cpu` is the process's, and `on_sleep` is called each time."""
    clock = SimpleNamespace(now=0.0, cpu=0.0, on_sleep=lambda: None)

    def sleep(seconds):
        clock.now += seconds
        clock.on_sleep()

    fake = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.cpu, sleep=sleep)
    monkeypatch.setattr(tasks, "time", fake)
    monkeypatch.setattr(tasks, "_usage", tasks._Usage())
    return clock


@pytest.mark.parametrize(("expected_seconds", "runs_here"), [(None, 1), (3, 2)])
def test_a_job_that_expects_a_request_waits_for_it(clock, expected_seconds, runs_here):
    runs = []
    clock.on_sleep = lambda: clock.now > 2 and len(runs) == 1 and scheduling.request("test", "a")

    perform(lambda lease: runs.append(lease) or expected_seconds, lease_for("a"))

    assert len(runs) == runs_here


@pytest.mark.parametrize(("share", "other_jobs", "runs_here"), [(0.9, 1, 1), (0.9, 0, 3), (0.3, 1, 3)])
def test_a_busy_worker_lets_go_of_a_job_unless_it_is_the_only_one(clock, monkeypatch, share, other_jobs, runs_here):
    runs = []
    monkeypatch.setattr(tasks, "_held", set(range(other_jobs)))

    def work(lease):
        runs.append(lease)
        clock.now, clock.cpu = clock.now + 25, clock.cpu + 25 * share
        if len(runs) < 3:
            scheduling.request("test", "a")

    perform(work, lease_for("a"))

    assert (len(runs), scheduling.any_requested("work")) == (runs_here, runs_here == 1)


def test_workers_see_a_request_once_it_is_due_and_again_if_its_message_is_lost(tick):
    scheduling.request("test", "a", at=timezone.now() + timedelta(hours=1))
    assert not scheduling.any_requested("work")

    scheduling.request("test", "a")
    assert scheduling.any_requested("work") and not scheduling.any_requested("sync")
    tick()
    assert not scheduling.any_requested("work")
    let_time_run_out()
    assert scheduling.any_requested("work")


def test_pauses_grow_to_a_limit_with_jitter_and_honour_a_longer_wish():
    backoff = Backoff()
    pauses = [backoff.pause() for _ in range(30)]

    assert pauses[0] < pauses[2] < pauses[4]
    assert LONGEST_SECONDS / 2 <= min(pauses[5:]) < max(pauses) <= LONGEST_SECONDS
    assert len(set(pauses)) == 30 and backoff.pause(at_least=60) >= 60
