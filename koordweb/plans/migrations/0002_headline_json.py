from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("plans", "0001_initial")]

    operations = [
        migrations.AddField("savedplan", "headline_json", models.TextField(blank=True, help_text="Its message.")),
    ]
