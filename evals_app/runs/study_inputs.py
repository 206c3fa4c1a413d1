"""The copies of trials that a study reads, which no later retry can change."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, QuerySet

from evals_app.models import PackRun, Run, Study, StudyInput
from evals_app.models.runs import ACTIVE
from evals_app.runs.results import read_summaries
from evals_app.trials.results import TrialSummary


def current_trials(pack_run: PackRun) -> list[TrialSummary]:
    return read_summaries(pack_run.trials.order_by("position", "repeat"))


def _copy(study_id: str, pack_run: PackRun) -> StudyInput:
    return StudyInput(
        study_id=study_id,
        pack_run=pack_run,
        options=pack_run.run.options,
        spent_usd=pack_run.run.spent_usd,
        # A study has no use for the time at which a trial started.
        trials=[list(trial._replace(started_at=None)) for trial in current_trials(pack_run)],
    )


def store_inputs(study_id: str, pack_runs: Iterable[PackRun]) -> None:
    """Copy the trials of each pack run that the study has no copy of yet."""
    stored = set(StudyInput.objects.filter(study=study_id).values_list("pack_run", flat=True))
    missing = [_copy(study_id, each) for each in pack_runs if each.pk not in stored]
    StudyInput.objects.bulk_create(missing, ignore_conflicts=True)


def store_input_of_own_study(run: Run) -> None:
    """For a finished run. If an unfinished study made it, this is the result that the study will use."""
    if run.study and run.study.is_active:
        store_inputs(run.study.pk, run.pack_runs.defer("snapshot"))


def is_for_study(run: Run) -> bool:
    """Whether only its study has a use for its trials. A scheduled run has a study too, but also feeds trends."""
    return bool(run.study_id) and not run.feeds_stats


def is_growing(run: Run) -> bool:
    """Whether it is a side of an unfinished comparison with a tolerance, which adds trials to it as it goes."""
    if not run.study_id:
        return False
    return Study.objects.filter(pk=run.study_id, status__in=ACTIVE, evidence__isnull=False).exists()


def awaited_runs(study_id: str) -> QuerySet[Run]:
    """The study's runs whose trials it has not copied yet. A run that is being retried is not among them."""
    copies = StudyInput.objects.filter(study=study_id, pack_run__run=OuterRef("pk"))
    return Run.objects.filter(~Exists(copies), study=study_id)


def spent_by_rest_of_study(run: Run) -> float:
    """What the other runs that share this run's budget have spent. A retry has a budget of its own."""
    if not (run.study and run.study.is_active):
        return 0
    awaited = dict(awaited_runs(run.study.pk).values_list("pk", "spent_usd"))
    if awaited.pop(run.pk, None) is None:
        return 0
    copies = StudyInput.objects.filter(study=run.study, pack_run__run__study=run.study)
    finished = dict(copies.values_list("pack_run__run", "spent_usd"))
    # A run that finished between the two queries is in both.
    return sum((awaited | finished).values())
