from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from console.accounts.login import Login
from harnesses_app.api.errors import error_response

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api-docs")),
    path("login", Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(next_page="login"), name="logout"),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/v1/docs", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    path("api/v1/", include("harnesses_app.api.urls")),
    path("api/v1/", include("evals_app.api.urls")),
    path("api/v1/", include("console.accounts.api")),
]


def handler400(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(400, "The request could not be read.")


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    hint = "No route ends in a slash." if request.path.endswith("/") else "/api/v1/docs lists the routes."
    return error_response(404, f"There is nothing at this address. {hint}")


def handler500(request: HttpRequest) -> HttpResponse:
    return error_response(500, "Tackroom failed unexpectedly. The server's log has the details.")
