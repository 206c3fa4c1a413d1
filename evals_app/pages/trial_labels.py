"""What the label controls beside a trial post to."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from evals_app.labels.giving import LabelFields, give_label, undo_label
from evals_app.labels.lookup import find_label
from evals_app.runs.queries import find_trial
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.validation import parse
from harnesses_app.pages.base import Page


def typed_label(typed: dict[str, str]) -> LabelFields:
    return parse(LabelFields, {name: typed[name] for name in LabelFields.model_fields if name in typed})


class TrialLabels(Page):
    section = "runs"

    def get(self, request: HttpRequest, trial_id: str) -> HttpResponse:
        # Only the controls are swapped, so they stay bound to the answer that the page around them shows.
        kept = {"answer_key": request.GET.get("answer_key")}
        return self.show("labels/trial.html", trial=find_trial(self.org_id, trial_id), label_typed=kept)

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        """The reason goes inside the controls, because htmx takes nothing else from this page."""
        trial = find_trial(self.org_id, names["trial_id"])
        return self.show("labels/trial.html", trial=trial, label_refusal=str(error), label_typed=self.typed)

    def do_label(self, trial_id: str) -> HttpResponse:
        give_label(self.actor, find_trial(self.org_id, trial_id), typed_label(self.typed))
        return self._back(trial_id)

    def do_undo(self, trial_id: str) -> HttpResponse:
        undo_label(self.actor, find_label(self.org_id, self.typed.get("label", "")))
        return self._back(trial_id)

    def _back(self, trial_id: str) -> HttpResponse:
        if "HX-Request" not in self.request.headers:
            return self.done(to=f"/trials/{trial_id}")
        shown = urlencode({"answer_key": self.typed.get("answer_key", "")})
        return self.done(to=f"/trials/{trial_id}/labels?{shown}")
