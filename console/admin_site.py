from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse

from harnesses_app.pages.refusals import refusal


class OperatorSite(AdminSite):
    """It shows every organisation and can name host commands, so it is for superusers alone."""

    site_header = site_title = "Tackroom admin"
    index_title = "Every organisation's data"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and bool(getattr(request.user, "is_superuser", False))

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """Through the console's own page, which limits guesses."""
        if request.user.is_authenticated and not self.has_permission(request):
            return refusal(
                request,
                403,
                "Django admin is only for the server's operators. One of them can make you an operator.",
            )
        return redirect_to_login(request.GET.get("next", "/admin/"))
