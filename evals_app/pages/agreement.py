"""Whether a run's judge is right: its figures, and the answers on which people disagree with it."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import path

from evals_app.agreement.notes import fault_of
from evals_app.agreement.run_agreement import Listing, run_agreement
from evals_app.agreement.standing import Standings
from evals_app.reports.agreement import MOST_ROWS, breakdowns, kappa_in_words
from evals_app.runs.lifecycle import find_run
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at

DISAGREEMENTS_A_PAGE = 20


class Agreement(Page):
    section = "runs"

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        run, standings = find_run(self.org_id, run_id), Standings(self.org_id)
        offset = self.query(Offset).offset
        found = run_agreement(run, Listing(offset=offset, limit=DISAGREEMENTS_A_PAGE), standings)
        if offset >= found["disagreement_count"] > 0:
            # Labels have changed since the link to this page was made.
            found = run_agreement(run, Listing(limit=DISAGREEMENTS_A_PAGE), standings)
        labelled_run = None
        if found["labels_needed"]:
            labelled_run = standings.latest_run_labelled(list(run.pack_runs.defer("snapshot")))
        return self.show(
            "agreement/one.html",
            run=run,
            found=found,
            has_fault=bool(fault_of(found)),
            kappa_words=kappa_in_words(found["kappa"]),
            labels_wanted=found["labelled"] + found["labels_needed"],
            bars=_bars(found),
            tables=[(title, parts[:MOST_ROWS], len(parts[MOST_ROWS:])) for title, parts in breakdowns(found)],
            disagreements=[(each, _rubric_query(each)) for each in found["disagreements"]],
            page=page_at(list(range(found["disagreement_count"])), offset, DISAGREEMENTS_A_PAGE),
            labelled_run=None if labelled_run == run.pk else labelled_run,
            can_fix_rubric=not (run.is_history or run.is_health_check),
        )


def _bars(found: Json) -> Json | None:
    """Where the two pass rates and the interval lie on their scale, as SVG lengths."""
    if found["interval"] is None:
        return None
    low, high = found["interval"]
    shares = {
        "judge": found["judge_pass_rate"],
        "corrected": found["corrected_pass_rate"],
        "low": low,
        "high": high,
    }
    return {name: f"{share:.2%}" for name, share in shares.items()}


def _rubric_query(disagreement: Json) -> str:
    return urlencode({"pack": disagreement["pack"], "scenario": disagreement["scenario"]})


urlpatterns = [path("runs/<str:run_id>/agreement", Agreement.as_view())]
