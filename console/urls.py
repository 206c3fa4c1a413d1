import sys
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from console.accounts.login import Login
from harnesses_app.core.outages import UNAVAILABLE, is_outage
from harnesses_app.pages.refusals import is_for_page, refusal, wrong_method

admin.autodiscover()


class Logout(LogoutView):
    next_page = "login"

    def http_method_not_allowed(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return wrong_method(request, ["POST", "OPTIONS"])


urlpatterns = [
    path("login", Login.as_view(), name="login"),
    path("logout", Logout.as_view(), name="logout"),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/v1/docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    path("api/v1/", include("harnesses_app.api.urls")),
    path("api/v1/", include("evals_app.api.urls")),
    path("api/v1/", include("console.accounts.api")),
    path("", include("harnesses_app.pages.urls")),
    path("", include("evals_app.pages.urls")),
    path("", include("console.accounts.pages")),
    path("admin/", admin.site.urls),
    path("admin", RedirectView.as_view(url="/admin/")),
]


def handler400(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, TooManyFieldsSent):
        limit = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
        return refusal(request, 400, f"The request has more than the limit of {limit:,} fields.")
    return refusal(request, 400, "The request could not be read.")


def handler403(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 403, "That is not allowed.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = (
        "Nothing was done, because the form is from before your latest login, came from another site, or was sent "
        "without cookies. Open the form again, and send it from there."
    )
    return refusal(request, 403, message, title="The form has expired")


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_for_page(request):
        hint = "Try it without the last slash." if request.path.endswith("/") else "Check its spelling."
    else:
        hint = "No route ends in a slash." if request.path.endswith("/") else "/api/v1/docs lists the routes."
    return refusal(request, 404, f"There is nothing at this address. {hint}")


def handler500(request: HttpRequest) -> HttpResponse:
    if is_outage(sys.exception()):
        return refusal(request, 503, UNAVAILABLE)
    return refusal(request, 500, "Tackroom failed unexpectedly. The server's log has the details.")
