"""A comparison's measures, held against its limits: what they add to the verdict, the headline and the JSON."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals_app.statistics.limits import LEVEL, SCALES, LimitState, is_clear, limit_state
from evals_app.studies.measures import Measure
from evals_app.studies.rules import EVERY_SCORE, GateRules
from harnesses_app.lib.errors import suggest
from harnesses_app.lib.text import Json, counted

_MOST_NAMED = 3
_NO_CASE = "no case was compared"


@dataclass(frozen=True)
class _Assessed:
    measure: Measure
    is_clear: bool
    limit: float | None
    state: LimitState | None


class Changes:
    def __init__(self, measures: Sequence[Measure], rules: GateRules) -> None:
        self._rules = rules
        everything = [*measures, *self._missing(measures)]
        tested = [each for each in measures if each.change and each.change.least_p_value <= LEVEL]
        # A limit that could never be broken takes no share of the false alarms.
        limit_count = sum(self._limit(each) is not None for each in tested) or 1
        self._assessed = []
        for each in everything:
            scale, limit = SCALES[each.kind], self._limit(each)
            clear = bool(each.change and is_clear(each.change, scale, len(tested) or 1))
            state = None if limit is None else limit_state(each.change, scale, limit, limit_count)
            self._assessed.append(_Assessed(each, clear, limit, state))
        self._score_names = [each.name for each in measures if each.kind == "score"]
        self._has_checked_a_score = any(
            each.measure.kind == "score" and each.state not in (None, "unchecked") for each in self._assessed
        )

    def _limit(self, measure: Measure) -> float | None:
        if measure.kind == "score":
            limits = self._rules.max_score_drop
            return limits.get(measure.name, limits.get(EVERY_SCORE))
        return self._rules.max_cost_increase if measure.kind == "cost" else self._rules.max_latency_increase

    def _missing(self, measures: Sequence[Measure]) -> list[Measure]:
        """What a limit names, and the comparison does not have."""
        names = {each.name for each in measures if each.kind == "score"}
        missing = [
            Measure("score", name, problem="no compared case has it")
            for name in self._rules.max_score_drop
            if name != EVERY_SCORE and name not in names
        ]
        if not measures:
            absent = [
                Measure("cost", "cost", problem=_NO_CASE),
                Measure("latency", "latency", problem=_NO_CASE),
            ]
            missing += [each for each in absent if self._limit(each) is not None]
        return missing

    def _in_state(self, state: LimitState) -> list[_Assessed]:
        return [each for each in self._assessed if each.state == state]

    def breaches(self) -> str:
        """The limits that were broken, as a clause. It is empty if there are none."""
        exceeded = self._in_state("exceeded")
        return _listed(
            [f"{_moved(each.measure)}, beyond the limit of {_limit_of(each)}" for each in exceeded]
        )

    def news(self) -> str:
        """The other changes that belong in the headline, as a clause, with those for the worse first."""
        found = [
            each
            for each in self._assessed
            if each.state == "undecided" or (each.is_clear and each.state != "exceeded")
        ]
        clauses = []
        for each in sorted(found, key=lambda each: not _is_for_the_worse(each.measure)):
            clause = _moved(each.measure)
            if each.state == "undecided":
                clause += f", which is beyond the limit of {_limit_of(each)} but may be noise"
            clauses.append(clause)
        return _listed(clauses)

    def gaps(self) -> list[str]:
        """Sentences about the limits that checked nothing."""
        gaps = [
            f"the limit on {_subject(each.measure)} could not be checked, because {self._why_unchecked(each)}"
            for each in self._in_state("unchecked")
            if not self._has_only_general_limit(each.measure)
        ]
        if EVERY_SCORE in self._rules.max_score_drop and not self._has_checked_a_score:
            why = "no compared case has a score"
            if self._score_names:
                first = self._assessed[0]
                why = f"for {_subject(first.measure)}, {self._why_unchecked(first)}"
            gaps.append(f"the limit on scores could not be checked, because {why}")
        return gaps

    def notes(self) -> list[str]:
        notes = []
        passed_over = [
            f"{_subject(each.measure)} ({self._why_unchecked(each)})"
            for each in self._in_state("unchecked")
            if self._has_only_general_limit(each.measure)
        ]
        if passed_over and self._has_checked_a_score:
            notes.append(f"The limit on scores was not applied to {_listed(passed_over, 'other score')}.")
        if any(each.measure.includes_judge and each.limit is not None for each in self._assessed):
            notes.append(
                "Latency includes the judge's time, which a report or a published run does not set apart."
            )
        return notes

    def _has_only_general_limit(self, measure: Measure) -> bool:
        return measure.kind == "score" and measure.name not in self._rules.max_score_drop

    def _why_unchecked(self, assessed: _Assessed) -> str:
        measure = assessed.measure
        if measure.change is None:
            is_unknown = measure.kind == "score" and measure.name not in self._score_names
            hint = f". {suggest(measure.name, self._score_names)}" if is_unknown and self._score_names else ""
            return f"{measure.problem}{hint.removesuffix('.')}"
        if measure.cases == 1:
            return "one case is too few to tell a change from noise"
        return f"{measure.cases} cases need more repeats to tell a change from noise"

    def as_json(self) -> list[Json]:
        return [_as_json(each) | {"is_blocking": self._blocks(each)} for each in self._assessed]

    def _blocks(self, assessed: _Assessed) -> bool:
        if assessed.state == "unchecked":
            return not (self._has_only_general_limit(assessed.measure) and self._has_checked_a_score)
        return assessed.state == "exceeded"


def _as_json(assessed: _Assessed) -> Json:
    measure, change = assessed.measure, assessed.measure.change
    return {
        "kind": measure.kind,
        "name": measure.name,
        "baseline": change and change.baseline,
        "candidate": change and change.candidate,
        "change": change and change.size,
        "interval": list(change.interval) if change and change.interval else None,
        "cases": measure.cases,
        "problem": measure.problem,
        "includes_judge": measure.includes_judge,
        "is_clear": assessed.is_clear,
        "limit": assessed.limit,
        "limit_state": assessed.state,
    }


def limit_in_words(kind: str, limit: float) -> str:
    return f"{limit:g}" if kind == "score" else f"{100 * limit:g}%"


def _limit_of(assessed: _Assessed) -> str:
    return limit_in_words(assessed.measure.kind, assessed.limit or 0)


def _subject(measure: Measure) -> str:
    return f'the score "{measure.name}"' if measure.kind == "score" else f"the {measure.kind}"


def _is_for_the_worse(measure: Measure) -> bool:
    change = measure.change
    return bool(change and SCALES[measure.kind].bad_direction * (change.candidate - change.baseline) > 0)


def _moved(measure: Measure) -> str:
    change = measure.change
    assert change
    moved = f"{_subject(measure)} {'rose' if change.candidate > change.baseline else 'fell'}"
    if measure.kind == "score":
        digits = 2 if abs(change.candidate - change.baseline) >= 0.01 else 4
        return f"{moved} from {change.baseline:.{digits}f} to {change.candidate:.{digits}f}"
    if measure.kind == "latency":
        return f"{moved} from {change.baseline:,.0f} to {change.candidate:,.0f} ms ({change.size:+,.0%})"
    return f"{moved} from nothing" if change.size is None else f"{moved} by {abs(change.size):,.0%}"


def _listed(clauses: list[str], noun: str = "other change") -> str:
    shown, rest = clauses[:_MOST_NAMED], len(clauses) - _MOST_NAMED
    return ", and ".join(shown) + (f", and {counted(rest, noun)} in the figures" if rest > 0 else "")
