import argparse

from django.contrib.auth.models import User
from django.db import transaction

from console.accounts.members import members_of, operators_outside, role_of, set_role
from console.accounts.models import Organisation, Role
from console.accounts.organisations import find_organisation
from console.accounts.remaining_access import RemainingAccess, remaining_access
from console.accounts.users import check_username, create_user, set_operator, set_password
from console.management.flags import add_common_flags, confirm, operator, read_secret
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say_json, say_table


class Command(ProductCommand):
    help = "Manage the people who log in. Passwords are read from the terminal or stdin."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        action = actions(parser)
        for function in (add, password, remove, demote):
            add_common_flags(named := action(function)).add_argument("name", metavar="NAME")
            if function is add:
                named.add_argument(
                    "--role", choices=Role.values, help="default: editor, or the role that a member has"
                )
                named.add_argument(
                    "--superuser",
                    action="store_true",
                    help="also make them an operator, with full access to every organisation",
                )
        add_common_flags(action(list_users, "list"))


def _user(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise NotFound(f'There is no user named "{name}".')


def add(options: argparse.Namespace) -> None:
    """Give someone a role in an organisation. A new user or --org is created."""
    check_username(options.name)
    existing = User.objects.filter(username=options.name).first()
    first_password = "" if existing else read_secret("Password")
    with transaction.atomic():
        org = find_organisation(options.org, create=True)
        actor = Actor.operator(org.pk)
        user = existing or create_user(actor, options.name, first_password)
        if options.superuser:
            set_operator(actor, user, is_operator=True)
        role = options.role or role_of(org.pk, user) or Role.EDITOR.value
        remaining = set_role(actor, user, role)
    said = f"{user} is {role} of {org}{', and an operator' if user.is_superuser else ''}."
    if existing:
        said += " The account already existed, and keeps its password."
    confirm(options, said, name=options.name, org=org.name, role=role)
    if not options.superuser:
        _warn_of(remaining, org)


def password(options: argparse.Namespace) -> None:
    """Set someone's password, and lift the lockout of their name."""
    set_password(operator(options), _user(options.name), read_secret("New password"))
    confirm(options, "The password is changed.", name=options.name)


def remove(options: argparse.Namespace) -> None:
    """Take someone out of an organisation. Their tokens go on working, and are listed."""
    org = find_organisation(options.org)
    remaining = set_role(Actor.operator(org.pk), _user(options.name), None)
    confirm(options, f"{options.name} is not a member of {org}.", removed=options.name, org=org.name)
    _warn_of(remaining, org)


def demote(options: argparse.Namespace) -> None:
    """End someone's rights as an operator, in every organisation. They keep their roles as a member."""
    user = _user(options.name)
    if not user.is_superuser:
        raise UserError(f"{user} is not an operator. To change a role, use `tackroom users add --role`.")
    set_operator(operator(options), user, is_operator=False)
    confirm(options, f"{user} is no longer an operator.", demoted=options.name)
    for org in Organisation.objects.order_by("name"):
        _warn_of(remaining_access(org.pk, user, role_of(org.pk, user)), org)


def list_users(options: argparse.Namespace) -> None:
    """List an organisation's members, and the operators."""
    org = find_organisation(options.org)
    members = members_of(org.pk)
    if options.json:
        say_json({member.user.username: member.role for member in members})
        return
    rows = [(each.user.username, each.role, "yes" if each.user.is_superuser else "") for each in members]
    rows += [(user.username, "not a member", "yes") for user in operators_outside(org.pk)]
    say_table(("Name", "Role", "Operator"), rows)


def _warn_of(remaining: RemainingAccess, org: Organisation) -> None:
    for warning in remaining.warnings:
        note(f"warning: {warning}")
    if remaining.is_operator and remaining.warnings:
        note(f"So can this command: tackroom users demote {remaining.user}")
    for token in (*remaining.tokens, *remaining.unknown_tokens):
        note(f"To revoke {token.name}: tackroom tokens revoke {token.pk} --org {org}")
