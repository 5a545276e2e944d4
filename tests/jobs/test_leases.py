from datetime import timedelta

import pytest
from django.utils import timezone

from koordweb.jobs import scheduling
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
