from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0003_dump_imports"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="mirroredobject",
            index=models.Index(fields=["cluster", "kind", "phase", "key"], name="objects_by_phase"),
        ),
    ]
