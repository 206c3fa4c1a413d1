"""The list of packs, and one pack's trends, cases and schedules."""

from collections import Counter
from datetime import date
from typing import Literal

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from pydantic import ConfigDict, Field

from evals_app.authoring.scenario_files import delete_scenario
from evals_app.models import CaseStats, PackRun, Schedule, StoredPack
from evals_app.pages import charts, scores
from evals_app.pages.changes import changes_address
from evals_app.pages.overview import pack_rows
from evals_app.pages.pack_cases import cases_context
from evals_app.pages.pack_frame import frame_context
from evals_app.pages.run_form import RunFormPage
from evals_app.pages.schedule_wording import settings_in_words
from evals_app.pages.tags import pack_address
from evals_app.runs.changes.between import changes_of_pairs
from evals_app.stored_packs.edits import EditConflict
from evals_app.stored_packs.files import require_revision
from evals_app.stored_packs.upload import upload_pack
from evals_app.stored_packs.versions import all_packs, find_pack
from evals_app.trends.attention import BY_TROUBLE
from evals_app.trends.pack_history import cells_of, points_in, trend_runs, with_earlier_runs
from evals_app.worker import schedules
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.conflicts import shown_revision
from harnesses_app.pages.paging import Offset, page_at

HEAT_RUNS, HEAT_CASES = 30, 30
CHANGES_SHOWN = 8
PERIODS = [(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "A year")]


class Packs(Page):
    section = "packs"

    def get(self, request: HttpRequest) -> HttpResponse:
        page = page_at(all_packs(self.org_id), self.query(Offset).offset)
        return self.show("packs/list.html", page=page, packs=pack_rows(page))

    def do_upload(self) -> HttpResponse:
        if not (files := self.request.FILES.getlist("file")):
            raise UserError("Choose a zip of the pack's folder.", field="file")
        pack = upload_pack(self.actor, files[0].read(), files[0].name or "")
        return self.done(f"This is now the current version of {pack}.", f"{pack_address(pack)}?tab=cases")


class View(Offset):
    model_config = ConfigDict(protected_namespaces=())

    tab: Literal["trends", "cases", "schedules"] = "trends"
    model: str | None = None
    # The scenario that was just saved, which the list of cases shows first.
    saved: str = ""
    days: int | None = Field(None, ge=1, le=3650)


def _days(columns: list[PackRun]) -> list[tuple[date, int]]:
    """Each day in the heat map, and how many columns it has."""
    return list(Counter(column.created_at.date() for column in columns).items())


