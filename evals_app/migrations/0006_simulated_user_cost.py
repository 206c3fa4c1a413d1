from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0005_named_scores_and_pack_floor")]

    operations = [
        migrations.AddField(
            "trial", "user_cost_usd", models.FloatField(blank=True, db_default=0.0, null=True)
        ),
    ]
