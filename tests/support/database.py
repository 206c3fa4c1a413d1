"""The test database, put back after a test that commits."""

from unittest.mock import patch

from django.apps import apps
from django.db import transaction


def read_rows():
    return {model: list(model._base_manager.all()) for model in apps.get_models(include_auto_created=True)}


def restored_after_each_flush(rows):
    """Django would work out every content type and permission again, which takes longer than most tests."""

    def restore(*arguments, **options):
        with transaction.atomic():
            for model, instances in rows.items():
                model._base_manager.bulk_create(instances)

    return patch("django.core.management.commands.flush.emit_post_migrate_signal", restore)
