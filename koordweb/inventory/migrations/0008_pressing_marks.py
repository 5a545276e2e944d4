from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("inventory", "0007_digests_by_node")]

    operations = [
        migrations.AddField(
            "nodemark",
            "pressing_revision",
            models.BigIntegerField(db_default=0, help_text="Of its last change that was no routine report."),
        ),
        migrations.AddField(
            "nodemark",
            "ledger_revision",
            models.BigIntegerField(db_default=0, help_text="Up to which its stored ledger is ahead of its other rows."),
        ),
        migrations.AddField("nodemark", "since", models.DateTimeField(db_default=Now())),
    ]
