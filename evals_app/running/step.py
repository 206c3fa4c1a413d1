"""The agent's part of a trial: one turn of the same loop that sessions run."""

import asyncio
import time

from evals_app.packs.pack import Task
from evals_app.running.results import Answer
from harnesses_app.runtime.events import message_json
from harnesses_app.runtime.layers import Setup
from harnesses_app.runtime.loop import Turn
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.client import ModelClient
from harnesses_app.runtime.text import Json


async def run_step(setup: Setup, task: Task, model: ModelClient, timeout_s: float) -> Answer:
    answer = Answer(task_digest=task.digest)
    log = CallLog(deadline=asyncio.get_running_loop().time() + timeout_s)
    started = time.monotonic()

    def emit(kind: str, data: Json) -> None:
        answer.events.append({"type": kind, "ms": round((time.monotonic() - started) * 1000), "data": data})

    question = Message("user", task.message)
    emit("input.message", {"message": message_json(question)})
    try:
        async with asyncio.timeout_at(log.deadline):
            result = await Turn(setup, model, [question], emit, log).run()
        answer.text, answer.stop, answer.detail = result.text, result.stop, result.detail
    except ProviderError as error:
        answer.error_code, answer.detail = error.code, str(error)
    except TimeoutError:
        answer.error_code, answer.detail = "timeout", out_of_time("the agent", timeout_s, log)
    answer.duration_ms = round((time.monotonic() - started) * 1000)
    answer.usage, answer.warnings = log.usage, log.warnings
    return answer


def out_of_time(who: str, timeout_s: float, log: CallLog) -> str:
    cause = f"It was retrying because {log.last_retry}" if log.last_retry else "Raise it with --timeout"
    return f"{who} did not finish within the trial's limit of {timeout_s:g} s. {cause}"
