"""The criteria that an answer can be labelled for, besides being labelled as a whole."""

from collections.abc import Sequence

from django.db.models import Q

from evals_app.models import PackVersion, Run, Trial
from evals_app.packs.pack import Scenario
from evals_app.runs.case_index import case_index
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.trials.frozen_pack import FrozenPack
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import quoted


def frozen_packs(run: Run) -> dict[int, FrozenPack]:
    """By the id of each pack's share of the run."""
    pack_runs = run.pack_runs.select_related("version").defer("version__content")
    return {pack_run.pk: shared_frozen_pack(pack_run) for pack_run in pack_runs}


def frozen_pack_of(trial: Trial) -> FrozenPack:
    pack_runs = trial.run.pack_runs.select_related("version").defer("version__content")
    return shared_frozen_pack(pack_runs.get(pk=trial.pack_run_id))


def criteria_of(scenario: Scenario) -> list[str]:
    rubric = scenario.rubric
    return [call.name for call in rubric.calls] if rubric and rubric.criteria else []


def criteria_of_trial(trial: Trial) -> list[str]:
    version = PackVersion.objects.defer("content").get(pack_runs=trial.pack_run_id)
    return criteria_of(case_index(version).cases[trial.position].scenario)


def criteria_of_run(run: Run) -> list[str]:
    scenarios = (scenario for frozen in frozen_packs(run).values() for scenario in frozen.pack.scenarios)
    return list(dict.fromkeys(name for scenario in scenarios for name in criteria_of(scenario)))


def check_criterion(criterion: str, known: Sequence[str]) -> None:
    if not criterion or criterion in known:
        return
    advice = suggest(criterion, known) if known else "Leave it out, to label the answer as a whole."
    raise UserError(f"The rubric has no criterion {quoted(criterion)}. {advice}", field="criterion")


def has_criterion(run: Run, criterion: str) -> Q:
    """A condition on the run's trials: that their rubric has this criterion."""
    condition = Q(pk__in=[])
    for pack_run, frozen in frozen_packs(run).items():
        scenarios = {each.id for each in frozen.pack.scenarios if criterion in criteria_of(each)}
        if len(scenarios) == len(frozen.pack.scenarios):
            condition |= Q(pack_run=pack_run)
        elif scenarios:
            positions = [index for index, case in enumerate(frozen.cases) if case.scenario.id in scenarios]
            condition |= Q(pack_run=pack_run, position__in=positions)
    return condition
