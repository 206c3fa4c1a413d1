import django.db.models.deletion
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [("harnesses_app", "0003_registry_edits")]

    operations = [
        migrations.CreateModel(
            name="CapabilityRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("author", harnesses_app.models.fields.AnyTextField()),
                ("note", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("definition", harnesses_app.models.fields.DocumentField()),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="harnesses_app.storedcapability",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("owner", "number"), name="one_capabilityrevision_per_number"
                    )
                ],
            },
        ),
    ]
