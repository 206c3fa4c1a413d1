import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("harnesses_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormReceipt",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("location", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("message", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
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
                "abstract": False,
            },
        ),
    ]
