import argparse

from evals_app.packs.json_schemas import FILES, json_schema
from harnesses_app.management.base import ProductCommand


class Command(ProductCommand):
    help = "Print the JSON Schema of a YAML file, for editors."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("kind", choices=FILES)

    def run(self, options: argparse.Namespace) -> None:
        print(json_schema(options.kind), end="")
