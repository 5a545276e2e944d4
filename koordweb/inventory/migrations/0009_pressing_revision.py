from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0008_pressing_marks")]

    operations = [
        migrations.AddField(
            "cluster",
            "pressing_revision",
            models.BigIntegerField(db_default=0, help_text="Of its last change that was no routine report."),
        ),
    ]
