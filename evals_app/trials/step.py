"""The agent's part of a trial: the turns of the same loop that sessions run, in memory."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evals_app.grading.evidence import ALL_FILES, TURN_END
from evals_app.packs.pack import Task, digest_of
from evals_app.trials.opening import IMAGE_URL_PREFIX, history_events
from evals_app.trials.results import Answer
from evals_app.trials.simulated_user import END, UserModel
from evals_app.trials.stand_ins import StandIns
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json
from harnesses_app.runtime.chat_format import read_chat
from harnesses_app.runtime.context import Context, SessionState
from harnesses_app.runtime.conversation import Conversation
from harnesses_app.runtime.events import PROGRESS_EVENTS, message_json
from harnesses_app.runtime.loop import Turn, TurnResult
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import Setup
from harnesses_app.runtime.messages import Image, Message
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
    # The model that plays the user, if the task has one.
    user_model: ModelChoice | None = None


def task_digest(task: Task, inputs: Json) -> str:
    """Identifies all that the agent was given. `inputs` are those that a user's own agent asked for."""
    return digest_of(task.digest + json.dumps(inputs, sort_keys=True)) if inputs else task.digest


async def run_step(step: Step, pool: ClientPool) -> Answer:
    answer, log, setup = Answer(task_digest=task_digest(step.task, step.inputs)), CallLog(), step.setup
    agent_name = next((layer.name for layer in setup.layers if layer.kind == "agent"), None)
    session = SessionState(new_id("session"), setup.new_workspace(), agent_name=agent_name)
    started = time.monotonic()

    def emit(kind: str, data: Json, private: Json | None = None) -> None:
        if kind not in PROGRESS_EVENTS:
            answer.events.append({"type": kind, "ms": _ms_since(started), "data": data})

    history = read_chat(list(step.task.history))
    for kind, data in history_events(history):
        emit(kind, data)
    user = None
    if step.task.user and step.user_model:
        user = UserModel(step.task.user.instructions, step.user_model, pool)
        user.show(history)
    try:
        model = await pool.client(step.model)
        if user:
            # So that the agent is not paid for a conversation that nobody can go on with.
            await user.client()
        conversation = Conversation(history)
        context = Context(
            session, conversation, model, pool, log, emit, setup.network, step.servers, step.inputs
        )
        async with log.time_limit(step.timeout_s):
            stand_ins = StandIns(step.task, step.texts, pool)
            result = await _converse(step, context, stand_ins, user)
        answer.text, answer.stop, answer.detail = result.text, result.stop, result.detail
    except ProviderError as error:
        answer.error_code, answer.detail = error.code, str(error)
    except TimeoutError:
        code, who = (
            ("user_timeout", "the simulated user") if user and user.is_writing else ("timeout", "the agent")
        )
        answer.error_code, answer.detail = code, out_of_time(who, step.timeout_s, log)
    answer.duration_ms = _ms_since(started + log.waited_s)
    answer.usage, answer.warnings, answer.secrets = log.usage, log.warnings, session.masker.values
    if user:
        answer.user_usage = user.usage
    return answer


async def _converse(step: Step, context: Context, stand_ins: StandIns, user: UserModel | None) -> TurnResult:
    """Send each of the user's messages, and return the last reply. An empty or refused reply ends it early."""
    task, cut_off = step.task, None
    written = [task.as_written if step.model.external else task.message, *task.turns]
    for index in range(task.user.max_turns if task.user else len(written)):
        is_simulated = index >= len(written)
        text = await user.reply(context.log) if user and is_simulated else written[index]
        if is_simulated and END in text:
            break
        _say(step, context, text, image_keys=() if index else task.image_keys, is_simulated=is_simulated)
        result = await _take_turn(step, context, stand_ins)
        if not (result.text and result.stop in (Stop.COMPLETE, Stop.TRUNCATED)):
            return result
        if result.stop is Stop.TRUNCATED:
            cut_off = result
        if user:
            user.show([Message("user", text if index else task.description), Message("agent", result.text)])
    else:
        if task.user:
            context.log.warn(
                f"A conversation was graded at its max_turns of {task.user.max_turns}, before the simulated user "
                "ended it. Raise max_turns, or tell the user when to stop."
            )
    # A reply that was cut off counts against the trial, whichever turn it came in.
    return replace(cut_off, text=result.text) if cut_off else result


def _say(step: Step, context: Context, text: str, *, image_keys: tuple[str, ...], is_simulated: bool) -> None:
    sent = recorded = Message("user", text)
    if image_keys:
        sent = replace(sent, images=tuple(Image(step.texts[key]) for key in image_keys))
        recorded = replace(sent, images=tuple(Image(IMAGE_URL_PREFIX + key) for key in image_keys))
    context.conversation.messages.append(sent)
    mark = {"is_simulated": True} if is_simulated else {}
    context.emit("input.message", {"message": message_json(recorded)} | mark)


async def _take_turn(step: Step, context: Context, stand_ins: StandIns) -> TurnResult:
    task, log = step.task, context.log
    started, waited_s, spent = time.monotonic(), log.waited_s, log.usage.cost_usd
    result = await Turn(step.setup, context, extra_tools=stand_ins.tools).run()
    if task.turns or task.user or task.state_key or step.kept_files:
        record = _turn_record(step, context, result, _ms_since(started + log.waited_s - waited_s), spent)
        context.emit(TURN_END, record | stand_ins.state_record())
    return result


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
