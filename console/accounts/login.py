"""Logging in, with a limit on guesses."""

import hashlib
from datetime import timedelta
from typing import Any

from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from console.accounts.models import LoginAttempt

WINDOW = timedelta(minutes=15)
PER_NAME, PER_ADDRESS = 5, 50


class Login(LoginView):
    template_name = "accounts/login.html"

    def post(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        form = self.get_form()
        name = form.fields["username"].to_python(request.POST.get("username")) or ""
        limits = {
            _key("name", name.casefold()): PER_NAME,
            _key("address", request.META["REMOTE_ADDR"]): PER_ADDRESS,
        }
        LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
        # Counted before the password is checked, so that guesses sent together cannot all slip through.
        attempts = LoginAttempt.objects.filter(
            pk__in=[LoginAttempt.objects.create(key=key).pk for key in limits]
        )
        if any(LoginAttempt.objects.filter(key=key).count() > limit for key, limit in limits.items()):
            attempts.delete()
            context = self.get_context_data(form=self.get_form_class()(request), is_throttled=True)
            return self.render_to_response(context, status=429, headers={"Retry-After": str(WINDOW.seconds)})
        if not form.is_valid():
            return self.form_invalid(form)
        (attempts | LoginAttempt.objects.filter(key=next(iter(limits)))).delete()
        return self.form_valid(form)


def _key(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind} {value}".encode(errors="replace")).hexdigest()
