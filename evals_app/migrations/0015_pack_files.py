from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0014_labels")]

    operations = ()
