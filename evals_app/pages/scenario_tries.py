"""The result of trying an unsaved scenario, which the editor shows beside its form."""

from django.http import HttpRequest, HttpResponse

from evals_app.authoring.trying import VARIANTS_TRIED
from evals_app.models import Run
from evals_app.pages.scores import criteria_rows
from evals_app.runs.lifecycle import find_run
from evals_app.runs.results import read_result
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.form_errors import page_message
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL


class Tried(Page):
    section = "packs"

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        return self.show("scenarios/tried.html", **tried_context(find_run(self.org_id, run_id)))


def tried_context(run: Run) -> Json:
    """The context of scenarios/tried.html."""
    trials = []
    for trial in run.trials.select_related("detail").order_by("pk")[:VARIANTS_TRIED]:
        result = read_result(trial)
        trials.append((trial, result, criteria_rows(result.findings.judgement)))
    return {"run": run, "trials": trials, "waiting": WaitingReasons(run.org_id).of(run)}


def fault_of_try(error: UserError) -> str:
    if error.field == "model" and " has no model." in str(error):
        return (
            f"No model is chosen. Write one in the Model field above, such as {EXAMPLE_MODEL}, "
            "or give the agent one on its own page."
        )
    return page_message(error)
