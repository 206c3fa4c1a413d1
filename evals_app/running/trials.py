"""One trial from claim to result: ask the agent, check the answer, ask the judge."""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property

from evals_app.grading.assertions import NamedAssertions, build_assertions
from evals_app.grading.judge import JudgeError, Submission, ask_judge
from evals_app.packs.pack import Case, Pack, Rubric, Task
from evals_app.running.results import Claim, Result
from evals_app.running.snapshot import DEFAULT_TIMEOUT_S, RunOptions, Snapshot
from evals_app.running.step import out_of_time, run_step
from evals_app.running.verdict import decide, run_checks
from harnesses_app.runtime.layers import Setup, merge
from harnesses_app.runtime.providers.base import CallLog, ProviderError, Stop
from harnesses_app.runtime.providers.client import ClientPool, Gate

logger = logging.getLogger(__name__)
JUDGE_OFF = {"score": None, "verdict": "disabled", "skipped": True}


class FrozenPack:
    """A pack and its snapshot, with what its trials share worked out once."""

    def __init__(self, pack: Pack, snapshot: Snapshot) -> None:
        self.pack = pack
        self.snapshot = snapshot
        self._assertions: dict[str, NamedAssertions] = {}
        self._setups: dict[str, Setup] = {}

    @cached_property
    def cases(self) -> list[Case]:
        return self.pack.cases()

    def assertions(self, case: Case) -> NamedAssertions:
        if case.scenario.id not in self._assertions:
            self._assertions[case.scenario.id] = build_assertions(case.scenario.assertions)
        return self._assertions[case.scenario.id]

    def setup(self, topic: str) -> Setup:
        *harness, agent = self.snapshot.layers
        prompt = agent.system_prompt.replace("{topic}", topic)
        if prompt not in self._setups:
            self._setups = {prompt: merge([*harness, agent.model_copy(update={"system_prompt": prompt})])}
        return self._setups[prompt]


class Slot:
    """A trial's place at a provider. It is kept from agent to judge when they share one."""

    def __init__(self) -> None:
        self._held: asyncio.Semaphore | None = None

    async def move_to(self, gate: Gate) -> None:
        if gate.slots is not self._held:
            self.release()
            if gate.slots:
                await gate.slots.acquire()
            self._held = gate.slots

    def release(self) -> None:
        if self._held:
            self._held.release()
        self._held = None


class TrialRunner:
    def __init__(
        self,
        packs: dict[int, FrozenPack],
        options: RunOptions,
        pool: ClientPool,
        may_start: Callable[[], bool],
        *,
        pays_for_answers: bool,
    ) -> None:
        self._packs = packs
        self._options = options
        self._pool = pool
        self._may_start = may_start
        self._pays_for_answers = pays_for_answers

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
            slot.release()

    async def _attempt(self, result: Result, slot: Slot) -> Result | None:
        frozen = self._packs[result.claim.pack_run]
        case = frozen.cases[result.claim.position]
        task, rubric = case.task(), case.scenario.rubric
        timeout_s = self._options.timeout_s or case.settings.get("timeout_s") or DEFAULT_TIMEOUT_S
        if rubric and not self._options.use_judge and not case.scenario.assertions:
            result.answer = result.claim.answer or result.answer
            return result.end("skip", "its only check is a rubric, and the judge is off", "judge_off")
        if result.claim.answer:
            result.answer = result.claim.answer
        else:
            try:
                model = await self._pool.client(frozen.snapshot.model)
            except ProviderError as error:
                return result.end("error", str(error), error.code)
            if missing := model.endpoint.missing_credentials:
                return result.end("skip", missing, "no_credentials")
            await slot.move_to(model.gate)
            if not self._may_start():
                return None
            result.started_at = datetime.now(UTC)
            result.answer = await run_step(frozen.setup(task.topic), task, model, timeout_s)
        answer = result.answer
        result.duration_ms = answer.duration_ms
        if self._pays_for_answers:
            result.usage = answer.usage
        if answer.stop is None:
            return result.end("error", answer.detail, answer.error_code)
        result.checks = await run_checks(frozen.assertions(case), answer)
        judge_error = None
        if rubric and not self._options.use_judge:
            result.verdict = JUDGE_OFF
            result.relaxed.append("judge_off")
        elif rubric and answer.text and answer.stop is not Stop.REFUSED:
            judge_error = await self._judge(result, frozen.snapshot, rubric, task, slot, timeout_s)
        return decide(result, case, judge_error)

    async def _judge(
        self, result: Result, snapshot: Snapshot, rubric: Rubric, task: Task, slot: Slot, timeout_s: float
    ) -> JudgeError | None:
        choice, log = snapshot.judge(rubric), CallLog(usage=result.judge_usage)
        submission = Submission(
            task.description, task.expected_output, rubric.text, result.answer.text, snapshot.domain_context
        )
        error, started = None, time.monotonic()
        try:
            judge = await self._pool.client(choice)
            await slot.move_to(judge.gate)
            # Time spent waiting for a slot, or on an answer from an earlier attempt, is not counted.
            started = time.monotonic()
            spent_s = 0 if result.claim.answer else result.answer.duration_ms / 1000
            log.deadline = asyncio.get_running_loop().time() + timeout_s - spent_s
            async with asyncio.timeout_at(log.deadline):
                result.verdict = await ask_judge(judge, submission, log)
        except ProviderError as failure:
            error = JudgeError.unasked(failure)
        except TimeoutError:
            error = JudgeError("judge_timeout", out_of_time("the judge", timeout_s, log))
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
