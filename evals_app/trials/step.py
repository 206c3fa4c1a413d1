"""The agent's part of a trial: the turns of the same loop that sessions run, in memory."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evals_app.grading.evidence import ALL_FILES, TURN_END
from evals_app.packs.pack import Task
from evals_app.trials.results import Answer
from evals_app.trials.stand_ins import StandIns
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json
from harnesses_app.runtime.context import Context, SessionState
from harnesses_app.runtime.conversation import Conversation
from harnesses_app.runtime.events import PROGRESS_EVENTS, message_json
from harnesses_app.runtime.loop import Turn, TurnResult
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import Setup
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool


@dataclass(frozen=True, slots=True)
class Step:
    setup: Setup
    task: Task
    model: ModelChoice
    servers: Mapping[str, McpServer]
    timeout_s: float
    # Workspace paths that assertions will look at.
    kept_files: tuple[str, ...] = ()
    # Those of the pack's texts that the task names by their keys.
    texts: Mapping[str, str] = field(default_factory=lambda: {})  # noqa: PIE807
    # The case's inputs. Only a user's own agent can ask for them.
    inputs: Json = field(default_factory=lambda: {})  # noqa: PIE807


async def run_step(step: Step, pool: ClientPool) -> Answer:
    answer, log, setup = Answer(task_digest=step.task.digest), CallLog(), step.setup
    agent_name = next((layer.name for layer in setup.layers if layer.kind == "agent"), None)
    session = SessionState(new_id("session"), setup.new_workspace(), agent_name=agent_name)
    started = time.monotonic()

    def emit(kind: str, data: Json, private: Json | None = None) -> None:
        if kind not in PROGRESS_EVENTS:
            answer.events.append({"type": kind, "ms": _ms_since(started), "data": data})

    try:
        model = await pool.client(step.model)
        context = Context(
            session, Conversation([]), model, pool, log, emit, setup.network, step.servers, step.inputs
        )
        async with log.time_limit(step.timeout_s), StandIns(step.task, step.texts, pool) as stand_ins:
            result = await _converse(step, context, stand_ins)
        answer.text, answer.stop, answer.detail = result.text, result.stop, result.detail
    except ProviderError as error:
        answer.error_code, answer.detail = error.code, str(error)
    except TimeoutError:
        answer.error_code, answer.detail = "timeout", out_of_time("the agent", step.timeout_s, log)
    answer.duration_ms = _ms_since(started + log.waited_s)
    answer.usage, answer.warnings, answer.secrets = log.usage, log.warnings, session.masker.values
    return answer


async def _converse(step: Step, context: Context, stand_ins: StandIns) -> TurnResult:
    """Send each of the user's messages, and return the last reply. An empty or refused reply ends it early."""
    cut_off = None
    first = step.task.as_written if step.model.external else step.task.message
    for text in (first, *step.task.turns):
        started, waited_s, spent = time.monotonic(), context.log.waited_s, context.log.usage.cost_usd
        question = Message("user", text)
        context.conversation.messages.append(question)
        context.emit("input.message", {"message": message_json(question)})
        result = await Turn(step.setup, context, extra_tools=stand_ins.tools).run()
        if step.task.turns or step.kept_files or step.task.state_key:
            duration_ms = _ms_since(started + context.log.waited_s - waited_s)
            record = _turn_record(step, context, result, duration_ms, spent)
            context.emit(TURN_END, record | await stand_ins.state_record())
        if not (result.text and result.stop in (Stop.COMPLETE, Stop.TRUNCATED)):
            return result
        if result.stop is Stop.TRUNCATED:
            cut_off = result
    # A reply that was cut off counts against the trial, whichever turn it came in.
    return replace(cut_off, text=result.text) if cut_off else result


def _turn_record(
    step: Step, context: Context, result: TurnResult, duration_ms: int, spent: float | None
) -> Json:
    cost = context.log.usage.cost_usd
    entries = {path: context.workspace.entries.get(path) for path in step.kept_files if path != ALL_FILES}
    record: Json = {
        "answer": result.text,
        "stop_reason": result.stop.value,
        "detail": result.detail,
        "duration_ms": duration_ms,
        "cost_usd": None if cost is None or spent is None else cost - spent,
        "files": {
            path: entry.content.decode(errors="replace") if entry and not entry.is_directory else None
            for path, entry in entries.items()
        },
    }
    if ALL_FILES in step.kept_files:
        texts = {
            path: entry.text for path, entry in context.workspace.entries.items() if not entry.is_directory
        }
        record["all_files"] = {path: text for path, text in texts.items() if text is not None}
    return record


def _ms_since(started: float) -> int:
    return max(round((time.monotonic() - started) * 1000), 0)


def out_of_time(who: str, timeout_s: float, log: CallLog) -> str:
    cause = f". It was retrying because {log.last_retry}" if log.last_retry else ""
    return f"{who} did not finish within the trial's limit of {timeout_s:g} s{cause}"
