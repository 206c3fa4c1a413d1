"""Getting in before there is an account, with a link that works once."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils import timezone
from django.views import View

from console.accounts.members import set_role
from console.accounts.models import OneTimeLink, Role
from console.accounts.tokens import digest_of
from console.accounts.users import create_user, set_operator
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.pages.base import field_errors
from harnesses_app.pages.refusals import refusal

Purpose = OneTimeLink.Purpose
LIFETIME = timedelta(hours=24)
# No one can choose this name, because of its space.
SOLO_OPERATOR = "solo operator"
_SPENT = "This link has been used, or has expired. `tackroom serve` prints a new one when it starts, if one is needed."


def startup_message(address: str) -> str | None:
    """What the server says when it starts."""
    if settings.TACKROOM_SOLO:
        return (
            f"Django admin, with a link that works once: {address}/enter?key={_new_key(Purpose.SOLO_ADMIN)}"
        )
    if not _anyone_can_log_in():
        return f"Make the first admin, with a link that works once: {address}/setup?key={_new_key(Purpose.FIRST_ADMIN)}"
    return None


def _anyone_can_log_in() -> bool:
    return User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists()


def _new_key(purpose: str) -> str:
    OneTimeLink.objects.filter(expires_at__lt=timezone.now()).delete()
    key = secrets.token_hex(24)
    OneTimeLink.objects.create(digest=digest_of(key), purpose=purpose, expires_at=timezone.now() + LIFETIME)
    return key


def _link(request: HttpRequest, purpose: str) -> QuerySet[OneTimeLink]:
    digest = digest_of(request.GET.get("key", ""))
    return OneTimeLink.objects.filter(digest=digest, purpose=purpose, expires_at__gt=timezone.now())


class EnterAdmin(View):
    def get(self, request: HttpRequest) -> HttpResponse:
        if not (settings.TACKROOM_SOLO and _link(request, Purpose.SOLO_ADMIN).delete()[0]):
            return refusal(request, 403, _SPENT)
        powers = {"is_superuser": True, "is_staff": True, "password": make_password(None)}
        login(request, User.objects.get_or_create(username=SOLO_OPERATOR, defaults=powers)[0])
        return HttpResponseRedirect("/admin/")


class FirstAdmin(View):
    def get(self, request: HttpRequest) -> HttpResponse:
        if _anyone_can_log_in() or not _link(request, Purpose.FIRST_ADMIN).exists():
            return refusal(request, 403, _SPENT)
        return render(request, "accounts/setup.html")

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            with transaction.atomic():
                if not _link(request, Purpose.FIRST_ADMIN).delete()[0] or _anyone_can_log_in():
                    return refusal(request, 403, _SPENT)
                name, password = (
                    request.POST.get("username", "").replace("\0", "").strip(),
                    request.POST.get("password", ""),
                )
                actor = Actor(settings.DEFAULT_ORGANISATION_ID, name)
                user = create_user(actor, name, password)
                set_operator(actor, user, is_operator=True)
                set_role(actor, user, Role.ADMIN)
        except UserError as error:
            return render(
                request, "accounts/setup.html", {"errors": field_errors(error), "values": request.POST}
            )
        login(request, user)
        return HttpResponseRedirect("/")
