"""What is said about old data, and which errors count as outages."""

import sqlite3

import pytest
from django.conf import settings
from django.db import OperationalError, connection

from koordweb.inventory.models import Cluster, FeedState
from koordweb.inventory.staleness import why_stale
from koordweb.jobs.outages import Outage, outage_behind


@pytest.mark.parametrize(
    ("states", "followed", "said"),
    [
        ("failing failing watching", False, "The a and b are not being followed. No. koordweb keeps trying."),
        ("failing failing failing failing listing", False, "The a, b and 2 other kinds are not being followed."),
        ("listing listing", False, "The cluster is being listed again."),
        ("forbidden forbidden", False, "Nothing in the cluster may be read. No."),
        ("watching forbidden", False, "No worker is following the cluster."),
        ("watching failing", True, "The cluster is being followed, but recalculation is behind."),
    ],
)
def test_the_reason_names_what_is_stale(states, followed, said, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "DATA_DIR", tmp_path)
    feeds = [
        FeedState(name=name, state=state, detail="No.", complete=state != "forbidden")
        for name, state in zip("abcde", states.split(), strict=False)
    ]

    assert why_stale(feeds, followed).startswith(said)


@pytest.mark.django_db(transaction=True)
def test_sqlite_without_room_is_an_outage_and_a_wrong_query_is_not():
    with connection.cursor() as cursor:
        with pytest.raises(OperationalError) as wrong:
            cursor.execute("SELECT * FROM nothing_of_the_kind")
        cursor.execute("PRAGMA max_page_count = 1")
        try:
            with pytest.raises(OperationalError) as full:
                Cluster.objects.create(name="large", kubeconfig="x" * 50_000_000)
        finally:
            cursor.execute(f"PRAGMA max_page_count = {2**30}")

    assert full.value.__cause__.sqlite_errorcode == sqlite3.SQLITE_FULL
    assert (outage_behind(full.value), outage_behind(wrong.value)) == (Outage.FULL, None)
