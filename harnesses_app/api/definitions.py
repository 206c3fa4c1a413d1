"""Harnesses and agents. Their routes are alike, so one set of views is made for each."""

from django.urls import URLPattern, path
from pydantic import BaseModel, Field
from rest_framework.response import Response

from harnesses_app.api import shapes
from harnesses_app.api.base import Paging, View, changes_to, endpoint, list_of, page, page_of, present
from harnesses_app.definitions import save
from harnesses_app.definitions.exchange import diff_revisions
from harnesses_app.definitions.fields import AgentFields, HarnessFields
from harnesses_app.definitions.preview import PreviewFields, preview
from harnesses_app.definitions.queries import Row, existing, find, listed
from harnesses_app.definitions.revisions import find_revision
from harnesses_app.lib.errors import NotFound, Stale, UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness
from harnesses_app.registry.lookup import Registry

_REVISIONS = page_of(shapes.RevisionOut)


def definition_json(row: Harness | Agent, registry: Registry) -> Json:
    model = registry.public_name(row.model)
    if isinstance(row, Harness):
        return present(shapes.HarnessOut, row, default_model_id=model, parent_harness_id=row.parent_id)
    return present(
        shapes.AgentOut, row, default_model_id=model, source="catalog" if row.catalog_file else "database"
    )


class Search(BaseModel):
    search: str = Field("", max_length=200)
    include_archived: bool = False


class PagedSearch(Paging, Search):
    pass


class NameCheck(BaseModel):
    name: str = ""
    exclude_id: str | None = None


class DiffQuery(BaseModel):
    against: int | None = Field(None, ge=0, le=10**9, description="The revision before this one by default.")


class DefinitionView(View):
    def answer(self, row: Harness | Agent, status: int = 200) -> Response:
        return Response(definition_json(row, self.registry), status, headers={"ETag": f'"{row.revision}"'})


class Harnesses(DefinitionView):
    @endpoint(query=Search, returns=list_of(shapes.HarnessOut))
    def get(self, query: Search) -> Json:
        """List harnesses."""
        rows = listed(Harness, self.org_id, query.search, include_archived=query.include_archived)
        return {"data": [definition_json(row, self.registry) for row in rows]}

    @endpoint(body=HarnessFields, returns=shapes.HarnessOut, status=201)
    def post(self) -> Response:
        """Create a harness."""
        return self.answer(save.create(Harness, self.actor, self.body), 201)


class Agents(DefinitionView):
    @endpoint(query=PagedSearch, returns=page_of(shapes.AgentOut))
    def get(self, query: PagedSearch) -> Json:
        """List agents, from the database and from catalog files."""
        rows = listed(Agent, self.org_id, query.search, include_archived=query.include_archived)
        return page(self.request, rows, query, lambda row: definition_json(row, self.registry))

    @endpoint(body=AgentFields, returns=shapes.AgentOut, status=201)
    def post(self) -> Response:
        """Create an agent, or replace (200) the one with this id or else this name."""
        row, is_new = save.apply(Agent, self.actor, self.body, based_on=self.based_on)
        return self.answer(row, 201 if is_new else 200)


class PreviewView(View):
    @endpoint(body=PreviewFields, returns=shapes.Preview, role="viewer")
    def post(self) -> Json:
        """The merged prompt and tools, with estimated tokens. Nothing is stored."""
        return preview(self.actor, parse(PreviewFields, self.body))


def _item_view(kind: type[Row], fields: type[BaseModel], shape: type[BaseModel]) -> type[View]:
    class Item(DefinitionView):
        @endpoint(returns=shape)
        def get(self, ref: str) -> Response:
            """By id or name."""
            return self.answer(find(kind, self.org_id, ref))

        @endpoint(body=changes_to(fields), returns=shape)
        def patch(self, ref: str) -> Response:
            """Change the keys sent. With If-Match, a write based on an older revision is refused."""
            return self.answer(
                save.update(find(kind, self.org_id, ref), self.actor, self.body, based_on=self.based_on)
            )

        @endpoint(body=fields, returns=shape)
        def put(self, ref: str) -> Response:
            """Replace it, or create it (201)."""
            key = "id" if is_id(ref, kind.__name__.lower()) else "name"
            if key == "name" and self.body.get("name", ref) != ref:
                raise UserError(
                    "The body and the address name different things. Rename with PATCH.", field="name"
                )
            # An unknown id must not fall back on the name, and so replace something else.
            if key == "id" and not existing(kind, self.org_id).filter(pk=ref).exists():
                if is_id(ref, "harness"):
                    raise NotFound(f"There is no harness {ref}. Put a new one at its name.")
                if self.based_on is not None:
                    raise Stale(f"{ref} no longer exists.")
                return self.answer(save.create(kind, self.actor, self.body | {"id": ref}), 201)
            row, is_new = save.apply(kind, self.actor, self.body | {key: ref}, based_on=self.based_on)
            return self.answer(row, 201 if is_new else 200)

        @endpoint(status=204)
        def delete(self, ref: str) -> None:
            """Archive it."""
            save.archive(find(kind, self.org_id, ref), self.actor, based_on=self.based_on)

    return Item


