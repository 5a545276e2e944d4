from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0007_shown_columns")]

    operations = [
        migrations.AddField(
            model_name="noderesult",
            name="tallies",
            field=models.BinaryField(db_default=b"", help_text="Its pods' requests and use, by workload."),
        ),
    ]
