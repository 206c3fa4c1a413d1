"""Storing a plan as a run with all its trial rows."""

from typing import Any

from django.db import transaction

from evals_app.models import PackRun, Run, Trial
from evals_app.models.bulk import insert_rows
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.runs.frozen import seal_servers
from evals_app.runs.lifecycle import make_ready
from evals_app.stored_packs.versions import store_version
from harnesses_app.core.activity_log import log_activity


@transaction.atomic
def create_run(plan: RunPlan, worked_by: Run.WorkedBy, **fields: Any) -> Run:
    run = Run.objects.create(
        org_id=plan.org_id,
        worked_by=worked_by,
        options=plan.options.model_dump(),
        warnings=plan.warnings,
        trial_count=plan.trial_count,
        **fields,
    )
    rows = []
    for planned in plan.packs:
        counts = planned.trial_counts(plan.options.repeat)
        version = store_version(plan.org_id, planned.pack, is_for_health=run.is_health_check)
        pack_run = PackRun.objects.create(
            run=run,
            pack_id=version.pack_id,
            version=version,
            model=planned.snapshot.model.label,
            harness=planned.snapshot.harness,
            agent_digest=planned.snapshot.agent_digest,
            created_at=run.created_at,
            is_partial=len(planned.cases) < version.case_count,
            min_pass_rates=_min_pass_rates(planned),
            min_pack_pass_rate=planned.pack.min_pack_pass_rate,
            snapshot=planned.snapshot.model_dump(),
            sealed_servers=seal_servers(planned.servers),
            trial_count=sum(counts),
        )
        for (position, case), count in zip(planned.cases, counts, strict=True):
            rows += [(run.pk, pack_run.pk, case.name, position, repeat + 1) for repeat in range(count)]
    # Every case once before any twice, so that a run that is stopped early has still seen them all.
    rows.sort(key=lambda row: row[-1])
    insert_rows(Trial, ("run", "pack_run", "case", "position", "repeat"), rows)
    packs = ", ".join(f"{each.pack.agent_id} on {each.snapshot.model.label}" for each in plan.packs)
    log_activity("%s was started by %s: %d trials of %s", run.pk, run.created_by, run.trial_count, packs)
    make_ready(run)
    return run


def _min_pass_rates(planned: PlannedPack) -> dict[str, float]:
    rates = {case.name: case.settings.get("min_pass_rate") for _, case in planned.cases}
    return {name: rate for name, rate in rates.items() if rate}
