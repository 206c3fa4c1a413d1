import django.db.models.deletion
from django.db import migrations, models

import harnesses_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals_app", "0014_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="storedpack",
            name="has_edits",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AlterField(
            model_name="storedpack",
            name="source",
            field=models.CharField(
                blank=True,
                choices=[("files", "Files"), ("upload", "Upload"), ("console", "Console")],
                default="",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="PackConflict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", harnesses_app.models.fields.AnyTextField()),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("overlap", "Overlap"),
                            ("both_added", "Both Added"),
                            ("deleted_there", "Deleted There"),
                            ("deleted_here", "Deleted Here"),
                            ("invalid", "Invalid"),
                            ("code", "Code"),
                            ("folder_gone", "Folder Gone"),
                        ],
                        max_length=16,
                    ),
                ),
                ("base_etag", models.CharField(blank=True, default="", max_length=32)),
                ("their_etag", models.CharField(blank=True, default="", max_length=32)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "pack",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflicts",
                        to="evals_app.storedpack",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PackFolder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(blank=True, default="", max_length=32)),
                ("files", harnesses_app.models.fields.DocumentField(blank=True, default=dict)),
                ("allowance", harnesses_app.models.fields.DocumentField(blank=True, default=dict)),
                ("problems", harnesses_app.models.fields.DocumentField(blank=True, default=list)),
                ("edited", harnesses_app.models.fields.DocumentField(blank=True, default=dict)),
                (
                    "pack",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="folder_state",
                        to="evals_app.storedpack",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PackBlob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("etag", models.CharField(max_length=32)),
                ("size", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                (
                    "pack",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="blobs",
                        to="evals_app.storedpack",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("pack", "etag"), name="one_blob_per_content")
                ],
            },
        ),
        migrations.CreateModel(
            name="PackRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("files", "Files"),
                            ("upload", "Upload"),
                            ("console", "Console"),
                            ("push", "Push"),
                            ("merge", "Merge"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_by", harnesses_app.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("note", harnesses_app.models.fields.AnyTextField(blank=True, default="")),
                ("folder_name", harnesses_app.models.fields.AnyTextField()),
                ("files", harnesses_app.models.fields.DocumentField(default=dict)),
                ("outside", harnesses_app.models.fields.DocumentField(blank=True, default=dict)),
                (
                    "pack",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="evals_app.storedpack",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("pack", "number"), name="one_pack_revision_per_number")
                ],
            },
        ),
    ]
