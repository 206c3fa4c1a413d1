"""A stored run as records, for another console."""

from collections.abc import Iterator

from django.db.models import Count
from pydantic_core import to_json

from evals_app.history.records import MAX_BATCH
from evals_app.models import PackRun, Run
from evals_app.runs.lifecycle import refuse_health_check
from evals_app.runs.provenance import Provenance
from evals_app.runs.results import read_results
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json

BATCH_BYTES = 4 * 2**20


def run_record(run: Run) -> Json:
    refuse_health_check(run, "published")
    if run.finished_at is None:
        raise Conflict(f"{run.pk} is {run.status}. Let it finish, resume it or cancel it first.")
    return {
        **{
            name: getattr(run, name)
            for name in ("id", "created_at", "finished_at", "purpose", "options", "warnings")
        },
        "provenance": {name: getattr(run, name) for name in Provenance.model_fields},
        "packs": [_pack_record(pack_run) for pack_run in run.pack_runs.select_related("version")],
    }


def _pack_record(pack_run: PackRun) -> Json:
    return {
        "pack": pack_run.version.content,
        "snapshot": pack_run.snapshot | {"folder": None},
        "repeats": dict(pack_run.trials.values_list("case").annotate(Count("pk"))),
    }


def trial_records(run: Run) -> Iterator[Json]:
    agents = dict(run.pack_runs.values_list("pk", "pack__agent_id"))
    for result in read_results(run.trials.order_by("pk")):
        yield {
            "pack": agents[result.claim.pack_run],
            "case": result.claim.case,
            "repeat": result.claim.repeat,
            "outcome": result.outcome,
            "error_code": result.error_code,
            "reason": result.reason,
            "started_at": result.started_at,
            "duration_ms": result.duration_ms,
            "answer": result.answer.text,
            "stop": result.answer.stop,
            "events": result.answer.events,
            "work_digest": result.answer.work_digest,
            **result.findings.as_json(),
        }


def in_batches(trials: Iterator[Json]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    size = 0
    for trial in trials:
        length = len(to_json(trial))
        if batch and (size + length > BATCH_BYTES or len(batch) == MAX_BATCH):
            yield batch
            batch, size = [], 0
        batch.append(trial)
        size += length
    if batch:
        yield batch
