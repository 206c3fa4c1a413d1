import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("harnesses_app", "0002_form_receipts")]

    operations = [
        migrations.CreateModel(
            name="RegistryEdit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "subject",
                    models.CharField(choices=[("provider", "Provider"), ("model", "Model")], max_length=16),
                ),
                ("name", models.CharField(max_length=320)),
                (
                    "action",
                    models.CharField(
                        choices=[("added", "Added"), ("changed", "Changed"), ("removed", "Removed")],
                        max_length=16,
                    ),
                ),
                ("fields", harnesses_app.models.fields.DocumentField(blank=True, default=dict)),
                ("is_key_changed", models.BooleanField(default=False)),
                ("author", harnesses_app.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "org",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.organisation",
                    ),
                ),
            ],
            options={
                "verbose_name": "provider or model edit",
                "indexes": [models.Index(fields=["org", "created_at"], name="registry_edits_by_time")],
            },
        ),
    ]
