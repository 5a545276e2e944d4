from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0006_schema_hash")]

    operations = [
        migrations.RemoveIndex("mirroredobject", "objects_by_node"),
        migrations.AddIndex(
            "mirroredobject", models.Index(fields=["cluster", "node", "digest"], name="digests_by_node")
        ),
    ]
