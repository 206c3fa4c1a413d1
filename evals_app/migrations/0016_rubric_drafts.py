import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0015_pack_files")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="purpose",
            field=models.CharField(
                choices=[
                    ("ordinary", "Ordinary"),
                    ("scheduled", "Scheduled"),
                    ("regrade", "Regrade"),
                    ("draft", "Draft"),
                    ("comparison", "Comparison"),
                    ("explain", "Explain"),
                    ("experiment", "Experiment"),
                    ("health", "Health"),
                    ("rubric", "Rubric"),
                ],
                default="ordinary",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="RubricDraft",
            fields=[
                ("id", harnesses_app.models.fields.IdField(prefix="draft")),
                ("scenario", harnesses_app.models.fields.AnyTextField()),
                ("rubric", harnesses_app.models.fields.DocumentField()),
                ("based_on", models.CharField(max_length=32)),
                ("judge_key", models.CharField(max_length=32)),
                (
                    "answer_keys",
                    harnesses_app.models.fields.DocumentField(blank=True, default=list, editable=False),
                ),
                ("saved_revision", models.PositiveIntegerField(blank=True, null=True)),
                ("created_by", harnesses_app.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "org",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.organisation",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rubric_draft",
                        to="evals_app.run",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rubric_drafts",
                        to="evals_app.packrun",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["org", "judge_key", "created_at"], name="evals_app_r_org_id_7eaca8_idx"
                    )
                ],
            },
        ),
    ]
