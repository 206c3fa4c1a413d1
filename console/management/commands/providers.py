import argparse

from console.management.flags import add_common_flags, confirm, operator, read_secret
from console.management.registry_history import say_history
from harnesses_app.definitions.dependants import Change, broken_by, dependants_of, warning_about
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say_json, say_table
from harnesses_app.models import StoredProvider
from harnesses_app.registry.lookup import Registry
from harnesses_app.registry.register import KINDS, ProviderFields, register_provider, remove_provider


class Command(ProductCommand):
    help = "Register model providers. A built-in provider's name changes that provider."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        action = actions(parser)
        new = add_common_flags(action(add))
        new.add_argument("name", metavar="NAME", help="its models are then written NAME/model")
        new.add_argument("--kind", choices=KINDS, help="the protocol (default: chat)")
        new.add_argument("--base-url", default="", metavar="URL")
        new.add_argument("--key-variable", default="", metavar="NAME", help="the variable that holds its key")
        new.add_argument(
            "--ask-key",
            action="store_true",
            help="read its key from the terminal or stdin, and store it encrypted",
        )
        new.add_argument("--concurrency", metavar="N", help="trials and turns at once, across all workers")
        add_common_flags(action(list_providers, "list"))
        add_common_flags(action(history)).add_argument("name", metavar="NAME", nargs="?")
        add_common_flags(action(remove)).add_argument("name", metavar="NAME")


def add(options: argparse.Namespace) -> None:
    """Register one, or replace its registration."""
    fields = parse(ProviderFields, vars(options) | {"key": read_secret("Key") if options.ask_key else ""})
    provider = register_provider(operator(options).org_id, fields)
    confirm(options, f"{provider} is registered.", name=provider.name, kind=provider.kind)


def list_providers(options: argparse.Namespace) -> None:
    """List them, and whether each has the address and key that it needs."""
    rows = Registry(operator(options).org_id).describe_providers()
    cells = [(r["name"], r["kind"], r["concurrency"] or "-", "yes" if r["is_ready"] else "no") for r in rows]
    say_json(rows) if options.json else say_table(("Name", "Kind", "Concurrency", "Ready"), cells)


def history(options: argparse.Namespace) -> None:
    """List who changed what, newest first. Keys are never shown."""
    say_history(options, "provider", options.name)


def remove(options: argparse.Namespace) -> None:
    """Remove a registration."""
    org_id = operator(options).org_id
    provider = StoredProvider(org_id=org_id, name=options.name)
    if broken := broken_by(Change.DELETE, provider):
        warning = warning_about(broken, f"these cannot call their models without {provider}:")
    else:
        warning = warning_about(
            dependants_of(provider), f"these now use the built-in settings of {provider}:"
        )
    remove_provider(org_id, options.name)
    for line in warning:
        note(line)
    confirm(options, f"{options.name} is removed.", removed=options.name)
