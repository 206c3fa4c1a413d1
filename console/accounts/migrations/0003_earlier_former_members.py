from django.apps.registry import Apps
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def find_former_members(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Earlier releases kept no record of removals. With one organisation, whoever has no role was removed from it."""
    database = schema_editor.connection.alias
    organisations = list(apps.get_model("accounts", "Organisation").objects.using(database)[:2])
    if len(organisations) != 1:
        return
    users = apps.get_model("auth", "User").objects.using(database).filter(memberships=None)
    former_members = apps.get_model("accounts", "FormerMember").objects.using(database)
    for user in users.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX):
        former_members.create(org=organisations[0], user=user)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_token_makers_and_former_members")]

    operations = [migrations.RunPython(find_former_members, migrations.RunPython.noop)]
