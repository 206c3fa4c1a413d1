from itertools import pairwise
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import harnesses_app.models.fields


def mark_relaxed_passes(apps: Any, schema_editor: Any) -> None:
    details = apps.get_model("evals_app", "TrialDetail").objects
    for row in apps.get_model("evals_app", "TierStats").objects.filter(last_outcome="pass"):
        findings = details.filter(trial=row.last_trial_id).values_list("findings", flat=True).first()
        if findings and findings.get("relaxed"):
            row.last_relaxed = findings["relaxed"]
            row.save(update_fields=["last_relaxed"])


def follow_earlier_renames(apps: Any, schema_editor: Any) -> None:
    """Results go to the agent that had their name when they were made, unless it has been checked since."""
    for agent in (
        apps.get_model("harnesses_app", "Agent").objects.filter(catalog_file="").exclude(status="deleted")
    ):
        results = apps.get_model("evals_app", "TierStats").objects.filter(org=agent.org_id)
        revisions = agent.revisions.order_by("-number").values_list("definition", "created_at")
        for (_, ended_at), (definition, began_at) in pairwise(revisions.iterator()):
            former = results.filter(agent_id=definition["name"])
            is_its_own = (
                former.filter(last_at__range=(began_at, ended_at)).exists()
                and not former.filter(last_at__gt=ended_at).exists()
            )
            if is_its_own and not results.filter(agent_id=agent.name).exists():
                former.update(agent_id=agent.name)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("evals_app", "0010_order_windows_by_setup"),
        ("harnesses_app", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="tierstats",
            name="last_relaxed",
            field=harnesses_app.models.fields.DocumentField(blank=True, default=list),
        ),
        migrations.CreateModel(
            name="HealthCheck",
            fields=[
                ("id", harnesses_app.models.fields.IdField(prefix="check")),
                ("tier", models.CharField(max_length=16)),
                ("targets", harnesses_app.models.fields.DocumentField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("cancelled", "Cancelled"),
                            ("interrupted", "Interrupted"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("expires_at", models.DateTimeField(null=True)),
                ("counts", harnesses_app.models.fields.DocumentField(default=dict)),
                ("note", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("created_by", harnesses_app.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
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
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="evals_app.run",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RunPython(mark_relaxed_passes, migrations.RunPython.noop),
        migrations.RunPython(follow_earlier_renames, migrations.RunPython.noop),
    ]
