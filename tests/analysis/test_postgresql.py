"""Rows reach PostgreSQL by other statements than they reach SQLite."""

from contextlib import contextmanager

import pytest
from django.core.management import call_command
from django.db import connection, connections
from django.db.backends.postgresql.base import DatabaseWrapper
from django.utils import timezone

from koordweb.analysis.models import BatchHistory, NodeResult, StoredLedger
from koordweb.analysis.summaries import search
from koordweb.kube import keys
from tests.support import scene
from tests.support.compose import postgresql
from tests.support.mirrored import Mirrored, stored

ODD = 'NULL, {"é"} \\ 100%s'


@contextmanager
def on_postgresql(log):
    sqlite = connections["default"]
    with postgresql(log) as port:
        address = {"HOST": "127.0.0.1", "PORT": port, "USER": "koordweb", "NAME": "koordweb", "OPTIONS": {}}
        connections["default"] = DatabaseWrapper(sqlite.settings_dict | address, "default")
        try:
            call_command("migrate", verbosity=0)
            yield
        finally:
            connections["default"].close()
            connections["default"] = sqlite


def outcome(manifests, now):
    mirrored = Mirrored().list(manifests).settle(now)
    mirrored.change(scene.pod("twice", "1", on="classes")).change(scene.pod("twice", "2", on="classes"))
    mirrored.change(scene.node("system-qos"), exists=False).settle(now)
    mirrored.change(scene.metric("classes", {"burstable": "9"}, now)).settle(now)
    tables = (NodeResult, StoredLedger, BatchHistory)
    columns = [[f.name for f in table._meta.concrete_fields if f.name not in ("id", "cluster")] for table in tables]
    rows = [list(t.objects.order_by(names[0]).values_list(*names)) for t, names in zip(tables, columns, strict=True)]
    return connection.vendor, stored(mirrored), rows, search(mirrored.results, "payments", 20)


@pytest.mark.django_db
def test_both_databases_hold_the_same_results(tmp_path):
    now = timezone.now()
    manifests = [
        *scene.five_situations(),
        scene.node("empty", "0"),
        scene.pod("odd", "1", labels={keys.QUOTA + "name": ODD}),
        scene.pod("unreadable", "lots", on="restricted"),
        scene.reservation("unplaced", "1", None, ODD, policy=ODD),
    ]
    first, *expected = outcome(manifests, now)
    with on_postgresql(tmp_path / "postgresql.log"):
        second, *found = outcome(manifests, now)

    assert (first, second) == ("sqlite", "postgresql")
    assert all(expected[1]) and expected[2]
    assert found == expected
