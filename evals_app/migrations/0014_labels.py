import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_earlier_former_members"),
        ("evals_app", "0013_fill_search_columns"),
    ]

    operations = [
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("answer_key", models.CharField(editable=False, max_length=32)),
                ("criterion", models.CharField(blank=True, default="", max_length=64)),
                ("verdict", models.CharField(choices=[("pass", "Pass"), ("fail", "Fail")], max_length=4)),
                ("note", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("created_by", harnesses_app.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
                ("undone_by", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("case", models.CharField(blank=True, default="", max_length=512)),
                ("task", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("answer", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
            ],
        ),
        migrations.CreateModel(
            name="ReviewDraw",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("answer_key", models.CharField(editable=False, max_length=32)),
                ("criterion", models.CharField(blank=True, default="", max_length=64)),
                ("reviewer", models.CharField(blank=True, default="", editable=False, max_length=32)),
                ("held_until", models.DateTimeField(blank=True, null=True)),
                ("is_skipped", models.BooleanField(default=False)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "label",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="evals_app.label",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="label",
            name="org",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.organisation"
            ),
        ),
        migrations.AddField(
            model_name="label",
            name="trial",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="evals_app.trial",
            ),
        ),
        migrations.AddField(
            model_name="reviewdraw",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="review_draws", to="evals_app.run"
            ),
        ),
        migrations.AddField(
            model_name="reviewdraw",
            name="trial",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="review_draws", to="evals_app.trial"
            ),
        ),
        migrations.AddIndex(
            model_name="label",
            index=models.Index(
                fields=["org", "answer_key", "criterion"], name="evals_app_l_org_id_858a74_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="reviewdraw",
            index=models.Index(fields=["run", "criterion", "answer_key"], name="drawn_answers"),
        ),
    ]
