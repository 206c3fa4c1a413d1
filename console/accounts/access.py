"""Who is calling. Every route is closed unless it is listed here, so a new one cannot be left open by mistake."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.db import DatabaseError, InterfaceError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.shortcuts import render

from console.accounts.models import Membership, Organisation
from console.accounts.tokens import find_token
from harnesses_app.api.errors import error_response
from harnesses_app.core.activity_log import logger
from harnesses_app.core.actor import Actor
from harnesses_app.core.outages import UNAVAILABLE
from harnesses_app.pages.receipts import ORG_FIELD
from harnesses_app.pages.refusals import refusal

Next = Callable[[HttpRequest], HttpResponse]
OPEN_PATHS = ("/login", "/logout", "/setup")
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
# organisation.js sets it when a link is followed, to the organisation of the page that the link was on.
LINK_COOKIE = "tackroom_link_org"
_FORWARDING = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")


class Denied(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class NoOrganisation(Denied):
    def __init__(self) -> None:
        super().__init__(403, "You belong to no organisation.")


def screen_requests(get_response: Next) -> Next:
    """Answer the health check, refuse unknown hosts and NUL characters, and set the content security policy."""

    def middleware(request: HttpRequest) -> HttpResponse:
        # A probe calls by whatever address it has, so this comes before the check of the host.
        if request.path == "/healthz":
            return _health()
        try:
            request.get_host()
        except DisallowedHost:
            advice = (
                "Solo mode answers only to localhost."
                if settings.TACKROOM_SOLO
                else "Add it to TACKROOM_ALLOWED_HOSTS."
            )
            return refusal(request, 400, f"This server does not answer to that host name. {advice}")
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refusal(request, 400, "The address holds a NUL character.")
        response = get_response(request)
        response.setdefault("Content-Security-Policy", settings.CONTENT_SECURITY_POLICY)
        return response

    return middleware


def _health() -> HttpResponse:
    try:
        connection.cursor().execute("SELECT 1")
    except (DatabaseError, InterfaceError):
        logger.exception("The health check failed")
        return error_response(503, "The database is not available.")
    return JsonResponse({"status": "ok"})


def identify(get_response: Next) -> Next:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if settings.TACKROOM_SOLO:
                vars(request)["actor"] = _solo_actor(request)
            elif request.path not in OPEN_PATHS:
                vars(request)["actor"] = _team_actor(request)
        except Denied as denial:
            return _refuse(request, denial)
        except (DatabaseError, InterfaceError):
            logger.exception("A request failed")
            return refusal(request, 503, UNAVAILABLE)
        response = get_response(request)
        if LINK_COOKIE in request.COOKIES and (_opens_a_page(request) or request.method == "POST"):
            response.delete_cookie(LINK_COOKIE)
        return response

    return middleware


def _opens_a_page(request: HttpRequest) -> bool:
    return (
        request.method == "GET"
        and "HX-Request" not in request.headers
        and not request.path.startswith("/api/")
    )


def _refuse(request: HttpRequest, denial: Denied) -> HttpResponse:
    if not request.path.startswith("/api/"):
        if denial.status == 401:
            return _to_login(request)
        # A page that updates itself would otherwise go on showing an organisation that its reader has left.
        if request.method == "GET" and request.headers.get("HX-Request") and not settings.TACKROOM_SOLO:
            return HttpResponse(headers={"HX-Redirect": "/"})
        if isinstance(denial, NoOrganisation):
            return render(request, "accounts/no_organisation.html", status=403)
    response = refusal(request, denial.status, denial.message)
    if denial.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def _to_login(request: HttpRequest) -> HttpResponse:
    # A page that updates itself would otherwise take the login form for its new content.
    if request.headers.get("HX-Request"):
        return HttpResponse(headers={"HX-Refresh": "true"})
    return redirect_to_login(request.get_full_path())


def _solo_actor(request: HttpRequest) -> Actor:
    """With no login, the only defence is that the caller is a program on this machine, and not a web page."""
    if any(name in request.headers for name in _FORWARDING):
        raise Denied(403, "This request came through a proxy, which needs team mode. Set TACKROOM_AUTH=on.")
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
    is_link = (
        request.method == "GET"
        and request.headers.get("Sec-Fetch-Dest") == "document"
        and "/api/" not in request.path
    )
    if (origin and origin != f"http://{request.get_host()}") or (
        site not in ("none", "same-origin") and not is_link
    ):
        raise Denied(403, "A page on another site cannot call this server.")
    if request.headers.get("X-Org-Id", settings.DEFAULT_ORGANISATION_ID) != settings.DEFAULT_ORGANISATION_ID:
        raise Denied(403, "Solo mode has only the default organisation.")
    return Actor(settings.DEFAULT_ORGANISATION_ID, "local user")


def _team_actor(request: HttpRequest) -> Actor:
    wanted = request.headers.get("X-Org-Id")
    if written := request.headers.get("Authorization", "").strip():
        token = find_token(written[7:].strip() if written.lower().startswith("bearer ") else written)
        if token is None:
            raise Denied(401, "The token is not valid. An admin can make one with `tackroom tokens create`.")
        if wanted and wanted != token.org_id:
            raise Denied(403, "The token belongs to another organisation.")
        return Actor(token.org_id, f"{token.name} (token)", token.role, user_id=token.maker_id)
    if not request.user.is_authenticated:
        raise Denied(401, "Log in, or send a token in the Authorization header.")
    # DRF exempts its views from this check, which a cookie needs and a token does not.
    if request.path.startswith("/api/") and CsrfViewMiddleware(HttpResponse).process_view(
        request, HttpResponse, (), {}
    ):
        raise Denied(403, "The CSRF token is missing or wrong. Scripts should use an API token.")
    if wanted or not (form_org := _org_of_form(request)):
        return _member(request, wanted)
    actor = _member(request, form_org)
    # Another tab may have switched since the form was shown. The page that follows is of the form's organisation.
    request.session["org_id"] = form_org
    return actor


def _org_of_form(request: HttpRequest) -> str | None:
    is_form = request.method == "POST" and not request.path.startswith("/api/")
    return request.POST.get(ORG_FIELD) if is_form else None


def _member(request: HttpRequest, wanted: str | None) -> Actor:
    user = request.user
    roles = dict(Membership.objects.filter(user=user.pk).order_by("pk").values_list("org", "role"))
    is_operator = bool(getattr(user, "is_superuser", False))
    if is_operator:
        roles = dict.fromkeys(
            [*roles, *Organisation.objects.order_by("pk").values_list("pk", flat=True)], "admin"
        )
    if not roles:
        raise NoOrganisation
    chosen = request.session.get("org_id", "")
    if chosen not in roles:
        chosen = next(iter(roles))
    linked = request.COOKIES.get(LINK_COOKIE, "")
    if not wanted and _opens_a_page(request) and linked in roles and linked != chosen:
        # Another tab has switched since the link was shown.
        chosen = request.session["org_id"] = linked
    org_id = wanted or chosen
    if org_id not in roles:
        raise Denied(403, "You are not a member of that organisation.")
    return Actor(org_id, user.get_username(), roles[org_id], is_operator, user.pk)
