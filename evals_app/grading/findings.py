"""What grading found out about one answer.

These types are used from the grader to the database, reports, REST and imports. `as_json` gives the public form.
The bounds in the annotations apply when pydantic reads findings that come from outside.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from harnesses_app.lib.text import Json
from harnesses_app.runtime.usage import NO_USAGE, Usage

# The name of the score that a scenario's rubric gives.
JUDGE_SCORE = "judge"
MAX_SCORE_NAME = 64
# The relaxations of a trial that took something from an earlier run.
REUSED_ANSWER, REUSED_VERDICT = "reused_answer", "reused_verdict"
REUSE_RELAXATIONS = (REUSED_ANSWER, REUSED_VERDICT)

Whole = Annotated[int, Field(ge=0, lt=2**31)]
Score = Annotated[float, Field(ge=0, le=1)]
ScoreName = Annotated[str, Field(min_length=1, max_length=MAX_SCORE_NAME)]
Spans = Annotated[tuple[tuple[Whole, Whole], ...], Field(max_length=1000)]


@dataclass(slots=True)
class Check:
    """The result of one assertion."""

    passed: Annotated[bool, Field(alias="pass")]
    wanted: str = ""
    found: str = ""
    # A short form of the two above, which the original runner's reports have too.
    detail: str = ""
    # Where in the answer the text that decided the check lies.
    spans: Spans | None = None
    # Set if the check could not be decided. It has then not passed.
    error_code: str | None = None
    # The assertion's type, and the one turn that it looked at. The grader fills both in.
    name: str = ""
    turn: Whole | None = None
    # How good the answer is, if the check measures that. Other checks score 1 for a pass and 0 for a fail.
    score: Score | None = None
    # The name that the scenario gave the check, under which it has a score.
    score_name: ScoreName | None = None
    # The results of the checks inside it.
    parts: Annotated[tuple["Check", ...], Field(max_length=1000)] | None = None
    # Reasons to doubt the result. They are stored among the trial's warnings, and not with the check.
    warnings: SkipJsonSchema[tuple[str, ...]] = field(default=(), compare=False)

    @property
    def label(self) -> str:
        label = f"{self.score_name} ({self.name})" if self.score_name else self.name
        return f"{label} in turn {self.turn}" if self.turn else label

    def named_scores(self) -> Iterator[tuple[str, float]]:
        """Its own score and those of its parts, if they have names. A check that was not decided has none."""
        if self.score_name and not self.error_code:
            yield self.score_name, float(self.passed) if self.score is None else self.score
        for part in self.parts or ():
            yield from part.named_scores()

    @property
    def has_failed(self) -> bool:
        return not self.passed and not self.error_code

    def as_json(self) -> Json:
        written: Json = {
            "name": self.name,
            "pass": self.passed,
            "detail": self.detail,
            "wanted": self.wanted,
            "found": self.found,
        }
        if self.error_code:
            written["error_code"] = self.error_code
        if self.spans:
            written["spans"] = self.spans
        if self.turn:
            written["turn"] = self.turn
        if self.score is not None:
            written["score"] = self.score
        if self.score_name:
            written["score_name"] = self.score_name
        if self.parts:
            written["parts"] = [part.as_json() for part in self.parts]
        return written

    @classmethod
    def from_json(cls, written: Json) -> Self:
        fields = dict(written)
        if "parts" in fields:
            fields["parts"] = tuple(map(cls.from_json, fields["parts"]))
        return cls(fields.pop("pass"), **fields)


@dataclass(frozen=True, slots=True)
class Judgement:
    """What the judge said about an answer, or why it said nothing."""

    score: Score | None = None
    # The judge's own sentence about the answer.
    verdict: str = ""
    strengths: list[str] | None = None
    weaknesses: list[str] | None = None
    missing: list[str] | None = None
    # True if the judge was switched off.
    skipped: bool | None = None
    # Why the judge gave no score, and its reply if it made one.
    error: str | None = None
    raw_reply: str | None = None
    model: str | None = None
    min_score: Annotated[float, Field(ge=0, le=1e9)] | None = None
    # If the rubric has criteria, the judgement on each, by its name. `score` is then their mean.
    criteria: dict[ScoreName, "Judgement"] | None = None
    # The id of the run that asked the judge, if `--reuse` took the judgement from it.
    reused_from: str | None = None

    @property
    def is_too_low(self) -> bool:
        return self.score is not None and self.score < (self.min_score or 0)

    @property
    def has_passed(self) -> bool | None:
        """The judge's own verdict, whatever the checks found. None unless it scored everything that it was asked."""
        if self.score is None:
            return None
        return not any(each.is_too_low for each in (self, *(self.criteria or {}).values()))

    @property
    def by_name(self) -> dict[str, "Judgement"]:
        """The reply to each call that the judge got, by the name of its score."""
        return self.criteria or {JUDGE_SCORE: self}

    def as_json(self) -> Json:
        written: Json = {"score": self.score, "verdict": self.verdict}
        for name in ("strengths", "weaknesses", "missing", "skipped"):
            if getattr(self, name) is not None:
                written[name] = getattr(self, name)
        if self.error is not None or self.raw_reply is not None:
            written |= {"error": self.error, "raw_reply": self.raw_reply}
        for name in ("model", "min_score", "reused_from"):
            if getattr(self, name) is not None:
                written[name] = getattr(self, name)
        if self.criteria:
            written["criteria"] = {name: each.as_json() for name, each in self.criteria.items()}
        return written

    @classmethod
    def from_json(cls, written: Json) -> Self:
        fields = dict(written)
        if "criteria" in fields:
            fields["criteria"] = {
                name: Judgement.from_json(each) for name, each in fields["criteria"].items()
            }
        return cls(**fields)


