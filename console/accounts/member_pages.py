"""The page of an organisation's members."""

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from console.accounts import members
from console.accounts.api import NewMember, RoleChange
from console.accounts.models import Membership
from console.accounts.remaining_access import RemainingAccess, is_above, remaining_access
from console.accounts.tokens import revoke_token
from console.accounts.users import check_username
from harnesses_app.core.actor import ROLES
from harnesses_app.lib.errors import Conflict, Stale, UserError
from harnesses_app.lib.text import counted
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page


class Members(Page):
    section = "settings"
    reading_role = writing_role = "admin"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(
            "settings/members.html",
            tab="members",
            rows=members.members_of(self.org_id),
            operators=members.operators_outside(self.org_id),
            former_members=members.former_members_of(self.org_id),
            roles=ROLES,
        )

    def do_add(self) -> HttpResponse:
        username, password = self.typed.get("username", "").strip(), self.typed.get("password") or None
        check_username(username)
        given = parse(NewMember, {"username": username, "password": password, "role": self.typed.get("role")})
        remaining = members.add_member(self.actor, given.username, given.password, given.role)
        if password is None:
            return self._added_again(remaining)
        return self.done(f"{remaining.user} can now log in.")

    def do_add_again(self) -> HttpResponse:
        former = members.former_members_of(self.org_id).filter(user=self._user_id()).first()
        if former is None:
            raise Conflict("That person is no longer among the former members, so nothing was changed.")
        return self._added_again(members.add_member(self.actor, former.user.username, None, self._new_role()))

    def do_role(self) -> HttpResponse:
        return self._change(self._new_role())

    def do_remove(self) -> HttpResponse:
        return self._change(None)

    @transaction.atomic
    def _change(self, role: str | None) -> HttpResponse:
        members.lock_members(self.org_id)
        member = self._member_as_shown(role)
        members.check_an_admin_stays(self.org_id, member.user, role)
        revoked = []
        if is_above(member.role, role):
            remaining = remaining_access(self.org_id, member.user, role)
            token_ids = {token.pk for token in (*remaining.tokens, *remaining.unknown_tokens)}
            # This also asks again if they have made another token since the question was shown.
            has_unseen_tokens = not token_ids <= set(self.request.POST.getlist("shown_tokens"))
            if has_unseen_tokens or (role is None and "is_confirmed" not in self.typed):
                return self.show(
                    "settings/member_change.html", tab="members", member=member, remaining=remaining
                )
            revoked = sorted(token_ids & set(self.request.POST.getlist("revoke")))
        for token_id in revoked:
            revoke_token(self.actor, token_id)
        remaining = members.set_role(self.actor, member.user, role)
        sentences = [
            f"{member.user} has the {role} role." if role else f"{member.user} is no longer a member."
        ]
        if revoked:
            sentences.append(f"You revoked {counted(len(revoked), 'token')}.")
        return self.done(" ".join(sentences + remaining.warnings), self._next_page(member.user, remaining))

    def _member_as_shown(self, wanted_role: str | None) -> Membership:
        member = members.members_of(self.org_id).filter(user=self._user_id()).first()
        if member is None:
            raise Stale("That member was removed after this page was shown, so nothing was changed.")
        if member.role not in (self.typed.get("shown_role"), wanted_role):
            raise Stale(
                f"Nothing was changed, because {member.user} was given the {member.role} role after this "
                "page was shown. If you still want your change, make it again."
            )
        return member

    def _next_page(self, user: User, remaining: RemainingAccess) -> str:
        has_lost_this_page = (
            user == self.request.user and remaining.role != "admin" and not remaining.is_operator
        )
        return "/" if has_lost_this_page else ""

    def _added_again(self, remaining: RemainingAccess) -> HttpResponse:
        said = (
            f"{remaining.user} is a member again, with the {remaining.role} role, and keeps their password."
        )
        return self.done(" ".join([said, *remaining.warnings]))

    def _new_role(self) -> str:
        return parse(RoleChange, {"role": self.typed.get("new_role")}).role

    def _user_id(self) -> int:
        try:
            return int(self.typed.get("member", ""))
        except ValueError:
            raise UserError("This form is out of date, so nothing was changed. Try again below.") from None
