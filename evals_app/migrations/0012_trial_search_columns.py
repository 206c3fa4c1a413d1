from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0011_health_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="trial",
            name="answer_key",
            field=models.CharField(blank=True, db_default="", editable=False, max_length=32),
        ),
        migrations.AddField(
            model_name="trial",
            name="failed_checks",
            field=harnesses_app.models.fields.AnyTextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="trial",
            name="judge_key",
            field=models.CharField(blank=True, db_default="", editable=False, max_length=32),
        ),
        migrations.AddField(
            model_name="trial",
            name="judge_passed",
            field=models.BooleanField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="trial",
            index=models.Index(
                condition=models.Q(("judge_passed__isnull", False)),
                fields=["judge_key", "answer_key"],
                name="judged_answers",
            ),
        ),
    ]
