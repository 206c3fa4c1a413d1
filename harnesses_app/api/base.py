"""What every view shares: roles, parsing, paging and the OpenAPI description."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, get_origin

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field, create_model
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from harnesses_app.api.errors import ErrorBody
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Stale, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.tools import plain_schema

Handler = Callable[..., Any]


class View(APIView):
    @property
    def actor(self) -> Actor:
        actor: Actor = vars(self.request._request)["actor"]
        return actor

    @property
    def org_id(self) -> str:
        return self.actor.org_id

    @property
    def registry(self) -> Registry:
        registry: Registry = vars(self).setdefault("_registry", Registry(self.org_id))
        return registry

    @property
    def body(self) -> Json:
        if not isinstance(self.request.data, dict):
            raise UserError("The body must be a JSON object.")
        return dict(self.request.data)

    @property
    def based_on(self) -> int | None:
        """The revision that If-Match names."""
        written = self.request.headers.get("If-Match", "*").strip()
        if match := re.fullmatch(r'(?:W/)?"?([0-9]{1,9})"?', written):
            return int(match[1])
        if written != "*":
            raise Stale("If-Match does not hold an ETag of this resource. Read it again, then save.")
        return None


def endpoint(
    *,
    body: Any = None,
    query: type[BaseModel] | None = None,
    returns: Any = None,
    status: int = 200,
    role: str | None = None,
) -> Callable[[Handler], Handler]:
    """Reading needs a viewer and all else an editor, unless `role` says otherwise. The docstring describes the route."""

    def decorate(handler: Handler) -> Handler:
        needed = role or ("viewer" if handler.__name__ == "get" else "editor")

        @wraps(handler)
        def view(self: View, request: Request, **arguments: Any) -> HttpResponseBase:
            self.actor.require(needed)
            result = handler(self, **arguments | ({"query": _parse_query(query, request)} if query else {}))
            return result if isinstance(result, HttpResponseBase) else Response(result, status)

        described = plain_schema(query)["properties"] if query else {}
        parameters = [OpenApiParameter(name, schema) for name, schema in described.items()]
        responses: Any = {status: returns, "default": ErrorBody}
        return extend_schema(request=body, responses=responses, parameters=parameters)(view)

    return decorate


def _parse_query(query: type[BaseModel], request: Request) -> BaseModel:
    given: Json = {}
    for name, field in query.model_fields.items():
        if values := [value for value in request.query_params.getlist(name) if value]:
            given[name] = values if get_origin(field.annotation) is list else values[-1]
    return parse(query, given)


class Paging(BaseModel):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(20, ge=1, description="At most 100 are given.")
    search: str = Field("", max_length=200)


def page(request: Request, rows: QuerySet[Any], paging: Paging, show: Callable[[Any], Json]) -> Json:
    offset, limit, total = paging.offset, min(paging.limit, 100), rows.count()
    return {
        "data": [show(row) for row in rows[offset : offset + limit]],
        "total": total,
        "offset": offset,
        "limit": limit,
        "next_url": url_with(request, offset=offset + limit) if offset + limit < total else None,
        "prev_url": url_with(request, offset=max(offset - limit, 0)) if offset else None,
    }


def url_with(request: Request, **changes: object) -> str:
    query = request.query_params.copy()
    for name, value in changes.items():
        query[name] = str(value)
    return request.build_absolute_uri(f"{request.path}?{query.urlencode()}")


def list_of(item: Any, **more: Any) -> type[BaseModel]:
    name = item.__name__.removesuffix("Out") + ("Page" if more else "List")
    return create_model(name, data=(Sequence[item], ...), **more)


def page_of(item: Any) -> type[BaseModel]:
    return list_of(item, total=int, offset=int, limit=int, next_url=str | None, prev_url=str | None)


def changes_to(fields: type[BaseModel]) -> type[BaseModel]:
    """For describing a PATCH, in which nothing is required."""
    optional: Json = {
        name: (field.annotation, None) for name, field in fields.model_fields.items() if field.is_required()
    }
    return create_model(fields.__name__.replace("Fields", "Changes"), __base__=fields, **optional)


def present(shape: type[BaseModel], row: object, **given: Any) -> Json:
    """The row's attributes that `shape` lists. A blank is null where the shape allows null."""
    shown = {}
    for name, field in shape.model_fields.items():
        value = given[name] if name in given else getattr(row, name)
        shown[name] = None if value == "" and field.annotation is not str else value
    return shown
