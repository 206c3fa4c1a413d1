"""Gives the trials of earlier releases the columns that labels and a run's filters read."""

from typing import Any

from django.db import migrations


def fill_search_columns(apps: Any, schema_editor: Any) -> None:
    # Imported here, because that is slow, and migrations are loaded far more often than they are run.
    from evals_app.migrations import _search_columns

    _search_columns.fill_search_columns(apps)


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0012_trial_search_columns")]

    operations = [migrations.RunPython(fill_search_columns, migrations.RunPython.noop)]
