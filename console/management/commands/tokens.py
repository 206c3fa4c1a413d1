import argparse

from console.accounts.models import Role
from console.accounts.organisations import find_organisation
from console.accounts.remaining_access import tokens_with_warnings
from console.accounts.tokens import create_token, revoke_token
from console.management.flags import add_common_flags, confirm, operator
from harnesses_app.core.actor import Actor
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say_json, say_table


class Command(ProductCommand):
    help = "Manage API tokens, which scripts use in team mode."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        new = add_common_flags(add(create))
        new.add_argument("name", metavar="NAME", help="what it is for; revisions show it as their author")
        new.add_argument("--role", choices=Role.values, default=Role.EDITOR, help="default: editor")
        add_common_flags(add(list_tokens, "list"))
        add_common_flags(add(revoke)).add_argument("id", metavar="ID")


def create(options: argparse.Namespace) -> None:
    """Print a new token, and nothing else. It is not shown again. A new --org is created."""
    actor = Actor.operator(find_organisation(options.org, create=True).pk)
    row, secret = create_token(actor, options.name, options.role)
    confirm(options, secret, id=row.pk, token=secret)


def list_tokens(options: argparse.Namespace) -> None:
    """List them."""
    tokens = tokens_with_warnings(find_organisation(options.org).pk)
    if options.json:
        names = ("id", "name", "role", "hint", "last_used_at")
        say_json(
            [
                {name: getattr(token, name) for name in names}
                | {"created_by": token.created_by or None, "warning": warning or None}
                for token, warning in tokens
            ]
        )
        return
    cells = [
        (
            token.pk,
            token.name,
            token.role,
            f"{token.hint}…",
            str(token.last_used_at or "never")[:16],
            token.created_by or "not recorded",
        )
        for token, _ in tokens
    ]
    say_table(("Id", "Name", "Role", "Starts", "Last used (UTC)", "Made by"), cells)
    for token, warning in tokens:
        if warning:
            note(f"warning: {token.name}: {warning}")


def revoke(options: argparse.Namespace) -> None:
    """Revoke one at once."""
    revoke_token(operator(options), options.id)
    confirm(options, f"{options.id} is revoked.", revoked=options.id)
