from django.urls import path
from rest_framework.response import Response

from evals_app.api import rubric_drafts, shapes
from evals_app.api.idempotency import idempotency_key, replay_headers
from evals_app.api.runs import RunView
from evals_app.runs.lifecycle import find_run
from evals_app.runs.regrade_changes import regrade_changes
from evals_app.runs.regrade_requests import RegradeRequest, admit_regrade, start_regrade
from harnesses_app.api.base import endpoint
from harnesses_app.lib.validation import parse


class Regrade(RunView):
    @endpoint(body=RegradeRequest, returns=shapes.RunOut, status=201)
    def post(self, run_id: str) -> Response:
        """Apply the packs' current checks to a run's stored answers, as a new run. The agent is not called."""
        source, request = find_run(self.org_id, run_id), parse(RegradeRequest, self.body)
        if request.dry_run:
            changes = regrade_changes(source, admit_regrade(self.actor, source, request))
            return Response(vars(changes) | {"nothing_changed": changes.is_empty})
        run, is_new = start_regrade(self.actor, source, request, idempotency_key(self.request))
        return self.answer(run, 201, **replay_headers(is_new=is_new))


urlpatterns = [path("runs/<str:run_id>/regrade", Regrade.as_view()), *rubric_drafts.urlpatterns]
