"""The agent's part of a trial: one turn of the same loop that sessions run, in memory."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from evals_app.packs.pack import Task
from evals_app.running.results import Answer
from harnesses_app.runtime.context import Context, SessionState
from harnesses_app.runtime.conversation import Conversation
from harnesses_app.runtime.events import PROGRESS_EVENTS, message_json
from harnesses_app.runtime.ids import new_id
from harnesses_app.runtime.loop import Turn
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merging import Setup
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.text import Json


@dataclass(frozen=True, slots=True)
class Step:
    setup: Setup
    task: Task
    model: ModelChoice
    servers: Mapping[str, McpServer]
    timeout_s: float


async def run_step(step: Step, pool: ClientPool) -> Answer:
    answer, log, setup = Answer(task_digest=step.task.digest), CallLog(), step.setup
    agent_name = next((layer.name for layer in setup.layers if layer.kind == "agent"), None)
    session = SessionState(new_id("session"), setup.new_workspace(), agent_name=agent_name)
    started = time.monotonic()

    def emit(kind: str, data: Json, private: Json | None = None) -> None:
        if kind not in PROGRESS_EVENTS:
            answer.events.append(
                {"type": kind, "ms": round((time.monotonic() - started) * 1000), "data": data}
            )

    question = Message("user", step.task.message)
    emit("input.message", {"message": message_json(question)})
    try:
        model = await pool.client(step.model)
        context = Context(
            session, Conversation([question]), model, pool, log, emit, setup.network, step.servers
        )
        log.deadline = asyncio.get_running_loop().time() + step.timeout_s
        async with asyncio.timeout_at(log.deadline):
            result = await Turn(setup, context).run()
        answer.text, answer.stop, answer.detail = result.text, result.stop, result.detail
    except ProviderError as error:
        answer.error_code, answer.detail = error.code, str(error)
    except TimeoutError:
        answer.error_code, answer.detail = "timeout", out_of_time("the agent", step.timeout_s, log)
    answer.duration_ms = round((time.monotonic() - started) * 1000)
    answer.usage, answer.warnings, answer.secrets = log.usage, log.warnings, session.masker.values
    return answer


def out_of_time(who: str, timeout_s: float, log: CallLog) -> str:
    cause = f"It was retrying because {log.last_retry}" if log.last_retry else "Raise it with --timeout"
    return f"{who} did not finish within the trial's limit of {timeout_s:g} s. {cause}"
