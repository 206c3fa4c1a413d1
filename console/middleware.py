"""Middleware that is not about who is calling."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from harnesses_app.core.connections import release_connection

Next = Callable[[HttpRequest], HttpResponse]


def release_connections(get_response: Next) -> Next:
    """Django would keep a request's connection until the client has read the whole answer, however slowly."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            return get_response(request)
        finally:
            release_connection()

    return middleware
