"""Finding the trials of a run that match some filters. REST and the pages both ask here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

from django.db.models import BooleanField, Case, Count, F, FloatField, Func, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce, StrIndex
from django.db.models.lookups import GreaterThan
from django.utils.functional import cached_property
from pydantic import BaseModel, Field

from evals_app.grading.findings import JUDGE_SCORE
from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models import Label, PackRun, Run, Trial
from evals_app.packs import pack as packs
from evals_app.runs.case_index import CaseIndex, case_indexes
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import quoted

# An answer can fail for these whatever its pack checks. `trials/search_columns.py` gives them.
ANSWER_FAULTS = ("refused", "step limit", "cut off", "empty answer")


class TrialCriteria(BaseModel):
    outcome: Literal["pass", "fail", "error", "skip", "pending"] | None = None
    pack: str | None = Field(None, description="An agent's id.")
    case: str | None = None
    search: str | None = Field(None, max_length=200, description="In the case's name and the reason.")
    check: str | None = Field(None, description="A check or criterion that the trial failed.")
    score: str | None = Field(None, description="A score's name. Without it, the bounds are for the judge's.")
    score_below: float | None = Field(None, ge=0, le=1)
    score_above: float | None = Field(None, ge=0, le=1)
    tag: str | None = Field(None, description="One of its scenario's tags.")
    input: str | None = Field(None, description="The name of one of its case's inputs.")
    value: str | None = Field(None, description="That input's whole value.")
    label: Literal["pass", "fail", "unlabelled", "disagrees"] | None = Field(
        None, description="The label on the whole answer. With `disagrees`, the judge said the opposite."
    )

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(include=set(TrialCriteria.model_fields), exclude_none=True)

    def without(self, *names: str) -> "TrialCriteria":
        return TrialCriteria(**{name: value for name, value in self.given.items() if name not in names})


class TrialSearch:
    def __init__(self, run: Run, pack_runs: Iterable[PackRun]) -> None:
        """Select each pack run's version with it, and defer the version's content."""
        self.run = run
        self.pack_runs = {pack_run.pk: pack_run for pack_run in pack_runs}

    @cached_property
    def indexes(self) -> dict[int, CaseIndex]:
        """By the id of the pack run."""
        by_version = case_indexes(pack_run.version for pack_run in self.pack_runs.values())
        return {pk: by_version[pack_run.version_id] for pk, pack_run in self.pack_runs.items()}

    @property
    def tags(self) -> set[str]:
        return {tag for index in self.indexes.values() for tag in index.tags}

    @property
    def input_names(self) -> set[str]:
        return {name for index in self.indexes.values() for name in index.input_names}

    @property
    def score_names(self) -> set[str]:
        # The pack of an imported report has no checks, so its scores are known only from their means.
        stored = {name for pack_run in self.pack_runs.values() for name in pack_run.scores}
        return stored.union(*(index.score_names for index in self.indexes.values()))

    @property
    def has_judge(self) -> bool:
        if any(pack_run.mean_score is not None for pack_run in self.pack_runs.values()):
            return True
        has_rubric = any(index.has_rubric for index in self.indexes.values())
        return has_rubric and self.run.options.get("use_judge", True)

    def matching(self, wanted: TrialCriteria) -> QuerySet[Trial]:
        """Raises UserError if a filter names a check, score, tag or input that the run does not have."""
        trials: QuerySet[Trial] = self.run.trials.all()
        if wanted.outcome:
            trials = trials.filter(outcome=PENDING if wanted.outcome == "pending" else wanted.outcome)
        if wanted.pack:
            trials = trials.filter(pack_run__pack__agent_id=wanted.pack)
        if wanted.case:
            trials = trials.filter(case=wanted.case)
        if wanted.search:
            trials = trials.filter(Q(case__icontains=wanted.search) | Q(reason__icontains=wanted.search))
        if wanted.check:
            trials = trials.filter(self._failing(wanted.check))
        if wanted.tag:
            trials = trials.filter(self._tagged(wanted.tag))
        if wanted.input or wanted.value:
            trials = trials.filter(self._with_input(wanted.input, wanted.value))
        if wanted.label:
            trials = trials.filter(self._labelled(wanted.label))
        if wanted.score or wanted.score_below is not None or wanted.score_above is not None:
            trials = self._scoring(trials, wanted)
        return trials

    def _failing(self, name: str) -> Q:
        known = set(ANSWER_FAULTS).union(*(index.check_names for index in self.indexes.values()))
        if name not in known:
            _require("check", name, known.union(failures_by_check(self.run.trials.all())))
        # SQLite's LIKE, which `contains` uses, would ignore the difference between "Tone" and "tone".
        return Q(GreaterThan(StrIndex("failed_checks", Value(f"\n{name}\n")), 0), outcome=Outcome.FAIL)

    def _tagged(self, tag: str) -> Q:
        _require("tag", tag, self.tags)
        return self._of_cases(lambda case: tag in case.scenario.tags)

    def _with_input(self, name: str | None, value: str | None) -> Q:
        if not name:
            raise UserError("Name the input that should have this value.", field="input")
        _require("input", name, self.input_names)
        if value is None:
            return self._of_cases(lambda case: name in case.inputs)
        # A line of a form cannot hold the line breaks that a value may have.
        words = value.split()
        return self._of_cases(lambda case: name in case.inputs and case.inputs[name].split() == words)

    def _of_cases(self, is_wanted: Callable[[packs.Case], bool]) -> Q:
        found = Q(pk__in=[])
        for pk, index in self.indexes.items():
            positions = ",".join(str(place) for place, case in enumerate(index.cases) if is_wanted(case))
            if positions:
                # Written into the statement, since a pack may have more cases than it may have parameters.
                template = f"%(expressions)s IN ({positions})"
                found |= Q(Func("position", template=template, output_field=BooleanField()), pack_run=pk)
        return found

    def _labelled(self, wanted: str) -> Q:
        labels = Label.objects.filter(org=self.run.org_id, criterion="").in_force()
        if wanted == "unlabelled":
            return ~Q(answer_key="") & ~Q(answer_key__in=labels.values("answer_key"))
        passed = Q(answer_key__in=labels.filter(verdict=Label.Verdict.PASS).values("answer_key"))
        failed = Q(answer_key__in=labels.filter(verdict=Label.Verdict.FAIL).values("answer_key"))
        if wanted == "disagrees":
            return (passed & Q(judge_passed=False)) | (failed & Q(judge_passed=True))
        return passed if wanted == Label.Verdict.PASS else failed

    def _scoring(self, trials: QuerySet[Trial], wanted: TrialCriteria) -> QuerySet[Trial]:
        if not wanted.score and not self.has_judge:
            advice = suggest("", self.score_names)
            raise UserError(
                f"No judge scored this run, so name the score that you mean. {advice}", field="score"
            )
        scored = trials.alias(wanted_score=_score(wanted.score)).filter(wanted_score__isnull=False)
        if wanted.score and wanted.score not in self.score_names and not scored.exists():
            _require("score", wanted.score, self.score_names)
        if wanted.score_below is not None:
            scored = scored.filter(wanted_score__lt=wanted.score_below)
        if wanted.score_above is not None:
            scored = scored.filter(wanted_score__gt=wanted.score_above)
        return scored


def failures_by_check(trials: QuerySet[Trial]) -> Counter[str]:
    """How many of these trials failed each check or criterion. A trial that failed two counts under both."""
    counts: Counter[str] = Counter()
    for names, count in (
        trials.filter(outcome=Outcome.FAIL).values_list("failed_checks").annotate(Count("pk"))
    ):
        for name in filter(None, names.split("\n")):
            counts[name] += count
    return counts


def _require(field: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        advice = suggest(name, known) if known else "It has none at all."
        raise UserError(f"This run has no {field} named {quoted(name)}. {advice}", field=field)


def _score(name: str | None) -> F | Func:
    """As `Trial.named_scores`, in the database. Without a name, it is the judge's score."""
    if not name:
        return F("score")
    if name == JUDGE_SCORE:
        return Coalesce(_NamedScore(name), Case(When(scores__isnull=True, then="score")))
    return _NamedScore(name)


class _NamedScore(Func):
    """Django's own JSON lookups need PostgreSQL's jsonb, and `scores` is stored as text."""

    template = "(%(expressions)s)::float"
    arg_joiner = "::json ->> "

    def __init__(self, name: str) -> None:
        super().__init__("scores", Value(name), output_field=FloatField())

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # A JSON path cannot hold every name, such as one with a double quote.
        template = "(SELECT value FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ")
