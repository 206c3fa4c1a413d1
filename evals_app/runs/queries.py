"""Lists of runs and trials, for the API and the pages. Each is paged by cursor, so its cost does not grow."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, Literal, TypeVar

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.db.models.functions import Substr
from pydantic import BaseModel, ConfigDict, Field

from evals_app.grading.outcomes import PENDING, WORST_FIRST, Outcome
from evals_app.models import PackRun, Run, Trial, TrialDetail
from evals_app.models.runs import UNLISTED, trial_number
from evals_app.packs.fields import Moment
from evals_app.runs.lifecycle import STOP_REASONS
from evals_app.runs.results import read_result
from evals_app.runs.trial_search import TrialCriteria, TrialSearch
from evals_app.trials.results import Result
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.ids import is_id

Row = TypeVar("Row")
MAX_PAGE = 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next_cursor: str | None


class Cursor(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    cursor: str = Field("", max_length=100, description="The `next_cursor` of the page before.")
    limit: int = Field(20, ge=1, description=f"At most {MAX_PAGE} are given.")

    @property
    def size(self) -> int:
        return min(self.limit, MAX_PAGE)

    def parts(self, pattern: str) -> tuple[str, ...]:
        if match := re.fullmatch(pattern, self.cursor):
            return match.groups()
        raise UserError("This is not a cursor from this list. Start again without it.", field="cursor")


class RunFilter(Cursor):
    pack: str | None = Field(None, description="An agent's id.")
    model: str | None = None
    status: Literal["queued", "running", "finished", "cancelled", "interrupted"] | None = None
    purpose: (
        Literal["ordinary", "scheduled", "regrade", "draft", "comparison", "explain", "experiment", "health"]
        | None
    ) = None
    branch: str | None = None
    commit: str | None = Field(None, description="Or its first characters.")
    since: Moment | None = None
    until: Moment | None = None


class TrialFilter(TrialCriteria, Cursor):
    order: Literal["planned", "worst"] = "planned"


def with_packs(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.prefetch_related(Prefetch("pack_runs", _light_pack_runs()))


def _light_pack_runs() -> QuerySet[PackRun]:
    heavy = (
        "snapshot",
        "min_pass_rates",
        "sealed_servers",
        "version__content",
        "pack__problems",
        "pack__domain_context",
    )
    return PackRun.objects.select_related("pack", "version").defer(*heavy)


def list_runs(org_id: str, wanted: RunFilter) -> Page[Run]:
    """Newest first."""
    runs = Run.objects.filter(
        org=org_id, **_given(wanted, status="status", purpose="purpose", branch="git_branch")
    )
    runs = runs.filter(
        **_given(wanted, commit="git_commit__startswith", since="created_at__gte", until="created_at__lt")
    )
    # An explanation makes dozens, which are of interest only from its own page.
    runs = runs if wanted.purpose else runs.exclude(purpose__in=UNLISTED)
    if of_pack := _given(wanted, pack="pack__agent_id", model="model"):
        runs = runs.filter(Exists(PackRun.objects.filter(run=OuterRef("pk"), **of_pack)))
    if wanted.cursor:
        microseconds, run_id = wanted.parts(r"([0-9]{1,16})-(\w+)")
        moment = _EPOCH + int(microseconds) * _MICROSECOND
        runs = runs.filter(Q(created_at__lt=moment) | Q(pk__lt=run_id), created_at__lte=moment)
    rows = list(with_packs(runs.order_by("-created_at", "-pk"))[: wanted.size + 1])
    if len(rows) <= wanted.size:
        return Page(rows, None)
    last = rows[wanted.size - 1]
    return Page(rows[: wanted.size], f"{(last.created_at - _EPOCH) // _MICROSECOND}-{last.pk}")


def trial_search(run: Run) -> TrialSearch:
    return TrialSearch(run, _light_pack_runs().filter(run=run))


def list_trials(run: Run, wanted: TrialFilter) -> Page[Trial]:
    """Each outcome is read from the index in order, so a page of a huge run costs what any other does."""
    trials = trial_search(run).matching(wanted)
    is_worst_first = wanted.order == "worst"
    rank, after = map(int, wanted.parts("([0-4])-([0-9]{1,18})")) if wanted.cursor else (0, 0)
    found: list[tuple[int, int, Trial]] = []
    for index, outcome in enumerate((*WORST_FIRST, PENDING)):
        own_rank = index if is_worst_first else 0
        if own_rank >= rank and wanted.outcome in (None, outcome or "pending"):
            rows = trials.filter(outcome=outcome, pk__gt=after if own_rank == rank else 0).order_by("pk")
            found += [(own_rank, trial.pk, trial) for trial in rows[: wanted.size + 1]]
    found.sort()
    page = [trial for _, _, trial in found[: wanted.size]]
    if len(found) <= wanted.size:
        return Page(page, None)
    last_rank, last_pk, _ = found[wanted.size - 1]
    return Page(page, f"{last_rank}-{last_pk}")


def error_codes(run: Run) -> list[str]:
    """The codes of the run's first errors and skips, the most frequent first. A huge run costs no more."""
    codes: Counter[str] = Counter()
    for outcome, total in ((Outcome.ERROR, run.errors), (Outcome.SKIP, run.skipped)):
        if total:
            trials = run.trials.filter(outcome=outcome).order_by("pk")
            codes.update(trials.values_list("error_code", flat=True)[:MAX_PAGE])
    return [code for code, _ in codes.most_common()]


def find_trial(org_id: str, trial_id: str) -> Trial:
    number = trial_number(trial_id) if is_id(trial_id, "trial") else 0
    trials = Trial.objects.filter(run__org=org_id).select_related("run", "pack_run__pack", "detail")
    trials = trials.exclude(run__purpose=Run.Purpose.RUBRIC)
    if 0 < number < 2**63 and (trial := trials.filter(pk=number).first()):
        return trial
    raise NotFound("There is no such trial.")


def current_result(trial: Trial) -> Result:
    """As `read_result`. A trial that was to be graded again and has not been keeps its answer, but no grades."""
    result = read_result(trial)
    if trial.outcome == PENDING or trial.error_code in STOP_REASONS:
        result.findings.checks, result.findings.judgement = [], None
    return result


def _given(wanted: BaseModel, **lookups: str) -> dict[str, object]:
    return {lookup: value for name, lookup in lookups.items() if (value := getattr(wanted, name))}


def answer_starts(trials: list[int], characters: int) -> dict[int, str]:
    """By each trial's number. The database cuts the answers, since one may be very long."""
    return dict(TrialDetail.objects.filter(pk__in=trials).values_list("pk", Substr("answer", 1, characters)))
