from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0007_gate_rules_and_experiments"),
    ]

    operations = [
        migrations.AddField(
            model_name="packrun",
            name="endpoints",
            field=harnesses_app.models.fields.DocumentField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="packrun",
            name="reused",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="reused",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="trial",
            name="earlier_judgements",
            field=harnesses_app.models.fields.DocumentField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="trial",
            name="reused_from",
            field=models.CharField(blank=True, db_default="", max_length=48),
        ),
    ]