JUDGE_OFF = Judgement(verdict="disabled", skipped=True)


def user_usage_json(usage: Usage) -> Json:
    """Most trials have no simulated user, and store nothing about one."""
    return {} if usage == NO_USAGE else {"user_usage": usage.as_json()}


@dataclass(slots=True)
class Findings:
    """All that a trial stores beside its outcome, its answer and its transcript."""

    checks: list[Check] = field(default_factory=list)
    judgement: Judgement | None = None
    # What this run paid the agent's model. A regrade of another run's answer pays nothing.
    usage: Usage = NO_USAGE
    judge_usage: Usage = NO_USAGE
    warnings: list[str] = field(default_factory=list)
    # The conditions for a green run that the user excused this trial from, such as `judge_off`.
    relaxed: list[str] = field(default_factory=list)
    # What this run paid the model that played the user.
    user_usage: Usage = NO_USAGE
    # The id of the run that `--reuse` took the answer from, or else a verdict.
    reused_from: str = ""

    @property
    def scores(self) -> dict[str, float]:
        """Each named number from 0 to 1 that grading gave. Checks that share a name give their mean."""
        values: dict[str, list[float]] = {}
        for check in self.checks:
            for name, score in check.named_scores():
                values.setdefault(name, []).append(score)
        if self.judgement:
            for name, judgement in self.judgement.by_name.items():
                if judgement.score is not None:
                    values.setdefault(name, []).append(judgement.score)
        return {name: sum(scores) / len(scores) for name, scores in values.items()}

    @property
    def scored_criteria(self) -> dict[str, Judgement]:
        """The judgements that hold a score, by the score's name."""
        judgements = self.judgement.by_name if self.judgement else {}
        return {name: judgement for name, judgement in judgements.items() if judgement.score is not None}

    @property
    def runs_of_reused_verdicts(self) -> list[str]:
        return sorted({each.reused_from for each in self.scored_criteria.values() if each.reused_from})

    def reuse_json(self) -> Json:
        """Most trials reuse nothing, and say nothing about it."""
        return {"reused_from": self.reused_from} if self.reused_from else {}

    @property
    def judge_score(self) -> float | None:
        return self.judgement.score if self.judgement else None

    def grades_json(self) -> Json:
        """The checks and the judgement, under the keys that reports and REST use."""
        return {
            "assertion_results": [check.as_json() for check in self.checks],
            "eval": self.judgement and self.judgement.as_json(),
        }

    def as_json(self) -> Json:
        """The form that is stored, and sent when a run is published."""
        return {
            "checks": [check.as_json() for check in self.checks],
            "eval": self.judgement and self.judgement.as_json(),
            "usage": self.usage.as_json(),
            "judge_usage": self.judge_usage.as_json(),
            "warnings": self.warnings,
            "relaxed": self.relaxed,
            **user_usage_json(self.user_usage),
            **self.reuse_json(),
        }

    @classmethod
    def from_json(cls, written: Json) -> Self:
        return cls(
            checks=[Check.from_json(check) for check in written["checks"]],
            judgement=Judgement.from_json(written["eval"]) if written["eval"] else None,
            usage=Usage.from_json(written["usage"]),
            judge_usage=Usage.from_json(written["judge_usage"]),
            warnings=written["warnings"],
            relaxed=written["relaxed"],
            user_usage=Usage.from_json(written.get("user_usage")),
            reused_from=written.get("reused_from", ""),
        )
