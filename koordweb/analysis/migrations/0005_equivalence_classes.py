from typing import Any

from django.db import migrations, models

LINK: "models.ForeignObject[Any, Any]" = models.ForeignObject(
    "analysis.equivalenceclass",
    models.DO_NOTHING,
    ["cluster", "equivalence_key"],
    ["cluster", "key"],
    related_name="members",
)


class Migration(migrations.Migration):
    # Inventory's looks the model up by its old name.
    dependencies = [("analysis", "0004_headlines_as_data"), ("inventory", "0005_keep_only_what_is_read")]

    # The link has no column, and the schema editor cannot add or remove such a field.
    operations = [
        migrations.SeparateDatabaseAndState([], [migrations.RemoveField("pendingresult", "shape")]),
        migrations.RenameField("pendingresult", "shape_key", "equivalence_key"),
        migrations.RemoveConstraint("pendingshape", "one_pendingshape_per_key"),
        migrations.RenameModel("PendingShape", "EquivalenceClass"),
        migrations.AddConstraint(
            "equivalenceclass", models.UniqueConstraint(fields=("cluster", "key"), name="one_equivalenceclass_per_key")
        ),
        migrations.SeparateDatabaseAndState([], [migrations.AddField("pendingresult", "equivalence", LINK)]),
    ]
