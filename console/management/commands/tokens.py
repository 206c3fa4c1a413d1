import argparse

from console.accounts.models import Role, Token
from console.accounts.organisations import find_organisation
from console.accounts.tokens import create_token, revoke_token
from console.management.flags import add_common_flags, confirm
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import say_json, say_table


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
    row, secret = create_token(find_organisation(options.org, create=True).pk, options.name, options.role)
    confirm(options, secret, id=row.pk, token=secret)


def list_tokens(options: argparse.Namespace) -> None:
    """List them."""
    tokens = Token.objects.filter(org=find_organisation(options.org)).order_by("pk")
    rows = list(tokens.values("id", "name", "role", "hint", "last_used_at"))
    if options.json:
        return say_json(rows)
    cells = [
        (r["id"], r["name"], r["role"], f"{r['hint']}…", str(r["last_used_at"] or "never")[:16]) for r in rows
    ]
    return say_table(("Id", "Name", "Role", "Starts", "Last used (UTC)"), cells)


def revoke(options: argparse.Namespace) -> None:
    """Revoke one at once."""
    revoke_token(find_organisation(options.org).pk, options.id)
    confirm(options, f"{options.id} is revoked.", revoked=options.id)