class OnePack(RunFormPage):
    section = "packs"

    @cached_property
    def pack(self) -> StoredPack:
        return find_pack(self.org_id, self.kwargs["agent_id"])

    def get(self, request: HttpRequest, agent_id: str) -> HttpResponse:
        view = self.query(View)
        if "tab" not in request.GET and self.pack.is_empty:
            view.tab = "cases"
        tab = {"trends": self._trends, "cases": self._cases, "schedules": self._schedules}[view.tab]
        return self.show(f"packs/{view.tab}.html", **frame_context(self.pack, view.tab), **tab(view))

    def do_delete_scenario(self, agent_id: str) -> HttpResponse:
        path = self.typed.get("file", "")
        based_on = shown_revision(self.typed, require_revision(self.pack).number)
        try:
            delete_scenario(self.actor, self.pack, path, based_on)
        except EditConflict:
            advice = "Look at it again, and delete it if you still want to."
            raise UserError(
                f"{path} was not deleted, because someone has just changed it. {advice}"
            ) from None
        message = f"{path} is deleted. Its past results stay, and the Revisions tab can bring it back."
        return self.done(message, f"{pack_address(self.pack)}?tab=cases")

    def do_schedule(self, agent_id: str) -> HttpResponse:
        when = {name: self.typed.get(name, "").strip() or None for name in ("cron", "timezone")}
        schedules.create_schedule(
            self.actor, self.run_fields() | self.gate_fields() | when | {"pack": agent_id}
        )
        return self.done("The schedule is saved.")

    def do_pause(self, agent_id: str) -> HttpResponse:
        schedules.update_schedule(self._chosen_schedule(), {"is_enabled": False})
        return self.done("The schedule is paused.")

    def do_resume(self, agent_id: str) -> HttpResponse:
        schedules.update_schedule(self._chosen_schedule(), {"is_enabled": True})
        return self.done("The schedule is on.")

    def do_unschedule(self, agent_id: str) -> HttpResponse:
        self._chosen_schedule().delete()
        return self.done("The schedule is deleted.")

    def _chosen_schedule(self) -> Schedule:
        return schedules.find_schedule(self.org_id, self.typed.get("id", ""))

    def _trends(self, view: View) -> Json:
        points, run_count = points_in(self.pack, view.model, view.days)
        whole = [point for point in points if not point.is_partial]
        pairs = with_earlier_runs(whole, trend_runs(self.pack).filter(is_partial=False))
        changed = [found for found in changes_of_pairs(pairs) if found.changes]
        changes = {whole.index(found.after): found.changes for found in changed}
        listed = [(found, changes_address(self.pack, found)) for found in reversed(changed)]
        drawn = list(dict.fromkeys(point.model for point in reversed(points)))
        known = self.pack.stats.order_by("model").values_list("model", flat=True).distinct()
        page, columns = page_at(self._worst_cases(view, points), view.offset, HEAT_CASES), points[-HEAT_RUNS:]
        cells = cells_of(columns, page.rows)
        rows = ((case, [cells.get((column.pk, case)) for column in columns]) for case in page.rows)
        legend = {model: (index % 5, charts.SHAPES[index % 5], model) for index, model in enumerate(drawn)}
        score_names = scores.names_in(point.scores for point in reversed(whole))
        measures = charts.measures(score_names[: scores.MOST_CHARTS])
        return {
            "points": points,
            "run_count": run_count,
            "charts": [(measure, charts.draw(measure, whole, drawn, changes)) for measure in measures],
            "scores_not_drawn": len(score_names[scores.MOST_CHARTS :]),
            "legend": list(legend.values()),
            "changes": listed[:CHANGES_SHOWN],
            "older_changes": listed[CHANGES_SHOWN:],
            "letters": charts.letters_of(change for found in changed for change in found.changes).items(),
            "has_ungraded": any(map(charts.ungraded, whole)),
            "page": page,
            "columns": [(column, legend[column.model][1] if len(legend) > 1 else "") for column in columns],
            "days": _days(columns),
            "heat": [(case, charts.heat_cells(row)) for case, row in rows if any(row)],
            "models": sorted({*known, *drawn}),
            "periods": PERIODS,
            "values": self.request.GET,
        }

    def _worst_cases(self, view: View, points: list[PackRun]) -> list[str]:
        if not points:
            return []
        models = {point.model for point in points[-HEAT_RUNS:]}
        stats = self.pack.stats.filter(model__in=models, case__icontains=view.search)
        stats = stats.order_by(BY_TROUBLE, F("rolling_passes") - F("rolling_runs"), "case")
        if rows := list(stats.values_list("case", "removed")):
            return list(dict.fromkeys(case for case, removed in rows if removed != CaseStats.Removed.CASE))
        # With statistics switched off, the latest run says which cases there are.
        in_latest = points[-1].trials.filter(repeat=1, case__icontains=view.search).order_by("case")
        return list(in_latest.values_list("case", flat=True))

    def _cases(self, view: View) -> Json:
        return cases_context(self.pack, view.search, view.offset, view.saved) | {"values": self.request.GET}

    def _schedules(self, view: View) -> Json:
        own = [
            each
            for each in schedules.all_schedules(self.org_id)
            if self.pack.agent_id in each.request["packs"]
        ]
        return {
            "schedules": [
                (each, schedules.in_words(each), list(settings_in_words(each.request))) for each in own
            ],
            **self.run_choices(),
        }
