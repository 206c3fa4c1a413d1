"""Accounts: their names, their passwords, and which of them are operators."""

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from console.accounts.changes import record_change
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, UserError


def check_username(username: str) -> None:
    try:
        User(username=username).clean_fields(exclude=["password"])
    except ValidationError:
        raise UserError(
            "A name has 1 to 150 letters, digits and the signs @ . + - _, with no spaces.", field="username"
        ) from None


@transaction.atomic
def create_user(actor: Actor, username: str, password: str) -> User:
    check_username(username)
    user = User(username=User.normalize_username(username))
    if User.objects.filter(username__iexact=user.username).exists():
        raise Conflict(
            f'The name "{username}" is taken. Choose another, or if it is the same person, '
            "ask the server's operator to add their account.",
            field="username",
        )
    _store_password(user, password)
    record_change(actor, f"made the account {user}")
    return user


@transaction.atomic
def set_password(actor: Actor, user: User, password: str) -> None:
    _store_password(user, password)
    record_change(actor, f"set the password of {user}")


@transaction.atomic
def set_operator(actor: Actor, user: User, *, is_operator: bool) -> None:
    if user.is_superuser != is_operator:
        user.is_superuser = user.is_staff = is_operator
        user.save(update_fields=["is_superuser", "is_staff"])
        record_change(actor, f"made {user} an operator" if is_operator else f"ended {user}'s operator rights")


def _store_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise UserError(" ".join(error.messages), field="password") from None
    user.set_password(password)
    user.save()
