import sys

from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from console.accounts.login import Login
from harnesses_app.core.outages import UNAVAILABLE, is_outage
from harnesses_app.pages.refusals import refusal

admin.autodiscover()

urlpatterns = [
    path("login", Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(next_page="login"), name="logout"),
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
    return refusal(request, 400, "The request could not be read.")


def handler403(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 403, "That is not allowed.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(
        request, 403, "The form has expired, or came from another site. Go back, reload it and try again."
    )


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    hint = "/api/v1/docs lists the routes." if request.path.startswith("/api/") else ""
    hint = "No route ends in a slash." if request.path.endswith("/") else hint
    return refusal(request, 404, f"There is nothing at this address. {hint}".strip())


def handler500(request: HttpRequest) -> HttpResponse:
    if is_outage(sys.exception()):
        return refusal(request, 503, UNAVAILABLE)
    return refusal(request, 500, "Tackroom failed unexpectedly. The server's log has the details.")
