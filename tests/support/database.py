"""Rows of the test database, read once and written again for each test."""

import os
from unittest.mock import patch

from django.apps import apps
from django.db import transaction


def read_rows():
    return {model: list(model._base_manager.all()) for model in apps.get_models(include_auto_created=True)}


def write_rows(rows, **options):
    with transaction.atomic():
        for model, instances in rows.items():
            model._base_manager.bulk_create(instances, **options)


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
        # The rows that migrating made are there already.
        write_rows(rows, ignore_conflicts=True)
        os.environ.update(variables)
        return result

    return make_or_repeat
