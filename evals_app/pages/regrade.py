"""The Regrade button, and the page that says beforehand what a regrade would do."""

from contextlib import suppress
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.functional import cached_property

from evals_app.models import Run
from evals_app.runs.lifecycle import find_run
from evals_app.runs.regrade_changes import NOTHING_CHANGED, RegradeChanges, regrade_changes
from evals_app.runs.regrade_requests import RegradeRequest, admit_regrade, start_regrade
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page
from harnesses_app.pages.form_errors import page_message


class Regrade(Page):
    section = "runs"
    reading_role = "editor"

    @cached_property
    def run(self) -> Run:
        return find_run(self.org_id, self.kwargs["run_id"])

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        changes, obstacle = None, ""
        try:
            changes = self._changes(self.query(RegradeRequest))
        except UserError as error:
            # A judge that is missing or refused can be replaced in the form. Nothing else can be fixed here.
            obstacle = page_message(error)
            can_name_judge = error.field in ("judge_model", "model")
        else:
            can_name_judge = bool(changes.judges)
        return self.show(
            "rubrics/regrade.html",
            run=self.run,
            changes=changes,
            obstacle=obstacle,
            can_name_judge=can_name_judge,
            nothing_changed=NOTHING_CHANGED,
            models=self.model_choices(),
            values=request.GET.dict(),
        )

    def do_regrade(self, run_id: str) -> HttpResponse:
        """The button on other pages. It starts at once, unless there is something that its user should know first."""
        wanted = self._wanted()
        with suppress(UserError):  # The page says what is wrong.
            changes = self._changes(wanted)
            if changes.changed and not (changes.unanswered or changes.trials_without_answer):
                return self.do_start(run_id)
        query = f"?{urlencode({'judge_model': wanted.judge_model})}" if wanted.judge_model else ""
        return HttpResponseRedirect(f"/runs/{self.run.pk}/regrade{query}", status=303)

    def do_start(self, run_id: str) -> HttpResponse:
        run, _ = start_regrade(self.actor, self.run, self._wanted())
        return self.done(to=f"/runs/{run.pk}")

    def _wanted(self) -> RegradeRequest:
        return parse(RegradeRequest, {"judge_model": self.typed.get("judge_model", "").strip() or None})

    def _changes(self, wanted: RegradeRequest) -> RegradeChanges:
        return regrade_changes(self.run, admit_regrade(self.actor, self.run, wanted))
