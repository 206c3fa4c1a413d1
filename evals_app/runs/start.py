"""Starting a run on the workers."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import IntegrityError
from pydantic import BaseModel

from evals_app.models import Run, Study
from evals_app.packs.pack import digest_of
from evals_app.runs.admission import Admission
from evals_app.runs.new_run import NewRun
from evals_app.runs.requests import RunRequest
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json

Started = TypeVar("Started", Run, Study)


def start_run(actor: Actor, request: RunRequest, key: str = "", **fields: Any) -> tuple[Run, bool]:
    """Returns the run, and whether it is new: a request with a `key` that was seen before starts nothing."""

    def start(request_fields: Json) -> Run:
        admission = Admission(actor, request)
        plan = admission.plan()
        if admission.edited:
            fields["purpose"] = Run.Purpose.DRAFT
            names = ", ".join(admission.edited)
            plan.warn(
                f"The files of {names} differ from the console's, so this run is a draft: it is in no trend."
            )
        origin = request.provenance.model_dump()
        return NewRun(plan).create(
            Run.WorkedBy.WORKERS, created_by=actor.name, **fields | request_fields | origin
        )

    return once(Run, actor, key, request, start)


def once(
    kind: type[Started], actor: Actor, key: str, request: BaseModel, start: Callable[[Json], Started]
) -> tuple[Started, bool]:
    """A request that comes again with the same key gets what the first one started."""
    if not key:
        return start({}), True
    # Left out unless they are given, so that a request keeps the digest that a release without them stored.
    absent = {name for name in ("reuse", "only_failed", "cases") if getattr(request, name, None) is None}
    written = request.model_dump_json(exclude=absent)
    request_fields = {"request_key": digest_of(key), "request_digest": digest_of(written)}
    earlier = kind.objects.filter(org=actor.org_id, request_key=request_fields["request_key"])
    try:
        if not earlier.exists():
            return start(request_fields), True
    except IntegrityError:
        if not earlier.exists():
            raise
    found = earlier.get()
    if found.request_digest != request_fields["request_digest"]:
        raise Conflict(f"This Idempotency-Key was used for another request, which started {found.pk}.")
    return found, False
