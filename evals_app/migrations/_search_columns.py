"""The work of migration 0013. Django takes no file that starts with _ for a migration.

It calls the product's own code, because an old trial's keys must equal those of the same answer in a new run.
A released migration is never edited, but this file can follow that code. tests/releases/ runs it on old data.
"""

from functools import lru_cache
from typing import Any

from evals_app.grading.findings import Findings
from evals_app.models.bulk import update_rows
from evals_app.packs.pack import Pack
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Answer, Claim, Result
from evals_app.trials.search_columns import search_columns
from evals_app.trials.snapshot import RunOptions, Snapshot

BATCH = 200
# Those that migration 0012 added. `SearchColumns` may gain others, which the table lacks at this point.
COLUMNS = ("answer_key", "judge_key", "judge_passed", "failed_checks")
DETAILS = ("detail__findings", "detail__answer", "detail__events")


def fill_search_columns(apps: Any) -> None:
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
            columns = search_columns(result)
            rows.append((*(getattr(columns, column) for column in COLUMNS), pk))
        update_rows(trial_model, COLUMNS, rows)
        last = batch[-1][0]
