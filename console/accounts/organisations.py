"""Organisations and their members."""

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from console.accounts.models import Membership, Organisation, Role
from harnesses_app.lib.errors import Conflict, NotFound, UserError, suggest
from harnesses_app.lib.ids import is_id, is_slug


def find_organisation(reference: str | None, *, create: bool = False) -> Organisation:
    """By name or id. With none, the default one."""
    reference = reference or settings.DEFAULT_ORGANISATION_ID
    rows = Organisation.objects
    if found := (
        rows.filter(pk=reference) if is_id(reference, "org") else rows.filter(name=reference)
    ).first():
        return found
    if not create:
        raise NotFound(
            f'There is no organisation "{reference}". {suggest(reference, rows.values_list("name", flat=True))}'
        )
    if not is_slug(reference):
        raise UserError(
            "An organisation's name is lower-case letters and digits, in words joined by hyphens.",
            field="org",
        )
    return rows.get_or_create(name=reference)[0]


@transaction.atomic
def create_user(username: str, password: str, *, is_superuser: bool = False) -> User:
    user = User(username=username, is_superuser=is_superuser, is_staff=is_superuser)
    if User.objects.filter(username__iexact=username).exists():
        raise Conflict(f'The name "{username}" is taken.', field="username")
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise UserError(" ".join(error.messages), field="username") from None
    set_password(user, password)
    return user


def set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise UserError(" ".join(error.messages), field="password") from None
    user.set_password(password)
    user.save()


@transaction.atomic
def set_role(org_id: str, user: User, role: str | None) -> None:
    """No role removes the member. The last admin stays."""
    Organisation.objects.select_for_update(no_key=True).get(pk=org_id)
    members = Membership.objects.filter(org=org_id)
    if role != Role.ADMIN and list(members.filter(role=Role.ADMIN).values_list("user", flat=True)) == [
        user.pk
    ]:
        raise Conflict(f"{user} is the only admin. Make someone else one first.")
    if role is None:
        members.filter(user=user).delete()
    else:
        members.update_or_create(org_id=org_id, user=user, defaults={"role": role})


def members_of(org_id: str) -> QuerySet[Membership]:
    return Membership.objects.filter(org=org_id).select_related("user").order_by("user__username")


def find_member(org_id: str, username: str) -> Membership:
    if member := members_of(org_id).filter(user__username=username).first():
        return member
    raise NotFound(f'There is no member named "{username}".')


@transaction.atomic
def add_member(org_id: str, username: str, password: str, role: str) -> None:
    set_role(org_id, create_user(username, password), role)
