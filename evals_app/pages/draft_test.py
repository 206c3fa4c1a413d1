"""The test of an editor's unsaved draft."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from evals_app.models import Run
from evals_app.pages.studies import progress_context
from evals_app.studies.drafts import DraftRequest, propose_draft
from evals_app.studies.start import start_comparison
from harnesses_app.definitions.drafts import draft_layers
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.validation import parse
from harnesses_app.models import Status
from harnesses_app.pages.drafts import DraftPage
from harnesses_app.pages.form_errors import page_message


class DraftTest(DraftPage):
    def post(self, request: HttpRequest, **names: Any) -> HttpResponse:
        row = self.row
        try:
            if row.status != Status.ACTIVE:
                raise UserError(f"{row.name} has been {row.status}. Save the draft first, then test it.")
            wanted = self._wanted()
            proposal = propose_draft(self.actor, row, draft_layers(self.actor, row, self.draft()), wanted)
            study = start_comparison(self.actor, proposal, Run.WorkedBy.WORKERS, is_draft=True)
        except UserError as error:
            return self.show("studies/brief.html", fault=page_message(error))
        merged_with = row.revision if self.based_on < row.revision else None
        return self.show("definitions/draft_test.html", **progress_context(study), merged_with=merged_with)

    def _wanted(self) -> DraftRequest:
        typed = {name: self.typed.get(f"test_{name}", "").strip() for name in ("pack", "repeat", "tolerance")}
        return parse(DraftRequest, {name: text for name, text in typed.items() if text})
