"""Earlier rows held text that koordweb never read, and that may be secret.

Mirrored objects are made slim again by today's code, which also leaves every row in the form that it decodes.
"""

import json
import re

import msgspec
from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from koordweb.inventory.mirror import chunked, digest_of
from koordweb.kube.errors import without_values
from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import Unreadable

RESULTS = (
    "Analysis",
    "StoredLedger",
    "NodeResult",
    "ReservationResult",
    "PendingResult",
    "PendingShape",
    "FindingResult",
    "QuotaResult",
    "GangResult",
)
QUOTED_CONFIG = re.compile(r"(?s)(koord-scheduler-config could not be read) \(.*")


def slim_objects(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    model = apps.get_model("inventory", "MirroredObject")
    for keys in chunked(list(model.objects.values_list("pk", flat=True))):
        rows = model.objects.filter(pk__in=keys).values_list("pk", "kind", "unreadable", "body")
        for pk, kind, unreadable, stored in list(rows):
            found = msgspec.json.decode(stored, type=Unreadable) if unreadable else KINDS[kind].read(bytes(stored))
            if (body := msgspec.json.encode(found)) != bytes(stored):
                columns = {"body": body, "digest": digest_of(body), "unreadable": isinstance(found, Unreadable)}
                model.objects.filter(pk=pk).update(**columns)


def drop_quotations(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Results are calculated again. History and a dump's report lose only the text that they quoted."""
    for name in RESULTS:
        apps.get_model("analysis", name).objects.all().delete()
    for record in apps.get_model("analysis", "PodRecord").objects.filter(headline__contains="could not be read"):
        record.headline = without_values(QUOTED_CONFIG.sub(r"\1.", record.headline))
        record.save(update_fields=["headline"])
    for dump in apps.get_model("inventory", "DumpImport").objects.all():
        report = json.loads(bytes(dump.report_json))
        for bad in report.get("bad_objects", ()):
            bad["problem"] = without_values(bad["problem"])
        dump.report_json = msgspec.json.encode(report)
        dump.save(update_fields=["report_json"])


def overwrite_old_rows(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A database keeps what was deleted or replaced in its free pages, and SQLite also in its log."""
    with schema_editor.connection.cursor() as cursor:
        if schema_editor.connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return
        models = [apps.get_model("analysis", name) for name in (*RESULTS, "PodRecord")]
        for model in (*models, *(apps.get_model("inventory", name) for name in ("MirroredObject", "DumpImport"))):
            cursor.execute(f"VACUUM FULL {schema_editor.quote_name(model._meta.db_table)}")


class Migration(migrations.Migration):
    # VACUUM runs in no transaction. Each step may be repeated, should a later one fail.
    atomic = False
    dependencies = [("inventory", "0004_phase_index"), ("analysis", "0002_digest_indexes")]
    operations = [
        migrations.RunPython(slim_objects, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(drop_quotations, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(overwrite_old_rows, migrations.RunPython.noop),
    ]