def _action_views(kind: type[Row], shape: type[BaseModel]) -> dict[str, type[View]]:
    class CheckName(View):
        @endpoint(query=NameCheck, returns=shapes.Availability)
        def get(self, query: NameCheck) -> Json:
            """Whether a name is valid and free."""
            if query.exclude_id and not is_id(query.exclude_id, kind.__name__.lower()):
                raise UserError("This is not an id.", field="exclude_id")
            return {"available": save.is_name_available(kind, self.org_id, query.name, query.exclude_id)}

    class Copy(DefinitionView):
        @endpoint(returns=shape, status=201)
        def post(self, ref: str) -> Response:
            """Make an editable copy."""
            return self.answer(save.copy(find(kind, self.org_id, ref), self.actor), 201)

    class Destroy(View):
        @endpoint(status=204)
        def post(self, ref: str) -> None:
            """Delete an archived one for good, which frees its name."""
            save.destroy(find(kind, self.org_id, ref), self.actor)

    return {"check-name": CheckName, "<str:ref>/copy": Copy, "<str:ref>/delete": Destroy}


def _revision_views(kind: type[Row], shape: type[BaseModel]) -> dict[str, type[View]]:
    class Revisions(View):
        @endpoint(query=Paging, returns=_REVISIONS)
        def get(self, ref: str, query: Paging) -> Json:
            """List revisions, newest first."""
            rows = find(kind, self.org_id, ref).revisions.defer("definition", "layers").order_by("-number")
            return page(self.request, rows, query, lambda row: present(shapes.RevisionOut, row))

    class Revision(View):
        @endpoint(returns=shapes.RevisionDetail)
        def get(self, ref: str, number: int) -> Json:
            """A revision's fields, and the layers that it fixed."""
            return present(shapes.RevisionDetail, find_revision(find(kind, self.org_id, ref), number))

    class Diff(View):
        @endpoint(query=DiffQuery, returns=shapes.Difference)
        def get(self, ref: str, number: int, query: DiffQuery) -> Json:
            """What this revision changed."""
            row = find(kind, self.org_id, ref)
            after = find_revision(row, number).number
            return diff_revisions(row, after - 1 if query.against is None else query.against, after)

    class Restore(DefinitionView):
        @endpoint(returns=shape)
        def post(self, ref: str, number: int) -> Response:
            """Save this revision's fields again, as a new revision."""
            return self.answer(
                save.restore(find(kind, self.org_id, ref), self.actor, number, based_on=self.based_on)
            )

    one = "<str:ref>/revisions/<int:number>"
    return {"<str:ref>/revisions": Revisions, one: Revision, f"{one}/diff": Diff, f"{one}/restore": Restore}


def _routes(
    prefix: str, kind: type[Row], fields: type[BaseModel], shape: type[BaseModel]
) -> list[URLPattern]:
    views = (
        _action_views(kind, shape)
        | _revision_views(kind, shape)
        | {"<str:ref>": _item_view(kind, fields, shape)}
    )
    return [path(f"{prefix}/{route}", view.as_view()) for route, view in views.items()]


urlpatterns = [
    path("harnesses", Harnesses.as_view()),
    path("harnesses/preview", PreviewView.as_view()),
    *_routes("harnesses", Harness, HarnessFields, shapes.HarnessOut),
    path("agents", Agents.as_view()),
    *_routes("agents", Agent, AgentFields, shapes.AgentOut),
]
