"""A stored run that --allow-skips let pass now says so everywhere."""

from collections import Counter
from typing import Any

from django.db import migrations


def count_forgiven_skips(apps: Any, schema_editor: Any) -> None:
    runs, pack_runs, trials = (
        apps.get_model("evals_app", name).objects for name in ("Run", "PackRun", "Trial")
    )
    for run_id, options in list(runs.filter(skipped__gt=0).values_list("pk", "options")):
        if not options.get("allow_skips"):
            continue
        skips = trials.filter(run=run_id, outcome="skip", error_code="no_credentials")
        counts = Counter(skips.values_list("pack_run", flat=True))
        for pack_run, count in counts.items():
            pack_runs.filter(pk=pack_run).update(forgiven_skips=count)
        runs.filter(pk=run_id).update(forgiven_skips=counts.total())


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0002_study_inputs_and_forgiven_skips")]

    operations = [migrations.RunPython(count_forgiven_skips, migrations.RunPython.noop)]
