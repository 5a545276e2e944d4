from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0003_remove_node_figures")]

    operations = [migrations.AddField("podrecord", "headline_json", models.TextField(blank=True))]
