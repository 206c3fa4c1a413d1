import django.db.models.deletion
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0003_count_forgiven_skips"),
    ]

    operations = [
        migrations.CreateModel(
            name="ProviderNotice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("process", models.CharField(max_length=48)),
                ("waiting_reason", harnesses_app.models.fields.AnyTextField(blank=True)),
                ("news", harnesses_app.models.fields.DocumentField()),
                ("expires_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="evals_app.run",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("process", "run"), name="one_notice_per_process")
                ],
            },
        ),
    ]
