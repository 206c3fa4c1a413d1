"""Digests of all that a model is shown. Where two are equal, a stored reply stands for a new one.

Each digest takes whole values and names what it leaves out, so a field that is added later is in it.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import lru_cache

from pydantic_core import to_json

from evals_app.grading.judge import Submission
from evals_app.packs.pack import Task, digest_of
from evals_app.trials.step import Step
from harnesses_app.lib.text import Json
from harnesses_app.runtime.merge import Setup
from harnesses_app.runtime.providers.choice import ModelChoice


class StepDigests:
    """Gives the digest of each step. Steps that follow each other share most of the work."""

    def __init__(self) -> None:
        self._latest: tuple[Setup, str] | None = None

    def of(self, step: Step, backend: str) -> str:
        seen: Json = {field.name: getattr(step, field.name) for field in fields(step)}
        # The first decides only what the transcript keeps. An agent that uses a server is always run again.
        del seen["kept_files"], seen["servers"]
        seen |= {
            "setup": self._of_setup(step.setup),
            "task": _as_seen(step.task),
            "model": _with_sorted_parameters(step.model),
            "user_model": step.user_model and model_identity(step.user_model),
            "timeout_s": float(step.timeout_s),
            "texts": _text_digests(step.texts),
        }
        return json_digest([seen, backend])

    def _of_setup(self, setup: Setup) -> str:
        if self._latest is None or self._latest[0] is not setup:
            # The step has the model that was chosen. A name reaches the agent only in the prompt or through a tool.
            unseen = {"revision", "model"} if setup.capabilities else {"revision", "model", "name"}
            layers = [layer.model_dump(exclude=unseen) for layer in setup.layers]
            self._latest = (setup, json_digest([layers, setup.system_prompt(setup.new_workspace())]))
        return self._latest[1]


def submission_digest(submission: Submission) -> str:
    return json_digest(submission)


def model_identity(choice: ModelChoice) -> Json:
    """All that decides what a judge or a simulated user replies.

    The agent's own price is in its digest as well, because checks read what its answer cost.
    """
    return _with_sorted_parameters(choice).model_dump(exclude={"price", "context_window"})


def _with_sorted_parameters(choice: ModelChoice) -> ModelChoice:
    return choice.model_copy(update={"parameters": dict(sorted(choice.parameters.items()))})


def _as_seen(task: Task) -> Task:
    """The topic has been filled in wherever it is used, and a verbatim task does not send its expected output."""
    return replace(task, topic="", expected_output="" if task.is_verbatim else task.expected_output)


def _text_digests(texts: Mapping[str, str]) -> dict[str, str]:
    return {key: _text_digest(text) for key, text in texts.items()}


# Many cases share one large image or state.
_text_digest = lru_cache(maxsize=8)(digest_of)


def json_digest(value: object) -> str:
    return digest_of(to_json(value).decode())
