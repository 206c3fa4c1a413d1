from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import Q
from django.urls import path
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.parsers import MultiPartParser

from evals_app.api import shapes
from evals_app.api.uploads import BINARY, FILE_FORM, RawParser
from evals_app.models import PackRun, Run, StoredPack
from evals_app.packs.pack import Pack
from evals_app.stored_packs.edits import create_pack
from evals_app.stored_packs.upload import upload_pack
from evals_app.stored_packs.versions import all_packs, find_pack
from evals_app.trends.case_totals import user_harness_stats
from harnesses_app.api.base import Paging, View, endpoint, page, page_of, present
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, parse_finite_json
from harnesses_app.lib.validation import parse

_ZIP = {"application/zip": BINARY, **FILE_FORM}


def pack_json(stored: StoredPack) -> Json:
    version = stored.current
    facts = {"version": version and version.digest, "case_count": version and version.case_count}
    return present(
        shapes.PackOut,
        stored,
        id=stored.agent_id,
        baseline_run_id=stored.baseline and stored.baseline.run_id,
        **facts,
    )


class Naming(BaseModel):
    name: str = Field(
        "", max_length=200, description="Stands for the folder's name, if the zip has no folder."
    )


class NewPack(Input):
    agent_id: str = Field(min_length=1, max_length=255, description="The agent that the pack checks.")


def _json(sent: bytes) -> Any:
    try:
        return parse_finite_json(sent.decode())
    except ValueError as error:
        raise UserError(f"The body is not valid JSON: {error}.") from None


class Packs(View):
    parser_classes = [MultiPartParser, RawParser]

    @endpoint(query=Paging, returns=page_of(shapes.PackOut))
    def get(self, query: Paging) -> Json:
        """List packs. A broken one has its problems."""
        return page(
            self.request, all_packs(self.org_id).filter(agent_id__icontains=query.search), query, pack_json
        )

    @endpoint(body=_ZIP | {"application/json": NewPack}, query=Naming, returns=shapes.PackOut, status=201)
    def post(self, query: Naming) -> Json:
        """Upload a pack as a zip, which becomes its current version. Or send JSON, to create one with no scenario."""
        sent: Any = self.request.data
        if isinstance(sent, bytes) and sent.lstrip().startswith(b"{"):
            return pack_json(create_pack(self.actor, parse(NewPack, _json(sent)).agent_id))
        if isinstance(sent, bytes):
            return pack_json(upload_pack(self.actor, sent, query.name))
        files = [value for value in sent.values() if isinstance(value, UploadedFile)]
        if len(files) != 1:
            raise UserError("Send one zip archive, as the body or as a form's file.", field="file")
        return pack_json(upload_pack(self.actor, files[0].read(), query.name or files[0].name or ""))


class OnePack(View):
    @endpoint(returns=shapes.PackDetail)
    def get(self, agent_id: str) -> Json:
        """A pack, with its current cases."""
        stored = find_pack(self.org_id, agent_id)
        content = stored.current and stored.current.content
        cases = [case.name for case in Pack.model_validate(content).cases()] if content else []
        return pack_json(stored) | {"cases": cases, "content": content}


class Versions(View):
    @endpoint(query=Paging, returns=page_of(shapes.VersionOut))
    def get(self, agent_id: str, query: Paging) -> Json:
        """Each distinct content that the pack has had, newest first."""
        stored = find_pack(self.org_id, agent_id)
        # A try of a draft rubric runs a version that the pack itself has never had.
        tries = PackRun.objects.filter(pack=stored, run__purpose=Run.Purpose.RUBRIC).values("version")
        runs = PackRun.objects.filter(pack=stored).exclude(run__purpose=Run.Purpose.RUBRIC).values("version")
        is_only_tried = Q(pk__in=tries) & ~Q(pk__in=runs) & ~Q(pk=stored.current_id or 0)
        rows = stored.versions.exclude(is_only_tried).defer("content").order_by("-pk")
        return page(
            self.request, rows, query, lambda row: present(shapes.VersionOut, row, version=row.digest)
        )


class StatsFilter(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    pack: str | None = Field(None, description="An agent's id.")
    model: str | None = None


class Stats(View):
    @endpoint(query=StatsFilter, returns=dict)
    def get(self, query: StatsFilter) -> Json:
        """user_harness_stats. It maps AGENT::CASE to lifetime and rolling results, as `tackroom stats --json` does."""
        return user_harness_stats(self.org_id, agent_id=query.pack, model=query.model)


urlpatterns = [
    path("packs", Packs.as_view()),
    # An agent's id may hold a slash.
    path("packs/<path:agent_id>/versions", Versions.as_view()),
    path("packs/<path:agent_id>", OnePack.as_view()),
    path("user-harness-stats", Stats.as_view()),
]
