"""A stored run as records, for another console."""

from collections.abc import Iterator

from django.db.models import Count
from pydantic_core import to_json

from evals_app.history.records import MAX_BATCH
from evals_app.models import PackRun, Run, Trial
from evals_app.runs.lifecycle import refuse_health_check
from evals_app.runs.provenance import Provenance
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
    for trial in run.trials.select_related("detail").order_by("pk").iterator(200):
        own = ("case", "repeat", "outcome", "error_code", "reason", "duration_ms")
        yield {
            "pack": agents[trial.pack_run_id],
            "started_at": trial.started_at or run.created_at,
            **{name: getattr(trial, name) for name in own},
            **_details(trial),
        }


def _details(trial: Trial) -> Json:
    if not hasattr(trial, "detail"):
        return {"usage": {"cost_usd": 0}, "judge_usage": {"cost_usd": 0}}
    detail, findings = trial.detail, dict(trial.detail.findings)
    return {
        "stop": findings.pop("answer")["stop"],
        **findings,
        "answer": detail.answer,
        "events": detail.events,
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
