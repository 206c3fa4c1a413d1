"""The answer to a request that cannot be served: what happened, and what to do next."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme

from harnesses_app.api.errors import error_response

_TITLES = {
    401: "Log in first",
    403: "Not allowed",
    404: "Not found",
    405: "Not a page",
    409: "Something else came first",
    413: "Too large",
    500: "Something broke",
    503: "Not available",
}


class Step(NamedTuple):
    label: str
    address: str


_OVERVIEW = Step("Go to the overview", "/")
# The list that a thing belongs to, by the first part of its address.
_LISTS = {
    **{
        name: Step(f"See all {name}", f"/{name}")
        for name in ("packs", "runs", "comparisons", "experiments", "plans", "harnesses", "agents")
    },
    "capabilities": Step("See all capabilities", "/capabilities"),
    "playground": Step("See all sessions", "/playground"),
    "explanations": Step("See all comparisons", "/comparisons"),
    "trials": Step("See all runs", "/runs"),
    **dict.fromkeys(("history", "answers", "stats"), Step("See all cases", "/stats")),
    "health": Step("See every agent's health", "/health"),
    "settings": Step("Go to your account", "/settings/account"),
}


def refusal(
    request: HttpRequest, status: int, message: str, *, title: str = "", unsaved: Sequence[str] = ()
) -> HttpResponse:
    """JSON for the API, else a page that needs no database. `unsaved` is typed text that has no form to go back to."""
    if not is_for_page(request):
        return error_response(status, message)
    context = {
        "request": request,
        "title": title or _TITLES.get(status, "That did not work"),
        "message": message,
        "steps": _next_steps(request, status, is_form_gone=bool(unsaved)),
        "unsaved": unsaved,
    }
    # Another account may be allowed. A 403 with a title of its own is about something else.
    if status == 403 and not title and not settings.TACKROOM_SOLO:
        if settings.SESSION_COOKIE_NAME in request.COOKIES:
            context["csrf_token"] = get_token(request)
        else:
            context["steps"] = [_log_in(request)]
    headers = {"Content-Security-Policy": settings.CONTENT_SECURITY_POLICY, "Cache-Control": "no-store"}
    return HttpResponse(render_to_string("error.html", context), status=status, headers=headers)


def is_for_page(request: HttpRequest) -> bool:
    if request.path == "/api/v1/docs":
        return "text/html" in request.headers.get("Accept", "")
    return not request.path.startswith("/api/")


def wrong_method(request: HttpRequest, allowed: Sequence[str]) -> HttpResponse:
    message = "This address does not take that kind of request."
    if request.method == "GET":
        message = (
            "This address only receives a form, and has nothing to show. Use the button that sends the form."
        )
    response = refusal(request, 405, message)
    response["Allow"] = ", ".join(allowed)
    return response


def _next_steps(request: HttpRequest, status: int, *, is_form_gone: bool) -> list[Step]:
    """The most useful comes first."""
    if status == 401:
        return [_log_in(request)]
    here, before = request.get_full_path(), _page_before(request)
    the_list = _LISTS.get(request.path.strip("/").partition("/")[0])
    if request.method == "POST":
        # A link loads the form afresh, with a valid CSRF token, and forms.js puts the typed text back.
        back = Step("Back to the form", before or here)
        steps = (
            [the_list, None if is_form_gone else back, _OVERVIEW]
            if status == 404
            else [back, the_list, _OVERVIEW]
        )
    else:
        again = Step("Try again", here) if status in (409, 500, 503) else None
        earlier = Step("Go back", before) if before and before != here else None
        steps = [the_list, earlier] if status == 404 else [earlier, the_list]
        steps = [again, *(step for step in (*steps, _OVERVIEW) if step and step.address != here)]
    by_address: dict[str, Step] = {}
    for step in steps:
        if step and _is_local(step.address):
            by_address.setdefault(step.address, step)
    return list(by_address.values())


def _log_in(request: HttpRequest) -> Step:
    is_worth_returning_to = request.method == "GET" and request.path not in ("/setup", "/enter")
    query = f"?{urlencode({'next': request.get_full_path()})}" if is_worth_returning_to else ""
    return Step("Log in", f"{settings.LOGIN_URL}{query}")


def _page_before(request: HttpRequest) -> str | None:
    try:
        referrer = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return None
    if referrer.netloc != request.headers.get("Host"):
        return None
    return referrer.path + (f"?{referrer.query}" if referrer.query else "")


def _is_local(address: str) -> bool:
    return address.startswith("/") and url_has_allowed_host_and_scheme(address, allowed_hosts=None)
