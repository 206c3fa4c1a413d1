"""Logging in, with a limit on guesses."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from console.accounts.lockouts import attempt_key, name_key
from console.accounts.login_address import login_address
from console.accounts.models import LoginAttempt

WINDOW = timedelta(minutes=15)
PER_NAME, PER_ADDRESS = 5, 50
# A signed cookie names the user who last logged in with this browser.
BROWSER_COOKIE = "tackroom_browser"
BROWSER_KEPT = timedelta(days=365)


class Login(LoginView):
    template_name = "accounts/login.html"

    def post(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        form = self.get_form()
        name = form.fields["username"].to_python(request.POST.get("username")) or ""
        limits = {name_key(name): PER_NAME}
        # Many people can share an address, and one of them must not be able to lock the others out.
        if not _has_logged_in_here(request, name):
            limits[attempt_key("address", login_address(request))] = PER_ADDRESS
        LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
        # Counted before the password is checked, so that guesses sent together cannot all slip through.
        attempts = LoginAttempt.objects.filter(
            pk__in=[LoginAttempt.objects.create(key=key).pk for key in limits]
        )
        exceeded = [
            key for key, limit in limits.items() if LoginAttempt.objects.filter(key=key).count() > limit
        ]
        if exceeded:
            attempts.delete()
            context = self.get_context_data(
                form=self.get_form_class()(request),
                is_throttled=True,
                is_name_alone=exceeded == [name_key(name)],
            )
            return self.render_to_response(context, status=429, headers={"Retry-After": str(WINDOW.seconds)})
        if not form.is_valid():
            return self.form_invalid(form)
        (attempts | LoginAttempt.objects.filter(key=name_key(name))).delete()
        response = self.form_valid(form)
        _remember_browser(response, name)
        return response


def _has_logged_in_here(request: HttpRequest, name: str) -> bool:
    remembered = request.get_signed_cookie(BROWSER_COOKIE, default=None, max_age=BROWSER_KEPT)
    return remembered == attempt_key("browser", name)


def _remember_browser(response: HttpResponse, name: str) -> None:
    response.set_signed_cookie(
        BROWSER_COOKIE,
        attempt_key("browser", name),
        max_age=BROWSER_KEPT,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
