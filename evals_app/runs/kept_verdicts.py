"""The verdicts on a run's answers that need not be asked for again, when those answers are graded once more."""

from evals_app.grading.findings import Judgement
from evals_app.models import PackRun
from evals_app.packs.pack import Case
from evals_app.runs.frozen import read_frozen_pack
from evals_app.runs.results import read_results
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Result
from evals_app.trials.stored_judgements import by_submission, judge_of, still_true
from evals_app.trials.submissions import submissions_of

MOST_TRIES_SEARCHED = 10


class KeptVerdicts:
    """They come from the run itself, and from the latest tries of draft rubrics on it."""

    def __init__(self, source: PackRun, then: FrozenPack, now: FrozenPack) -> None:
        self._then, self._now = then, now
        # By the name of the case, and then by the digest of what the judge saw.
        self._from_tries: dict[str, dict[str, Judgement]] = {}
        drafts = source.rubric_drafts.exclude(run=None).order_by("-created_at")
        tries = list(drafts.values_list("run", flat=True)[:MOST_TRIES_SEARCHED])
        for pack_run in PackRun.objects.filter(run__in=tries).select_related("run"):
            self._add_try(pack_run)

    def _add_try(self, pack_run: PackRun) -> None:
        tried = read_frozen_pack(pack_run, pack_run.run.options)
        if _rubric_texts(tried).isdisjoint(_rubric_texts(self._now)):
            return
        for result in read_results(pack_run.trials.all()):
            name = result.claim.case
            if name in self._now.positions:
                judge = judge_of(self._now, self._now.case(name))
                self._from_tries.setdefault(name, {}).update(by_submission(result, tried, judge))

    def on(self, earlier: Result, case: Case) -> dict[str, Judgement]:
        """By the present names of their criteria. `case` is the earlier trial's case as it is now."""
        own = by_submission(earlier, self._then, judge_of(self._now, case))
        stored = self._from_tries.get(case.name, {}) | own
        if not stored:
            return {}
        return still_true(stored, submissions_of(self._now, case, self._now.task(case), earlier.answer))


def _rubric_texts(frozen: FrozenPack) -> set[str]:
    return {
        call.text for scenario in frozen.pack.scenarios if scenario.rubric for call in scenario.rubric.calls
    }
