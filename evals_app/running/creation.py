"""Storing a plan as a run with all its trial rows."""

from typing import Any

from django.db import transaction

from evals_app.models import PackRun, PackVersion, Run, StoredPack, Trial
from evals_app.models.bulk import insert_rows
from evals_app.packs.pack import Pack, digest_of
from evals_app.running.frozen_pack import seal_servers
from evals_app.running.planning import Plan


@transaction.atomic
def create_run(plan: Plan, worked_by: Run.WorkedBy, **fields: Any) -> Run:
    run = Run.objects.create(
        org_id=plan.org_id,
        worked_by=worked_by,
        options=plan.options.model_dump(),
        warnings=plan.warnings,
        trial_count=plan.trial_count,
        **fields,
    )
    cases = []
    for planned in plan.packs:
        version = store_version(plan.org_id, planned.pack)
        pack_run = PackRun.objects.create(
            run=run,
            pack_id=version.pack_id,
            version=version,
            model=planned.snapshot.model.label,
            harness=planned.snapshot.harness,
            snapshot=planned.snapshot.model_dump(),
            sealed_servers=seal_servers(planned.servers),
            trial_count=len(planned.cases) * plan.options.repeat,
        )
        cases += [(run.pk, pack_run.pk, case.name, position) for position, case in planned.cases]
    # Every case once before any twice, so that a run that is stopped early has still seen them all.
    rows = ((*case, repeat) for repeat in range(1, plan.options.repeat + 1) for case in cases)
    insert_rows(Trial, ("run", "pack_run", "case", "position", "repeat"), rows)
    return run


def store_version(org_id: str, pack: Pack) -> PackVersion:
    stored, _ = StoredPack.objects.get_or_create(
        org_id=org_id, agent_id=pack.agent_id, defaults={"name": pack.name}
    )
    content = {"content": pack.model_dump(), "case_count": sum(len(s.variants) or 1 for s in pack.scenarios)}
    versions = PackVersion.objects.defer("content")
    return versions.get_or_create(pack=stored, digest=digest_of(pack.model_dump_json()), defaults=content)[0]
