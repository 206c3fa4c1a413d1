"""Starting a run on the workers."""

from typing import Any

from django.db import IntegrityError

from evals_app.models import Run
from evals_app.packs.pack import digest_of
from evals_app.running.admission import Admission
from evals_app.running.creation import create_run
from evals_app.running.requests import RunRequest
from harnesses_app.actor import Actor
from harnesses_app.runtime.errors import Conflict


def start_run(actor: Actor, request: RunRequest, key: str = "", **fields: Any) -> tuple[Run, bool]:
    """Says whether the run is new. A request that comes again with the same `key` gets the first one's."""
    marks = (
        {"request_key": digest_of(key), "request_digest": digest_of(request.model_dump_json())} if key else {}
    )
    if run := _started_before(actor, marks):
        return run, False
    admission = Admission(actor, request)
    plan = admission.plan()
    if edited := admission.edited:
        fields["purpose"] = Run.Purpose.DRAFT
        plan.warn(
            f"The files of {', '.join(edited)} differ from the console's, so this run is a draft: it is in no trend."
        )
    fields |= marks | request.provenance.model_dump()
    try:
        return create_run(plan, Run.WorkedBy.WORKERS, created_by=actor.name, **fields), True
    except IntegrityError:
        if run := _started_before(actor, marks):
            return run, False
        raise


def _started_before(actor: Actor, marks: dict[str, str]) -> Run | None:
    run = Run.objects.filter(org=actor.org_id, request_key=marks["request_key"]).first() if marks else None
    if run and run.request_digest != marks["request_digest"]:
        raise Conflict(f"This Idempotency-Key was used for another request, which started {run.pk}.")
    return run
