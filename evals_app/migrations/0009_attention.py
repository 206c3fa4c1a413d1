"""The columns by which cases are ordered, tested and cleared."""

from django.db import migrations, models

import harnesses_app.models.fields

TROUBLES = [
    ("newly_failing", "Newly Failing"),
    ("failing", "Failing"),
    ("flaky", "Flaky"),
    ("erroring", "Erroring"),
]
NEW_FIELDS = {
    "frozen_at": models.FloatField(default=0, help_text="In seconds since 1970."),
    "overflow": harnesses_app.models.fields.DocumentField(default=list),
    "rolling_errors": models.PositiveSmallIntegerField(default=0),
    "recent_passes": models.PositiveIntegerField(default=0),
    "recent_runs": models.PositiveIntegerField(default=0),
    "has_failed_last_run": models.BooleanField(default=False),
    "error_trial": models.BigIntegerField(blank=True, null=True),
    "removed": models.CharField(
        blank=True, choices=[("case", "Case"), ("pack", "Pack")], default="", max_length=8
    ),
    "is_cleared": models.BooleanField(default=False),
}


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0008_reuse")]

    operations = [
        *(migrations.AddField("casestats", name, field) for name, field in NEW_FIELDS.items()),
        migrations.AlterField(
            "casestats", "trouble", models.CharField(blank=True, choices=TROUBLES, default="", max_length=16)
        ),
    ]
