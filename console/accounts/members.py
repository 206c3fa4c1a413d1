"""Who belongs to an organisation, and with which role."""

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from console.accounts.changes import record_change
from console.accounts.models import FormerMember, Membership, Organisation, Role
from console.accounts.remaining_access import RemainingAccess, is_above, remaining_access
from console.accounts.users import create_user
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, NotFound, UserError


def members_of(org_id: str) -> QuerySet[Membership]:
    return Membership.objects.filter(org=org_id).select_related("user").order_by("user__username")


def former_members_of(org_id: str) -> QuerySet[FormerMember]:
    return FormerMember.objects.filter(org=org_id).select_related("user").order_by("user__username")


def operators_outside(org_id: str) -> QuerySet[User]:
    """The operators who can log in and are not members. They have full access all the same."""
    operators = User.objects.filter(is_superuser=True, is_active=True).order_by("username")
    return operators.exclude(memberships__org=org_id).exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)


def find_member(org_id: str, username: str) -> Membership:
    if member := members_of(org_id).filter(user__username=username).first():
        return member
    raise NotFound(f'There is no member named "{username}".')


def role_of(org_id: str, user: User) -> str | None:
    return Membership.objects.filter(org=org_id, user=user).values_list("role", flat=True).first()


def lock_members(org_id: str) -> None:
    """Until this transaction ends, nobody else changes the organisation's members."""
    Organisation.objects.select_for_update(no_key=True).get(pk=org_id)


def check_an_admin_stays(org_id: str, user: User, role: str | None) -> None:
    admins = Membership.objects.filter(org=org_id, role=Role.ADMIN).values_list("user", flat=True)
    if role != Role.ADMIN and list(admins) == [user.pk]:
        raise Conflict(f"{user} is the only admin. Make someone else one first.")


@transaction.atomic
def set_role(actor: Actor, user: User, role: str | None) -> RemainingAccess:
    """No role removes the member. The last admin stays."""
    lock_members(actor.org_id)
    check_an_admin_stays(actor.org_id, user, role)
    before = role_of(actor.org_id, user)
    if role is None:
        Membership.objects.filter(org=actor.org_id, user=user).delete()
    else:
        Membership.objects.update_or_create(org_id=actor.org_id, user=user, defaults={"role": role})
    return record_role_change(actor, user, before, role)


def record_role_change(actor: Actor, user: User, before: str | None, role: str | None) -> RemainingAccess:
    if role is not None:
        FormerMember.objects.filter(org=actor.org_id, user=user).delete()
        if role != before:
            record_change(actor, f"gave {user} the {role} role")
    elif before is not None:
        FormerMember.objects.get_or_create(org_id=actor.org_id, user=user)
        record_change(actor, f"removed {user}")
    remaining = remaining_access(actor.org_id, user, role)
    if is_above(before, role):
        return remaining
    # Someone who has lost nothing is no reason to doubt the tokens that have no known maker.
    return RemainingAccess(user, role, remaining.tokens, unknown_tokens=[])


@transaction.atomic
def add_member(actor: Actor, username: str, password: str | None, role: str) -> RemainingAccess:
    """Make a new account, or with no password, let a former member back in.

    An existing account never gets a password here, because it may also belong to another organisation.
    """
    lock_members(actor.org_id)
    if members_of(actor.org_id).filter(user__username=username).exists():
        raise Conflict(f"{username} is already a member.", field="username")
    former = former_members_of(actor.org_id).filter(user__username=username).first()
    if former is None:
        if password is None:
            raise UserError("A new member needs a first password.", field="password")
        return set_role(actor, create_user(actor, username, password), role)
    if password is not None:
        raise Conflict(
            f"{username} was a member before, and still has an account. "
            "To add them again, leave out the password: they keep their own.",
            field="username",
        )
    return set_role(actor, former.user, role)
