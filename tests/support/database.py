"""Rows of the test database, read once and written again for each test."""

import os
from unittest.mock import patch

from django.apps import apps
from django.db import connection, transaction


def read_rows():
    """Each table's rows, as the driver gives them. Going through the models would take longer than most tests."""
    with connection.cursor() as cursor:
        tables = [model._meta.db_table for model in apps.get_models(include_auto_created=True)]
        found = {}
        for table in tables:
            cursor.execute(f'SELECT * FROM "{table}"')
            found[table] = cursor.fetchall()
    return {table: rows for table, rows in found.items() if rows}


def write_rows(rows):
    """Rows that are there already are left alone."""
    with transaction.atomic(), connection.cursor() as cursor:
        for table, found in rows.items():
            values = ", ".join(["%s"] * len(found[0]))
            cursor.executemany(f'INSERT INTO "{table}" VALUES ({values}) ON CONFLICT DO NOTHING', found)


def restored_after_each_flush(rows):
    """Django would work out every content type and permission again, which takes longer than most tests."""
    return patch(
        "django.core.management.commands.flush.emit_post_migrate_signal", lambda *_: write_rows(rows)
    )


def made_once(make):
    """For a slow set-up that only adds rows and variables. Later calls add the same, and give its result."""
    made = []

    def make_or_repeat():
        if not made:
            before = set(os.environ.items())
            result = make()
            made.extend((result, read_rows(), set(os.environ.items()) - before))
            return result
        result, rows, variables = made
        write_rows(rows)
        os.environ.update(variables)
        return result

    return make_or_repeat
