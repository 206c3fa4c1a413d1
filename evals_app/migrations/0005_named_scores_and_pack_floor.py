"""Trials get named scores, and pack runs their means and a min_pack_pass_rate.

Stored trials are not rewritten, since there may be millions. `stored_scores` names their judge's score.
"""

from typing import Any

from django.db import migrations, models

import harnesses_app.models.fields


def name_the_judges_means(apps: Any, schema_editor: Any) -> None:
    pack_runs, trials = (apps.get_model("evals_app", name).objects for name in ("PackRun", "Trial"))
    means = dict(pack_runs.filter(mean_score__isnull=False).values_list("pk", "mean_score"))
    scored = trials.filter(outcome__in=["pass", "fail"], score__isnull=False)
    for pack_run, count in list(scored.values_list("pack_run").annotate(models.Count("pk"))):
        if pack_run in means:
            pack_runs.filter(pk=pack_run).update(
                scores={"judge": means[pack_run]}, score_trials={"judge": count}
            )


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0004_provider_notices")]

    operations = [
        migrations.AddField(
            model_name="trial",
            name="scores",
            field=harnesses_app.models.fields.DocumentField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="packrun",
            name="scores",
            field=harnesses_app.models.fields.DocumentField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="packrun",
            name="score_trials",
            field=harnesses_app.models.fields.DocumentField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="packrun",
            name="min_pack_pass_rate",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.RunPython(name_the_judges_means, migrations.RunPython.noop),
    ]
