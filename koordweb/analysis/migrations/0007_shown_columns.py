from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("analysis", "0006_node_gpus"),
    ]

    operations = [
        migrations.AddField(
            model_name="analysis",
            name="occurring",
            field=models.JSONField(help_text="By filter, the values that some row has.", null=True),
        ),
        migrations.AddField(
            model_name="equivalenceclass",
            name="headline",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="findingresult",
            name="full_name",
            field=models.TextField(db_default="", help_text="With the namespace, if it has one."),
        ),
        migrations.AddField(
            model_name="noderesult",
            name="batch_cpu_requested",
            field=models.FloatField(null=True),
        ),
    ]
