from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def add_first_revisions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    database = schema_editor.connection.alias
    capabilities = apps.get_model("harnesses_app", "StoredCapability").objects.using(database)
    revisions = apps.get_model("harnesses_app", "CapabilityRevision").objects.using(database)
    for row in capabilities.filter(kind="custom").iterator():
        revisions.create(
            owner=row,
            number=1,
            author="unknown",
            note="As it was at the upgrade that began its history",
            definition={name: getattr(row, name) for name in ("name", "description", "system_prompt")},
        )


class Migration(migrations.Migration):
    # Apart from the table's own migration, because PostgreSQL cannot index a table that has unchecked rows.
    dependencies = [("harnesses_app", "0004_capability_revisions")]

    operations = [migrations.RunPython(add_first_revisions, migrations.RunPython.noop)]
