"""Storing a large run must not hold SQLite's write lock for a statement per trial."""

import pytest
from django.db import connection

from evals_app.models import Trial


@pytest.mark.lengthy
def test_a_large_run_is_stored_whole_and_in_order_with_few_statements(project):
    project.matrix(7)
    statements = []

    def count(execute, sql, values, many, context):
        if sql.startswith(f'INSERT INTO "{Trial._meta.db_table}"'):
            statements.append(len(values))
        return execute(sql, values, many, context)

    with connection.execute_wrapper(count):
        project.run("--repeat", 290, "--max-trials", 1)
    stored = list(Trial.objects.order_by("pk").values_list("repeat", "position"))
    assert stored == [(repeat, position) for repeat in range(1, 291) for position in range(7)]
    assert connection.vendor != "sqlite" or 0 < sum(statements) < 100
