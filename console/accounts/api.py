"""The caller, and an organisation's members and tokens."""

import json
from datetime import datetime
from typing import Literal

from django.urls import path
from pydantic import BaseModel, Field

from console.accounts import tokens
from console.accounts.members import add_member, find_member, members_of, set_role
from console.accounts.remaining_access import RemainingAccess, tokens_with_warnings
from harnesses_app.api.base import View, endpoint, list_of, present
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

RoleName = Literal["viewer", "editor", "admin"]


class Caller(BaseModel):
    org_id: str
    name: str
    role: RoleName


class NewToken(Input):
    name: str
    role: RoleName = "editor"


class TokenOut(BaseModel):
    id: str
    name: str
    role: RoleName
    hint: str
    created_at: datetime
    last_used_at: datetime | None
    created_by: str | None = Field(description="Null for a token from a release that did not record it.")
    warning: str | None = Field(description="Set if the token can do more than its maker now can.")


class TokenWithSecret(TokenOut):
    token: str


class RoleChange(Input):
    role: RoleName


class NewMember(RoleChange):
    username: str = Field(pattern=r"^[\w.@+-]{1,150}$")
    password: str | None = Field(
        None,
        max_length=1000,
        repr=False,
        description="Leave it out for a former member, who keeps their own.",
    )


class MemberOut(BaseModel):
    username: str
    role: RoleName
    is_operator: bool = Field(description="An operator has full access, whatever their role.")


class ChangedMember(MemberOut):
    warnings: list[str] = Field(description="The access that they keep beyond this role.")


def _changed_member(remaining: RemainingAccess) -> Json:
    return present(ChangedMember, remaining, username=remaining.user.username)


class Me(View):
    @endpoint(returns=Caller)
    def get(self) -> Json:
        """Who the server takes the caller for."""
        return present(Caller, self.actor)


class Tokens(View):
    @endpoint(returns=list_of(TokenOut), role="admin")
    def get(self) -> Json:
        """List API tokens."""
        rows = tokens_with_warnings(self.org_id)
        return {"data": [present(TokenOut, row, warning=warning) for row, warning in rows]}

    @endpoint(body=NewToken, returns=TokenWithSecret, status=201, role="admin")
    def post(self) -> Json:
        """Make a token. This is the only time that it is shown."""
        given = parse(NewToken, self.body)
        row, secret = tokens.create_token(self.actor, given.name, given.role)
        return present(TokenWithSecret, row, token=secret, warning=None)


class OneToken(View):
    @endpoint(status=204, role="admin")
    def delete(self, token_id: str) -> None:
        """Revoke a token."""
        tokens.revoke_token(self.actor, token_id)


class Members(View):
    @endpoint(returns=list_of(MemberOut), role="admin")
    def get(self) -> Json:
        """List members."""
        rows = members_of(self.org_id)
        return {
            "data": [
                present(MemberOut, row, username=row.user.username, is_operator=row.user.is_superuser)
                for row in rows
            ]
        }

    @endpoint(body=NewMember, returns=ChangedMember, status=201, role="admin")
    def post(self) -> Json:
        """Make a user who is a member of this organisation, or add a former member again."""
        given = parse(NewMember, self.body)
        return _changed_member(add_member(self.actor, given.username, given.password, given.role))


class Member(View):
    @endpoint(body=RoleChange, returns=ChangedMember, role="admin")
    def patch(self, username: str) -> Json:
        """Change a member's role."""
        member, role = find_member(self.org_id, username), parse(RoleChange, self.body).role
        return _changed_member(set_role(self.actor, member.user, role))

    @endpoint(status=204, role="admin")
    def delete(self, username: str) -> None:
        """Remove a member. If they keep any access, the header X-Warnings is a JSON list that says what."""
        remaining = set_role(self.actor, find_member(self.org_id, username).user, None)
        if remaining.warnings:
            self.headers["X-Warnings"] = json.dumps(remaining.warnings)


urlpatterns = [
    path("me", Me.as_view()),
    path("tokens", Tokens.as_view()),
    path("tokens/<str:token_id>", OneToken.as_view()),
    path("members", Members.as_view()),
    path("members/<str:username>", Member.as_view()),
]
