from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0006_simulated_user_cost"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="study",
            options={"verbose_name_plural": "comparisons, explanations and experiments"},
        ),
        migrations.AddField(
            model_name="study",
            name="evidence",
            field=harnesses_app.models.fields.DocumentField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="study",
            name="rules",
            field=harnesses_app.models.fields.DocumentField(blank=True, default=dict),
        ),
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
                ],
                default="ordinary",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="study",
            name="kind",
            field=models.CharField(
                choices=[
                    ("comparison", "Comparison"),
                    ("explanation", "Explanation"),
                    ("experiment", "Experiment"),
                ],
                max_length=16,
            ),
        ),
    ]
