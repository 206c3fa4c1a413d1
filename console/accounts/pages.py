"""Settings: one's own account, and an organisation's tokens."""

from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.functional import SimpleLazyObject

from console.accounts import one_time_links, tokens, users
from console.accounts.api import NewToken
from console.accounts.member_pages import Members
from console.accounts.models import Organisation
from console.accounts.remaining_access import tokens_with_warnings
from harnesses_app.core.actor import ROLES
from harnesses_app.lib.errors import Forbidden, NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page

NAVIGATION = [
    ("", [("overview", "Overview", "/")]),
    (
        "Test",
        [
            ("packs", "Packs", "/packs"),
            ("runs", "Runs", "/runs"),
            ("comparisons", "Comparisons", "/comparisons"),
            ("experiments", "Experiments", "/experiments"),
            ("stats", "Statistics", "/stats"),
            ("health", "Health", "/health"),
        ],
    ),
    (
        "Build",
        [
            ("models", "Models", "/models"),
            ("harnesses", "Harnesses", "/harnesses"),
            ("agents", "Agents", "/agents"),
            ("capabilities", "Capabilities", "/capabilities"),
            ("playground", "Playground", "/playground"),
            ("plans", "Planner", "/plans"),
        ],
    ),
    ("Manage", [("settings", "Settings", "/settings/account"), ("api", "API docs", "/api/v1/docs")]),
]


def navigation(request: HttpRequest) -> Json:
    """A context processor."""
    actor = vars(request).get("actor")
    is_team = actor and not settings.TACKROOM_SOLO
    organisation = (
        SimpleLazyObject(lambda: Organisation.objects.get(pk=actor.org_id).name) if actor and is_team else ""
    )
    return {"navigation": NAVIGATION, "organisation": organisation, "is_solo": settings.TACKROOM_SOLO}


class Account(Page):
    section = "settings"
    writing_role = "viewer"

    def get(self, request: HttpRequest) -> HttpResponse:
        choices = list(self._organisations().values_list("pk", "name"))
        return self.show("settings/account.html", tab="account", choices=choices, values={"org": self.org_id})

    def do_switch(self) -> HttpResponse:
        if not (chosen := self._organisations().filter(pk=self.typed.get("org")).first()):
            raise NotFound("You are not a member of that organisation.", field="org")
        self.request.session["org_id"] = chosen.pk
        return self.done(f"You are now in {chosen}.", "/")

    def do_password(self) -> HttpResponse:
        if not isinstance(user := self.request.user, User):
            raise Forbidden("Log in to change your password.")
        if not user.check_password(self.request.POST.get("current", "")):
            raise UserError("That is not your current password.", field="current")
        users.set_password(self.actor, user, self.request.POST.get("password", ""))
        update_session_auth_hash(self.request, user)
        return self.done("Your password is changed.")

    def _organisations(self) -> QuerySet[Organisation]:
        everyone = Organisation.objects.order_by("name")
        return (
            everyone
            if self.actor.is_operator
            else everyone.filter(memberships__user=self.request.user.pk or 0)
        )


class Tokens(Page):
    section = "settings"
    reading_role = writing_role = "admin"

    def get(self, request: HttpRequest, secret: str = "") -> HttpResponse:
        rows = tokens_with_warnings(self.org_id)
        return self.show("settings/tokens.html", tab="tokens", rows=rows, roles=ROLES, secret=secret)

    def do_create(self) -> HttpResponse:
        given = parse(NewToken, {name: self.typed.get(name) for name in NewToken.model_fields})
        _, secret = tokens.create_token(self.actor, given.name, given.role)
        self.mark_done(
            f"The token {given.name} was already made, and a token is shown only once. "
            "If you did not copy it, revoke it and make another."
        )
        return self.get(self.request, secret)

    def do_revoke(self) -> HttpResponse:
        try:
            tokens.revoke_token(self.actor, self.typed.get("id", ""))
        except NotFound:
            return self.done("The token was already revoked.")
        return self.done("The token is revoked.")


urlpatterns = [
    path("settings/account", Account.as_view()),
    path("settings/members", Members.as_view()),
    path("settings/tokens", Tokens.as_view()),
    path("setup", one_time_links.FirstAdmin.as_view()),
    path("enter", one_time_links.EnterAdmin.as_view()),
]
