"""One trial from claim to result: ask the agent, check the answer, ask the judge."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import NamedTuple

from evals_app.grading.assertions import NamedAssertions
from evals_app.grading.judge import JudgeError, Submission, ask_judge
from evals_app.models import Run
from evals_app.packs.pack import Case, Rubric, Task
from evals_app.statistics.policy import failures_allowed
from evals_app.trials.backends import backend_class
from evals_app.trials.backends.base import Backend
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Claim, Result
from evals_app.trials.snapshot import DEFAULT_TIMEOUT_S, RunOptions
from evals_app.trials.step import out_of_time
from evals_app.trials.verdict import decide, evidence_of, run_checks, submission_of
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.base import CallLog, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool, Gate

logger = logging.getLogger(__name__)
JUDGE_OFF = {"score": None, "verdict": "disabled", "skipped": True}


class Slot:
    """A trial's place at a provider. It is kept from agent to judge when they share one."""

    def __init__(self) -> None:
        self._gate: Gate | None = None
        self._held = AsyncExitStack()

    async def move_to(self, gate: Gate) -> None:
        if gate is not self._gate:
            await self.release()
            self._gate = gate
            await self._held.enter_async_context(gate.slot())

    async def release(self) -> None:
        await self._held.aclose()


class _Attempt(NamedTuple):
    frozen: FrozenPack
    case: Case
    task: Task
    assertions: NamedAssertions
    timeout_s: float
    slot: Slot


class TrialRunner:
    def __init__(self, run: Run, pool: ClientPool, may_start: Callable[[], bool]) -> None:
        """Made before the event loop starts, since it reads the database."""
        self.packs = {
            pack_run.pk: FrozenPack(pack_run) for pack_run in run.pack_runs.select_related("version")
        }
        self._options = RunOptions.model_validate(run.options)
        self._pool = pool
        self._may_start = may_start
        self._pays_for_answers = run.purpose != Run.Purpose.REGRADE
        self._judges_failures = not run.is_health_check
        self._backends: dict[str, Backend] = {}
        self._failures: Counter[tuple[int, str]] = Counter()

    @property
    def models(self) -> Iterator[ModelChoice]:
        for snapshot in (frozen.snapshot for frozen in self.packs.values()):
            yield from [snapshot.model] if self._pays_for_answers else []
            yield from snapshot.judges.values() if self._options.use_judge else []

    async def run(self, claim: Claim) -> Result | None:
        """None if the run stopped while the trial was waiting for a slot."""
        slot = Slot()
        result = Result(claim, datetime.now(UTC), judge_usage=claim.judge_usage)
        try:
            return await self._attempt(result, slot)
        except Exception as error:
            # A fault of ours costs one trial, not the run.
            logger.exception("Trial %s failed unexpectedly", claim.case)
            return result.end("error", f"Tackroom failed unexpectedly: {error!r}", "internal_error")
        finally:
            await slot.release()

    async def _attempt(self, result: Result, slot: Slot) -> Result | None:
        frozen = self.packs[result.claim.pack_run]
        case = frozen.cases[result.claim.position]
        timeout_s = self._options.timeout_s or case.settings.get("timeout_s") or DEFAULT_TIMEOUT_S
        attempt = _Attempt(frozen, case, case.task(), frozen.assertions(case), timeout_s, slot)
        result.answer = result.claim.answer or result.answer
        if case.scenario.rubric and not self._options.use_judge and not case.has_assertions:
            return result.end("skip", "its only check is a rubric, and the judge is off", "judge_off")
        if not result.claim.answer and not await self._ask(result, attempt):
            return result if result.outcome else None
        answer = result.answer
        result.duration_ms = answer.duration_ms
        if self._pays_for_answers:
            result.usage = answer.usage
        if answer.stop is None:
            return result.end("error", answer.detail, answer.error_code).masked()
        await self._grade(result, attempt)
        return result.masked()

    async def _ask(self, result: Result, attempt: _Attempt) -> bool:
        """Whether the agent was asked. If it cannot be, the result is ended with the reason."""
        snapshot = attempt.frozen.snapshot
        try:
            model = await self._pool.client(snapshot.model)
            backend = self._backend(snapshot.backend(self._options, attempt.case.settings))
        except (ProviderError, UserError) as error:
            result.end(
                "error", str(error), error.code if isinstance(error, ProviderError) else "backend_unavailable"
            )
            return False
        missing = model.endpoint.missing_credentials
        if not missing or backend.has_own_keys:
            await attempt.slot.move_to(model.gate)
            if not self._may_start():
                return False
            result.started_at = datetime.now(UTC)
            result.answer = await backend.run(
                attempt.frozen.step(attempt.case, attempt.task, attempt.assertions, attempt.timeout_s)
            )
        if missing and (not backend.has_own_keys or result.answer.error_code == "no_credentials"):
            result.end("skip", missing, "no_credentials")
        return not result.outcome

    async def _grade(self, result: Result, attempt: _Attempt) -> None:
        case, answer, judge_error = attempt.case, result.answer, None
        evidence = evidence_of(case, answer)
        result.checks = await run_checks(attempt.assertions, evidence)
        is_judged = self._judges_failures or all(check["pass"] for check in result.checks)
        rubric = case.scenario.rubric if is_judged else None
        if rubric and not self._options.use_judge:
            result.verdict = JUDGE_OFF
            result.relaxed.append("judge_off")
        elif rubric and answer.text and answer.stop is not Stop.REFUSED:
            asked = submission_of(attempt.task, rubric, evidence, attempt.frozen.snapshot.domain_context)
            judge_error = await self._judge(result, attempt, rubric, asked)
        decide(result, case, judge_error)
        if result.outcome == "fail" and (rate := case.settings.get("min_pass_rate")):
            self._failures[key := (result.claim.pack_run, case.name)] += 1
            result.is_tolerable = self._failures[key] <= failures_allowed(self._options.repeat, rate)

    def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            self._backends[name] = backend_class(name)(self._pool, self._options.retries)
        return self._backends[name]

    async def _judge(
        self, result: Result, attempt: _Attempt, rubric: Rubric, submission: Submission
    ) -> JudgeError | None:
        choice, log = attempt.frozen.snapshot.judge(rubric), CallLog(usage=result.judge_usage)
        error, started = None, time.monotonic()
        try:
            judge = await self._pool.client(choice)
            await attempt.slot.move_to(judge.gate)
            # Time spent waiting for a slot, or on an answer from an earlier attempt, is not counted.
            started = time.monotonic()
            spent_s = 0 if result.claim.answer else result.answer.duration_ms / 1000
            log.deadline = asyncio.get_running_loop().time() + attempt.timeout_s - spent_s
            async with asyncio.timeout_at(log.deadline):
                result.verdict = await ask_judge(judge, submission, log)
        except ProviderError as failure:
            error = JudgeError.unasked(failure)
        except TimeoutError:
            error = JudgeError("judge_timeout", out_of_time("the judge", attempt.timeout_s, log))
        except JudgeError as failure:
            error = failure
        if error:
            result.verdict = {
                "score": None,
                "verdict": "error",
                "error": str(error),
                "raw_reply": error.reply,
            }
        result.verdict = {**(result.verdict or {}), "model": choice.label, "min_score": rubric.min_score}
        result.judge_usage, result.warnings = log.usage, log.warnings
        result.duration_ms += round((time.monotonic() - started) * 1000)
        return error
