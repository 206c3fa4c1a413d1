import django.db.models.deletion
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="packrun",
            name="forgiven_skips",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="forgiven_skips",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.CreateModel(
            name="StudyInput",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("options", harnesses_app.models.fields.DocumentField()),
                ("spent_usd", models.FloatField(default=0)),
                ("trials", harnesses_app.models.fields.DocumentField()),
                (
                    "pack_run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="evals_app.packrun"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inputs",
                        to="evals_app.study",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("study", "pack_run"), name="one_input_per_pack_run")
                ],
            },
        ),
    ]
