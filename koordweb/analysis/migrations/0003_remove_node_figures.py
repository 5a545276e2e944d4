from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("analysis", "0002_digest_indexes")]

    operations = [migrations.RemoveField(model_name="noderesult", name="figures_json")]
