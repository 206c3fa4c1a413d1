import argparse

from django.contrib.auth.models import User

from console.accounts.models import Membership, Role
from console.accounts.organisations import create_user, find_organisation, set_password, set_role
from console.management.flags import add_common_flags, confirm, read_secret
from harnesses_app.lib.errors import NotFound
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import say_json, say_table


class Command(ProductCommand):
    help = "Manage the people who log in. Passwords are read from the terminal or stdin."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        action = actions(parser)
        for function in (add, password, remove):
            add_common_flags(named := action(function)).add_argument("name", metavar="NAME")
            if function is add:
                named.add_argument("--role", choices=Role.values, default=Role.EDITOR, help="default: editor")
                named.add_argument(
                    "--superuser",
                    action="store_true",
                    help="a new user is an operator, in every organisation",
                )
        add_common_flags(action(list_users, "list"))


def _user(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise NotFound(f'There is no user named "{name}".')


def add(options: argparse.Namespace) -> None:
    """Give someone a role in an organisation. A new user or --org is created."""
    user = User.objects.filter(username=options.name).first()
    user = user or create_user(options.name, read_secret("Password"), is_superuser=options.superuser)
    set_role((org := find_organisation(options.org, create=True)).pk, user, options.role)
    confirm(
        options, f"{user} is {options.role} of {org}.", name=options.name, org=org.name, role=options.role
    )


def password(options: argparse.Namespace) -> None:
    """Set someone's password."""
    set_password(_user(options.name), read_secret("New password"))
    confirm(options, "The password is changed.", name=options.name)


def remove(options: argparse.Namespace) -> None:
    """Take someone out of an organisation."""
    set_role((org := find_organisation(options.org)).pk, _user(options.name), None)
    confirm(options, f"{options.name} is not a member of {org}.", removed=options.name, org=org.name)


def list_users(options: argparse.Namespace) -> None:
    """List an organisation's members."""
    members = Membership.objects.filter(org=find_organisation(options.org)).order_by("user__username")
    rows = list(members.values_list("user__username", "role"))
    say_json(dict(rows)) if options.json else say_table(("Name", "Role"), rows)
