from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0015_pack_files")]

    operations = ()
