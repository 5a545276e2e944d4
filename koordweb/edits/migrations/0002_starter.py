from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("edits", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="bulkedit",
            name="token",
            field=models.ForeignKey(null=True, on_delete=models.SET_NULL, related_name="+", to="accounts.token"),
        ),
        migrations.AddField(
            model_name="bulkedit",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=models.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
    ]
