import argparse
import os
from pathlib import Path

from django.conf import settings
from django.db import connection

from harnesses_app.core.data_folder import copy_database, database_exists
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import say


class Command(ProductCommand):
    help = "Copy the SQLite database, as it is at one moment, while it is in use."
    # The copy is of the database as it is, so it is not upgraded first.
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that does not exist yet")

    def run(self, options: argparse.Namespace) -> None:
        if connection.vendor != "sqlite":
            raise UserError(
                'Back up PostgreSQL with: pg_dump --format=custom --file=FILE "$TACKROOM_DATABASE_URL"'
            )
        if not database_exists():
            raise UserError(
                f"There is no database at {connection.settings_dict['NAME']}. Set TACKROOM_HOME to the data folder."
            )
        if os.path.lexists(options.file) or not options.file.parent.is_dir():
            raise UserError(f"{options.file} cannot be the backup. Name a new file in a folder that exists.")
        copy_database(options.file)
        key = (
            "TACKROOM_SECRET_KEY"
            if variable("TACKROOM_SECRET_KEY")
            else settings.TACKROOM_HOME / "secret_key"
        )
        say(f"Wrote {options.file}. To read the secrets in it, you will also need {key}.")
