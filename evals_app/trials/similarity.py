"""Measuring how similar two texts are, within one trial's slot and time limit."""

import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from evals_app.trials.attempt import Attempt
from evals_app.trials.step import out_of_time
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.client import ClientPool

if TYPE_CHECKING:
    from harnesses_app.runtime.providers.embeddings import EmbeddingClient, UnitVector

# Vectors are kept in single precision, so further decimals are noise. Equal texts then give exactly 1.
DECIMALS = 6


class TrialSimilarity:
    """What the `similar` checks of one trial share: the answer's vectors, and the time that is left."""

    def __init__(self, attempt: Attempt, pool: ClientPool, log: CallLog) -> None:
        self._attempt, self._pool, self._log = attempt, pool, log
        # By the model's name and the answer, since each turn has an answer of its own.
        self._answer_vectors: dict[tuple[str, str], UnitVector] = {}
        result = attempt.result
        # The time that an earlier attempt spent on the answer is not counted.
        self._spent_s = 0.0 if result.claim.answer else result.answer.duration_ms / 1000

    async def measure(self, model: str, answer: str, value: str) -> float:
        """The cosine similarity by the model that the check names, from -1 to 1. Raises ProviderError."""
        choice = self._attempt.frozen.snapshot.embedding_models[model]
        timeout_s = self._attempt.frozen.timeout_s(self._attempt.case)
        client = await self._pool.embedding_client(choice)
        async with self._attempt.slot.visit(client.throttle):
            started, waited_before_s = time.monotonic(), self._log.waited_s
            try:
                async with self._log.time_limit(timeout_s - self._spent_s):
                    return await self._cosine(client, model, answer, value)
            except TimeoutError:
                raise ProviderError("timeout", out_of_time(choice.label, timeout_s, self._log)) from None
            finally:
                waited_s = self._log.waited_s - waited_before_s
                self._spent_s += time.monotonic() - started - waited_s

    async def _cosine(self, client: "EmbeddingClient", model: str, answer: str, value: str) -> float:
        # The answer goes first. If the provider hangs, trials then time out together, and not one after another.
        if (model, answer) not in self._answer_vectors:
            self._answer_vectors[model, answer] = await _named("the answer", client.embed(answer, self._log))
        of_answer = self._answer_vectors[model, answer]
        of_value = await _named("the check's value", client.embed_once(value, self._log))
        if len(of_answer) != len(of_value):
            sizes = f"{len(of_answer):,} numbers for the answer and {len(of_value):,} for the check's value"
            raise ProviderError("bad_vector", f"{model} gave {sizes}")
        cosine = sum(left * right for left, right in zip(of_answer, of_value, strict=True))
        return round(cosine, DECIMALS)


async def _named(what: str, vector: Awaitable["UnitVector"]) -> "UnitVector":
    """Wait for a vector, and say in any error which text it was for."""
    try:
        return await vector
    except ProviderError as error:
        raise ProviderError(error.code, f"could not embed {what}: {error}") from None
