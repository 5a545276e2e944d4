from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_provider_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="grant",
            name="namespaces",
            field=models.JSONField(blank=True, default=list, help_text="Empty for every namespace."),
        ),
        migrations.AddField(
            model_name="token",
            name="namespaces",
            field=models.JSONField(blank=True, default=list, help_text="Empty for every namespace."),
        ),
    ]
