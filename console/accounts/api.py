"""The caller, and an organisation's members and tokens."""

from datetime import datetime
from typing import Literal

from django.urls import path
from pydantic import BaseModel, Field

from console.accounts import tokens
from console.accounts.models import Token
from console.accounts.organisations import add_member, find_member, members_of, set_role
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


class TokenWithSecret(TokenOut):
    token: str


class RoleChange(Input):
    role: RoleName


class NewMember(RoleChange):
    username: str = Field(pattern=r"^[\w.@+-]{1,150}$")
    password: str = Field(max_length=1000, repr=False)


class MemberOut(BaseModel):
    username: str
    role: RoleName


class Me(View):
    @endpoint(returns=Caller)
    def get(self) -> Json:
        """Who the server takes the caller for."""
        return present(Caller, self.actor)


class Tokens(View):
    @endpoint(returns=list_of(TokenOut), role="admin")
    def get(self) -> Json:
        """List API tokens."""
        return {
            "data": [present(TokenOut, row) for row in Token.objects.filter(org=self.org_id).order_by("pk")]
        }

    @endpoint(body=NewToken, returns=TokenWithSecret, status=201, role="admin")
    def post(self) -> Json:
        """Make a token. This is the only time that it is shown."""
        given = parse(NewToken, self.body)
        row, secret = tokens.create_token(self.org_id, given.name, given.role)
        return present(TokenWithSecret, row, token=secret)


class OneToken(View):
    @endpoint(status=204, role="admin")
    def delete(self, token_id: str) -> None:
        """Revoke a token."""
        tokens.revoke_token(self.org_id, token_id)


class Members(View):
    @endpoint(returns=list_of(MemberOut), role="admin")
    def get(self) -> Json:
        """List members."""
        rows = members_of(self.org_id)
        return {"data": [present(MemberOut, row, username=row.user.username) for row in rows]}

    @endpoint(body=NewMember, returns=MemberOut, status=201, role="admin")
    def post(self) -> Json:
        """Make a user who is a member of this organisation."""
        given = parse(NewMember, self.body)
        add_member(self.org_id, given.username, given.password, given.role)
        return present(MemberOut, given)


class Member(View):
    @endpoint(body=RoleChange, returns=MemberOut, role="admin")
    def patch(self, username: str) -> Json:
        """Change a member's role."""
        member, role = find_member(self.org_id, username), parse(RoleChange, self.body).role
        set_role(self.org_id, member.user, role)
        return {"username": username, "role": role}

    @endpoint(status=204, role="admin")
    def delete(self, username: str) -> None:
        """Remove a member."""
        set_role(self.org_id, find_member(self.org_id, username).user, None)


urlpatterns = [
    path("me", Me.as_view()),
    path("tokens", Tokens.as_view()),
    path("tokens/<str:token_id>", OneToken.as_view()),
    path("members", Members.as_view()),
    path("members/<str:username>", Member.as_view()),
]
