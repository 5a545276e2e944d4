from typing import Any

from django.conf import settings
from django.db import migrations


def find_starters(apps: Any, schema_editor: Any) -> None:
    """Bulk edits named their starter only in words. A running one whose starter is not found halts."""
    users, tokens = apps.get_model(settings.AUTH_USER_MODEL).objects, apps.get_model("accounts", "Token").objects
    for bulk in apps.get_model("edits", "BulkEdit").objects.filter(state="running"):
        able = tokens.filter(created_at__lte=bulk.at, cluster__in=("", bulk.cluster)).exclude(role="viewer")
        for token in able.exclude(expires_at__lte=bulk.at).order_by("pk"):
            if bulk.actor == f"token {token.name}" + (f" of {token.owner.username}" if token.owner else ""):
                bulk.token = token
        bulk.user = None if bulk.token else users.filter(username=bulk.actor, date_joined__lte=bulk.at).first()
        bulk.save()


class Migration(migrations.Migration):
    dependencies = [("edits", "0002_starter")]

    operations = [migrations.RunPython(find_starters, migrations.RunPython.noop)]
