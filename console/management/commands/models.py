import argparse

from console.management.flags import add_common_flags, confirm, operator
from console.management.registry_history import say_history
from evals_app.management.flags import parameter
from harnesses_app.definitions.dependants import Change, broken_by, dependants_of, warning_about
from harnesses_app.lib.repeated_flags import AppendPair
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say_json, say_table
from harnesses_app.models import StoredModel
from harnesses_app.registry.lookup import Registry
from harnesses_app.registry.register import ModelFields, register_model, remove_model


class Command(ProductCommand):
    help = "Register models, to give them parameters, a context window or a price."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        action = actions(parser)
        new = add_common_flags(action(add))
        new.add_argument("label", metavar="PROVIDER/NAME")
        new.add_argument(
            "--param", action=AppendPair, default=[], type=parameter, metavar="KEY=VALUE", help="repeatable"
        )
        new.add_argument("--context-window", metavar="TOKENS")
        for flag in ("--input-price", "--output-price"):
            new.add_argument(flag, metavar="DOLLARS", help="per million tokens")
        add_common_flags(action(list_models, "list"))
        add_common_flags(action(history)).add_argument("label", metavar="PROVIDER/NAME", nargs="?")
        add_common_flags(action(remove)).add_argument(
            "label", metavar="MODEL", help="its id, or provider/name"
        )


def add(options: argparse.Namespace) -> None:
    """Register one, or replace its settings, and print its id."""
    fields = parse(ModelFields, vars(options) | {"parameters": dict(options.param)})
    model = register_model(operator(options).org_id, fields)
    confirm(options, model.pk, id=model.pk, label=model.label)


def list_models(options: argparse.Namespace) -> None:
    """List them."""
    models = StoredModel.objects.filter(org=operator(options).org_id).order_by("label")
    rows = list(models.values("id", "label", "context_window", "parameters"))
    cells = [[value or "-" for value in row.values()] for row in rows]
    say_json(rows) if options.json else say_table(("Id", "Model", "Context window", "Parameters"), cells)


def history(options: argparse.Namespace) -> None:
    """List who changed what, newest first."""
    say_history(options, "model", options.label)


def remove(options: argparse.Namespace) -> None:
    """Remove a registration. What names the model still works, without its settings."""
    org_id = operator(options).org_id
    model = StoredModel(org_id=org_id, label=Registry(org_id).parse(options.label).label)
    broken = broken_by(Change.DELETE, model)
    broken_marks = {each.mark for each in broken}
    others = [each for each in dependants_of(model) if each.mark not in broken_marks]
    remove_model(org_id, options.label)
    for line in (
        *warning_about(broken, f"these need the id of {model}, and will not run until they use its name:"),
        *warning_about(others, f"these now use {model} without the parameters and prices that it had:"),
    ):
        note(line)
    confirm(options, f"{options.label} is removed.", removed=options.label)
