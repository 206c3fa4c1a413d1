"""The answer to a request that cannot be served."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from harnesses_app.api.errors import error_response

_TITLES = {403: "Not allowed", 404: "Not found", 500: "Something broke", 503: "Not available"}


def refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """JSON for the API, else a page that needs no database."""
    if request.path.startswith("/api/"):
        return error_response(status, message)
    context = {"title": _TITLES.get(status, "That did not work"), "message": message}
    return HttpResponse(render_to_string("error.html", context | {"request": request}), status=status)
