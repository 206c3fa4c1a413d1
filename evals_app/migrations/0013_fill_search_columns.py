"""Gives the trials of earlier releases the columns that labels and a run's filters read.

It calls the product's own code, because an old trial's keys must equal those of the same answer in a new run.
"""

from functools import lru_cache
from typing import Any

from django.db import migrations

BATCH = 200
DETAILS = ("detail__findings", "detail__answer", "detail__events")


def fill_search_columns(apps: Any, schema_editor: Any) -> None:
    from evals_app.grading.findings import Findings
    from evals_app.models.bulk import update_rows
    from evals_app.packs.pack import Pack
    from evals_app.trials.frozen_pack import FrozenPack
    from evals_app.trials.results import Answer, Claim, Result
    from evals_app.trials.search_columns import SearchColumns, search_columns
    from evals_app.trials.snapshot import RunOptions, Snapshot

    trial_model, details, pack_runs, versions = (
        apps.get_model("evals_app", name) for name in ("Trial", "TrialDetail", "PackRun", "PackVersion")
    )

    @lru_cache(maxsize=8)
    def pack_of(version: int) -> Pack:
        return Pack.model_validate(versions.objects.get(pk=version).content)

    @lru_cache(maxsize=8)
    def frozen_pack(pack_run: int) -> FrozenPack:
        version, snapshot = pack_runs.objects.values_list("version", "snapshot").get(pk=pack_run)
        return FrozenPack(pack_of(version), Snapshot.model_validate(snapshot), RunOptions())

    finished = trial_model.objects.exclude(outcome="").filter(detail__isnull=False).order_by("pk")
    finished = finished.values_list("pk", "pack_run", "case", "outcome", "started_at", *DETAILS)
    last = 0
    while batch := list(finished.filter(pk__gt=last)[:BATCH]):
        rows = []
        for pk, pack_run, name, outcome, started_at, findings, text, events in batch:
            answer = Answer.restore(findings["answer"], text, events)
            result = Result(
                Claim(pk, pack_run, 0, name, 1), started_at, answer, Findings.from_json(findings), outcome
            )
            if result.findings.judgement:
                frozen = frozen_pack(pack_run)
                result.judge_key = frozen.judge_key(frozen.case(name))
            if text and not answer.task_digest:
                # A published or imported run came without it.
                frozen = frozen_pack(pack_run)
                answer.task_digest = frozen.task_digest(frozen.case(name))
            facts = answer.facts()
            if "work_digest" in facts:
                details.objects.filter(pk=pk).update(findings=findings | {"answer": facts})
            rows.append((*search_columns(result), pk))
        update_rows(trial_model, SearchColumns._fields, rows)
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0012_trial_search_columns")]

    operations = [migrations.RunPython(fill_search_columns, migrations.RunPython.noop)]
