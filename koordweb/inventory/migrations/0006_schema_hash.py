from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0005_keep_only_what_is_read")]

    operations = [
        migrations.RenameField("feedstate", "shape", "schema_hash"),
        migrations.AlterField(
            "feedstate",
            "schema_hash",
            models.CharField(blank=True, help_text="Of the code that made its objects slim.", max_length=16),
        ),
    ]
