"""An assertion that compares the meaning of the answer with that of a text."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, StringConstraints

from evals_app.grading.checks import Amount, Assertion
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check
from evals_app.grading.matching.characters import trimmed
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.remedies import EMBEDDING_PREFIX

DEFAULT_MODEL = "local/Xenova/all-MiniLM-L6-v2"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Similar(Assertion):
    """The cosine similarity of the answer's embedding to that of this text is at least `min`."""

    value: Text
    min: Annotated[Amount, Field(le=1)]
    model: Text | None = Field(None, description=f"The embedding model. It is {DEFAULT_MODEL} by default.")

    async def grade(self, evidence: Evidence) -> Check:
        wanted = f"a similarity of at least {self.min:g} to {quoted(self.value, 200)}"
        measure = evidence.services and evidence.services.similarity
        if not measure:
            raise Undecidable(f"{EMBEDDING_PREFIX}misconfigured", wanted, "no embedding model to ask")
        if not trimmed(evidence.answer):
            return Check(False, wanted, "an empty answer", "empty", score=0.0)
        model = self.model or DEFAULT_MODEL
        try:
            similarity = await measure(model, evidence.answer, self.value)
        except ProviderError as error:
            raise Undecidable(EMBEDDING_PREFIX + error.code, wanted, str(error)) from None
        return Check(
            similarity >= self.min,
            wanted,
            self._shown(similarity),
            f"similarity={similarity:g} need>={self.min:g} model={model}",
            score=max(similarity, 0.0),
        )

    def _shown(self, similarity: float) -> str:
        """Three decimals, unless rounding would seem to put the similarity on the other side of `min`."""
        rounded = round(similarity, 3)
        if (rounded >= self.min) == (similarity >= self.min):
            return f"{rounded:g}"
        return f"{similarity:g}"

    def doubts(self) -> Iterator[str]:
        if self.min == 0:
            yield "nearly every answer has a similarity of at least 0. Raise min."
