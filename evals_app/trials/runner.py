"""Running one trial, from its claim to its result. It takes plain values and never touches the database."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

from evals_app.grading.assertions import with_inner
from evals_app.grading.findings import REUSED_ANSWER, REUSED_VERDICT, Findings
from evals_app.grading.outcomes import Outcome
from evals_app.grading.todo import TODO_CODE
from evals_app.statistics.policy import failures_allowed
from evals_app.trials.attempt import Attempt, Slot
from evals_app.trials.backends import backend_class
from evals_app.trials.backends.base import Backend
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.grade import grade
from evals_app.trials.results import Claim, Result
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.choice import EmbeddingChoice, ModelChoice
from harnesses_app.runtime.providers.client import ClientPool

logger = logging.getLogger(__name__)


class TrialRunner:
    """Runs the trials of one run, any number at once, on one event loop."""

    def __init__(
        self,
        packs: Mapping[int, FrozenPack],
        pool: ClientPool,
        *,
        may_start: Callable[[], bool] = lambda: True,
        is_regrade: bool = False,
        judges_failures: bool = True,
    ) -> None:
        """`packs` is keyed by the `pack_run` that claims name. `may_start` is asked just before each agent is."""
        self._packs = packs
        self._pool = pool
        self._may_start = may_start
        self._is_regrade = is_regrade
        self._judges_failures = judges_failures
        self._backends: dict[str, Backend] = {}
        self._failures: Counter[tuple[int, str]] = Counter()

    @property
    def models(self) -> Iterator[ModelChoice]:
        """The models that its trials will call."""
        for frozen in self._packs.values():
            if not self._is_regrade:
                yield frozen.snapshot.model
                yield from frozen.snapshot.user_models.values()
            if frozen.options.use_judge:
                yield from frozen.snapshot.judges.values()

    @property
    def embedding_models(self) -> Iterator[EmbeddingChoice]:
        """The embedding models that its trials' checks will call."""
        for frozen in self._packs.values():
            yield from frozen.snapshot.embedding_models.values()

    async def run(self, claim: Claim) -> Result | None:
        """The trial's result, or None if the run stopped while the trial was waiting for a slot."""
        slot = Slot()
        result = Result(claim, datetime.now(UTC), findings=Findings(judge_usage=claim.judge_usage))
        try:
            frozen = self._packs[claim.pack_run]
            case = frozen.cases[claim.position]
            await self._run(Attempt(result, frozen, case, frozen.task(case), frozen.assertions(case), slot))
        except Exception as error:
            # A fault of ours costs one trial, not the run.
            logger.exception("Trial %s failed unexpectedly", claim.case)
            result.end(Outcome.ERROR, f"Tackroom failed unexpectedly: {error!r}", "internal_error")
        finally:
            await slot.release()
        result.mask_secrets()
        return result if result.outcome else None

    async def _run(self, attempt: Attempt) -> None:
        result, case = attempt.result, attempt.case
        if result.claim.answer:
            result.answer = result.claim.answer
        written = with_inner(case.scenario.assertions + case.variant.assertions)
        if any(fields["type"] == "todo" for fields in written):
            result.end(Outcome.ERROR, "todo: this check has not been written yet", TODO_CODE)
            return
        if case.scenario.rubric and not case.has_assertions and not attempt.frozen.options.use_judge:
            result.end(Outcome.SKIP, "its only check is a rubric, and the judge is off", "judge_off")
            return
        if not result.claim.answer and not await self._ask_agent(attempt):
            return
        answer = result.answer
        result.duration_ms = answer.duration_ms
        result.findings.warnings += answer.warnings
        if not (self._is_regrade or answer.reused_from):
            result.findings.usage, result.findings.user_usage = answer.usage, answer.user_usage
        if answer.stop is None:
            result.end(Outcome.ERROR, answer.detail, answer.error_code)
            return
        await grade(attempt, self._pool, judges_failures=self._judges_failures)
        if attempt.frozen.options.reuse:
            _name_reuse(result)
        if result.outcome == Outcome.FAIL:
            result.is_tolerable = self._count_failure(attempt)

    async def _ask_agent(self, attempt: Attempt) -> bool:
        """Whether the agent was asked. If it cannot be asked, the result is ended with the reason."""
        result, frozen = attempt.result, attempt.frozen
        try:
            model = await self._pool.client(frozen.snapshot.model)
            backend = self._backend(frozen.backend(attempt.case), frozen.options.retries)
        except ProviderError as error:
            result.end(Outcome.ERROR, str(error), error.code)
            return False
        except UserError as error:
            result.end(Outcome.ERROR, str(error), "backend_unavailable")
            return False
        missing_credentials = model.endpoint.missing_credentials
        if missing_credentials and not backend.has_own_keys:
            result.end(Outcome.SKIP, missing_credentials, "no_credentials")
            return False
        await attempt.slot.move_to(model.throttle)
        if not self._may_start():
            return False
        result.started_at = datetime.now(UTC)
        result.answer = await backend.run(frozen.step(attempt.case, attempt.task, attempt.assertions))
        if missing_credentials and result.answer.error_code == "no_credentials":
            result.end(Outcome.SKIP, missing_credentials, "no_credentials")
            return False
        return True

    def _backend(self, name: str, retries: int) -> Backend:
        if name not in self._backends:
            self._backends[name] = backend_class(name)(self._pool, retries)
        return self._backends[name]

    def _count_failure(self, attempt: Attempt) -> bool:
        """Whether the pack and the case can still reach their minimum pass rates after this failure."""
        frozen = attempt.frozen
        if frozen.failures_left is not None:
            frozen.failures_left -= 1
            if frozen.failures_left < 0:
                return False
        min_pass_rate = attempt.case.settings.get("min_pass_rate")
        if not min_pass_rate:
            return frozen.failures_left is not None
        key = (attempt.result.claim.pack_run, attempt.case.name)
        self._failures[key] += 1
        return self._failures[key] <= failures_allowed(frozen.options.repeat, min_pass_rate)


def _name_reuse(result: Result) -> None:
    """Mark a graded trial with what it took from an earlier run."""
    findings = result.findings
    verdict_runs = findings.runs_of_reused_verdicts
    findings.reused_from = result.answer.reused_from or min(verdict_runs, default="")
    if result.answer.reused_from:
        findings.relaxed.append(REUSED_ANSWER)
    if verdict_runs:
        findings.relaxed.append(REUSED_VERDICT)
